"""Train MalConv on made-up files, and report top-1 and top-5 accuracy."""

import argparse
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from files import FAMILIES, make_batch
from model import MalConv


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--lr", type=float, default=0.005)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("runs"), help="the folder for the checkpoint")
    return parser.parse_args()


def accuracy(logits: torch.Tensor, labels: torch.Tensor, k: int) -> float:
    best = logits.topk(k, dim=1).indices
    return best.eq(labels.unsqueeze(1)).any(dim=1).float().mean().item()


def main() -> None:
    args = parse_arguments()
    torch.manual_seed(args.seed)
    random = np.random.RandomState(args.seed)
    model = MalConv(FAMILIES)
    optimizer = torch.optim.Adam(model.parameters(), lr=args.lr)

    for step in range(1, args.steps + 1):
        tokens, labels = make_batch(random, args.batch_size)
        optimizer.zero_grad()
        loss = F.cross_entropy(model(tokens), labels)
        loss.backward()
        optimizer.step()
        if step % 10 == 0:
            print(f"step {step}: loss {loss.item():.4f}")

    model.eval()
    tokens, labels = make_batch(random, 128)
    with torch.no_grad():
        logits = model(tokens)
    print(f"top-1 {accuracy(logits, labels, 1):.2%}, top-5 {accuracy(logits, labels, 5):.2%}")
    args.output.mkdir(parents=True, exist_ok=True)
    torch.save(model.state_dict(), args.output / "malconv.pth")


if __name__ == "__main__":
    main()
