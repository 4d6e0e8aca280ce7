"""What must raise no alarm: the original's own rounding, a missing GPU, and a recording in a lower precision."""

import textwrap

import pytest

from torch2ms import quirks
from torch2ms.cli import main
from torch2ms.convert.job import convert
from torch2ms.migrate import migrate
from torch2ms.verify import job
from torch2ms.verify.recording import Recording

HEAD = "import torch\nfrom torch import nn\n"
STEPS = """
optimizer = torch.optim.SGD(net.parameters(), 0.1)
for _ in range(2):
    optimizer.zero_grad()
    loss().backward()
    optimizer.step()
"""


@pytest.fixture
def source(forked, tmp_path):
    def write(text, ending=STEPS):
        (tmp_path / "source").mkdir()
        (tmp_path / "source/train.py").write_text(HEAD + textwrap.dedent(text) + ending)
        return tmp_path / "source"

    return write


def edit(port, old, new):
    text = (port / "train.py").read_text()
    assert old in text
    (port / "train.py").write_text(text.replace(old, new))


def test_a_layer_that_ends_in_a_maximum_keeps_its_gradient(source, tmp_path):
    text = """
        class Pooled(nn.Linear):
            def forward(self, x):
                return (torch.tanh(super().forward(x)) * 3).amax(1)
        net = nn.Sequential(Pooled(6, 5), nn.Linear(5, 1))
        loss = lambda: net(torch.randn(4, 7, 6)).pow(2).mean()
    """
    result = migrate(source(text), tmp_path / "port", ["train.py"]).verification
    assert (result.verdict, result.compared["gradients"], result.unstable) == ("equal", 8, []), result.first


def test_rounding_is_told_from_a_fault_by_measurement(source, tmp_path):
    text = """
        first, second = nn.Linear(8, 8), nn.Linear(8, 1)
        net = nn.ModuleList([first, second])
        def loss():
            with torch.no_grad():
                phase = first(torch.randn(16, 8)).exp() * 3000
            return second(phase.sin()).pow(2).mean()
    """
    original, port = source(text), tmp_path / "port"
    convert(original, port)
    edit(port, "* 3000", "/ 7 * 21000")
    result = job.verify(original, port, ["train.py"])
    assert result.verdict == "equal" and "the input of 1" in result.unstable, result.first
    assert result.compared["gradients"] == 4
    edit(port, "21000", "21010")
    assert job.verify(original, port, ["train.py"]).verdict == "differs"


def test_an_unstable_second_input_is_no_fault_of_the_loss_that_follows(source, tmp_path):
    text = """
        class Shifted(nn.Module):
            def forward(self, x, shift):
                return x + shift
        first, shifted = nn.Linear(8, 8), Shifted()
        net = nn.ModuleList([first, shifted])
        def loss():
            x = first(torch.randn(16, 8))
            return shifted(x, (x.detach().exp() * 300000).sin()).pow(2).mean()
    """
    original, port = source(text), tmp_path / "port"
    convert(original, port)
    edit(port, "* 300000", "/ 7 * 2100000")
    result = job.verify(original, port, ["train.py"])
    assert result.verdict == "equal" and "the input of 1" in result.unstable, result.first


@pytest.mark.parametrize("guard", ["", "assert torch.cuda.is_available()"])
def test_an_original_that_asks_for_cuda_runs_on_the_cpu(source, tmp_path, guard):
    import torch

    if torch.cuda.is_available():
        pytest.skip("this machine has CUDA")
    text = f"""
        {guard}
        torch.cuda.set_device(0)
        net = nn.Linear(2, 1).cuda()
        loss = lambda: net(torch.ones(4, 2, device="cuda:0") + torch.cuda.FloatTensor(4, 2).fill_(1).to(0)).sum()
    """
    original = source(text)
    (tmp_path / "train.py").write_text(
        "import mindspore as ms\nnet = ms.nn.Dense(2, 1)\noptimizer = ms.nn.SGD(net.trainable_params(), 0.1)\n"
        "for _ in range(2):\n"
        "    optimizer(ms.grad(lambda x: net(x).sum(), None, optimizer.parameters)(2 * ms.ops.ones((4, 2))))\n"
    )
    result = job.verify(original, tmp_path / "train.py", ["train.py"])
    assert result.verdict == "equal", (result.first, result.failure)
    assert any("CUDA" in note and "ran on the CPU" in note for note in result.notes)


def test_tolerances_follow_the_precision_of_a_recording(source, tmp_path):
    text = """
        net = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.LayerNorm(64), nn.Linear(64, 60))
        def loss():
            with torch.autocast("cpu", torch.bfloat16):
                return nn.functional.cross_entropy(net(torch.randn(16, 32)), torch.arange(16))
    """
    original, port = source(text, STEPS + "print('loss', loss().item())\n"), tmp_path / "port"
    recording = job.record(original, tmp_path / "run", ["train.py"]).path
    edit(original, 'torch.autocast("cpu", torch.bfloat16)', "torch.enable_grad()")
    convert(original, port)
    result = job.verify(recording, port)
    assert result.verdict == "equal" and "bfloat16" in result.notes[0], (result.first, result.failure)
    assert result.compared["printed"] == 1 and max(layer.error for layer in result.layers) > 1e-3
    edit(port, "nn.GELU(approximate=False)", "nn.ReLU()")
    assert job.verify(recording, port).first.name == "1"


