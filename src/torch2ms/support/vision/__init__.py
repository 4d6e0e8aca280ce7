"""Image transforms, datasets, boxes and networks, with the results of torchvision."""
