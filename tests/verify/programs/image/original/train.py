"""A residual network on augmented images, with momentum, clipping, and one evaluation at the end."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Pictures(Dataset):
    def __init__(self, count, augment):
        random = np.random.RandomState(count)
        self.pixels, self.labels = random.randint(0, 256, (count, 3, 10, 10)), random.randint(0, 4, count)
        self.augment = augment

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        image = torch.tensor(self.pixels[index]) / 255
        top, left = torch.randint(0, 3, (2,)).tolist() if self.augment else (1, 1)
        image = image[:, top : top + 8, left : left + 8]
        if self.augment and torch.rand(1) < 0.5:
            image = image.flip(2)
        return (image - 0.45) / 0.25, self.labels[index]


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        out = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        out += x
        return self.relu(out)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("wave", torch.sin(torch.arange(8) * math.pi / 8))
        self.stem = nn.Sequential(nn.Conv2d(3, 6, 3, padding=1), nn.LeakyReLU(), nn.MaxPool2d(2))
        self.block = Block(6)
        self.drop = nn.Dropout2d(0.25)
        self.fc = nn.Linear(6, 4)

    def forward(self, x):
        x = self.drop(self.block(self.stem(x + self.wave)))
        return F.log_softmax(self.fc(x.mean((2, 3))), dim=1)


net = Net()
optimizer = torch.optim.SGD(net.parameters(), lr=0.05, momentum=0.9, weight_decay=5e-4)
for _ in range(2):
    for images, labels in DataLoader(Pictures(40, True), batch_size=16, shuffle=True, num_workers=2):
        optimizer.zero_grad()
        F.nll_loss(net(images), labels).backward()
        nn.utils.clip_grad_norm_(net.parameters(), 0.5)
        optimizer.step()
net.eval()
with torch.no_grad():
    print([(net(images).argmax(1) == labels).sum() for images, labels in DataLoader(Pictures(12, False), batch_size=6)])
