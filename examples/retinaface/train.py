"""Train a face detector on made-up pictures, and report how many faces it finds."""

import argparse
from pathlib import Path

import numpy as np
import torch
from boxes import decode, make_anchors, overlap, suppress
from faces import SIZE, make_batch
from loss import DetectionLoss
from model import RetinaFace


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=80)
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--lr", type=float, default=0.03)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("runs"), help="the folder for the checkpoint")
    return parser.parse_args()


@torch.no_grad()
def recall(model: RetinaFace, anchors: torch.Tensor, images: torch.Tensor, truth: torch.Tensor) -> float:
    """The share of faces that one of a picture's two best detections overlaps by half."""
    scores, offsets, _ = model(images)
    found = 0
    for index in range(len(images)):
        boxes = decode(offsets[index], anchors)
        kept = suppress(boxes, scores[index].softmax(dim=1)[:, 1])[:2]
        found += (overlap(truth[index], boxes[kept]) > 0.5).any(dim=1).sum().item()
    return found / (truth.size(0) * truth.size(1))


def main() -> None:
    args = parse_arguments()
    torch.manual_seed(args.seed)
    random = np.random.RandomState(args.seed)
    model, anchors = RetinaFace(), make_anchors(SIZE)
    criterion = DetectionLoss(anchors)
    optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=0.9, weight_decay=5e-4)

    for step in range(1, args.steps + 1):
        images, boxes, points = make_batch(random, args.batch_size)
        optimizer.zero_grad()
        loss = criterion(model(images), boxes, points)
        loss.backward()
        optimizer.step()
        if step % 10 == 0:
            print(f"step {step}: loss {loss.item():.4f}")

    model.eval()
    images, boxes, _ = make_batch(random, 16)
    print(f"recall {recall(model, anchors, images, boxes):.2%}")
    args.output.mkdir(parents=True, exist_ok=True)
    torch.save(model.state_dict(), args.output / "retinaface.pth")


if __name__ == "__main__":
    main()
