"""Corrections to MindSpore itself, each for one of its defects. `ms_support` applies them when it is imported."""
