"""Several processes: data parallelism, ranks, collectives and their entry points.

The samples run in a job of one worker; `tests/training/test_two_workers.py` runs two.
"""

from __future__ import annotations

from ...analysis.values import BOOL, FOREIGN, INT, NONE, STR, UNKNOWN, Value, layer
from ..model import NO_EFFECT, RUNTIME, Rule

#: How a port that calls `init_process_group` is started, for its notes.
LAUNCH = "msrun --worker_num=2 --local_worker_num=2 --master_addr=127.0.0.1 --master_port=29500 --join=True {script}"

_IN_A_JOB = """import tempfile
import torch.distributed as dist
with tempfile.TemporaryDirectory() as folder:
    dist.init_process_group("gloo", init_method=f"file://{{folder}}/store", rank=0, world_size=1)
    a, b, box = torch.tensor([1.0, 2.0]), torch.zeros(2), [None]
    result = {}
    dist.destroy_process_group()
a, b, box[0] == "text", isinstance(result, (int, str, list, torch.Tensor)) and result"""


def _in_a_job(name: str, signature: str, sample: str, runtime: str = "", returns: Value = NONE, also: str = "") -> Rule:
    aliases = (f"torch.distributed.distributed_c10d.{name}", *(f"torch.distributed.{each}" for each in also.split()))
    return Rule(
        f"torch.distributed.{name}", signature, RUNTIME, runtime=runtime or name, returns=returns, aliases=aliases,
        samples=(_IN_A_JOB.format(f"dist.{name}({sample})"),),
    )  # fmt: skip


def _collective(name: str, signature: str, sample: str, runtime: str = "", also: str = "") -> Rule:
    return _in_a_job(name, f"{signature}, group=None, async_op=False", sample, runtime, FOREIGN, also)


def _standard(name: str) -> Rule:
    """`torch.multiprocessing` passes on the standard library's names."""
    return Rule(
        f"torch.multiprocessing.{name}", form=f"multiprocessing.{name}", returns=FOREIGN,
        trap="A tensor that is sent to another process is a copy. MindSpore does not work after a fork; use 'spawn'.",
        samples=(f"import torch.multiprocessing as mp\nmp.{name}.__name__",),
    )  # fmt: skip


_SHARED_MEMORY = "Processes cannot share a MindSpore tensor. Train with DistributedDataParallel, which converts."
_SHARDING = "`FullyShardedDataParallel`, `fully_shard` and `ZeroRedundancyOptimizer` convert; use their public API."
_TENSOR_PARALLEL = (
    "`ColwiseParallel` and `RowwiseParallel` convert. For other layouts, use `Cell.shard` with a `Layout`, under "
    "`AutoParallel(net, parallel_mode='semi_auto')`, in graph mode on an accelerator."
)
_PIPELINE = (
    "Use MindSpore's pipeline parallelism: `mindspore.parallel.nn.Pipeline` and `AutoParallel(net).pipeline(stages)`."
)
_ONE_DEVICE = (
    "A MindSpore process has one device. Call the network on the whole batch, and start a process for each device."
)

