"""Modules as PyTorch shows them: members, state, containers, initialisers, recurrent and attention layers."""
