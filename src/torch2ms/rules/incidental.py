"""Calls and settings that only tune, print or log. None changes a result, so none may stop a program."""

from __future__ import annotations

from ..analysis.values import FOREIGN, NONE, UNKNOWN
from .data.logging import UNLOGGED
from .model import NO_EFFECT, RUNTIME, Rule
from .npu import TUNING
from .training.devices import on_a_gpu

_ANYTHING = "*args, **kwargs"

#: Dropped, each with the arguments of its sample.
_CALLS = {
    "set_printoptions": "profile='default'",
    "set_warn_always": "False",
    "set_flush_denormal": "False",
    "set_deterministic_debug_mode": "'default'",
    "init_num_threads": "",
    "clear_autocast_cache": "",
    "set_autocast_cache_enabled": "True",
    "cpu.synchronize": "",
    "backends.cuda.enable_cudnn_sdp": "True",
    "backends.cuda.allow_fp16_bf16_reduction_math_sdp": "False",
    "backends.cuda.preferred_blas_library": "",
    "backends.cuda.preferred_linalg_library": "",
    "backends.mha.set_fastpath_enabled": "True",
    "jit.enable_onednn_fusion": "False",
    "jit.set_fusion_strategy": "[('STATIC', 2), ('DYNAMIC', 10)]",
    "_C._jit_set_profiling_executor": "True",
    "_C._jit_set_profiling_mode": "True",
    "_C._jit_set_texpr_fuser_enabled": "True",
    "_C._jit_override_can_fuse_on_cpu": "False",
    "_C._jit_override_can_fuse_on_gpu": "True",
    "_C._set_graph_executor_optimize": "True",
    "_C._log_api_usage_once": "'model'",
    "_dynamo.mark_dynamic": "torch.ones(2), 0",
    "_dynamo.maybe_mark_dynamic": "torch.ones(2), 0",
    "_dynamo.mark_static": "torch.ones(2), 0",
    "_dynamo.mark_static_address": "torch.ones(2)",
    "_dynamo.decorators.mark_unbacked": "torch.ones(2), 0",
    "fx._pytree.register_pytree_flatten_spec": "type('Box', (), {}), print",
    "_logging.set_logs": "",
    "autograd.graph.set_warn_on_accumulate_grad_stream_mismatch": "True",
    "distributed.set_debug_level_from_env": "",
    "serialization.set_crc32_options": "True",
}
#: Dropped too. PyTorch runs them only with the device, or only in another release.
_DEVICE_CALLS = (
    "cuda.set_per_process_memory_fraction", "cuda.set_sync_debug_mode", "cuda.set_stream", "cuda.seed", "cuda.seed_all",
    "cuda.reset_accumulated_memory_stats", "cuda.reset_max_memory_cached", "cuda.profiler.start", "cuda.profiler.stop",
    "cuda.nvtx.range_start", "cuda.nvtx.range_end", "cuda.memory._record_memory_history", "cuda.memory._dump_snapshot",
    "cuda.memory._set_allocator_settings", "backends.cuda.cufft_plan_cache.clear", "backends.cudnn.set_flags",
    "accelerator.set_stream", "accelerator.reset_accumulated_memory_stats", "_C._jit_set_nvfuser_enabled",
    "profiler.itt.range_push", "profiler.itt.range_pop", "profiler.itt.mark", "set_deterministic",
    *(f"{device}.{name}" for device in ("mps", "xpu") for name in ("empty_cache", "synchronize", "manual_seed")),
    "mps.set_per_process_memory_fraction", "xpu.manual_seed_all",
)  # fmt: skip
#: Their blocks run as they are. None stands for the arguments of one that needs the device.
_CONTEXTS = {
    "nn.attention.sdpa_kernel": "[torch.nn.attention.SDPBackend.MATH]",
    "backends.mkldnn.flags": "enabled=False",
    "backends.nnpack.flags": "enabled=False",
    "jit.optimized_execution": "False",
    "jit.fuser": "'none'",
    "compiler.set_stance": "'default'",
    "_dynamo.config.patch": "verbose=False",
    "_dynamo._trace_wrapped_higher_order_op.TransformGetItemToIndex": "",
    "autograd.set_multithreading_enabled": "True",
    "autograd.graph.save_on_cpu": "pin_memory=False",
    "autograd.profiler.emit_nvtx": "enabled=False",
    "autograd.profiler.emit_itt": "enabled=False",
    "utils.checkpoint.set_checkpoint_early_stop": "True",
    "utils.checkpoint.set_checkpoint_debug_enabled": "False",
    "cuda.profiler.profile": None,
    "profiler.itt.range": None,
}
#: Questions about such settings, and PyTorch's default as the answer.
_DEFAULTS = {
    "get_float32_matmul_precision": '"highest"',
    "get_deterministic_debug_mode": "0",
    "is_deterministic_algorithms_warn_only_enabled": "False",
    "is_warn_always_enabled": "False",
    "is_anomaly_enabled": "False",
    "cuda.get_arch_list": "list()",
    "backends.mha.get_fastpath_enabled": "True",
    **{f"backends.cuda.{kernel}_sdp_enabled": "True" for kernel in ("flash", "mem_efficient", "math", "cudnn")},
    "backends.cuda.is_flash_attention_available": "False",
    "compiler.is_exporting": "False",
    "multiprocessing.get_sharing_strategy": '"file_descriptor"',
    "_C._get_tracing_state": "None",
}
#: Questions about PyTorch's build, and the answer for a port.
_BUILD = {
    **{f"backends.{library}.is_available": "False" for library in ("mkl", "mkldnn", "openmp")},
    "get_num_interop_threads": "1",
    "backends.cpu.get_cpu_capability": '"DEFAULT"',
    **dict.fromkeys(
        ("__config__.show", "__config__.parallel_info", "utils.collect_env.get_pretty_env_info"),
        '"MindSpore " + ms.__version__',
    ),
}
#: Packages to whose members a program assigns. A backend takes any name, so misspelt ones are common.
_SETTINGS = (
    "backends",
    "_dynamo.config",
    "_inductor.config",
    "_functorch.config",
    "compiler.config",
    "utils.deterministic",
)


