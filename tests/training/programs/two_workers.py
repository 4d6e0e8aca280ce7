"""Data-parallel training with a checkpoint after each step, then every collective. Arguments: port, step to die at."""

import json
import os
import signal
import sys

import numpy as np
import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from torch import nn
from torch.nn.parallel import DistributedDataParallel


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 4, bias=False), nn.BatchNorm1d(4), nn.Tanh())
        self.head = nn.Linear(4, 1)
        self.extra = nn.Linear(4, 1)
        self.unused = nn.Linear(4, 1)

    def forward(self, batch, with_extra):
        features = self.body(batch)
        return self.head(features) + self.extra(features) if with_extra else self.head(features)


def noise(seed, *shape):
    return torch.from_numpy(np.random.RandomState(seed).standard_normal(shape).astype("float32"))


def train(rank, dies_at):
    net = Net()
    with torch.no_grad():
        for number, parameter in enumerate(net.parameters()):
            parameter.copy_(noise(10 * rank + number, *parameter.shape))
    model = DistributedDataParallel(net, find_unused_parameters=True)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.05, weight_decay=0.1)
    start = 0
    if os.path.exists("last.pt"):
        saved = torch.load("last.pt")
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        start = saved["step"]
    for step in range(start, 5):
        if step == dies_at and rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        optimizer.zero_grad()
        with model.no_sync():
            model(noise(step + 50 * rank, 6, 3), False).square().mean().backward()
        model(noise(step + 70 * rank + 20, 6, 3), rank == 1).square().mean().backward()
        optimizer.step()
        if rank == 0:
            torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step + 1}, "last.pt")
        dist.barrier()
    weights = {name: value.tolist() for name, value in model.state_dict().items() if "batches" not in name}
    return {"start": start, "weights": weights}


def collectives(rank):
    results = []
    for op in (dist.ReduceOp.SUM, dist.ReduceOp.PRODUCT, dist.ReduceOp.MAX, dist.ReduceOp.MIN):
        for dtype in (torch.float32, torch.float64, torch.int64, torch.uint8):
            value = torch.tensor([rank + 2, 5 - 3 * rank], dtype=dtype)
            dist.all_reduce(value, op=op)
            results.append(value)
    count, sent, part = torch.tensor(2**40 + rank), noise(rank, 2, 2), torch.zeros(2)
    dist.all_reduce(count, async_op=True).wait()
    dist.broadcast(sent, src=1)
    parts = [torch.zeros(2, 2) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, noise(rank, 2, 2))
    dist.scatter(part, [noise(1, 2), noise(2, 2)] if rank == 0 else None, src=0)
    joined, total = torch.zeros(4), noise(rank, 2)
    dist.all_gather_into_tensor(joined, noise(rank, 2))
    dist.reduce(total, dst=1)
    objects, message = [None, None], ["from " + str(rank)]
    dist.all_gather_object(objects, {"rank": rank, "text": "x" * (7 * rank)})
    dist.broadcast_object_list(message, src=1)
    results += [count, sent, *parts, part, joined] + [total] * rank
    return {"tensors": [value.tolist() for value in results], "objects": objects + message}


def work(rank, dies_at):
    dist.init_process_group("gloo", rank=rank, world_size=2)
    results = {**train(rank, dies_at), **collectives(dist.get_rank())}
    with open(f"rank{rank}.json", "w") as file:
        json.dump(results, file)
    dist.barrier()
    dist.destroy_process_group()
    if os.environ.get("SKIP_TEARDOWN"):
        os._exit(0)


if __name__ == "__main__":
    if "RANK" in os.environ:
        work(int(os.environ["LOCAL_RANK"]), -1)
    else:
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=sys.argv[1])
        mp.spawn(work, args=(int(sys.argv[2]),), nprocs=2)
