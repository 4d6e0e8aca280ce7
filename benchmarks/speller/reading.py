"""From the model's chances to text, its error, and the frames that it covers."""

import torch

LETTERS = "_kmquz"
BLANK = 0


def decode(indices: list[int]) -> str:
    """Repeats count once, and blanks not at all."""
    text, last = "", BLANK
    for index in indices:
        if index != last and index > BLANK:
            text = text + LETTERS[index]
        last = index
    return text


def error_rate(text: str, truth: str) -> float:
    """The edit distance, for each letter of the truth."""
    row = list(range(len(truth) + 1))
    for done, letter in enumerate(text):
        above, row = row, [done + 1]
        for at, wanted in enumerate(truth):
            row.append(min(above[at] + (letter != wanted), above[at + 1] + 1, row[at] + 1))
    return row[-1] / max(len(truth), 1)


def extent(chances: torch.Tensor) -> torch.Tensor:
    """The middle of the ink, less and plus its spread."""
    ink = 1 - chances[:, BLANK]
    places = torch.arange(len(ink)) + 0.5
    middle = (ink * places).sum() / ink.sum()
    spread = torch.sqrt((ink * (places - middle) ** 2).sum() / ink.sum())
    return torch.stack([middle - spread, middle + spread])
