"""Gradients, optimizers, schedules, precision, devices and several processes."""