def test_the_operator_and_its_quirk_are_named(source, tmp_path):
    text = """
        first, second = nn.Linear(3, 3), nn.Linear(3, 1)
        hidden = first(torch.ones((2, 3))) * 2
        hidden.add_(1)
        second(hidden)
    """
    port = textwrap.dedent(text).replace("Linear", "Dense").replace("torch.", "ops.")
    (tmp_path / "train.py").write_text("\nfrom mindspore import nn, ops\n" + port)
    result = job.verify(source(text, ""), tmp_path / "train.py", ["train.py"])
    assert (first := result.first), result.failure
    assert (first.port.line, first.port.end, first.operator) == (6, 6, "Tensor.add_"), first
    assert first.quirk in [quirk.name for quirk in quirks.of_native("Tensor.add_")]


def test_a_model_that_pytorch_cannot_differentiate_is_compared_by_its_outputs(source, tmp_path):
    text = """
        class Net(nn.Linear):
            def forward(self, x):
                x = super().forward(x).sigmoid()
                x += 1
                return x
    """
    convert(original := source(text, ""), tmp_path / "port")
    result = job.verify(original, tmp_path / "port", model="train.py:Net(3, 2)", inputs=["4x3"])
    assert (result.verdict, result.compared["results"]) == ("equal", 3), (result.first, result.failure)
    assert "no gradients" in result.notes[0] and "gradients" in result.uncompared[0]


def test_validation_without_eval_is_not_told_to_use_less_data(source, tmp_path):
    text = """
        from torch.utils.data import DataLoader
        net, rows = nn.Linear(3, 1), torch.randn(8, 3)
        optimizer = torch.optim.SGD(net.parameters(), 0.1)
        for x in DataLoader(rows, 4):
            optimizer.zero_grad()
            net(x).pow(2).mean().backward()
            optimizer.step()
        total = sum(net(x).sum().item() for x in DataLoader(rows, 8))
    """
    uncompared = " ".join(migrate(source(text, ""), tmp_path / "port", ["train.py"]).verification.uncompared)
    assert "validates without eval()" in uncompared and "less data" not in uncompared


def test_migrate_puts_first_what_the_command_reaches(source, tmp_path, capsys):
    text = """
        def never():
            return torch.sparse.softmax(torch.ones(2), 0)
        nn.Linear(2, 2)(torch.ones(2))
        torch.sparse.sum(torch.sparse_coo_tensor([[0]], [1.0]))
    """
    assert main(["migrate", str(source(text, "")), "-o", str(tmp_path / "port"), "--", "train.py"]) == 1
    printed, page = capsys.readouterr().out, (tmp_path / "port/torch2ms-report/report.html").read_text()
    assert printed.index("sparse.sum") < printed.index("sparse.softmax") and "Start with train.py:7" in printed
    assert page.index("train.py:7:") < page.index("Not reached by this command") < page.index("train.py:5:")
    assert "(s)" not in page


def test_weights_that_a_method_reads_before_any_layer_runs_are_the_originals(source, tmp_path):
    text = """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.table = nn.Embedding(6, 4)
            def reset(self):
                nn.init.normal_(self.table.weight, std=0.5)
            def loss(self, rows):
                mixed = self.table.weight.cumsum(0) * 2
                return (mixed[rows] * self.table(rows)).pow(2).mean()
        net = Net()
        net.reset()
        loss = lambda: net.loss(torch.tensor([1, 4]))
    """
    original, port = source(text), tmp_path / "port"
    result = migrate(original, port, ["train.py"]).verification
    assert (result.verdict, result.compared["gradients"], result.unstable) == ("equal", 2, []), result.first
    edit(port, "* 2", "* 2.01")
    result = job.verify(original, port, ["train.py"])
    assert (result.verdict, result.unstable) == ("differs", [])


def test_a_sum_whose_terms_cancel_is_unstable_only_by_their_rounding(source, tmp_path):
    text = """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                terms = torch.randn(50)
                self.scale = nn.Parameter(torch.cat([terms, -terms]))
                self.register_buffer("mask", torch.ones(100))
            def forward(self, x):
                return x * self.scale * self.mask, 1000 * self.scale.sum()
        net = Net()
        loss = lambda: net(torch.randn(100))[0].pow(2).mean()
    """
    original, port = source(text), tmp_path / "port"
    result = migrate(original, port, ["train.py"]).verification
    assert (result.verdict, result.unstable) == ("equal", ["the output of net"]), result.first
    edit(port, "1000 * ", "1 + 1000 * ")
    result = job.verify(original, port, ["train.py"])
    assert result.verdict == "differs"
    assert not any("mode" in cause for cause in result.first.causes)


def test_a_gradient_that_is_only_rounding_is_judged_by_its_largest_move_in_any_step(source, tmp_path):
    text = """
        torch.manual_seed(0)
        net = nn.Sequential(nn.Conv1d(1, 64, 1), nn.BatchNorm1d(64))
        loss = lambda: net(0.05 * torch.randn(4, 1, 200)).relu().amax(2).mul(torch.randn(4, 64)).sum()
    """
    original = source(text, STEPS.replace("0.1", "1e-6").replace("range(2)", "range(3)"))
    job.record(original, tmp_path / "run", ["train.py"])
    moves = Recording(tmp_path / "run").stability["moved"].values()
    noise, weight = ([size for size, name in moves if name == f"the gradient of 0.{end}"] for end in ("bias", "weight"))
    assert (len(noise), len(set(noise)), len(set(weight))) == (3, 1, 3)
    assert migrate(original, tmp_path / "port", ["train.py"]).verification.verdict == "equal"
