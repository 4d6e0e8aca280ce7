"""Checkpoints in PyTorch's file formats, read and written without PyTorch."""
