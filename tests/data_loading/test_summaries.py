"""What TensorBoard reads from a port's log is what it reads from PyTorch's."""

import mindspore as ms
import numpy as np
import pytest
import torch
import torch.utils.tensorboard
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.plugins.hparams import metadata

from torch2ms.support.data.summaries import SummaryWriter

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


def test_a_missing_method_says_so(tmp_path):
    with SummaryWriter(tmp_path) as writer, pytest.raises(Exception, match="^TM102.*add_mesh"):
        writer.add_mesh("m", None)


def test_a_figure_is_drawn_as_in_pytorch(tmp_path):
    figures = pytest.importorskip("matplotlib.figure")

    def write(log, tensor):
        figure = figures.Figure((1, 1))
        figure.add_subplot().plot([1, 3, 2])
        log.add_figure("curve", figure, 4)

    ours, theirs = both(tmp_path, write)
    assert theirs and ours == theirs
