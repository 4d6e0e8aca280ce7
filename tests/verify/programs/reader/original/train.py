"""A reader of made-up words. It decodes, measures, logs and saves, and some of its code starts in later epochs."""

import json
import logging
import time

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

LETTERS = "-kmquz"
logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")


def words(count, seed):
    random = np.random.RandomState(seed)
    labels = random.randint(0, 6, (count, 5))
    frames = 2 * np.eye(8)[labels] + random.normal(size=(count, 5, 8))
    return TensorDataset(torch.tensor(frames).float(), torch.tensor(labels))


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = nn.Linear(8, 12)
        self.drop = nn.Dropout(0.2)
        self.out = nn.Linear(12, 6)

    def forward(self, frames):
        return self.out(self.drop(torch.tanh(self.hidden(frames))))


def spell(row):
    kept = [index for at, index in enumerate(row) if index and (at == 0 or index != row[at - 1])]
    return "".join(LETTERS[index] for index in kept)


@torch.no_grad()
def evaluate(model, loader):
    model.eval()
    right, seen, texts, spans = 0, 0, [], []
    for frames, labels in loader:
        chances = model(frames).softmax(2)
        best = chances.argmax(2)
        right += (best == labels).sum().item()
        seen += labels.numel()
        texts += [spell(row) for row in best.tolist()]
        middle, width = chances[:, 0, 0], chances[:, 0, 1].exp()
        spans.append(torch.stack([middle - width / 2, middle + width / 2], 1))
    return right / seen, texts, torch.cat(spans).numpy()


model, average = Reader(), Reader()
average.load_state_dict(model.state_dict())
groups = [{"params": model.out.parameters(), "lr": 0.2}, {"params": model.hidden.parameters()}]
optimizer = torch.optim.SGD(groups, lr=0.5)
training, test = DataLoader(words(24, 1), 8), DataLoader(words(19, 2), 4)
for epoch in range(4):
    start, total = time.time(), 0.0
    model.train()
    for frames, labels in training:
        logits = model(frames)
        loss = F.cross_entropy(logits.reshape(-1, 6), labels.reshape(-1))
        if epoch >= 2:
            loss = loss + 0.1 * logits.square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
        for slow, fast in zip(average.parameters(), model.parameters()):
            slow.data.copy_(0.7 * slow.data + 0.3 * fast.data)
    accuracy, texts, spans = evaluate(model, test)
    logging.info("epoch %d: loss %.4f, accuracy %.4f (%.3f)", epoch, total / 3, accuracy, time.time() - start)
print("read:", *texts)
np.save("spans.npy", spans)
torch.save(average.state_dict(), "average.pth")
with open("scores.json", "w") as file:
    json.dump({"length": float(np.mean([len(text) for text in texts]))}, file)
if accuracy > 2:
    print("too good")
