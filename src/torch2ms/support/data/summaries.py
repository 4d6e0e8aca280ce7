"""TensorBoard logging, written with the `tensorboard` package."""

from __future__ import annotations

import io
import os
import socket
import time
import warnings
from typing import Any

import mindspore as ms
import numpy as np

from ..errors import unsupported
from ..vision.files import make_grid


def _numbers(value: Any) -> np.ndarray:
    return np.asarray(value.float() if isinstance(value, ms.Tensor) and value.dtype == ms.bfloat16 else value)


def _histogram(values: np.ndarray, bins: Any, max_bins: int | None) -> dict[str, Any]:
    if isinstance(bins, str) and bins == "tensorflow":
        steps = np.cumprod([1e-12] + [1.1] * 773)
        bins = np.concatenate([-steps[::-1], [0], steps])
    counts, edges = np.histogram(values, bins)
    if max_bins and len(counts) > max_bins:
        starts = np.arange(0, len(counts), len(counts) // max_bins)
        counts, edges = np.add.reduceat(counts, starts), np.append(edges[starts], edges[-1])
    used = np.flatnonzero(counts)
    if not used.size:
        raise ValueError("the histogram is empty")
    first, last = used[0], used[-1]
    return {
        "min": values.min(),
        "max": values.max(),
        "num": values.size,
        "sum": values.sum(),
        "sum_squares": values @ values,
        "bucket_limit": edges[first : last + 2].tolist(),
        "bucket": [0, *counts[first : last + 1].tolist()],  # TensorBoard knows only a bucket's right edge
    }


def _png(pixels: np.ndarray, dataformats: str) -> dict[str, Any]:
    from PIL import Image

    axes = dataformats.upper()
    if sorted(set(axes)) != sorted(axes) or len(axes) != pixels.ndim:
        raise AssertionError(f"dataformats {dataformats!r} does not fit the shape {pixels.shape}")
    pixels = (pixels.astype(np.float32) * (1 if pixels.dtype == np.uint8 else 255)).clip(0, 255).astype(np.uint8)
    absent = "".join(axis for axis in "NCHW" if axis not in axes)
    batch = pixels.reshape((1,) * len(absent) + pixels.shape).transpose([(absent + axes).index(a) for a in "NCHW"])
    grid, file = make_grid(batch, padding=0).asnumpy(), io.BytesIO()
    Image.fromarray(grid.transpose(1, 2, 0)).save(file, "PNG")
    channels, height, width = grid.shape
    return {"height": height, "width": width, "colorspace": channels, "encoded_image_string": file.getvalue()}


class SummaryWriter:
    """Writes the event files that PyTorch's writer does."""

    def __init__(
        self,
        log_dir: Any = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        self.log_dir = log_dir or os.path.join(
            "runs", f"{time.strftime('%b%d_%H-%M-%S')}_{socket.gethostname()}{comment}"
        )
        self._options = max_queue, flush_secs, filename_suffix
        self._files: dict[str, Any] = {}
        self._file(self.log_dir)
        if purge_step is not None:
            self._event(self.log_dir, purge_step, None, file_version="brain.Event:2")
            self._event(self.log_dir, purge_step, None, session_log={"status": "START"})

    def _file(self, folder: Any) -> Any:
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        if str(folder) not in self._files:
            self._files[str(folder)] = EventFileWriter(str(folder), *self._options)
        return self._files[str(folder)]

    def _event(self, folder: Any, step: Any, walltime: float | None, **content: Any) -> None:
        from tensorboard.compat.proto.event_pb2 import Event

        when = time.time() if walltime is None else walltime
        self._file(folder).add_event(Event(wall_time=when, step=None if step is None else int(step), **content))

    def _add(self, tag: str, step: Any, walltime: float | None, folder: Any = None, **value: Any) -> None:
        self._event(folder or self.log_dir, step, walltime, summary={"value": [{"tag": tag, **value}]})

    def get_logdir(self) -> Any:
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: Any = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        number = float(_numbers(scalar_value).item())
        if not new_style:
            return self._add(tag, global_step, walltime, simple_value=number)
        kind = "double" if double_precision else "float"
        tensor = {"dtype": f"DT_{kind.upper()}", f"{kind}_val": [number]}
        self._add(tag, global_step, walltime, tensor=tensor, metadata={"plugin_data": {"plugin_name": "scalars"}})

    def add_scalars(
        self, main_tag: str, tag_scalar_dict: dict[str, Any], global_step: Any = None, walltime: float | None = None
    ) -> None:
        for tag, value in tag_scalar_dict.items():
            folder = f"{self.log_dir}/{main_tag.replace('/', '_')}_{tag}"
            self._add(main_tag, global_step, walltime, folder, simple_value=float(_numbers(value).item()))

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: Any = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        self._add(tag, global_step, walltime, histo=_histogram(_numbers(values).astype(float).ravel(), bins, max_bins))

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        self._add(tag, global_step, walltime, image=_png(_numbers(img_tensor), dataformats))

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_figure(
        self, tag: str, figure: Any, global_step: Any = None, close: bool = True, walltime: float | None = None
    ) -> None:
        from matplotlib import pyplot
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        pictures = []
        for each in figure if isinstance(figure, list) else [figure]:
            canvas = FigureCanvasAgg(each)
            canvas.draw()
            pictures.append(np.array(canvas.buffer_rgba())[..., :3])
            if close:
                pyplot.close(each)
        self.add_image(tag, np.stack(pictures), global_step, walltime, "NHWC")

    def add_text(self, tag: str, text_string: str, global_step: Any = None, walltime: float | None = None) -> None:
        tensor = {"dtype": "DT_STRING", "string_val": [text_string.encode()], "tensor_shape": {"dim": [{"size": 1}]}}
        metadata = {"plugin_data": {"plugin_name": "text"}}
        self._add(f"{tag}/text_summary", global_step, walltime, tensor=tensor, metadata=metadata)

    def add_hparams(
        self,
        hparam_dict: dict[str, Any],
        metric_dict: dict[str, Any],
        hparam_domain_discrete: dict[str, list[Any]] | None = None,
        run_name: str | None = None,
        global_step: Any = None,
    ) -> None:
        from tensorboard.plugins.hparams import summary_v2 as hparams

        folder = os.path.join(self.log_dir, run_name or str(time.time()))
        settings = {name: _numbers(value).item() for name, value in hparam_dict.items() if value is not None}
        domains = {name: hparams.Discrete(values) for name, values in (hparam_domain_discrete or {}).items()}
        columns = [hparams.HParam(name, domains.get(name)) for name in settings]
        experiment = hparams.hparams_config_pb(columns, [hparams.Metric(name) for name in metric_dict])
        for summary in (experiment, hparams.hparams_pb(settings)):
            self._event(folder, global_step, None, summary=summary)
        for name, value in metric_dict.items():
            self._add(name, global_step, None, folder, simple_value=float(_numbers(value).item()))
        self._files.pop(folder).close()

    def add_graph(self, model: Any, input_to_model: Any = None, verbose: bool = False, **options: Any) -> None:
        warnings.warn("TM608 the network's graph is not logged; see `torch2ms explain TM608`", stacklevel=2)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("add_"):
            unsupported("TM102", f"SummaryWriter.{name} has no equal here. Use tensorboardX, with NumPy arrays.")
        raise AttributeError(name)

    def flush(self) -> None:
        for file in self._files.values():
            file.flush()

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()

    def __enter__(self) -> SummaryWriter:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()
