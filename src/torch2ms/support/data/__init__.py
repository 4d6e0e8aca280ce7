"""Datasets, samplers and loaders on `mindspore.dataset.dataloader`."""
