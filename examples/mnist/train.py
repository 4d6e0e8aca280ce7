"""Train a classifier on Fashion-MNIST and save its weights."""

import argparse
from pathlib import Path

import torch
from dataset import FULL_SET, SAMPLE, FashionMNIST
from evaluate import evaluate
from models import build_model
from torch import nn, optim
from torch.utils.data import DataLoader


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=["cnn", "mlp"], default="cnn")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--lr", type=float, default=0.02)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--full", nargs="?", type=Path, const=FULL_SET, metavar="FOLDER", help="use all the images")
    parser.add_argument("--output", type=Path, default=Path("runs"), help="the folder for the checkpoint")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    torch.manual_seed(args.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    folder = args.full or SAMPLE
    train_loader = DataLoader(FashionMNIST(folder, train=True), batch_size=args.batch_size, shuffle=True)
    test_loader = DataLoader(FashionMNIST(folder, train=False), batch_size=250)

    model = build_model(args.model).to(device)
    criterion = nn.CrossEntropyLoss()
    optimizer = optim.SGD(model.parameters(), lr=args.lr, momentum=0.9)
    # The rate falls to zero by the last batch, so the result hardly depends on the seed.
    scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=args.epochs * len(train_loader))

    for epoch in range(1, args.epochs + 1):
        model.train()
        total = 0.0
        for images, labels in train_loader:
            images, labels = images.to(device), labels.to(device)
            optimizer.zero_grad()
            loss = criterion(model(images), labels)
            loss.backward()
            optimizer.step()
            scheduler.step()
            total += loss.item()
        test_loss, accuracy = evaluate(model, test_loader, device)
        train_loss = total / len(train_loader)
        print(f"epoch {epoch}: train loss {train_loss:.4f}, test loss {test_loss:.4f}, accuracy {accuracy:.2%}")

    args.output.mkdir(parents=True, exist_ok=True)
    torch.save(model.state_dict(), args.output / f"{args.model}.pth")


if __name__ == "__main__":
    main()
