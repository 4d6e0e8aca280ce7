"""What TensorBoard reads from a port's log is what it reads from PyTorch's."""

import io

import mindspore as ms
import numpy as np
import pytest
import torch
import torch.utils.tensorboard
from PIL import Image, ImageSequence
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.plugins.hparams import metadata

from torch2ms.support.summaries import SummaryWriter

PIXELS = np.random.RandomState(0).rand(10, 3, 4, 5).astype(np.float32)


def logged(folder):
    return [
        (str(file.parent.relative_to(folder)), event.step, value)
        for file in sorted(folder.rglob("events.*"))
        for event in LegacyEventFileLoader(str(file)).Load()
        for value in event.summary.value
    ]


def both(tmp_path, write):
    for name, make, tensor in (
        ("a", SummaryWriter, ms.Tensor),
        ("b", torch.utils.tensorboard.SummaryWriter, torch.tensor),
    ):
        with make(tmp_path / name) as writer:
            write(writer, tensor)
    return logged(tmp_path / "a"), logged(tmp_path / "b")


@pytest.mark.parametrize(
    "write",
    [
        lambda log, tensor: log.add_scalar("loss/train", tensor([0.25]), 3),
        lambda log, tensor: log.add_scalar("rate", 0.1, new_style=True, double_precision=True),
        lambda log, tensor: log.add_scalars("a/b", {"train": tensor(1.5), "test": np.int32(2)}, 1),
        lambda log, tensor: log.add_histogram("weights", tensor(PIXELS - 0.5), 2),
        lambda log, tensor: log.add_histogram("weights", PIXELS, bins=7),
        lambda log, tensor: log.add_histogram("weights", PIXELS, bins=12, max_bins=4),
        lambda log, tensor: log.add_image("one", tensor(PIXELS[0]), 1),
        lambda log, tensor: log.add_image("grey", (PIXELS[0, 0] * 255).astype(np.uint8), dataformats="HW"),
        lambda log, tensor: log.add_images("many", tensor(PIXELS[:, :1])),
        lambda log, tensor: log.add_images("last", PIXELS[:3].transpose(0, 2, 3, 1), dataformats="NHWC"),
        lambda log, tensor: log.add_text("note", "数据 <b>", 5),
        lambda log, tensor: log.add_audio("voice", tensor(PIXELS.reshape(1, -1) * 3 - 1.5), 2, sample_rate=8000),
        lambda log, tensor: log.add_pr_curve("curve", tensor(PIXELS[0] > 0.5), tensor(PIXELS[1]), 1),
        lambda log, tensor: log.add_pr_curve("curve", PIXELS[0] > 0.5, PIXELS[1].round(1), 1, 11, PIXELS[2]),
    ],
)
def test_the_events_are_pytorchs(tmp_path, write):
    ours, theirs = both(tmp_path, write)
    assert theirs and ours == theirs


def test_hyperparameters_reach_the_dashboard(tmp_path):
    def shown(events):
        values = {value.tag: value for _, _, value in events}
        start = values[metadata.SESSION_START_INFO_TAG].metadata.plugin_data.content
        return dict(metadata.parse_session_start_info_plugin_data(start).hparams), values["accuracy"]

    settings = {"lr": 0.1, "net": "cnn", "depth": 3}
    ours, theirs = both(
        tmp_path, lambda log, tensor: log.add_hparams(settings, {"accuracy": tensor(0.5)}, run_name="r")
    )
    assert shown(ours) == shown(theirs)


def test_a_writer_opens_again_after_close(tmp_path):
    def write(log, tensor):
        log.add_scalar("loss", 1, 0)
        log.close()
        log.add_scalar("loss", 2, 1)

    ours, theirs = both(tmp_path, write)
    assert sorted(ours, key=str) == sorted(theirs, key=str)


def test_embeddings_are_written_as_in_pytorch(tmp_path):
    def write(log, tensor):
        log.add_embedding(tensor(PIXELS[:, 0, 0]), list("abcdefghij"), tensor(PIXELS[..., :4]), 3, "a/b")
        log.add_embedding(PIXELS[:2, 0, 0], [[1, "x"], [2, "y"]], metadata_header=["number", "name"])

    def files(folder):
        paths = [path for path in folder.rglob("*.*") if not path.name.startswith("events")]
        return {path.relative_to(folder): path.read_bytes() for path in paths}

    both(tmp_path, write)
    assert files(tmp_path / "a") == files(tmp_path / "b") and len(files(tmp_path / "a")) == 6


def test_a_video_has_its_frames(tmp_path):
    """PyTorch's writer needs MoviePy for this, so the frames are compared with the input."""
    clips = np.stack([np.full((3, 4, 5), level, np.uint8) for level in (0, 90, 255)])[None]
    with SummaryWriter(tmp_path) as writer:
        writer.add_video("clip", ms.Tensor(clips), fps=5)
    video = Image.open(io.BytesIO(logged(tmp_path)[0][2].image.encoded_image_string))
    frames = [np.asarray(frame.convert("RGB")).transpose(2, 0, 1) for frame in ImageSequence.Iterator(video)]
    assert np.array_equal(frames, clips[0]) and video.info["duration"] == 200


def test_a_missing_method_says_so_and_the_program_goes_on(tmp_path):
    with SummaryWriter(tmp_path) as writer, pytest.warns(UserWarning, match="^TM160.*add_mesh"):
        writer.add_mesh("m", None)


def test_a_figure_is_drawn_as_in_pytorch(tmp_path):
    figures = pytest.importorskip("matplotlib.figure")

    def write(log, tensor):
        figure = figures.Figure((1, 1))
        figure.add_subplot().plot([1, 3, 2])
        log.add_figure("curve", figure, 4)

    ours, theirs = both(tmp_path, write)
    assert theirs and ours == theirs
