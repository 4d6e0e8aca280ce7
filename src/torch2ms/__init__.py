"""Move a PyTorch project to MindSpore and prove that the port computes the same thing."""

__version__ = "0.1.0"
