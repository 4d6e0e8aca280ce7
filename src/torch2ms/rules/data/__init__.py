"""torch.utils.data and torch.utils.tensorboard."""
