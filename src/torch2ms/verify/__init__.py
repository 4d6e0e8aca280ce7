"""Run a PyTorch program and its port, and find the first place where they differ.

`job` drives two worker processes. `original` records in one, and `port` replays and compares in the other. The modules
that workers load need only the standard library and NumPy, so that another environment can run them.
"""
