"""A text classifier with an embedding, a convolution and an LSTM; Adam, a schedule, and evaluation after each epoch."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def sentences(count, seed):
    random = np.random.RandomState(seed)
    return random.randint(0, 30, (count, 9)), random.randint(0, 3, count)


class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(16, 12), nn.ReLU(), nn.Linear(12, 12), nn.Tanh(), nn.Linear(12, 12))
        self.gate = nn.Linear(12, 12)
        self.out = nn.Linear(12, 3)

    def forward(self, x):
        x = self.layers(x)
        return self.out(x * torch.sigmoid(self.gate(x)))


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(30, 10)
        self.conv = nn.Conv1d(10, 14, 3, padding=1)
        self.bn = nn.BatchNorm1d(16)
        self.act = nn.GELU()
        self.rnn = nn.LSTM(14, 8, num_layers=2, dropout=0.1, batch_first=True, bidirectional=True)
        self.norm = nn.LayerNorm(16)
        self.drop = nn.Dropout(0.3)
        self.head = Head()

    def forward(self, tokens):
        x = self.act(self.conv(self.embed(tokens).transpose(1, 2))).transpose(1, 2)
        x, _ = self.rnn(F.dropout(x, 0.1, self.training))
        x = self.norm(x).mean(1)
        return self.head(self.drop(self.bn(x)))


def loader(count, seed, shuffle):
    return DataLoader(TensorDataset(*map(torch.from_numpy, sentences(count, seed))), batch_size=8, shuffle=shuffle)


model = Classifier()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=1e-3)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=2, gamma=0.5)
for epoch in range(3):
    model.train()
    for tokens, labels in loader(24, 0, True):
        optimizer.zero_grad()
        F.cross_entropy(model(tokens), labels, label_smoothing=0.1).backward()
        optimizer.step()
    scheduler.step()
    model.eval()
    with torch.no_grad():
        print(epoch, sum((model(tokens).argmax(1) == labels).sum().item() for tokens, labels in loader(16, 1, False)))
