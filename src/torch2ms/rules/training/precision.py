"""Mixed precision and profiling."""

from __future__ import annotations

from ...analysis.values import BOOL, FOREIGN, UNKNOWN, instance_of
from ..model import RUNTIME, Rule

_SCALED = """net = same(nn.Linear(3, 2))
optimizer = torch.optim.SGD(net.parameters(), 0.1)
scaler, scales = {}, []
for factor in (1.0, 1.0, {}, 1.0, 1.0):
    optimizer.zero_grad()
    scaler.scale(net(torch.ones(4, 3)).square().mean() * factor).backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    scales.append(scaler.get_scale())
net.weight.detach(), scales, scaler.state_dict()"""

_CUSTOM = """class Square(torch.autograd.Function):
    @staticmethod
    @torch.{0}.custom_fwd{1}
    def forward(ctx, value):
        ctx.save_for_backward(value)
        return value * value

    @staticmethod
    @torch.{0}.custom_bwd{1}
    def backward(ctx, gradient):
        return gradient * ctx.saved_tensors[0]

Square.apply(x(3))"""
_CUSTOMS = (_CUSTOM.format("amp", "(device_type='cpu')"), _CUSTOM.format("cuda.amp", ""))

_PROFILED = """with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
    with torch.profiler.record_function("product"):
        a = x(2, 2) @ x(2, 2)
a, [row.count for row in profile.key_averages() if row.key == "product"], "product" in profile.key_averages().table()"""

_SCHEDULED = """import os, tempfile
with tempfile.TemporaryDirectory() as folder:
    steps = torch.profiler.schedule(wait=1, warmup=1, active=2, repeat=1)
    write = torch.profiler.tensorboard_trace_handler(folder)
    with torch.profiler.profile(schedule=steps, on_trace_ready=write) as profile:
        for step in range(6):
            with torch.profiler.record_function("step"):
                torch.ones(2) + 1
            profile.step()
    count = len(os.listdir(folder))
count, [row.count for row in profile.key_averages() if row.key == "step"]"""

