import torch


class Mean(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(()))
        self.count = 0

    def forward(self, value):
        self.total += value.detach()
        self.count += 1
