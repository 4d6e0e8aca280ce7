"""Devices. A device is a string; MindSpore chooses the real one for the process."""

from __future__ import annotations

import ast

from ...analysis import facts
from ...analysis.values import BOOL, FOREIGN, INT, NONE, STR, UNKNOWN, VIEW, Kind, Value, instance_of
from ..model import NO_EFFECT, RUNTIME, SAME, Call, Rule

DEVICE = instance_of("torch.device")
_HAS_ACCELERATOR = 'ms.get_current_device().device_target != "CPU"'
_TAKES_TEXT = (ast.Compare, ast.FormattedValue)


def _device(call: Call) -> str:
    """A plain string, unless the program may ask for its parts where the analysis cannot see that it is a device."""
    needs_parts = call.program.reads("type") or call.program.reads("index") or isinstance(call.parent, ast.withitem)
    return RUNTIME if needs_parts or call["index"].given or call["type"].may_be(Kind.INT) else "{type}"


def _meets_meta(call: Call) -> bool:
    return call.node is None or call.program.is_open or "meta" in facts.strings(call.program)


def _device_of(call: Call) -> str:
    """MindSpore writes "CPU", which matters only where the text is looked at."""
    if facts.is_written_for_npu(call.program):
        return 'ms_support.device_of({self}, "npu")'
    if _meets_meta(call):
        return "ms_support.device_of({self})"
    parent = call.parent
    is_text = isinstance(parent, _TAKES_TEXT) or (
        isinstance(parent, ast.Call) and call.value_of(parent.func).api == "builtins.str"
    )
    return "ms_support.Device({self}.device)" if is_text and call["self"].is_a(Kind.TENSOR) else SAME


def _device_type(call: Call) -> str:
    name = ', accelerator="npu"' * facts.is_written_for_npu(call.program)
    return f"ms_support.Device({{self}}{name}).type"


def _itself(call: Call) -> Value:
    return VIEW.adding(call["self"].value.traits)


def on_a_gpu(code: str) -> tuple[str]:
    """A sample for what PyTorch can run only on a GPU: it must convert, and be left out on CPU."""
    return (f"ran = False\nif torch.cuda.is_available():\n    ran = True\n    {code}\nran",)


def _both(name: str) -> dict:
    return {"api": f"torch.cuda.{name}", "aliases": (f"torch.accelerator.{name}",)}


def _memory_aliases(name: str) -> tuple[str, ...]:
    return f"torch.cuda.memory.{name}", f"torch.accelerator.{name}"


def _context(api: str, sample: tuple[str]) -> Rule:
    return Rule(api, "*args, **kwargs", RUNTIME, runtime="unchanged_context", returns=FOREIGN, samples=sample)


def _memory(name: str, native: str = "") -> Rule:
    form = f"ms.runtime.{native or name}()"
    return Rule(
        f"torch.cuda.{name}", "device=None", form, INT, _memory_aliases(name), samples=(f"torch.cuda.{name}()",)
    )


