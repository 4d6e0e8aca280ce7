import torch


def zeta(x):
    return torch.special.zeta(x, 2)
