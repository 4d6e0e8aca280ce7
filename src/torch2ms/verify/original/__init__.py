"""The worker that runs the PyTorch program and writes a recording."""
