"""Layers and functions for which MindSpore has no exact equal."""
