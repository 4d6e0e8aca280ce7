"""The `probe` command: measure what one MindSpore on one device gets right, and keep that in a target file."""
