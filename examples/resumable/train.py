"""Train a small classifier in a job that may be stopped at any step, and started again."""

import argparse
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import TensorDataset
from torchdata.stateful_dataloader import StatefulDataLoader


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--stop-after", type=int, metavar="STEP", help="stop there, as a scheduler's time limit would")
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("runs"), help="the folder for the checkpoint")
    return parser.parse_args()


def spirals(count: int = 384, arms: int = 3) -> TensorDataset:
    random = np.random.RandomState(0)
    labels, radii = random.randint(arms, size=count), random.uniform(0.2, 1, count)
    angles = 2 * np.pi * labels / arms + 3 * radii + random.normal(0, 0.15, count)
    points = np.stack([radii * np.cos(angles), radii * np.sin(angles)], 1)
    return TensorDataset(torch.from_numpy(points).float(), torch.from_numpy(labels))


def main() -> None:
    args = parse_arguments()
    torch.manual_seed(0)
    loader = StatefulDataLoader(spirals(), batch_size=32, shuffle=True, num_workers=args.workers)
    model = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Dropout(0.1), nn.Linear(64, 3))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.steps)

    file, step, random_state = args.output / "last.pth", 0, None
    if file.exists():
        saved = torch.load(file)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        scheduler.load_state_dict(saved["scheduler"])
        loader.load_state_dict(saved["loader"])
        step, random_state = saved["step"], saved["random"]

    last = min(args.steps, args.stop_after or args.steps)
    while step < last:
        batches = iter(loader)
        if random_state is not None:  # only now, since starting a loader draws a number
            torch.set_rng_state(random_state)
            random_state = None
        for points, labels in batches:
            optimizer.zero_grad()
            loss = F.cross_entropy(model(points + 0.02 * torch.randn_like(points)), labels)
            loss.backward()
            optimizer.step()
            scheduler.step()
            step += 1
            print(f"step {step}: labels {labels[:6].tolist()}, loss {loss.item():.6f}")
            if step == last:
                break

    args.output.mkdir(parents=True, exist_ok=True)
    state = {
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "scheduler": scheduler.state_dict(),
        "loader": loader.state_dict(),
        "random": torch.get_rng_state(),
        "step": step,
    }
    torch.save(state, file)


if __name__ == "__main__":
    main()
