from ...base import Model

__all__ = ["Conv"]


class Conv(Model):
    def forward(self, x):
        return x.cumsum(dim=1)
