"""The `mindspore.mint` form of each API that has one. Only a port with a target gets them."""
