"""Probability distributions with the shapes and methods of `torch.distributions`."""
