"""Build the `ms_support` package of a port."""

from .package import support_package, support_readme
from .reach import Reach

__all__ = ["Reach", "support_package", "support_readme"]
