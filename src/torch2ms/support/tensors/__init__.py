"""Tensor functions for which MindSpore has no equivalent, or one that depends on values known only at run time."""