RULES = [
    Rule(
        "torch.device",
        "type, index=None",
        _device,
        runtime="Device",
        native="str",
        returns=DEVICE,
        trap="MindSpore runs a whole process on one device; tensors and layers are not moved.",
        samples=(
            "str(torch.device('cuda' if torch.cuda.is_available() else 'cpu'))",
            "device = torch.device('cuda', 1)\n(str(device), device.type, device.index, opaque(device).type)",
            "with torch.device('cpu'):\n    a = torch.ones(2)\na",
        ),
    ),
    Rule("torch.device.type", form=_device_type, returns=STR, samples=("x(2).device.type",)),
    Rule(
        "torch.device.index",
        form="ms_support.Device({self}).index",
        returns=INT,
        samples=("x(2).device.index is None",),
    ),
    Rule(
        "Tensor.device",
        form=_device_of,
        returns=DEVICE,
        samples=(
            "a = x(2)\n(a.device == torch.device('cpu'), str(a.device), a.device == x(3).device)",
            "device = x(2).device\ntorch.ones(2, device=device)",
        ),
    ),
    Rule(
        "torch._C._nn._parse_to",
        "*args, **kwargs",
        RUNTIME,
        runtime="parse_to",
        returns=UNKNOWN,
        samples=(
            "parse = torch._C._nn._parse_to\n"
            "found = [parse('cpu', torch.float64), parse(x(1)), parse(dtype=torch.half)]\n"
            "[(str(device), dtype == torch.float64, dtype is None, blocks) for device, dtype, blocks, _ in found]",
        ),
    ),
    Rule(
        "Tensor.cpu",
        "self, memory_format=None",
        "{self}",
        returns=_itself,
        samples=("x(2).cpu() * 2", "(x(2) + x(2)).cpu() * 2", "(x(2) - 1).to('cpu').abs(), -(x(2) + 1).cpu()"),
    ),
    Rule(
        "Tensor.cuda",
        "self, device=None, non_blocking=False, memory_format=None",
        "{self}",
        returns=_itself,
        aliases=("Tensor.npu",),
        samples=("a = x(2)\na.cuda(0, non_blocking=True) if torch.cuda.is_available() else a",),
    ),
    Rule(
        "Tensor.pin_memory",
        "self, device=None",
        "{self}",
        returns=_itself,
        samples=("a = x(2)\na.pin_memory() if torch.cuda.is_available() else a",),
    ),
    Rule("Tensor.is_pinned", "self", "False", returns=BOOL, ignores=("self",), samples=("a = x(2)\na.is_pinned()",)),
    Rule(
        "Tensor.is_cuda",
        form='{self}.device != "CPU"',
        returns=BOOL,
        aliases=("Tensor.is_npu",),
        samples=("x(2).is_cuda",),
    ),
    *(
        Rule(f"Tensor.is_{name}", form="False", returns=BOOL, ignores=("self",), samples=(f"a = x(2)\na.is_{name}",))
        for name in ("xpu", "mps")
    ),
    Rule(
        "Tensor.is_meta",
        form=lambda call: "ms_support.is_meta({self})" if _meets_meta(call) else "False",
        returns=BOOL,
        ignores=("self",),
        samples=("a = x(2)\na.is_meta", "with torch.device('meta'):\n    found = torch.ones(2).is_meta\nfound"),
    ),
    Rule("Tensor.is_cpu", form='{self}.device == "CPU"', returns=BOOL, samples=("x(2).is_cpu",)),
    Rule("Tensor.get_device", "self", "ms_support.device_number({self})", returns=INT, samples=("x(2).get_device()",)),
    Rule(
        **_both("is_available"),
        signature="",
        form=_HAS_ACCELERATOR,
        returns=BOOL,
        samples=("not torch.cuda.is_available()", "torch.accelerator.is_available()"),
    ),
    Rule(
        "torch.cuda.is_initialized",
        "",
        _HAS_ACCELERATOR,
        returns=BOOL,
        samples=("torch.cuda.is_initialized()",),
        aliases=("torch.backends.cudnn.is_available", "torch.backends.cuda.is_built"),
    ),
    Rule(
        "torch.cuda.is_current_stream_capturing",
        "",
        "False",
        returns=BOOL,
        samples=("torch.cuda.is_available() and torch.cuda.is_current_stream_capturing()",),
    ),
    Rule("torch.cuda._initialized", form=_HAS_ACCELERATOR, returns=BOOL, samples=("torch.cuda._initialized",)),
    Rule(
        **_both("device_count"),
        signature="",
        form=RUNTIME,
        runtime="accelerator_count",
        returns=INT,
        samples=("torch.cuda.device_count()",),
    ),
    Rule(
        "torch.accelerator.current_accelerator",
        "check_available=False",
        RUNTIME,
        runtime="current_accelerator",
        returns=DEVICE,
        samples=("torch.accelerator.current_accelerator(True) is None",),
    ),
    Rule(
        "torch.cuda.current_device",
        "",
        RUNTIME,
        runtime="current_device_index",
        returns=INT,
        aliases=("torch.accelerator.current_device_index", "torch.accelerator.current_device_idx"),
        samples=on_a_gpu("torch.cuda.current_device()"),
    ),
    Rule(
        "torch.cuda.set_device",
        "device",
        RUNTIME,
        runtime="select_device",
        returns=NONE,
        aliases=("torch.accelerator.set_device_index", "torch.accelerator.set_device_idx"),
        samples=on_a_gpu("torch.cuda.set_device(0)"),
    ),
    Rule(
        "torch.set_default_device",
        "device",
        NO_EFFECT,
        returns=NONE,
        samples=("torch.set_default_device(None)\ntorch.ones(2)",),
    ),
    Rule(
        "torch.get_default_device",
        "",
        "ms_support.Device(ms.get_current_device().device_target)",
        returns=DEVICE,
        samples=("torch.get_default_device().type",),
    ),
    Rule(
        **_both("synchronize"),
        signature="device=None",
        form=RUNTIME,
        runtime="synchronize_device",
        returns=NONE,
        samples=on_a_gpu("torch.cuda.synchronize()"),
    ),
    Rule(
        "torch.get_device_module",
        "device=None",
        RUNTIME,
        runtime="DeviceModule",
        returns=FOREIGN,
        samples=(
            "module = torch.get_device_module('cpu')\nmodule.synchronize()\n"
            "module.is_available(), module.device_count(), hasattr(module, 'empty_cache')",
        ),
    ),
    Rule(
        "torch.cuda.empty_cache",
        aliases=_memory_aliases("empty_cache"),
        signature="",
        form=RUNTIME,
        runtime="release_cached_memory",
        returns=NONE,
        samples=("torch.cuda.empty_cache()\nx(2)",),
    ),
    *map(_memory, ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved")),
    _memory("memory_cached", "memory_reserved"),
    _memory("max_memory_cached", "max_memory_reserved"),
    Rule(
        "torch.cuda.mem_get_info",
        "device=None",
        "(ms_support.device_properties().total_memory - ms.runtime.memory_reserved(), "
        "ms_support.device_properties().total_memory)",
        returns=FOREIGN,
        aliases=("torch.cuda.memory.mem_get_info", "torch.accelerator.get_memory_info"),
        samples=on_a_gpu("torch.cuda.mem_get_info()"),
    ),
    Rule(
        "torch.cuda.reset_peak_memory_stats",
        "device=None",
        "ms.runtime.reset_peak_memory_stats()",
        returns=NONE,
        aliases=("torch.cuda.reset_max_memory_allocated", *_memory_aliases("reset_peak_memory_stats")),
        samples=on_a_gpu("torch.cuda.reset_peak_memory_stats()"),
    ),
    Rule(
        "torch.cuda.memory_summary",
        "device=None, abbreviated=False",
        "ms.runtime.memory_summary()",
        returns=STR,
        aliases=("torch.cuda.memory.memory_summary",),
        ignores=("abbreviated",),
        samples=on_a_gpu("torch.cuda.memory_summary()"),
    ),
    Rule(
        "torch.cuda.get_device_properties",
        "device=None",
        RUNTIME,
        runtime="device_properties",
        returns=FOREIGN,
        samples=on_a_gpu("torch.cuda.get_device_properties(0).total_memory"),
    ),
    Rule(
        "torch.cuda.get_device_name",
        "device=None",
        "ms_support.device_properties().name",
        returns=STR,
        samples=on_a_gpu("torch.cuda.get_device_name(0)"),
    ),
    Rule(
        "torch.cuda.get_device_capability",
        "device=None",
        "(ms_support.device_properties().major, ms_support.device_properties().minor)",
        returns=FOREIGN,
        samples=on_a_gpu("torch.cuda.get_device_capability()"),
    ),
    Rule(
        "torch.cuda.is_bf16_supported",
        "including_emulation=True",
        'ms.get_current_device().device_target == "Ascend"',
        returns=BOOL,
        ignores=("including_emulation",),
        samples=on_a_gpu("torch.cuda.is_bf16_supported()"),
    ),
    Rule(
        "torch.cuda.Event",
        "enable_timing=False, blocking=False, interprocess=False",
        RUNTIME,
        runtime="DeviceEvent",
        samples=on_a_gpu("torch.cuda.Event(enable_timing=True).record()"),
    ),
    Rule(
        "torch.cuda.Stream",
        "device=None, priority=0",
        RUNTIME,
        runtime="DeviceStream",
        aliases=(
            "torch.cuda.current_stream",
            "torch.cuda.default_stream",
            "torch.accelerator.current_stream",
            "torch.Stream",
        ),
        samples=on_a_gpu("torch.cuda.current_stream().wait_stream(torch.cuda.Stream())"),
    ),
    _context("torch.cuda.stream", ("with torch.cuda.stream(None):\n    a = x(2)\na",)),
    _context("torch.cuda.device", ("with torch.cuda.device(-1):\n    a = x(2)\na",)),
    _context("torch.cuda.device_of", ("with torch.cuda.device_of(x(2)):\n    a = x(2)\na",)),
    _context("torch.cuda.nvtx.range", on_a_gpu("torch.cuda.nvtx.range('step')")),
    _context("torch.backends.cudnn.flags", ("with torch.backends.cudnn.flags(enabled=False):\n    a = x(2)\na",)),
    _context("torch.backends.cuda.sdp_kernel", ("with torch.backends.cuda.sdp_kernel():\n    a = x(2)\na",)),
    Rule(
        "torch.cuda.nvtx.range_push",
        "msg=None",
        NO_EFFECT,
        returns=NONE,
        ignores=("msg",),
        aliases=("torch.cuda.nvtx.range_pop", "torch.cuda.nvtx.mark", "torch.cuda.init", "torch.cuda.ipc_collect"),
        samples=on_a_gpu("torch.cuda.nvtx.range_push('step')"),
    ),
    Rule(
        "torch.backends.cuda.enable_flash_sdp",
        "enabled",
        NO_EFFECT,
        returns=NONE,
        ignores=("enabled",),
        aliases=("torch.backends.cuda.enable_mem_efficient_sdp", "torch.backends.cuda.enable_math_sdp"),
        samples=("torch.backends.cuda.enable_flash_sdp(True)\nx(2)",),
    ),
    Rule(
        "torch.cuda.OutOfMemoryError",
        form="MemoryError",
        returns=FOREIGN,
        aliases=("torch.OutOfMemoryError",),
        trap="MindSpore raises a plain RuntimeError when a device is full.",
        samples=("try:\n    a = x(2)\nexcept torch.cuda.OutOfMemoryError:\n    a = None\na",),
    ),
    Rule(
        "torch.cuda.comm.*",
        remedy="A process has one device. Start one for each, and use `ops.AllReduce` between them.",
    ),
    Rule("torch.cuda.*", remedy="See `mindspore.runtime` for memory and streams. CUDA graphs become `ms.jit`."),
]
