"""Two workers train under each kind of sharding, and write down what they end with. Takes a folder of checkpoints."""

import copy
import functools
import json
import os
import sys

import numpy as np
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import apply_activation_checkpointing
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_model_state_dict,
    get_state_dict,
    set_model_state_dict,
    set_state_dict,
)
from torch.distributed.checkpoint.stateful import Stateful
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel as FSDP
from torch.distributed.fsdp import MixedPrecision, MixedPrecisionPolicy, StateDictType, fully_shard
from torch.distributed.fsdp.wrap import transformer_auto_wrap_policy
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel

RANK = int(os.environ["RANK"])
CPU = torch.device("cpu")


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(4), nn.Linear(4, 6), nn.Linear(6, 4)

    def forward(self, x):
        return x + self.down(torch.tanh(self.up(self.norm(x))))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList([Block(), Block()])
        self.head, self.unused = nn.Linear(4, 3), nn.Linear(2, 2)

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return self.head(x)


def numbers(seed, *shape):
    return torch.tensor(np.random.RandomState(seed).randn(*shape), dtype=torch.float32)


def filled(net, seed=0):
    with torch.no_grad():
        for number, weight in enumerate(net.parameters()):
            weight.copy_(numbers(seed + number, *weight.shape) / 2)
    return net


def loss_of(model, step, rank=RANK):
    return model(numbers(100 + 2 * step + rank, 5, 4)).float().square().mean()


def train(model, optimizer, steps, rank=RANK):
    for step in steps:
        optimizer.zero_grad()
        loss_of(model, step, rank).backward()
        optimizer.step()


def listed(state):
    return {name: value.tolist() for name, value in state.items()}


def whole(model):
    return listed(get_model_state_dict(model, options=StateDictOptions(full_state_dict=True)))


def wrapped(seed, **options):
    policy = functools.partial(transformer_auto_wrap_policy, transformer_layer_cls={Block})
    model = FSDP(filled(Net(), seed), auto_wrap_policy=policy, device_id=CPU, **options)
    return model, torch.optim.AdamW(model.parameters(), lr=0.05, weight_decay=0.2, eps=1e-4)


def with_wrapper():
    model, optimizer = wrapped(50 * RANK)  # the workers start from different weights
    norms = []
    for step in range(2):
        optimizer.zero_grad()
        with model.no_sync():
            loss_of(model, step).backward()
        loss_of(model, step + 5).backward()
        norms.append(model.clip_grad_norm_(0.5).item())
        optimizer.step()
    with FSDP.state_dict_type(model, StateDictType.FULL_STATE_DICT):
        state = {"model": model.state_dict(), "optimizer": FSDP.optim_state_dict(model, optimizer)}
    train(model, optimizer, [7])  # the saved weights are a copy
    if RANK == 0:
        torch.save(state, "wrapper.pt")
    dist.barrier()
    saved = torch.load("wrapper.pt")
    for entry in saved["optimizer"]["state"].values():  # in PyTorch's, the weights of one vector share a counter
        entry["step"] = entry["step"].clone()
    syncs = "REFERENCE" not in os.environ  # PyTorch refuses that on CPU, so there both start from the first one's seed
    model, optimizer = wrapped(9 + RANK * syncs, use_orig_params=True, sync_module_states=syncs)
    with FSDP.summon_full_params(model):
        start = listed(dict(model.named_parameters()))
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(FSDP.optim_state_dict_to_load(model, optimizer, saved["optimizer"]))
    train(model, optimizer, [2, 3])
    return {"norms": norms, "start": start, "end": listed(model.state_dict())}


class Progress(Stateful):
    def __init__(self, model, optimizer):
        self.model, self.optimizer = model, optimizer

    def state_dict(self):
        weights, moments = get_state_dict(self.model, self.optimizer)
        return {"model": weights, "optimizer": moments}

    def load_state_dict(self, state):
        set_state_dict(self.model, self.optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])


def composed(seed, **options):
    model, mesh = filled(Net(), seed), init_device_mesh("cpu", (2,))
    del model.unused
    apply_activation_checkpointing(model, check_fn=lambda module: isinstance(module, nn.Linear))
    for block in model.blocks:
        fully_shard(block, mesh=mesh, **options)
    fully_shard(model, mesh=mesh, **options)
    return model, torch.optim.Adam(model.parameters(), lr=0.05, eps=1e-4)


def with_fully_shard(folder):
    model, optimizer = composed(50 * RANK)
    norms = []
    for step in range(2):
        optimizer.zero_grad()
        for part in range(2):
            model.set_requires_gradient_sync(part == 1)
            loss_of(model, step + 5 * part).backward()
        norms.append(nn.utils.clip_grad_norm_(model.parameters(), 0.5).full_tensor().item())
        optimizer.step()
    dcp.save({"progress": Progress(model, optimizer), f"own{RANK}": RANK + 3}, checkpoint_id="composed")
    model, optimizer = composed(9)
    state = {"progress": Progress(model, optimizer), f"own{RANK}": 0}
    dcp.load(state, checkpoint_id=os.path.join(folder, "composed"))
    train(model, optimizer, [2, 3])
    result = {"norms": norms, "own": state[f"own{RANK}"], "end": whole(model)}
    first = get_model_state_dict(model, options=StateDictOptions(full_state_dict=True, cpu_offload=True))
    result["keys"] = len(first)
    model, _ = composed(11)
    set_model_state_dict(model, first, options=StateDictOptions(full_state_dict=True, broadcast_from_rank0=True))
    return {**result, "sent": whole(model)}