RULES = [
    Rule(
        "torch.nn.DataParallel",
        "module, device_ids=None, output_device=None, dim=0",
        RUNTIME,
        runtime="DataParallel",
        returns=layer("torch.nn.DataParallel"),
        trap="The whole batch runs on the one device of the process.",
        samples=(
            "net = same(nn.DataParallel(nn.Linear(3, 2)))\nnet(x(4, 3)), list(net.state_dict()), net.module.bias",
        ),
    ),
    Rule(
        "torch.nn.parallel.data_parallel",
        "module, inputs, device_ids=None, output_device=None, dim=0, module_kwargs=None",
        RUNTIME,
        runtime="data_parallel",
        aliases=("torch.nn.parallel.data_parallel.data_parallel",),
        samples=(
            "net, a = same(nn.Linear(3, 2)), x(4, 3)\n"
            "nn.parallel.data_parallel(net, a, range(2)) if a.is_cuda else net(a)",
        ),
    ),
    Rule("torch.nn.parallel.*", remedy=_ONE_DEVICE),
    Rule(
        "torch.nn.DistributedDataParallel",
        "module, device_ids=None, output_device=None, dim=0, broadcast_buffers=True, *, init_sync=True, "
        "process_group=None, bucket_cap_mb=None, find_unused_parameters=False, gradient_as_bucket_view=False, "
        "static_graph=False",
        RUNTIME,
        runtime="DistributedDataParallel",
        returns=layer("torch.nn.DistributedDataParallel"),
        trap="`DistributedGradReducer` sums unless `mean=True`, and shares neither starting weights nor buffers.",
        samples=(_IN_A_JOB.format("list(nn.parallel.DistributedDataParallel(nn.Linear(2, 2)).state_dict())"),),
    ),
    Rule(
        "torch.distributed.init_process_group",
        "backend=None, init_method=None, timeout=None, world_size=-1, rank=-1, *, group_name='', device_id=None",
        RUNTIME,
        runtime="init_process_group",
        returns=NONE,
        samples=(_IN_A_JOB.format("dist.is_initialized()"),),
    ),
    Rule(
        "torch.distributed.destroy_process_group",
        "group=None",
        RUNTIME,
        runtime="destroy_process_group",
        returns=NONE,
        samples=(_IN_A_JOB.format("0") + ", dist.is_initialized()",),
    ),
    Rule(
        "torch.distributed.is_available",
        "",
        "True",
        returns=BOOL,
        aliases=("torch.distributed.is_gloo_available",),
        samples=("torch.distributed.is_available()",),
    ),
    Rule(
        "torch.distributed.is_nccl_available",
        "",
        "ms_support.has_accelerator()",
        returns=BOOL,
        samples=("torch.distributed.is_nccl_available()",),
    ),
    Rule(
        "torch.distributed.get_default_backend_for_device",
        "device",
        '"gloo"',
        returns=STR,
        samples=("torch.distributed.get_default_backend_for_device('cpu')",),
    ),
    *(
        Rule(
            f"torch.distributed.Backend.{name}",
            form=f'"{name.lower()}"',
            returns=STR,
            samples=(f"torch.distributed.Backend.{name}",),
        )
        for name in ("GLOO", "NCCL", "MPI")
    ),
    _in_a_job("is_initialized", "", "", "is_distributed", BOOL),
    _in_a_job("is_torchelastic_launched", "", "", "is_launched", BOOL),
    _in_a_job("get_node_local_rank", "fallback_rank=None", "3", returns=INT),
    _in_a_job("get_rank", "group=None", "", returns=INT),
    _in_a_job("get_world_size", "group=None", "", returns=INT),
    _in_a_job("get_backend", "group=None", "", returns=STR),
    _in_a_job("new_group", "ranks=None, timeout=None, backend=None", "[0]", returns=FOREIGN),
    _in_a_job(
        "get_global_rank",
        "group, group_rank",
        "dist.new_group([0]), 0",
        returns=INT,
        also="distributed_c10d._get_global_rank",
    ),
    _in_a_job("get_group_rank", "group, global_rank", "dist.new_group([0]), 0", returns=INT),
    _in_a_job("get_process_group_ranks", "group", "dist.group.WORLD", returns=FOREIGN),
    Rule(
        "torch.distributed.group.WORLD",
        form="ms_support.world_group()",
        returns=FOREIGN,
        samples=(_IN_A_JOB.format("dist.group.WORLD.size()"),),
    ),
    Rule(
        "torch.distributed.ProcessGroup",
        form="ms_support.ProcessGroup",
        returns=FOREIGN,
        samples=(_IN_A_JOB.format("isinstance(dist.group.WORLD, dist.ProcessGroup)"),),
    ),
    Rule(
        "torch.distributed.ReduceOp",
        form="ms_support.ReduceOp",
        returns=FOREIGN,
        aliases=("torch.distributed.reduce_op",),
        samples=(_IN_A_JOB.format("dist.all_reduce(a, dist.ReduceOp.MAX)"),),
    ),
    Rule(
        "torch.distributed.ReduceOp.RedOpType",
        form="ms_support.ReduceOp",
        returns=FOREIGN,
        samples=(
            "from torch.distributed import ReduceOp\n"
            "[isinstance(ReduceOp.SUM, kind) for kind in (ReduceOp.RedOpType, opaque(ReduceOp).RedOpType)]",
        ),
    ),
    _collective("all_reduce", "tensor, op=None", "a"),
    _collective("reduce", "tensor, dst, op=None", "a, 0", "reduce_to_rank"),
    _collective("broadcast", "tensor, src", "a, src=0", "broadcast_from_rank"),
    _collective("all_gather", "tensor_list, tensor", "[b], a"),
    _collective("all_gather_into_tensor", "output_tensor, input_tensor", "b, a", also="_all_gather_base"),
    _collective("gather", "tensor, gather_list=None, dst=0", "a, [b]", "gather_to_rank"),
    _collective("scatter", "tensor, scatter_list=None, src=0", "b, [a], src=0", "scatter_from_rank"),
    _collective("reduce_scatter", "output, input_list, op=None", "b, [a]"),
    _collective("reduce_scatter_tensor", "output, input, op=None", "b, a", also="_reduce_scatter_base"),
    _collective("all_to_all", "output_tensor_list, input_tensor_list", "[b], [a]"),
    _collective("all_to_all_single", "output, input, output_split_sizes=None, input_split_sizes=None", "b, a"),
    _in_a_job("barrier", "group=None, async_op=False, device_ids=None", "", returns=FOREIGN),
    _in_a_job("all_gather_object", "object_list, obj, group=None", "box, 'text'"),
    _in_a_job("gather_object", "obj, object_gather_list=None, dst=0, group=None", "'text', box"),
    _in_a_job("broadcast_object_list", "object_list, src=0, group=None, device=None", "box, src=0"),
    _in_a_job(
        "scatter_object_list",
        "scatter_object_output_list, scatter_object_input_list=None, src=0, group=None",
        "box, ['text'], src=0",
    ),
    Rule(
        "torch.distributed.elastic.multiprocessing.errors.record",
        "fn",
        "{fn}",
        returns=UNKNOWN,
        samples=(
            "from torch.distributed.elastic.multiprocessing.errors import record\n"
            "@record\ndef main(): return 3\nmain()",
        ),
    ),
    Rule(
        "torch.distributed.send",
        aliases=tuple(f"torch.distributed.{name}" for name in ("recv", "isend", "irecv")),
        remedy="MindSpore has `ops.Send` and `ops.Receive` on accelerators only. `broadcast` converts for all.",
    ),
    Rule("torch.distributed.fsdp.*", remedy=_SHARDING),
    Rule("torch.distributed._composable.*", remedy=_SHARDING),
    Rule("torch.distributed.optim.*", remedy=_SHARDING),
    Rule("torch.distributed.tensor.*", remedy=_TENSOR_PARALLEL),
    Rule("torch.distributed._tensor.*", remedy=_TENSOR_PARALLEL),
    Rule("torch.distributed.device_mesh.*", remedy=_TENSOR_PARALLEL),
    Rule("torch.distributed.pipelining.*", remedy=_PIPELINE),
    Rule("torch.distributed.pipeline.*", remedy=_PIPELINE),
    Rule("torch.distributed.rpc.*", remedy=f"MindSpore has no remote calls. To split a model: {_PIPELINE}"),
    Rule("torch.distributed.autograd.*", remedy=f"Gradients do not cross processes. To split a model: {_PIPELINE}"),
    Rule("torch.distributed.checkpoint.*", remedy="Use `save` and `load` with the default planners and a folder."),
    Rule(
        "torch.distributed.*",
        remedy="See `mindspore.communication` and `mindspore.mint.distributed`; start jobs with `msrun`.",
    ),
    Rule(
        "torch.multiprocessing.spawn",
        "fn, args=(), nprocs=1, join=True, daemon=False, start_method='spawn'",
        RUNTIME,
        runtime="spawn",
        returns=UNKNOWN,
        aliases=("torch.multiprocessing.start_processes",),
        samples=("import torch.multiprocessing as mp\nmp.spawn(print, nprocs=0) is None",),
    ),
    *map(
        _standard,
        (
            "Process",
            "Pool",
            "Queue",
            "SimpleQueue",
            "JoinableQueue",
            "Pipe",
            "Manager",
            "Value",
            "Array",
            "Lock",
            "Event",
            "Barrier",
            "Semaphore",
            "cpu_count",
            "current_process",
            "get_context",
            "get_start_method",
            "get_all_start_methods",
            "active_children",
            "set_start_method",
            "freeze_support",
        ),
    ),
    Rule(
        "torch.multiprocessing.set_sharing_strategy",
        "new_strategy",
        NO_EFFECT,
        returns=NONE,
        ignores=("new_strategy",),
        samples=("torch.multiprocessing.set_sharing_strategy('file_descriptor')\nx(2)",),
    ),
    Rule(
        "torch.multiprocessing.*", remedy="Use the standard library's `multiprocessing`, with the 'spawn' start method."
    ),
    Rule("Tensor.share_memory_", remedy=_SHARED_MEMORY),
]
