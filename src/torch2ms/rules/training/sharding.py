"""FSDP, ZeRO, tensor parallelism, and their checkpoints.

The samples run in a job of one worker; `tests/training/test_larger_jobs.py` runs two.
"""

from __future__ import annotations

import textwrap
from typing import Any

from ...analysis.program import Program
from ...analysis.values import FOREIGN, NONE, UNKNOWN, VIEW, Value, instance_of, layer
from ...diagnostics import Code
from ...diagnostics.jobs import NORM_OF_SHARD, NOT_SHARDED
from ..model import RUNTIME, Call, Rule, Unsupported

_DIST = "torch.distributed"
_WRAPPER = f"{_DIST}.fsdp.FullyShardedDataParallel"
_OF_FSDP = ("fsdp", "fsdp.api", "fsdp.fully_sharded_data_parallel")
_COMPOSABLE = ("fsdp", "_composable.fsdp", "fsdp._fully_shard")
_POLICIES = ("fsdp.wrap",)
_RECOMPUTING = ("algorithms._checkpoint.checkpoint_wrapper",)
_TENSORS = ("tensor", "_tensor")
_STATE = ("checkpoint.state_dict",)
_FILES = ("checkpoint", "_shard.checkpoint")
_WHOLE = "Every worker of a port holds the whole tensor, so compute with that."

_IN_A_JOB = """import functools, tempfile
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed import fsdp, tensor
from torch.distributed.algorithms._checkpoint import checkpoint_wrapper as recomputing
from torch.distributed.checkpoint import format_utils, optimizer, state_dict, stateful
from torch.distributed.fsdp import FullyShardedDataParallel as FSDP, wrap
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor import parallel
cpu, data = torch.device("cpu"), x(4, 3).detach()
net = same(nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2)))
def step(model, optimizer):
    model(data).square().sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    return model(data).detach()
with tempfile.TemporaryDirectory() as folder:
    dist.init_process_group("gloo", init_method=f"file://{{folder}}/store", rank=0, world_size=1)
    try:
{}
    finally:
        dist.destroy_process_group()
result"""


def _job(body: str) -> str:
    return _IN_A_JOB.format(textwrap.indent(body, " " * 8))


