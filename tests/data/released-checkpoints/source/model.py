import sys

import torch
from torch import nn


def build(width):
    return nn.ModuleList(
        [
            nn.Sequential(nn.Conv1d(4, width, 3, padding=1), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout(0.5)),
            nn.Sequential(nn.utils.weight_norm(nn.Linear(4, 4)), nn.Softplus(), nn.LayerNorm(4), nn.GELU()),
            nn.Sequential(nn.utils.spectral_norm(nn.Linear(4, 4)), nn.Softmax(-1), nn.PReLU(), nn.MaxPool1d(2)),
            nn.Sequential(nn.Linear(4, 4), nn.GroupNorm(2, 4), nn.ELU()),
            nn.Sequential(nn.Linear(4, 4), nn.InstanceNorm1d(4)),
            nn.Sequential(nn.ConvTranspose1d(4, 4, 2), nn.AvgPool1d(2), nn.Upsample(scale_factor=2), nn.LeakyReLU()),
            nn.Sequential(nn.Unflatten(2, (2, 2)), nn.Conv2d(4, 2, 1), nn.BatchNorm2d(2), nn.AdaptiveAvgPool2d(1)),
            nn.TransformerEncoderLayer(4, 2, 4),
            nn.LSTM(4, 2),
        ]
    )


def step(layers, optimizer, schedule):
    optimizer.zero_grad()
    results = [layer(torch.arange(32.0).view(2, 4, 4).sin())[0].square().sum() for layer in layers]
    sum(results).backward()
    optimizer.step()
    schedule.step()
    return [result.item() for result in results]


layers = build(4).eval() if sys.argv[1:] == ["save"] else torch.load("whole.pth", weights_only=False)
optimizer = torch.optim.Adam(layers.parameters(), 0.01)
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
if sys.argv[1:] == ["save"]:
    step(layers, optimizer, schedule)
    torch.save(layers, "whole.pth")
    torch.save([layers.state_dict(), optimizer.state_dict(), schedule.state_dict()], "states.pth")
else:
    for owner, state in zip((layers, optimizer, schedule), torch.load("states.pth")):
        owner.load_state_dict(state)
print(step(layers, optimizer, schedule) + step(layers, optimizer, schedule))
