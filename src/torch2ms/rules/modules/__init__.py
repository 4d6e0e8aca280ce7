"""`torch.nn.Module`, its containers and initialisers, and the recurrent and attention layers."""
