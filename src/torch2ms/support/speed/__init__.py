"""Faster ways to the same results on CPU. Each module takes effect when it is imported, in eager code only."""
