"""Train a multi-view stereo network on made-up scenes, and report its mean error."""

import argparse
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from model import StereoNet
from scenes import make_batch


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--lr", type=float, default=0.05)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("runs"), help="the folder for the checkpoint")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    torch.manual_seed(args.seed)
    random = np.random.RandomState(args.seed)
    model = StereoNet()
    optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=0.9)

    for step in range(1, args.steps + 1):
        views, projections, planes, truth = make_batch(random, args.batch_size)
        known = truth > 0
        optimizer.zero_grad()
        depth = model(views, projections, planes)
        loss = F.smooth_l1_loss(depth[known], truth[known])
        loss.backward()
        optimizer.step()
        if step % 10 == 0:
            print(f"step {step}: loss {loss.item():.4f}")

    model.eval()
    views, projections, planes, truth = make_batch(random, 8)
    with torch.no_grad():
        error = (model(views, projections, planes) - truth).abs()
    print(f"mean error {error[truth > 0].mean().item():.3f}")
    args.output.mkdir(parents=True, exist_ok=True)
    torch.save(model.state_dict(), args.output / "stereo_depth.pth")


if __name__ == "__main__":
    main()