_WRAPPED = _job(
    """model = FSDP(
    net, device_id=cpu, use_orig_params=True, sharding_strategy=fsdp.ShardingStrategy.NO_SHARD,
    cpu_offload=fsdp.CPUOffload(False), backward_prefetch=fsdp.BackwardPrefetch.BACKWARD_POST,
    mixed_precision=fsdp.MixedPrecision(reduce_dtype=torch.float32),
)
adam = torch.optim.Adam(model.parameters(), 0.1)
result = [step(model, adam), dict(model.state_dict()), isinstance(model, FSDP), model[2].out_features]
configs = fsdp.FullStateDictConfig(False, True), fsdp.FullOptimStateDictConfig(False, True)
with FSDP.state_dict_type(model, fsdp.StateDictType.FULL_STATE_DICT, *configs):
    named = FSDP.optim_state_dict(model, adam)
    adam.load_state_dict(FSDP.optim_state_dict_to_load(model, adam, named))
    result += [isinstance(FSDP.get_state_dict_type(model), fsdp.StateDictSettings), sorted(named["state"])]
result += [step(model, adam), fsdp.OptimStateKeyType.PARAM_ID.value]
result += [config().offload_to_cpu for config in (fsdp.StateDictConfig, fsdp.OptimStateDictConfig)]"""
)
_CHOSEN = _job(
    """is_tanh = functools.partial(wrap.lambda_auto_wrap_policy, lambda_fn=lambda module: isinstance(module, nn.Tanh))
is_large = functools.partial(wrap.size_based_auto_wrap_policy, min_num_params=12)
result = []
for policy in (
    wrap.always_wrap_policy, wrap.ModuleWrapPolicy({nn.Linear}), is_large,
    functools.partial(wrap.transformer_auto_wrap_policy, transformer_layer_cls={nn.Linear}),
    functools.partial(wrap._or_policy, policies=[is_tanh, is_large]),
    wrap.CustomPolicy(lambda module: isinstance(module, nn.Tanh)),
):
    model = FSDP(copy.deepcopy(net), auto_wrap_policy=policy, device_id=cpu)
    result += [[name for name, _ in model.named_modules()], model(data).detach(), list(model.state_dict())]
with wrap.enable_wrap(wrapper_cls=FSDP, device_id=cpu):
    result.append(isinstance(wrap.wrap(nn.Linear(2, 2)), FSDP))"""
)
_RECOMPUTED = _job(
    """wrapper = functools.partial(
    recomputing.checkpoint_wrapper, checkpoint_impl=recomputing.CheckpointImpl.NO_REENTRANT
)
recomputing.apply_activation_checkpointing(net, wrapper, lambda module: isinstance(module, nn.Linear))
net.load_state_dict(net.state_dict())
result = step(net, torch.optim.SGD(net.parameters(), 0.1)), list(net.state_dict())
result += (isinstance(net[0], recomputing.CheckpointWrapper),)"""
)
_COMPOSED = _job(
    """mesh = dist.init_device_mesh("cpu", (1, 1), mesh_dim_names=("copies", "shards"))
policy = fsdp.MixedPrecisionPolicy(output_dtype=torch.float64)
model = copy.deepcopy(net)
fsdp.fully_shard(model[0], mesh=mesh["shards"], offload_policy=fsdp.OffloadPolicy())
fsdp.fully_shard(model, mesh=mesh["shards"], mp_policy=policy)
result = [step(model, torch.optim.SGD(model.parameters(), 0.1)), model[0].weight.full_tensor().detach()]
result += [[isinstance(each, fsdp.FSDPModule) for each in model], fsdp.CPUOffloadPolicy(False).pin_memory]
result += [isinstance(mesh, dist.DeviceMesh), mesh.size(), mesh.get_local_rank("copies"), mesh.get_group(1).size()]
weight = model[0].weight
result += [tensor.distribute_tensor(torch.ones(4, 3), weight.device_mesh, weight.placements).full_tensor()]
result += [isinstance(data, tensor.DTensor), hasattr(data, "full_tensor"), hasattr(data, "device_mesh")]"""
)
_DIVIDED = _job(
    """styles = parallel.ColwiseParallel(output_layouts=tensor.Shard(-1)), parallel.RowwiseParallel(
    output_layouts=tensor.Replicate()
)
mesh = dist.init_device_mesh("cpu", (1,))
model = parallel.parallelize_module(copy.deepcopy(net), mesh, dict(zip("02", styles)))
result = step(model, torch.optim.SGD(model.parameters(), 0.1)) * 1"""
)
_ZERO = _job(
    """zero = ZeroRedundancyOptimizer(net.parameters(), optimizer_class=torch.optim.Adam, lr=0.1)
step(net, zero)
zero.consolidate_state_dict()
saved = copy.deepcopy(zero.state_dict())
step(net, zero)
zero.load_state_dict(copy.deepcopy(saved))
result = step(net, zero), saved["state"][1]["exp_avg"], saved["param_groups"][0]["betas"]"""
)
_NAMED = _job(
    """model, adam = nn.parallel.DistributedDataParallel(net), torch.optim.Adam(net.parameters(), 0.1)
weights, moments = copy.deepcopy(state_dict.get_state_dict(model, adam))
result = [step(model, adam), list(weights), moments["param_groups"][0]["params"]]
result += [copy.deepcopy(moments["state"]["2.bias"])]
state_dict.set_state_dict(model, adam, model_state_dict=weights, optim_state_dict=moments)
options = state_dict.StateDictOptions(flatten_optimizer_state_dict=True)
flat = state_dict.get_optimizer_state_dict(model, adam, options=options)
state_dict.set_optimizer_state_dict(model, adam, flat, options=options)
state_dict.set_model_state_dict(model, state_dict.get_model_state_dict(model))
result += [flat["param_groups.0.bias.lr"], flat["state.0.bias.step"].item(), step(model, adam)]"""
)
_SAVED = _job(
    """class Count(stateful.Stateful):
    seen = 0
    def state_dict(self): return {"seen": self.seen}
    def load_state_dict(self, state): self.seen = state["seen"]
count, other = Count(), nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))
count.seen = 7
state = {"net": net, "count": count, "more": [data, {"pair": (1, 2)}]}
dcp.save(state, storage_writer=dcp.FileSystemWriter(f"{folder}/a"), planner=dcp.DefaultSavePlanner())
format_utils.dcp_to_torch_save(f"{folder}/a", f"{folder}/a.pt")
format_utils.torch_save_to_dcp(f"{folder}/a.pt", f"{folder}/b")
state = {"net": other, "count": Count(), "more": [data * 0, {"pair": None}], "absent": 1}
planner = dcp.DefaultLoadPlanner(allow_partial_load=True)
dcp.load(state, storage_reader=dcp.FileSystemReader(f"{folder}/b"), planner=planner)
result = [other(data).detach(), state["count"].seen, state["more"], state["absent"]]
dcp.async_save({"adam": {"lr": 3}}, checkpoint_id=f"{folder}/c").result()
dcp.save_state_dict({"adam": {"lr": 4}}, dcp.FileSystemWriter(f"{folder}/d"))
state = {"adam": {"lr": 0}}
dcp.load_state_dict(state, dcp.FileSystemReader(f"{folder}/c"))
result += [state, optimizer.load_sharded_optimizer_state_dict({}, "adam", dcp.FileSystemReader(f"{folder}/d"))]"""
)


