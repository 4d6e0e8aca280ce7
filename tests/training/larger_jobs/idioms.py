"""A language model under each FSDP as projects write it: built on the meta device, with a loader in its checkpoint."""

import argparse
import functools
import json
import os

import numpy as np
import torch
import torch.distributed as dist
import torch.distributed._shard.checkpoint as dist_cp
import torch.nn.functional as F
from torch import nn
from torch.distributed._composable.fsdp import FSDPModule, fully_shard
from torch.distributed.elastic.multiprocessing.errors import record
from torch.distributed.fsdp import FullyShardedDataParallel as FSDP
from torch.distributed.fsdp import ShardingStrategy, StateDictType
from torch.distributed.fsdp.wrap import ModuleWrapPolicy, size_based_auto_wrap_policy
from torch.distributed.tensor import DTensor, distribute_tensor
from torch.utils.data.distributed import DistributedSampler
from torchdata.stateful_dataloader import StatefulDataLoader


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.mix = nn.Embedding(7, 8), nn.Conv1d(8, 8, 3, padding=1)
        self.layers = nn.ModuleList(nn.TransformerEncoderLayer(8, 2, 12, 0.0, batch_first=True) for _ in range(2))
        self.head = nn.Linear(8, 7, bias=False)
        self.register_buffer("scale", torch.ones(8))

    def forward(self, tokens):
        hidden = self.mix(self.embed(tokens).transpose(1, 2)).transpose(1, 2) * self.scale
        for layer in self.layers:
            hidden = layer(hidden)
        return self.head(hidden)


def first_weights():
    random = np.random.RandomState(0)
    shapes = sorted((name, tuple(value.shape)) for name, value in Model().state_dict().items())
    return {name: torch.from_numpy(random.randn(*shape) / 3).float() for name, shape in shapes}


def new_loader():
    rows = torch.from_numpy(np.random.RandomState(1).randint(7, size=(24, 5)))
    return StatefulDataLoader(rows, batch_size=3, sampler=DistributedSampler(rows, seed=2))


def train(model, optimizer, loader, steps):
    model.train()
    for _, tokens in zip(range(steps), loader):
        F.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten()).backward()
        optimizer.step()
        optimizer.zero_grad()


def wrapped(policy):
    model = Model()
    model.load_state_dict(first_weights())
    model.head.weight = model.embed.weight
    model.mix.bias.requires_grad = False
    options = {"sharding_strategy": ShardingStrategy.SHARD_GRAD_OP, "use_orig_params": True}
    model = FSDP(model, auto_wrap_policy=policy, device_id=torch.device("cpu"), **options)
    return model, torch.optim.SGD([p for p in model.parameters() if p.requires_grad], 0.1, momentum=0.9)


def with_wrapper():
    model, optimizer = wrapped(ModuleWrapPolicy({nn.TransformerEncoderLayer}))
    train(model, optimizer, new_loader(), 2)
    whole = FSDP.full_optim_state_dict(model, optimizer)
    weights = model.state_dict()
    model, optimizer = wrapped(functools.partial(size_based_auto_wrap_policy, min_num_params=150))
    model.load_state_dict(weights)
    optimizer.load_state_dict(FSDP.scatter_full_optim_state_dict(whole, model, optim=optimizer))
    train(model, optimizer, new_loader(), 1)
    FSDP.set_state_dict_type(model, StateDictType.FULL_STATE_DICT)
    return {name: value.tolist() for name, value in model.state_dict().items()}


def composed():
    with torch.device("meta"):
        model = Model()
    mesh = dist.device_mesh.init_device_mesh("cpu", (1, dist.get_world_size()), mesh_dim_names=("copies", "shards"))
    for layer in model.layers:
        fully_shard(layer, mesh=mesh, reshard_after_forward=False)
    fully_shard(model, mesh=mesh)
    assert isinstance(model, FSDPModule)
    model.layers[0].set_modules_to_forward_prefetch([model.layers[1]])
    empty, state = model.state_dict(), {}
    for name, whole in first_weights().items():
        like = empty[name]
        state[name] = (
            whole if name == "scale" else nn.Parameter(distribute_tensor(whole, like.device_mesh, like.placements))
        )
    model.load_state_dict(state, assign=True)
    return model, torch.optim.SGD(model.parameters(), 0.1)


def with_fully_shard():
    (model, optimizer), loader = composed(), new_loader()
    train(model, optimizer, loader, 2)
    key = f"loader{dist.get_rank()}"
    state = {"model": model.state_dict(), key: loader, f"random{dist.get_rank()}": torch.get_rng_state()}
    dist_cp.save(state, storage_writer=dist_cp.FileSystemWriter("saved"))
    (model, optimizer), loader = composed(), new_loader()
    state = {"model": model.state_dict(), key: loader, f"random{dist.get_rank()}": torch.get_rng_state()}
    dist_cp.load(state, storage_reader=dist_cp.FileSystemReader("saved"))
    model.load_state_dict(state["model"])
    train(model, optimizer, loader, 9)
    state = model.state_dict()
    return {
        name: (value.full_tensor() if isinstance(value, DTensor) else value).tolist() for name, value in state.items()
    }


@record
def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--local-rank", type=int, default=-1)
    results = {"variables": [parser.parse_args().local_rank, int(os.environ["LOCAL_WORLD_SIZE"])]}
    rank = int(os.environ["RANK"])
    dist.init_process_group("gloo")
    results.update(wrapper=with_wrapper(), composed=with_fully_shard())
    with open(f"rank{rank}.json", "w") as file:
        json.dump(results, file)
    dist.barrier()
    if "REFERENCE" in os.environ:  # a thread of gloo can abort Python's teardown
        os._exit(0)


if __name__ == "__main__":
    main()
