from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .conv import *
    from .gated import *
    from .mlp import *