def _rule(
    modules: tuple[str, ...], name: str, signature: str, sample: str, runtime: str = "", returns: Any = FOREIGN,
    **fields: Any,
) -> Rule:  # fmt: skip
    """Rules that share a sample each name it, and the tests run it once."""
    api, *aliases = (".".join(filter(None, (_DIST, module, name))) for module in modules)
    form = fields.pop("form", RUNTIME)
    return Rule(api, signature, form, returns, tuple(aliases), runtime or name, samples=(sample,), **fields)


def _name(modules: tuple[str, ...], name: str, sample: str, runtime: str = "") -> Rule:
    """An enumeration, or a class that is only subclassed or tested for."""
    api, *aliases = (f"{_DIST}.{module}.{name}" for module in modules)
    return Rule(api, None, f"ms_support.{runtime or name}", FOREIGN, tuple(aliases), samples=(sample,))


def _not_sharded(program: Program) -> list[tuple[Code, str]]:
    return [(NOT_SHARDED, "memory is not sharded: every worker of the port keeps the whole model")]


def _of_wrapper(program: Program) -> list[tuple[Code, str]]:
    message = "nn.utils.clip_grad_norm_ of this model takes the whole gradient's norm, where PyTorch takes a shard's"
    return _not_sharded(program) + [(NORM_OF_SHARD, message)] * program.uses("torch.nn.utils.clip_grad_norm_")


def _same_module(call: Call) -> Value:
    return call["module"].value


def _zero(call: Call) -> str:
    if call["overlap_with_ddp"].given and call["overlap_with_ddp"].constant is not False:
        raise Unsupported("a step cannot overlap the backward pass", "Leave out `overlap_with_ddp` and its hook.")
    return RUNTIME


_POLICY = "module, recurse, nonwrapped_numel"
_WRAPPING = "module, checkpoint_impl=None, checkpoint_fn=None, **options"
_STYLE = "*, input_layouts=None, output_layouts=None, use_local_output=True"
_FOLDER = "checkpoint_id=None, {}=None, planner=None, process_group=None, no_dist=False"
_OLD_FOLDER = "state_dict, {}, process_group=None, coordinator_rank=0, no_dist=False, planner=None"
_SAVING = f"state_dict, *, {_FOLDER.format('storage_writer')}"
_SAVER, _LOADER = (*_FILES, "checkpoint.state_dict_saver"), (*_FILES, "checkpoint.state_dict_loader")
_FILE_SYSTEM, _PLANNERS = (*_FILES, "checkpoint.filesystem"), (*_FILES, "checkpoint.default_planner")

