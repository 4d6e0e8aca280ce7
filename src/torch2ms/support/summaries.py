"""TensorBoard logging, written with the `tensorboard` package."""

from __future__ import annotations

import io
import math
import os
import re
import socket
import time
import warnings
import wave
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np

from .vision.files import make_grid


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


def _grid(pixels: np.ndarray, dataformats: str, columns: int = 8) -> Any:
    """The images, side by side in one of Pillow's."""
    from PIL import Image

    axes = dataformats.upper()
    if sorted(set(axes)) != sorted(axes) or len(axes) != pixels.ndim:
        raise AssertionError(f"dataformats {dataformats!r} does not fit the shape {pixels.shape}")
    pixels = (pixels.astype(np.float32) * (1 if pixels.dtype == np.uint8 else 255)).clip(0, 255).astype(np.uint8)
    absent = "".join(axis for axis in "NCHW" if axis not in axes)
    batch = pixels.reshape((1,) * len(absent) + pixels.shape).transpose([(absent + axes).index(a) for a in "NCHW"])
    return Image.fromarray(make_grid(batch, columns, padding=0).asnumpy().transpose(1, 2, 0))


def _encoded(image: Any, kind: str = "PNG", **options: Any) -> dict[str, Any]:
    file, channels = io.BytesIO(), len(image.getbands())
    image.save(file, kind, **options)
    return {
        "height": image.height,
        "width": image.width,
        "colorspace": channels,
        "encoded_image_string": file.getvalue(),
    }


def _write_rows(path: Path, rows: Any) -> None:
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), "utf-8")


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
        self._embeddings: list[dict[str, Any]] = []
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
        self._add(tag, global_step, walltime, image=_encoded(_grid(_numbers(img_tensor), dataformats)))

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

    def add_audio(
        self,
        tag: str,
        snd_tensor: Any,
        global_step: Any = None,
        sample_rate: int = 44100,
        walltime: float | None = None,
    ) -> None:
        (count,) = (samples := _numbers(snd_tensor).squeeze()).shape
        with wave.open(file := io.BytesIO(), "wb") as sound:
            sound.setparams((1, 2, sample_rate, count, "NONE", ""))
            sound.writeframes((samples.clip(-1, 1) * 32767).astype(np.int16).tobytes())
        audio = {"sample_rate": sample_rate, "num_channels": 1, "length_frames": count, "content_type": "audio/wav"}
        self._add(tag, global_step, walltime, audio={**audio, "encoded_audio_string": file.getvalue()})

    def add_video(
        self, tag: str, vid_tensor: Any, global_step: Any = None, fps: float = 4, walltime: float | None = None
    ) -> None:
        first, *rest = (_grid(frames, "NCHW") for frames in _numbers(vid_tensor).swapaxes(0, 1))
        image = _encoded(first, "GIF", save_all=True, append_images=rest, duration=1000 / fps, loop=0)
        self._add(tag, global_step, walltime, image=image)

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: Any = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: float | None = None,
    ) -> None:
        from tensorboard.plugins.pr_curve.plugin_data_pb2 import PrCurvePluginData

        count, truth = min(num_thresholds, 127), _numbers(labels).astype(float)
        levels = np.floor(_numbers(predictions) * (count - 1))
        shares = np.stack([truth, 1 - truth]) * (1 if weights is None else _numbers(weights))
        reached = np.stack([shares[:, (level <= levels) & (levels < count)].sum(1) for level in range(count)], 1)
        (hits, alarms), (misses, rejections) = reached, reached[:, :1] - reached
        rates = [hits / np.maximum(hits + others, 1e-7) for others in (alarms, misses)]
        values, shape = np.concatenate([hits, alarms, rejections, misses, *rates]), [{"size": 6}, {"size": count}]
        plugin = {"plugin_name": "pr_curves", "content": PrCurvePluginData(num_thresholds=count).SerializeToString()}
        tensor = {"dtype": "DT_FLOAT", "float_val": values.tolist(), "tensor_shape": {"dim": shape}}
        self._add(tag, global_step, walltime, tensor=tensor, metadata={"plugin_data": plugin})

    def add_embedding(
        self,
        mat: Any,
        metadata: Any = None,
        label_img: Any = None,
        global_step: Any = None,
        tag: str = "default",
        metadata_header: Any = None,
    ) -> None:
        from tensorboard.plugins import projector

        step = f"{int(global_step or 0):05}"
        folder = step + "/" + re.sub(r"[%/\\]", lambda match: f"%{ord(match[0]):x}", tag)
        Path(self.log_dir, folder).mkdir(parents=True, exist_ok=True)
        entry: dict[str, Any] = {"tensor_name": f"{tag}:{step}", "tensor_path": f"{folder}/tensors.tsv"}
        _write_rows(Path(self.log_dir, entry["tensor_path"]), _numbers(mat).tolist())
        if metadata is not None:
            entry["metadata_path"] = f"{folder}/metadata.tsv"
            rows = [metadata_header, *metadata] if metadata_header else [[label] for label in metadata]
            _write_rows(Path(self.log_dir, entry["metadata_path"]), rows)
        if label_img is not None:
            count, _, height, width = label_img.shape
            entry["sprite"] = {"image_path": f"{folder}/sprite.png", "single_image_dim": [width, height]}
            sheet = _grid(_numbers(label_img), "NCHW", math.ceil(math.sqrt(count)))
            sheet.crop((0, 0, sheet.width, sheet.width)).save(Path(self.log_dir, folder, "sprite.png"))
        self._embeddings.append(entry)
        projector.visualize_embeddings(str(self.log_dir), projector.ProjectorConfig(embeddings=self._embeddings))

    def add_graph(self, model: Any, input_to_model: Any = None, verbose: bool = False, **options: Any) -> None:
        warnings.warn("TM608 the network's graph is not logged; see `torch2ms explain TM608`", stacklevel=2)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("add_"):
            raise AttributeError(name)
        return lambda *args, **kwargs: warnings.warn(f"TM160 SummaryWriter.{name} logs nothing here", stacklevel=2)

    def flush(self) -> None:
        for file in self._files.values():
            file.flush()

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
