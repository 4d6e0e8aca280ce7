"""accelerate with gathered metrics, a saved state, and a model that is built empty."""
# convert: --with accelerate

import torch
from accelerate import Accelerator, init_empty_weights, load_checkpoint_and_dispatch
from accelerate.utils import set_seed
from common import fill, show, wave
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def network():
    return nn.Sequential(nn.Linear(8, 16), nn.LayerNorm(16), nn.Linear(16, 3))


def epoch():
    for inputs, targets in loader:
        loss = nn.functional.mse_loss(model(inputs), targets)
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
    return accelerator.gather_for_metrics(model(inputs))


set_seed(0)
accelerator, model = Accelerator(), fill(network(), 0.3)
loader = DataLoader(TensorDataset(wave(10, 8), wave(10, 3)), batch_size=4)
model, optimizer, loader = accelerator.prepare(model, torch.optim.Adam(model.parameters(), lr=0.01), loader)
show("first", epoch())
accelerator.save_state("state")
show("second", epoch())
accelerator.load_state("state")
show("second again", epoch())
accelerator.save_model(model, "weights")
with init_empty_weights():
    empty = network()
show("loaded", load_checkpoint_and_dispatch(empty, "weights", device_map={"": "cpu"})(wave(2, 8)))
