"""Fourier transforms and complex tensors."""

from __future__ import annotations

from ...analysis.values import VIEW, Kind, Trait, Value
from ..model import RUNTIME, Call, Rule
from .builders import both, function, no_equal, tensor_with

_SPECTRUM = "torch.complex(x(2, 4, 3), x(2, 4, 3))"


def _complex(call: Call) -> Value:
    first = next(iter(call.arguments.values()))
    return tensor_with(Trait.COMPLEX | first.value.traits & Trait.DOUBLE)


def _real(call: Call) -> Value:
    return tensor_with(call["input"].value.traits & Trait.DOUBLE)


def _several_axes(call: Call) -> str:
    dim = "ms_support.as_axes({dim})" if call["dim"].may_be(Kind.INT) else "{dim?}"
    if call["s"].given and call.rule.name.endswith("n") and call["dim"].members is None:
        dim = "ms_support.as_axes({dim}, {s})"
    return f"ops.{call.rule.name}({{input}}, s={{s?}}, dim={dim}, norm={{norm?}})"


def _transform(name: str) -> Rule:
    gives_real = name.startswith("irfft")
    source, shown = (_SPECTRUM, "") if gives_real else ("x(2, 4, 3)", ".imag")
    returns = _real if gives_real else _complex
    if name.endswith("t"):
        template = f"ops.{name}({{input}}, n={{n?}}, dim={{dim?}}, norm={{norm?}})"
        samples = f"{source}; ; {shown}", f"{source}; 5, dim=1, norm='ortho'; {shown}"
        return function(f"fft.{name}", "n=None, dim=-1, norm=None", template, *samples, returns=returns)
    samples = f"{source}; ; {shown}", f"{source}; s=(3, 5), dim=[0, 2], norm='forward'; {shown}"
    one_axis = [f"{source}; dim=1; {shown}"] if name.endswith("n") else []
    parameters = f"s=None, dim={None if one_axis else (-2, -1)}, norm=None"
    return function(f"fft.{name}", parameters, _several_axes, *samples, *one_axis, returns=returns)


_WINDOWED = "n_fft, hop_length=None, win_length=None, window=None, center=True"

RULES = [
    *(_transform(f"{kind}{axes}") for kind in ("fft", "ifft", "rfft", "irfft") for axes in ("", "2", "n")),
    function(
        "fft.hfft",
        "n=None, dim=-1, norm=None",
        RUNTIME,
        _SPECTRUM,
        f"{_SPECTRUM}; 5, dim=1, norm='ortho'",
        runtime="hfft",
        returns=_real,
        trap="MindSpore's result depends on which transforms ran before.",
    ),
    *(
        function(
            f"fft.{name}",
            "dim=None",
            RUNTIME,
            "x(3, 4)",
            "x(3, 5); dim=-1",
            "x(3, 5); (0, 1)",
            runtime=name,
            trap="MindSpore's gradient depends on which shifts ran before.",
        )
        for name in ("fftshift", "ifftshift")
    ),
    *(
        Rule(
            f"torch.fft.{name}",
            "n, d=1.0, *, dtype=None, device=None",
            f"ops.{name}({{n}}, d={{d?}}, dtype={{dtype?}})",
            samples=(f"torch.fft.{name}(5)", f"torch.fft.{name}(4, d=0.5, dtype=torch.float64)"),
        )
        for name in ("fftfreq", "rfftfreq")
    ),
    Rule(
        "torch.complex",
        "real, imag",
        "ops.Complex()(*ms_support.broadcast_tensors({real}, {imag}))",
        returns=_complex,
        samples=(f"{_SPECTRUM}.abs()", "torch.complex(x(2, 1), x(3)).abs()"),
    ),
    Rule(
        "torch.polar",
        "abs, angle",
        "ops.polar(*ms_support.broadcast_tensors({abs}, {angle}))",
        returns=_complex,
        samples=("torch.polar(pos(3), x(3)).real", "torch.polar(pos(2, 1), x(2, 3)).imag"),
    ),
    function(
        "view_as_real",
        "",
        RUNTIME,
        _SPECTRUM,
        runtime="view_as_real",
        returns=lambda call: VIEW.adding(_real(call).traits),
    ),
    function(
        "view_as_complex",
        "",
        RUNTIME,
        "x(3, 2); ; .abs()",
        runtime="view_as_complex",
        returns=lambda call: VIEW.adding(_complex(call).traits),
    ),
    *both(
        "stft",
        f"{_WINDOWED}, pad_mode='reflect', normalized=False, onesided=None, return_complex=None",
        RUNTIME,
        "x(2, 40); 16, return_complex=False",
        "x(40); 16, 5, 11, torch.hann_window(11), normalized=True, return_complex=True; .abs()",
        "x(40); n_fft=8, center=False, onesided=False, return_complex=True; .real",
        "x(40); 8, pad_mode='constant', return_complex=False",
        runtime="stft",
        returns=lambda call: _complex(call) if call["return_complex"].constant not in (None, False) else _real(call),
    ),
    *both(
        "istft",
        f"{_WINDOWED}, normalized=False, onesided=None, length=None, return_complex=False",
        RUNTIME,
        "torch.complex(x(2, 5, 6), x(2, 5, 6)); 8",
        "torch.complex(x(5, 6), x(5, 6)); 8, 3, window=torch.hamming_window(8), normalized=True, length=22",
        "torch.complex(x(8, 6), x(8, 6)); 8, onesided=False, return_complex=False",
        "torch.complex(x(2, 8, 6), x(2, 8, 6)).detach(); 8, length=14, return_complex=True",
        runtime="istft",
        returns=lambda call: _real(call) if call["return_complex"].constant is False else _complex(call),
    ),
    *no_equal(
        "torch.rfft torch.irfft torch.ifft Tensor.rfft Tensor.irfft",
        "PyTorch has removed this. Use `torch.fft` with `view_as_real` or `view_as_complex`, which convert.",
    ),
    Rule(
        "torch.fft.ihfft",
        remedy="MindSpore's function gives different values. Use `torch.fft.rfft(x, norm='forward').conj()`.",
    ),
]
