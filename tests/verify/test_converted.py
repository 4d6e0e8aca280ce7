"""Converted programs of the kinds that raise false alarms most easily."""

import json
import textwrap

import pytest

from torch2ms.migrate import migrate
from torch2ms.verify import job

HEAD = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
PROGRAMS = {
    "hand-written updates on data from the script": """
        target, net = torch.randn(4, 1) * 5, nn.Linear(4, 1)
        while True:
            x = torch.randn(16, 4)
            net.zero_grad()
            F.smooth_l1_loss(net(x), x.mm(target)).backward()
            nn.utils.clip_grad_norm_(net.parameters(), 0.5)
            for parameter in net.parameters():
                parameter.data.add_(parameter.grad, alpha=-0.1)
    """,
    "a second optimizer, for a tensor outside any module": """
        net, log_alpha = nn.Linear(2, 1), torch.zeros(1, requires_grad=True)
        optimizers = torch.optim.Adam(net.parameters()), torch.optim.Adam([log_alpha], lr=0.01)
        for step in range(6):
            for optimizer, loss in zip(optimizers, [net(torch.ones(3, 2)).square().mean(), log_alpha.exp().sum()]):
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
    """,
    "copies of a model that are differentiated between the steps": """
        import copy
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.weight = nn.Parameter(torch.randn(2, 2))
                self.mean, self.var = (nn.Parameter(torch.ones(2), requires_grad=False) for _ in range(2))
            def forward(self, x):
                return F.batch_norm(F.linear(x, self.weight), self.mean, self.var, training=True)
        def try_out(model):
            net = copy.deepcopy(model)
            torch.autograd.grad(net(torch.randn(8, 2)).sin().sum(), net.weight)
        model = Net()
        optimizer = torch.optim.SGD([model.weight], lr=0.1)
        for step in range(6):
            optimizer.zero_grad()
            (model(torch.randn(8, 2)) - torch.randn(8, 2)).square().mean().backward()
            optimizer.step()
            try_out(model)
            try_out(model)
    """,
    "closures in float64": """
        cell, head = nn.LSTMCell(1, 5).double(), nn.Linear(5, 1).double()
        optimizer = torch.optim.LBFGS([*cell.parameters(), *head.parameters()], lr=0.8, max_iter=3)
        wave = torch.linspace(0, 6, 24).double().sin().view(3, 8)
        def closure():
            optimizer.zero_grad()
            state, loss = None, 0
            for step in range(7):
                state = cell(wave[:, step : step + 1], state)
                loss = loss + F.mse_loss(head(state[0]), wave[:, step + 1 : step + 2])
            loss.backward()
            return loss
        for _ in range(3):
            optimizer.step(closure)
    """,
    "sampled actions": """
        policy = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.6), nn.ReLU(), nn.Linear(8, 2))
        optimizer = torch.optim.Adam(policy.parameters(), 0.01)
        for episode in range(6):
            scores, position = [], 0
            while abs(position) < 3:
                choice = torch.distributions.Categorical(F.softmax(policy(torch.tensor([[position, 1.0, episode]])), 1))
                action = choice.sample()
                position += 2 * action.item() - 1
                scores.append(choice.log_prob(action))
            optimizer.zero_grad()
            (torch.cat(scores).sum() * -position).backward()
            optimizer.step()
    """,
    "dropout inside a transformer and an LSTM, with tied weights and accumulation": """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.embed, self.out = nn.Embedding(11, 8), nn.Linear(8, 11)
                self.out.weight = self.embed.weight
                self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, 0.2, batch_first=True), 2)
                self.rnn = nn.LSTM(8, 8, 2, dropout=0.3, batch_first=True)
            def forward(self, tokens):
                mask = torch.log(torch.tril(torch.ones(5, 5)))
                return self.out(self.rnn(self.encoder(self.embed(tokens), mask=mask))[0])
        model = Model()
        optimizer = torch.optim.AdamW(model.parameters(), 0.01)
        for step in range(10):
            tokens = torch.randint(11, (3, 6))
            F.cross_entropy(model(tokens[:, :-1]).transpose(1, 2), tokens[:, 1:]).div(2).backward()
            if step % 2:
                optimizer.step()
                optimizer.zero_grad()
        with torch.no_grad():
            model.eval()(tokens[:, 1:])
    """,
    "layers in a plain list that train one by one": """
        class Layer(nn.Linear):
            def forward(self, x):
                return torch.relu(torch.mm(x + 0.1 * torch.randn_like(x), self.weight.T) + self.bias)
        layers, x = [Layer(6, 6), Layer(6, 6)], torch.rand(9, 6)
        for layer in layers:
            optimizer = torch.optim.Adam(layer.parameters(), 0.03)
            for _ in range(3):
                optimizer.zero_grad()
                layer.forward(x).pow(2).mean().backward()
                optimizer.step()
            x = layer.forward(x).detach()
    """,
    "a buffer that is assigned anew": """
        class Centred(nn.Linear):
            def __init__(self):
                super().__init__(3, 3)
                self.register_buffer("centre", torch.zeros(3))
            def forward(self, x):
                self.centre = 0.9 * self.centre + 0.1 * x.mean(0)
                return super().forward(x - self.centre)
        net = Centred()
        optimizer = torch.optim.SGD(net.parameters(), 0.1)
        for _ in range(5):
            optimizer.zero_grad()
            net(torch.rand(4, 3)).pow(2).sum().backward()
            optimizer.step()
    """,
    "long evaluations between steps, and a layer whose input never changes": """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.where, self.drop, self.out = nn.Embedding(4, 3), nn.Dropout(0.2), nn.Linear(3, 1)
            def forward(self, x):
                return self.out(self.drop(self.where(torch.arange(4)) + x))
        model = Model()
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(5):
            with torch.no_grad():
                [model.eval()(torch.rand(4, 3)) for _ in range(6)]
            optimizer.zero_grad()
            model.train()(torch.rand(4, 3)).pow(2).mean().backward()
            optimizer.step()
    """,
    "no module at all": """
        weight, x = torch.randn(3, 1, requires_grad=True), torch.randn(8, 3)
        optimizer = torch.optim.SGD([weight], 0.1, momentum=0.5)
        for _ in range(5):
            optimizer.zero_grad()
            (x @ weight - 1).pow(2).mean().backward()
            optimizer.step()
    """,
    "a split, a weighted sampler and a schedule that watches the loss": """
        from torch.utils.data import DataLoader, TensorDataset, WeightedRandomSampler, random_split
        train, test = random_split(TensorDataset(torch.randn(20, 4), torch.randint(0, 2, (20,))), [12, 8])
        net = nn.Sequential(nn.Linear(4, 2))
        optimizer = torch.optim.RMSprop(net.parameters(), 0.05)
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0)
        for _ in range(5):
            for x, y in DataLoader(train, 6, sampler=WeightedRandomSampler([1.0] * 12, 12)):
                optimizer.zero_grad()
                F.cross_entropy(net(x), y).backward()
                optimizer.step()
            scheduler.step(sum(F.cross_entropy(net(x), y).item() for x, y in DataLoader(test, 4, shuffle=True)))
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_converted_program_is_equal(forked, tmp_path, name):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/train.py").write_text(HEAD + textwrap.dedent(PROGRAMS[name]))
    migration = migrate(tmp_path / "source", tmp_path / "port", ["train.py"], steps=4)
    result = migration.verification
    assert result.verdict == "equal", (result.first, result.failure, migration.left)
    assert result.compared["steps"] >= 4 and result.compared["losses"] >= 4
    assert result.compared["gradients"] and result.compared["updates"]


def test_a_block_without_weights_is_compared(forked, tmp_path):
    text = """
        class Smooth(nn.Module):
            def __init__(self):
                super().__init__()
                self.mean = nn.AvgPool1d(3, stride=1)
            def forward(self, x):
                return x[..., 1:-1] - self.mean(x)
        nn.Sequential(Smooth(), nn.Linear(4, 1))(torch.randn(2, 3, 6))
    """
    (tmp_path / "source").mkdir()
    (tmp_path / "source/run.py").write_text(HEAD + textwrap.dedent(text))
    result = migrate(tmp_path / "source", tmp_path / "port", ["run.py"]).verification
    assert result.verdict == "equal" and not any("stands for it alone" in line for line in result.uncompared)


def test_a_checkpoint_that_the_port_does_not_load_is_a_difference(forked, tmp_path):
    import torch

    (tmp_path / "source").mkdir()
    torch.save(torch.nn.Linear(3, 2).state_dict(), tmp_path / "source/net.pth")
    text = "net = nn.Linear(3, 2)\nnet.load_state_dict(torch.load('net.pth'))\nnet(torch.ones(1, 3))\n"
    (tmp_path / "source/run.py").write_text(HEAD + text)
    assert migrate(tmp_path / "source", tmp_path / "port", ["run.py"]).status == 0
    lines = (tmp_path / "port/run.py").read_text().splitlines()
    (tmp_path / "port/run.py").write_text("\n".join(line for line in lines if "net.pth" not in line))
    first = job.verify(tmp_path / "source", tmp_path / "port", ["run.py"]).first
    assert (first.stage, first.name) == ("structure", "weight") and "checkpoint" in first.message


def test_a_function_after_the_model_is_compared(forked, tmp_path):
    text = "def decode(boxes, scale):\n    return boxes * scale\n\ndecode(nn.Linear(3, 4)(torch.rand(2, 3)), 0.2)\n"
    (tmp_path / "run.py").write_text(HEAD + text)
    port = tmp_path / "port" / "run.py"
    assert migrate(tmp_path / "run.py", port, ["run.py"]).verification.compared["functions"] == 1
    port.write_text(port.read_text().replace("boxes * scale", "boxes + scale"))
    first = job.verify(tmp_path / "run.py", port).first
    assert (first.stage, first.name) == ("forward", "decode")


def test_a_package_is_started_in_its_folder_and_finds_its_own_copy(forked, tmp_path):
    package = tmp_path / "source/package"
    package.mkdir(parents=True)
    (package.parent / "setup.py").touch()
    (package.parent / "width.txt").write_text("3")
    (package / "__init__.py").write_text(
        HEAD + "def make():\n    return nn.Linear(int(open('../width.txt').read()), 2)\n"
    )
    text = "from package import make\nold = make()\nold.load_state_dict(make().state_dict())\nold(torch.ones(3))\n"
    (package / "train.py").write_text(HEAD + text)
    result = migrate(package.parent, tmp_path / "port", ["train.py"], cwd="package").verification
    assert result.verdict == "equal", (result.first, result.failure)


def test_a_notebook_is_migrated(forked, tmp_path):
    texts = [HEAD + "%matplotlib inline", "net = nn.Linear(3, 2)\nnet(torch.ones(1, 3))"]
    cells = [
        {"cell_type": "code", "source": text, "metadata": {}, "outputs": [], "execution_count": 1} for text in texts
    ]
    (tmp_path / "a.ipynb").write_text(json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}))
    result = migrate(tmp_path / "a.ipynb", tmp_path / "port" / "b.ipynb", ["a.ipynb"]).verification
    assert result.verdict == "equal", result.failure


def test_a_line_left_for_a_person_stops_the_port_and_is_in_the_report(forked, tmp_path):
    (tmp_path / "run.py").write_text(HEAD + "torch.sparse.sum(nn.Linear(2, 2)(torch.ones(2)).to_sparse())\n")
    migration = migrate(tmp_path / "run.py", tmp_path / "port" / "run.py", ["run.py"])
    assert (migration.status, migration.verification.verdict) == (1, "failed")
    assert migration.left[0].code in migration.verification.failure.message
    assert str(migration.left[0].code) in migration.report.read_text()