def in_half_precision():
    first, _ = wrapped(0, mixed_precision=MixedPrecision(param_dtype=torch.bfloat16, reduce_dtype=torch.float32))
    second, _ = composed(0, mp_policy=MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32))
    kinds = []
    for model in (first, second):
        train(model, torch.optim.SGD(model.parameters(), lr=0.01), [0, 1])
        kinds += [model(numbers(1, 2, 4)).dtype == torch.bfloat16, next(model.parameters()).dtype == torch.float32]
    return {"kinds": kinds, "first": listed(first.state_dict()), "second": whole(second)}


def with_zero():
    def build():
        model = DistributedDataParallel(filled(Net()), find_unused_parameters=True)
        blocks, head = list(model.module.blocks.parameters()), list(model.module.head.parameters())
        groups = [{"params": blocks}, {"params": head, "lr": 0.01}]
        return model, ZeroRedundancyOptimizer(groups, optimizer_class=torch.optim.Adam, lr=0.05, eps=1e-4)

    model, optimizer = build()
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    for step in range(2):
        train(model, optimizer, [step])
        schedule.step()
    own = sorted(weight.numel() for weight in optimizer.optim.state)
    optimizer.consolidate_state_dict(to=0)
    if RANK == 0:
        torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, "zero.pt")
    dist.barrier()
    saved = torch.load("zero.pt")
    model, optimizer = build()
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    train(model, optimizer, [2, 3])
    return {"own": own, "end": listed(model.state_dict())}


def with_divided_layers():
    plan = {"blocks.*.up": ColwiseParallel(), "blocks.*.down": RowwiseParallel()}
    model = parallelize_module(filled(Net()), init_device_mesh("cpu", (2,)), plan)
    widths = []
    model.blocks[0].up.register_forward_hook(lambda layer, args, output: widths.append(output.shape[-1]))
    train(model, torch.optim.SGD(model.parameters(), lr=0.05, foreach=False), range(3), rank=0)
    return {"widths": widths, "end": whole(model)}


def with_shared_statistics(is_reference):
    """PyTorch's SyncBatchNorm refuses the CPU, so its side runs plain BatchNorm on both workers' rows."""
    net = filled(nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(3, momentum=0.3), nn.LeakyReLU(0.5), nn.Flatten()))
    nn.init.constant_(net[1].weight, 1.5)  # near 0, the next layer would magnify rounding errors
    net.append(nn.BatchNorm1d(12, momentum=None, affine=False))
    model = copy.deepcopy(net)
    if not is_reference:
        model = DistributedDataParallel(nn.SyncBatchNorm.convert_sync_batchnorm(model))
    optimizer, seen = torch.optim.SGD(model.parameters(), lr=0.02), []
    for step, cut in enumerate([3, 5, 1]):  # the first worker's share of six rows
        own = slice(cut, 6) if RANK else slice(0, cut)
        rows = slice(0, 6) if is_reference else own
        inputs = (numbers(step, 6, 3, 4) + 2)[rows].clone().requires_grad_()
        outputs = model(inputs)
        optimizer.zero_grad()
        ((outputs * numbers(9, 6, 12)[rows]).sum() / (2 if is_reference else 1)).backward()
        optimizer.step()
        shown, factor = (own, 2) if is_reference else (slice(None), 1)
        seen += [outputs.detach()[shown].tolist(), (inputs.grad * factor)[shown].tolist()]
    model.eval()
    seen.append(model(numbers(RANK, 2, 3, 4)).tolist())
    return {"seen": seen, "end": whole(model)}


def reductions():
    results = []
    for dtype in (torch.float32, torch.float16, torch.int32, torch.int64):
        for op in (dist.ReduceOp.SUM, dist.ReduceOp.MAX, dist.ReduceOp.MIN, dist.ReduceOp.PRODUCT):
            value = torch.tensor([3 - 5 * RANK, 2 + RANK]).to(dtype)
            dist.all_reduce(value, op)
            results.append(value.tolist())
    return results


def main():
    names = "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE"
    results = {"variables": [int(os.environ[name]) for name in names]}
    dist.init_process_group("gloo")
    results["wrapper"] = with_wrapper()
    results["composed"] = with_fully_shard(sys.argv[1])
    results["half"] = in_half_precision()
    results["zero"] = with_zero()
    results["divided"] = with_divided_layers()
    results["statistics"] = with_shared_statistics("REFERENCE" in os.environ)
    results["reductions"] = reductions()
    with open(f"rank{RANK}.json", "w") as file:
        json.dump(results, file)
    dist.barrier()
    if "REFERENCE" in os.environ:  # a thread of gloo can abort Python's teardown
        os._exit(0)


main()
