"""Build the `ms_support` package of a port."""

from .package import support_package

__all__ = ["support_package"]
