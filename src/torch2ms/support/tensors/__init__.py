"""Tensor functions for which MindSpore has no equal, or one that depends on values known only at run time."""