RULES = [
    Rule(
        "torch.autocast",
        "device_type, dtype=None, enabled=True, cache_enabled=None",
        RUNTIME,
        runtime="autocast",
        aliases=("torch.amp.autocast", "torch.amp.autocast_mode.autocast"),
        trap="On CPU, MindSpore's own casts apply only to matrix products, and there are no bfloat16 kernels.",
        samples=(
            "with torch.autocast('cuda', dtype=torch.float16):\n    a = x(2, 2) @ x(2, 2)\na",
            "with torch.amp.autocast(device_type='cpu', dtype=torch.float16):\n"
            "    a = torch.ones(2, 2) @ torch.ones(2, 2)\n"
            "    with torch.autocast('cpu', enabled=False):\n        b = torch.ones(2, 2) @ torch.ones(2, 2)\na, b",
        ),
    ),
    Rule(
        "torch.cuda.amp.autocast",
        "enabled=True, dtype=None, cache_enabled=True",
        RUNTIME,
        runtime="accelerator_autocast",
        aliases=("torch.cuda.amp.autocast_mode.autocast",),
        samples=("@torch.cuda.amp.autocast()\ndef square(a):\n    return a @ a\nsquare(x(2, 2))",),
    ),
    Rule(
        "torch.cpu.amp.autocast",
        "enabled=True, dtype=None, cache_enabled=True",
        RUNTIME,
        runtime="cpu_autocast",
        samples=("with torch.cpu.amp.autocast(False):\n    a = x(2, 2) @ x(2, 2)\na",),
    ),
    Rule(
        "torch.is_autocast_enabled",
        "device_type='cuda'",
        RUNTIME,
        runtime="is_autocast_enabled",
        returns=BOOL,
        samples=(
            "with torch.autocast('cpu'):\n    a = torch.is_autocast_enabled('cpu'), torch.is_autocast_enabled()\na",
        ),
    ),
    Rule(
        "torch.get_autocast_dtype",
        "device_type='cuda'",
        RUNTIME,
        runtime="get_autocast_dtype",
        aliases=("torch.get_autocast_gpu_dtype",),
        returns=instance_of("torch.dtype"),
        samples=("torch.get_autocast_gpu_dtype() == torch.float16, torch.get_autocast_dtype('cpu') == torch.bfloat16",),
    ),
    Rule(
        "torch.is_autocast_cpu_enabled",
        "",
        'ms_support.is_autocast_enabled("cpu")',
        returns=BOOL,
        samples=(
            "with torch.autocast('cpu'):\n    a = torch.is_autocast_cpu_enabled()\na, torch.is_autocast_cpu_enabled()",
        ),
    ),
    Rule(
        "torch.get_autocast_cpu_dtype",
        "",
        'ms_support.get_autocast_dtype("cpu")',
        returns=instance_of("torch.dtype"),
        samples=("with torch.autocast('cpu', torch.float16):\n    a = torch.get_autocast_cpu_dtype()\na",),
    ),
    Rule(
        "torch.amp.is_autocast_available",
        "device_type",
        '{device_type} != "meta"',
        returns=BOOL,
        aliases=("torch.amp.autocast_mode.is_autocast_available",),
        samples=("[torch.amp.is_autocast_available(name) for name in ('cpu', 'cuda', 'mps', 'xpu', 'meta')]",),
    ),
    Rule(
        "torch.amp.custom_fwd",
        "fwd=None, *, device_type='cuda', cast_inputs=None",
        RUNTIME,
        runtime="custom_fwd",
        aliases=("torch.cuda.amp.custom_fwd",),
        returns=UNKNOWN,
        samples=_CUSTOMS,
    ),
    Rule(
        "torch.amp.custom_bwd",
        "bwd=None, *, device_type='cuda'",
        RUNTIME,
        runtime="custom_bwd",
        aliases=("torch.cuda.amp.custom_bwd",),
        returns=UNKNOWN,
        samples=_CUSTOMS,
    ),
    Rule(
        "torch.amp.GradScaler",
        "device='cuda', init_scale=65536.0, growth_factor=2.0, backoff_factor=0.5, growth_interval=2000, enabled=True",
        RUNTIME,
        runtime="GradScaler",
        aliases=("torch.GradScaler", "torch.amp.grad_scaler.GradScaler"),
        samples=(_SCALED.format("torch.amp.GradScaler('cpu', 8.0, growth_interval=2)", "float('inf')"),),
    ),
    Rule(
        "torch.cuda.amp.GradScaler",
        "init_scale=65536.0, growth_factor=2.0, backoff_factor=0.5, growth_interval=2000, enabled=True",
        RUNTIME,
        runtime="AcceleratorGradScaler",
        aliases=("torch.cuda.amp.grad_scaler.GradScaler",),
        samples=(_SCALED.format("torch.cuda.amp.GradScaler()", "2.0"),),
    ),
    Rule("torch.amp.*", remedy="Cast with `tensor.to`, or see `mindspore.amp`."),
    Rule(
        "torch.profiler.profile",
        "enabled=True, **options",
        RUNTIME,
        runtime="Profile",
        aliases=("torch.autograd.profiler.profile",),
        trap="Rows are MindSpore's operations, under its names.",
        samples=(_PROFILED,),
    ),
    Rule(
        "torch.profiler.record_function",
        "name, args=None",
        RUNTIME,
        runtime="record_function",
        returns=FOREIGN,
        aliases=("torch.autograd.profiler.record_function",),
        samples=("with torch.profiler.record_function('block'):\n    a = x(2)\na",),
    ),
    Rule(
        "torch.profiler.schedule",
        "*, wait, warmup, active, repeat=0, skip_first=0",
        RUNTIME,
        runtime="profile_schedule",
        returns=FOREIGN,
        samples=(
            "steps = torch.profiler.schedule(wait=1, warmup=1, active=2, skip_first=1)\n"
            "[steps(n).value for n in range(9)]",
        ),
    ),
    Rule(
        "torch.profiler.tensorboard_trace_handler",
        "dir_name, worker_name=None, use_gzip=False",
        RUNTIME,
        runtime="trace_writer",
        returns=FOREIGN,
        samples=(_SCHEDULED,),
    ),
    *(
        Rule(
            f"torch.profiler.ProfilerActivity.{name}",
            form=f"ms.profiler.ProfilerActivity.{native}",
            returns=FOREIGN,
            samples=(f"torch.profiler.ProfilerActivity.{name}.name == 'CPU'",),
        )
        for name, native in (("CPU", "CPU"), ("CUDA", "NPU"))
    ),
    Rule(
        "torch.profiler.kineto_available",
        "",
        "True",
        returns=BOOL,
        aliases=("torch.autograd.kineto_available",),
        samples=("torch.profiler.kineto_available()",),
    ),
    Rule("torch.profiler.*", remedy="Use `mindspore.profiler.profile`, which writes its own reports."),
    Rule("torch.autograd.profiler.*", remedy="Use `mindspore.profiler.profile`, which writes its own reports."),
]
