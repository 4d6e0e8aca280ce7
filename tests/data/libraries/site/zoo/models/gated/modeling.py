from ...base import Model

__all__ = ["Gated"]


class Gated(Model):
    def forward(self, x):
        return x.sigmoid() * x
