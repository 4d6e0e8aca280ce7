"""Lints for MindSpore code. They read it, and run none of it."""
