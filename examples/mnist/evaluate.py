"""Print the test accuracy of a checkpoint."""

import argparse
from pathlib import Path

import torch
import torch.nn.functional as F
from dataset import FULL_SET, SAMPLE, FashionMNIST
from models import build_model
from torch import nn
from torch.utils.data import DataLoader


def evaluate(model: nn.Module, loader: DataLoader, device: torch.device) -> tuple[float, float]:
    """The mean loss and the accuracy."""
    model.eval()
    loss, correct = 0.0, 0
    with torch.no_grad():
        for images, labels in loader:
            images, labels = images.to(device), labels.to(device)
            logits = model(images)
            loss += F.cross_entropy(logits, labels, reduction="sum").item()
            correct += (logits.argmax(dim=1) == labels).sum().item()
    return loss / len(loader.dataset), correct / len(loader.dataset)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", nargs="?", type=Path, default=Path(__file__).parent / "checkpoints" / "cnn.pth")
    parser.add_argument("--model", choices=["cnn", "mlp"], default="cnn")
    parser.add_argument("--full", nargs="?", type=Path, const=FULL_SET, metavar="FOLDER", help="use all the images")
    args = parser.parse_args()

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = build_model(args.model).to(device)
    model.load_state_dict(torch.load(args.checkpoint, map_location=device))
    loader = DataLoader(FashionMNIST(args.full or SAMPLE, train=False), batch_size=250)
    loss, accuracy = evaluate(model, loader, device)
    print(f"test loss {loss:.4f}, accuracy {accuracy:.2%}")


if __name__ == "__main__":
    main()
