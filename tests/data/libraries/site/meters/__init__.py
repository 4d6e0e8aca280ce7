from .mean import Mean
