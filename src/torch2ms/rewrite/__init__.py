"""Rewrite PyTorch sources as MindSpore sources."""

from .pipeline import convert_library_file, convert_sources
from .records import Converted, Source

__all__ = ["Converted", "Source", "convert_library_file", "convert_sources"]
