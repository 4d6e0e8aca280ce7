"""Complex views and short-time Fourier transforms."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from .creation import as_shape


def as_axes(dim: Any, lengths: Any = None) -> tuple | None:
    """Axes as the tuple that MindSpore's n-dimensional transforms need. By default the last, one for each length."""
    if dim is None and lengths is not None:
        return tuple(range(-len(lengths), 0))
    return None if dim is None else as_shape(dim)


def _reordered(input: ms.Tensor, dim: Any, shift: Any) -> ms.Tensor:
    for axis in range(input.ndim) if dim is None else as_shape(dim):
        input = ops.gather(input, ms.Tensor(shift(np.arange(input.shape[axis]))), axis)
    return input


def fftshift(input: ms.Tensor, dim: Any = None) -> ms.Tensor:
    return _reordered(input, dim, np.fft.fftshift)


def ifftshift(input: ms.Tensor, dim: Any = None) -> ms.Tensor:
    return _reordered(input, dim, np.fft.ifftshift)


def hfft(input: ms.Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> ms.Tensor:
    """The inverse real transform of the conjugate, scaled as a forward one."""
    swapped = {"forward": "backward", "ortho": "ortho"}.get(norm or "", "forward")
    return ops.irfft(ops.conj(input) if input.is_complex() else input, n, dim, swapped)


def view_as_real(input: ms.Tensor) -> ms.Tensor:
    return ops.stack([input.real(), input.imag()], -1)


def view_as_complex(input: ms.Tensor) -> ms.Tensor:
    real, imaginary = input.unbind(-1)
    return ops.Complex()(real, imaginary)


def _centred_window(window: ms.Tensor | None, win_length: int | None, n_fft: int, dtype: Any) -> ms.Tensor:
    if window is None:
        window = ops.ones(win_length or n_fft, dtype)
    missing = n_fft - len(window)
    return ops.pad(window, (missing // 2, missing - missing // 2)) if missing else window


def _frame_places(count: int, n_fft: int, hop_length: int) -> np.ndarray:
    return np.arange(count)[:, None] * hop_length + np.arange(n_fft)


def stft(
    input: ms.Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: ms.Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> ms.Tensor:
    hop_length = hop_length or n_fft // 4
    samples = np.arange(input.shape[-1])
    if center and pad_mode == "constant":
        input = ops.pad(input, (n_fft // 2, n_fft // 2))
        samples = np.arange(input.shape[-1])
    elif center:
        mode: Any = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}[pad_mode]
        samples = np.pad(samples, n_fft // 2, mode)
    places = samples[_frame_places((len(samples) - n_fft) // hop_length + 1, n_fft, hop_length)]
    frames = ops.gather(input, ms.Tensor(places), input.ndim - 1)
    frames = frames * _centred_window(window, win_length, n_fft, input.dtype)
    transform = ops.fft if onesided is False else ops.rfft
    spectrum = transform(frames, norm="ortho" if normalized else None).swapaxes(-1, -2)
    return spectrum if return_complex else view_as_real(spectrum)


def istft(
    input: ms.Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: ms.Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> ms.Tensor:
    if return_complex and (onesided or input.shape[-2] != n_fft):
        raise RuntimeError("istft cannot give a complex signal for a onesided spectrum")
    transform = ops.ifft if return_complex else ops.irfft
    frames = transform(input.swapaxes(-1, -2), n_fft, norm="ortho" if normalized else None)
    if return_complex:
        frames = ops.stack([frames.real(), frames.imag()])
    window = _centred_window(window, win_length, n_fft, frames.dtype)
    count = frames.shape[-2]
    places = _frame_places(count, n_fft, hop_length or n_fft // 4).ravel()
    total = int(places[-1]) + 1
    start = n_fft // 2 if center else 0
    end = total - start if length is None else min(start + length, total)

    def overlap_added(values: ms.Tensor) -> ms.Tensor:
        summed = ops.unsorted_segment_sum(values.flatten(-2).movedim(-1, 0), ms.Tensor(places), total)
        return summed[start:end].movedim(0, -1)

    signal = overlap_added(frames * window) / overlap_added(window.square().tile((count, 1)))
    if length is not None and length > end - start:
        signal = ops.pad(signal, (0, length - (end - start)))
    return ops.Complex()(signal[0], signal[1]) if return_complex else signal
