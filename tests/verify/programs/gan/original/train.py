"""Two networks and two optimizers, on data that the script draws; then a moving average, written by hand."""

import copy

import torch
from torch import nn

generator = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 2))
critic = nn.Sequential(nn.Linear(2, 8), nn.LeakyReLU(0.2), nn.Linear(8, 8), nn.LeakyReLU(0.2), nn.Linear(8, 1))
average = copy.deepcopy(generator)
loss_of = nn.BCEWithLogitsLoss()
generator_optimizer = torch.optim.Adam(generator.parameters(), 2e-3, betas=(0.5, 0.999))
critic_optimizer = torch.optim.Adam(critic.parameters(), 2e-3, betas=(0.5, 0.999))
ones, zeros = torch.ones(16, 1), torch.zeros(16, 1)
for _ in range(3):
    real = torch.rand(16, 2) * 2 + 1
    critic_optimizer.zero_grad()
    loss_of(critic(real), ones).backward()
    fake = generator(torch.randn(16, 4))
    loss_of(critic(fake.detach()), zeros).backward()
    critic_optimizer.step()
    generator_optimizer.zero_grad()
    loss_of(critic(fake), ones).backward()
    generator_optimizer.step()
    for slow, fast in zip(average.parameters(), generator.parameters()):
        slow.data.lerp_(fast.data, 0.1)
