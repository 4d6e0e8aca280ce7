"""Rules for the layers of `torch.nn` and the functions of `torch.nn.functional`."""
