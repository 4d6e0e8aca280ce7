class Counting:
    """No module itself, and in a file that never names PyTorch."""

    def count(self):
        return sum(parameter.numel() for parameter in self.parameters() if parameter.requires_grad)

    def eval(self):
        self.evaluations = getattr(self, "evaluations", 0) + 1
        return super().eval()


class Doubling:
    def forward(self, x):
        return super().forward(x) * 2
