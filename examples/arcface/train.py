"""Train face embeddings on made-up portraits, and report how often a new portrait finds its person."""

import argparse
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from model import FaceNet, MarginHead
from people import PEOPLE, portraits
from torch import nn


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--lr", type=float, default=0.02)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("runs"), help="the folder for the checkpoint")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    torch.manual_seed(args.seed)
    random = np.random.RandomState(args.seed)
    model, head = FaceNet(32), MarginHead(32, PEOPLE)
    criterion = nn.CrossEntropyLoss()
    groups = [{"params": model.parameters()}, {"params": head.parameters(), "weight_decay": 0.0}]
    optimizer = torch.optim.SGD(groups, lr=args.lr, momentum=0.9, weight_decay=5e-4)

    for step in range(1, args.steps + 1):
        people = random.randint(0, PEOPLE, args.batch_size)
        images, labels = portraits(random, people), torch.from_numpy(people).long()
        optimizer.zero_grad()
        loss = criterion(head(model(images), labels), labels)
        loss.backward()
        optimizer.step()
        if step % 10 == 0:
            print(f"step {step}: loss {loss.item():.4f}")

    model.eval()
    people = random.randint(0, PEOPLE, 64)
    with torch.no_grad():
        gallery = F.normalize(model(portraits(random, np.arange(PEOPLE))))
        probes = F.normalize(model(portraits(random, people)))
    nearest = (probes @ gallery.t()).argmax(dim=1)
    print(f"rank-1 accuracy {(nearest == torch.from_numpy(people)).float().mean().item():.2%}")
    args.output.mkdir(parents=True, exist_ok=True)
    torch.save(model.state_dict(), args.output / "arcface.pth")


if __name__ == "__main__":
    main()