RULES = [
    _rule(
        _OF_FSDP,
        "FullyShardedDataParallel",
        "module, process_group=None, sharding_strategy=None, cpu_offload=None, auto_wrap_policy=None, "
        "backward_prefetch=None, mixed_precision=None, ignored_modules=None, param_init_fn=None, device_id=None, "
        "sync_module_states=False, forward_prefetch=False, limit_all_gathers=True, use_orig_params=False, "
        "ignored_states=None, device_mesh=None",
        _WRAPPED,
        returns=layer(_WRAPPER),
        notes=_of_wrapper,
        trap="In eager mode, `AutoParallel(net).hsdp()` runs without sharding anything.",
    ),
    *(
        _name(_OF_FSDP, name, _WRAPPED)
        for name in ("ShardingStrategy", "BackwardPrefetch", "StateDictType", "OptimStateKeyType", "StateDictSettings")
    ),
    _rule(_OF_FSDP, "CPUOffload", "offload_params=False", _WRAPPED),
    _rule(
        _OF_FSDP,
        "MixedPrecision",
        "param_dtype=None, reduce_dtype=None, buffer_dtype=None, keep_low_precision_grads=False, "
        "cast_forward_inputs=False, cast_root_forward_inputs=True, _module_classes_to_ignore=None",
        _WRAPPED,
    ),
    *(
        rule
        for name, offloads in (("StateDictConfig", False), ("OptimStateDictConfig", True))
        for rule in (
            _rule(_OF_FSDP, f"Full{name}", f"offload_to_cpu={offloads}, rank0_only=False", _WRAPPED),
            *(
                _rule(_OF_FSDP, f"{kind}{name}", f"offload_to_cpu={offloads}", _WRAPPED, name)
                for kind in ("", "Sharded", "Local")
            ),
        )
    ),
    _rule(
        ("fsdp.sharded_grad_scaler",),
        "ShardedGradScaler",
        "device='cuda', init_scale=65536.0, backoff_factor=0.5, growth_factor=2.0, growth_interval=2000, enabled=True",
        _job(
            "from torch.distributed.fsdp.sharded_grad_scaler import ShardedGradScaler\n"
            "scaler, sgd = ShardedGradScaler('cpu', 8.0, 0.25, 4.0, 1), torch.optim.SGD(net.parameters(), 0.1)\n"
            "scaler.scale(net(data).sum()).backward()\nscaler.step(sgd)\nscaler.update()\nsgd.zero_grad()\n"
            "result = scaler.get_scale(), net(data).detach()"
        ),
        returns=instance_of("torch.amp.GradScaler"),
    ),
    _rule(_POLICIES, "always_wrap_policy", "*args, **kwargs", _CHOSEN),
    _rule(_POLICIES, "lambda_auto_wrap_policy", f"{_POLICY}, lambda_fn", _CHOSEN),
    _rule(_POLICIES, "transformer_auto_wrap_policy", f"{_POLICY}, transformer_layer_cls", _CHOSEN),
    _rule(
        _POLICIES,
        "size_based_auto_wrap_policy",
        f"{_POLICY}, min_num_params=100000000, force_leaf_modules=None, exclude_wrap_modules=None",
        _CHOSEN,
    ),
    _rule(_POLICIES, "_or_policy", f"{_POLICY}, policies", _CHOSEN, "any_wrap_policy"),
    _rule(_POLICIES, "ModuleWrapPolicy", "module_classes", _CHOSEN),
    _rule(_POLICIES, "CustomPolicy", "lambda_fn", _CHOSEN),
    _rule(_POLICIES, "enable_wrap", "*, wrapper_cls, **options", _CHOSEN, notes=_of_wrapper),
    _rule(_POLICIES, "wrap", "module, **overrides", _CHOSEN, "wrap_if_enabled", _same_module),
    _name(_RECOMPUTING, "CheckpointImpl", _RECOMPUTED),
    _name(_RECOMPUTING, "CheckpointWrapper", _RECOMPUTED),
    _rule(_RECOMPUTING, "checkpoint_wrapper", _WRAPPING, _RECOMPUTED, "CheckpointWrapper", _same_module),
    _rule(
        _RECOMPUTING,
        "apply_activation_checkpointing",
        "model, checkpoint_wrapper_fn=None, check_fn=None, auto_wrap_policy=None",
        _RECOMPUTED,
        returns=NONE,
    ),
    _rule(
        _COMPOSABLE,
        "fully_shard",
        "module, *, mesh=None, reshard_after_forward=None, shard_placement_fn=None, mp_policy=None, "
        "offload_policy=None, ignored_params=None",
        _COMPOSED,
        returns=_same_module,
        notes=_not_sharded,
    ),
    _name(_COMPOSABLE, "FSDPModule", _COMPOSED),
    _rule(
        _COMPOSABLE,
        "MixedPrecisionPolicy",
        "param_dtype=None, reduce_dtype=None, output_dtype=None, cast_forward_inputs=True",
        _COMPOSED,
    ),
    _rule(_COMPOSABLE, "OffloadPolicy", "", _COMPOSED),
    _rule(_COMPOSABLE, "CPUOffloadPolicy", "pin_memory=True", _COMPOSED),
    _rule(
        _COMPOSABLE,
        "register_fsdp_forward_method",
        "module, method_name",
        _job(
            "class Twice(nn.Module):\n"
            "    def __init__(self, net):\n        super().__init__()\n        self.net = net\n"
            "    def twice(self, rows): return self.net(rows) * 2\n"
            "mesh, policy = dist.init_device_mesh('cpu', (1,)), fsdp.MixedPrecisionPolicy(output_dtype=torch.float64)\n"
            "model = fsdp.fully_shard(Twice(copy.deepcopy(net)), mesh=mesh, mp_policy=policy)\n"
            "fsdp.register_fsdp_forward_method(model, 'twice')\nresult = model.twice(data).detach()"
        ),
        returns=NONE,
    ),
    _rule(
        ("", "device_mesh", "tensor", "_tensor"),
        "init_device_mesh",
        "device_type, mesh_shape, *, mesh_dim_names=None",
        _COMPOSED,
    ),
    _rule(
        ("", "device_mesh", "tensor", "_tensor"), "DeviceMesh", "device_type, mesh, *, mesh_dim_names=None", _COMPOSED
    ),
    _name(_TENSORS, "DTensor", _COMPOSED, "DistributedTensor"),
    Rule(f"{_DIST}.tensor.DTensor.from_local", aliases=(f"{_DIST}._tensor.DTensor.from_local",), remedy=_WHOLE),
    _rule(
        _TENSORS,
        "distribute_tensor",
        "tensor, device_mesh=None, placements=None, *, src_data_rank=0",
        _COMPOSED,
        returns=VIEW,
    ),
    Rule("Tensor.full_tensor", "self", "{self}", VIEW, samples=(_COMPOSED,)),
    Rule("Tensor.device_mesh", form="None", returns=UNKNOWN, samples=(_COMPOSED,)),
    Rule("Tensor.placements", form="None", returns=UNKNOWN, samples=(_COMPOSED,)),
    Rule("Tensor.to_local", aliases=("Tensor.redistribute",), remedy=_WHOLE),
    *(
        _rule(("tensor.parallel", "tensor.parallel.style"), f"{way}wiseParallel", _STYLE, _DIVIDED)
        for way in ("Col", "Row")
    ),
    _rule(
        ("tensor.parallel", "tensor.parallel.api"),
        "parallelize_module",
        "module, device_mesh=None, parallelize_plan=None, *, src_data_rank=0",
        _DIVIDED,
        returns=_same_module,
        notes=_not_sharded,
    ),
    _rule(
        ("optim", "optim.zero_redundancy_optimizer"),
        "ZeroRedundancyOptimizer",
        "params, optimizer_class, process_group=None, parameters_as_bucket_view=False, overlap_with_ddp=False, "
        "**defaults",
        _ZERO,
        returns=instance_of("torch.optim.Optimizer"),
        form=_zero,
    ),
    _rule(
        _STATE,
        "StateDictOptions",
        "full_state_dict=False, cpu_offload=False, ignore_frozen_params=False, keep_submodule_prefixes=True, "
        "strict=True, broadcast_from_rank0=False, flatten_optimizer_state_dict=False",
        _NAMED,
    ),
    *(
        _rule(_STATE, name, f"model, {parameters} options=None", _NAMED, returns=UNKNOWN)
        for name, parameters in (
            ("get_state_dict", "optimizers, *,"),
            ("get_model_state_dict", "*,"),
            ("get_optimizer_state_dict", "optimizers, *,"),
            ("set_state_dict", "optimizers, *, model_state_dict, optim_state_dict,"),
            ("set_model_state_dict", "model_state_dict, *,"),
            ("set_optimizer_state_dict", "optimizers, optim_state_dict, *,"),
        )
    ),
    _name(("checkpoint.stateful",), "Stateful", _SAVED),
    _rule(_SAVER, "save", _SAVING, _SAVED, "save_to_folder"),
    _rule(_SAVER, "async_save", _SAVING, _SAVED, "start_saving_to_folder"),
    _rule(_SAVER, "save_state_dict", _OLD_FOLDER.format("storage_writer"), _SAVED, "save_to_folder"),
    _rule(_LOADER, "load", f"state_dict, *, {_FOLDER.format('storage_reader')}", _SAVED, "load_from_folder"),
    _rule(_LOADER, "load_state_dict", _OLD_FOLDER.format("storage_reader"), _SAVED, "load_from_folder"),
    _rule(_FILE_SYSTEM, "FileSystemReader", "path", _SAVED),
    _rule(
        _FILE_SYSTEM,
        "FileSystemWriter",
        "path, single_file_per_rank=True, sync_files=True, thread_count=1, per_thread_copy_ahead=10000000, "
        "cache_staged_state_dict=False, overwrite=True",
        _SAVED,
    ),
    _rule(_PLANNERS, "DefaultSavePlanner", "*, dedup_save_to_lowest_rank=False, enable_plan_caching=False", _SAVED),
    _rule(_PLANNERS, "DefaultLoadPlanner", "*, allow_partial_load=False", _SAVED),
    _rule(
        (*_FILES, "checkpoint.optimizer"),
        "load_sharded_optimizer_state_dict",
        "model_state_dict, optimizer_key, storage_reader, planner=None",
        _SAVED,
        returns=UNKNOWN,
    ),
    _rule(("checkpoint.format_utils",), "dcp_to_torch_save", "dcp_checkpoint_dir, torch_save_path", _SAVED),
    _rule(("checkpoint.format_utils",), "torch_save_to_dcp", "torch_save_path, dcp_checkpoint_dir", _SAVED),
]
