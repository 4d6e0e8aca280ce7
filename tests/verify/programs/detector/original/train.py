"""A toy detector that prints a metric in each epoch, keeps its best weights, and lists boxes at the end."""

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.utils.data import DataLoader, Dataset

NAMES = ["cat", "dog", "traffic light"]


class Scenes(Dataset):
    def __init__(self, n, seed):
        r = np.random.RandomState(seed)
        self.x = r.rand(n, 6).astype("float32")
        self.t = r.rand(n, 4, 4).astype("float32")
        self.y = r.randint(0, 3, (n, 4))

    def __len__(self):
        return len(self.x)

    def __getitem__(self, i):
        return self.x[i], self.t[i], self.y[i]


class Det(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(6, 16)
        self.box = nn.Linear(16, 16)
        self.cls = nn.Linear(16, 12)

    def forward(self, x):
        h = torch.relu(self.body(x) * 4)
        return self.box(h).view(-1, 4, 4), self.cls(h).view(-1, 4, 3)


def to_corners(b, size):
    xy, wh = b[..., :2].sigmoid() * size, b[..., 2:].exp() * 20
    return torch.cat([xy - wh / 2, xy + wh / 2], -1).clamp(0, size)


model = Det()
opt = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)
best = 1e9
for epoch in range(3):
    model.train()
    running = 0
    for x, t, y in DataLoader(Scenes(16, 0), 8):
        b, c = model(x)
        loss = F.mse_loss(b, t) + F.cross_entropy(c.reshape(-1, 3), y.reshape(-1))
        opt.zero_grad()
        loss.backward()
        opt.step()
        running += loss.item()
    model.eval()
    tp = np.zeros(3)
    n = np.zeros(3)
    err = 0.0
    with torch.no_grad():
        for x, t, y in DataLoader(Scenes(11, 1), 4):
            b, c = model(x)
            err += (b - t).abs().sum().item()
            for k in range(3):
                tp[k] += ((c.argmax(-1) == k) & (y == k)).sum().item()
                n[k] += (y == k).sum().item()
    mae = err / (11 * 16)
    print(f"epoch {epoch} train loss {running / 2:.4f} mae {mae:.4f} mean recall {(tp / n).mean():.3f}")
    if mae < best:
        best = mae
        torch.save({"model": model.state_dict(), "epoch": epoch, "best": best}, "best.pt")
with torch.no_grad():
    b, c = model(torch.from_numpy(Scenes(2, 5).x))
scores, kinds = c.softmax(-1).max(-1)
boxes = to_corners(b, 64)
for i in range(2):
    for j in scores[i].argsort(descending=True)[:3].tolist():
        print(i, NAMES[kinds[i, j]], round(scores[i, j].item(), 3), [int(v) for v in boxes[i, j].tolist()])
