"""Read made-up words, one frame for each letter. Much of this program starts in a later epoch, or follows the model."""

import copy
import os
import time

import numpy as np
import torch
import torch.nn.functional as F
from reading import LETTERS, decode, error_rate, extent
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

FRAMES, FEATURES = 7, 12
SHAPES = np.random.RandomState(0).normal(size=(len(LETTERS), FEATURES))


def words(count: int, seed: int) -> TensorDataset:
    random = np.random.RandomState(seed)
    labels = random.randint(0, len(LETTERS), (count, FRAMES))
    frames = SHAPES[labels] + random.normal(size=(count, FRAMES, FEATURES))
    return TensorDataset(torch.from_numpy(frames).float(), torch.from_numpy(labels).long())


class Speller(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(FEATURES, 16)
        self.drop = nn.Dropout(0.2)
        self.out = nn.Linear(16, len(LETTERS))

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return self.out(self.drop(torch.tanh(self.hidden(frames))))


@torch.no_grad()
def evaluate(model: nn.Module, loader: DataLoader) -> float:
    model.eval()
    right, seen, errors, sureness = 0, 0, [], 0.0
    for frames, labels in loader:
        chances = F.softmax(model(frames), dim=2)
        best = chances.argmax(dim=2)
        right += (best == labels).sum().item()
        seen += labels.numel()
        sureness += chances.max(dim=2).values.sum().item()
        texts = [decode(row) for row in best.tolist()]
        errors += [error_rate(text, decode(row)) for text, row in zip(texts, labels.tolist())]
    print(f"accuracy {100 * right / seen:.2f}%, error rate {np.mean(errors):.4f}, sureness {sureness / seen:.4f}")
    print("read", " ".join(texts), "within", [round(x, 3) for x in extent(chances[0]).tolist()])
    return right / seen


def main() -> None:
    torch.manual_seed(0)
    model, average, best = Speller(), None, 0.0
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3, momentum=0.8)
    training, test = DataLoader(words(40, 1), batch_size=8), DataLoader(words(21, 2), batch_size=6)
    os.makedirs("runs", exist_ok=True)
    for epoch in range(5):
        start, total = time.time(), 0.0
        model.train()
        if epoch == 3:
            optimizer.param_groups[0]["lr"] = optimizer.param_groups[0]["lr"] * 0.2
            average = copy.deepcopy(model)
        for frames, labels in training:
            if epoch > 1:
                frames = frames * 0.9 + frames.mean(dim=1, keepdim=True) * 0.1
            optimizer.zero_grad()
            logits = model(frames)
            loss = F.cross_entropy(logits.transpose(1, 2), labels)
            if epoch > 0:
                loss = loss + 0.05 * (logits[:, 1:] - logits[:, :-1]).abs().mean()
            loss.backward()
            if epoch > 3:
                nn.utils.clip_grad_norm_(model.parameters(), 0.2)
            optimizer.step()
            total += loss.item() * len(labels)
            if average is not None:
                for slow, fast in zip(average.parameters(), model.parameters()):
                    slow.data.copy_(0.8 * slow.data + 0.2 * fast.data)
        print(f"epoch {epoch}: loss {total / len(training.dataset):.4f}")
        print(f"took {time.time() - start:.2f} s")
        chosen = model if average is None else average
        accuracy = evaluate(chosen, test)
        if accuracy > best:
            best = accuracy
            torch.save(chosen.state_dict(), "runs/best.pth")


if __name__ == "__main__":
    main()