def _dropped(api: str, sample: tuple[str]) -> Rule:
    return Rule(api, _ANYTHING, NO_EFFECT, returns=NONE, ignores=("args", "kwargs"), samples=sample)


def _context(name: str, arguments: str | None) -> Rule:
    sample = (f"with torch.{name}({arguments}):\n    a = x(2) * 2\na",)
    samples = on_a_gpu(f"torch.{name}()") if arguments is None else sample
    return Rule(f"torch.{name}", _ANYTHING, RUNTIME, runtime="unchanged_context", returns=FOREIGN, samples=samples)


_WITHOUT_EFFECT = [
    *(_dropped(f"torch.{name}", (f"torch.{name}({arguments})\nx(2)",)) for name, arguments in _CALLS.items()),
    *(_dropped(f"torch.{name}", on_a_gpu(f"torch.{name}()")) for name in _DEVICE_CALLS),
    *(_context(name, arguments) for name, arguments in _CONTEXTS.items()),
    _dropped("torchvision.disable_beta_transforms_warning", ("torchvision.disable_beta_transforms_warning()\nx(2)",)),
    _dropped("torchvision.utils._log_api_usage_once", ("torchvision.utils._log_api_usage_once(print)\nx(2)",)),
    *(
        Rule(f"torch.{package}.*", store=NO_EFFECT, remedy="MindSpore has no such setting to read; remove the line.")
        for package in _SETTINGS
    ),
]

#: The APIs that a port goes without. Each use gets a note.
DROPPED = frozenset(rule.api for rule in (*_WITHOUT_EFFECT, *UNLOGGED, *TUNING))

RULES = [
    *_WITHOUT_EFFECT,
    *(Rule(f"torch.{name}", "", form, UNKNOWN, samples=(f"torch.{name}()",)) for name, form in _DEFAULTS.items()),
    *(
        Rule(f"torch.{name}", "", form, UNKNOWN, samples=(f"import torch.utils.collect_env\ntype(torch.{name}())",))
        for name, form in _BUILD.items()
    ),
    Rule(
        "torch.jit.TracerWarning",
        form="ms_support.UnusedWarning",
        returns=FOREIGN,
        aliases=("torch.jit.ScriptWarning", "torch.serialization.SourceChangeWarning"),
        samples=("issubclass(opaque(torch.jit.TracerWarning), Warning)",),
    ),
    Rule(
        "torch.nn.attention.SDPBackend",
        form="ms_support.SDPBackend",
        returns=FOREIGN,
        aliases=("torch.backends.cuda.SDPBackend", "torch._C._SDPBackend"),
        samples=(
            "from torch.nn.attention import SDPBackend\n"
            "SDPBackend.FLASH_ATTENTION.name, {name: one.value for name, one in SDPBackend.__members__.items()}",
        ),
    ),
]
