import numpy as np
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(2, 2, 3, padding=1)
        self.norm = nn.BatchNorm1d(2)
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        self.calls += 1
        return self.norm(self.conv(x)).relu().mean(2)


def scale(boxes, factor):
    boxes *= factor
    boxes[:, ::2].clamp_(max=5)


net = Net()
for parameter in net.parameters():
    parameter.data.copy_(torch.arange(parameter.numel()).view_as(parameter).float().sin())
optimizer = torch.optim.Adam(net.parameters(), lr=0.1)
batch = torch.arange(24.0).view(3, 2, 4).cos()
for _ in range(2):
    optimizer.zero_grad()
    loss = net(batch).sum()
    loss.backward()
    net.conv.bias.grad = None
    optimizer.step()

boxes = torch.arange(8.0).view(2, 4)
flat = boxes.view(-1)
scale(boxes, 2)
flat[1] = 9
boxes[0] = boxes[1].unsqueeze(0) + boxes[0]
picked = batch[0, :, torch.tensor([0, 2])] * np.sqrt(4.0)
bits = ~torch.tensor([1, 2])
print([loss.item(), net.calls.item(), boxes[boxes > 99].sum().item(), *flat.tolist(), *picked[0].tolist(), *bits.tolist()])
