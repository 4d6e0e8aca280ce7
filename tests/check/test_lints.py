import pytest
from check.linting import assert_marked, write

from torch2ms.check.job import check
from torch2ms.check.settings import OPT_IN
from torch2ms.diagnostics import catalogue

CASES = {
    "dropout": """
        RATE = 0.3
        nn.Dropout(0.2)  # <- TM501
        nn.Dropout(RATE)  # <- TM501
        nn.Dropout(config.dropout)  # <- TM501
        nn.Dropout(keep_prob=0.1)  # <- TM501
        nn.Dropout(keep_prob=drop_rate)  # <- TM501
        nn.Dropout(p=0.2), nn.Dropout(keep_prob=0.8), nn.Dropout(1 - RATE), nn.Dropout(keep_prob), nn.Dropout2d(0.2)
        ms.mint.nn.Dropout(0.2), ops.dropout(x, 0.2), other.Dropout(0.2)
    """,
    "spellings": """
        import functools
        import mindspore
        import mindspore.nn as layers
        from mindspore.nn import Dropout as Drop
        from mindspore.nn.layer.basic import Dropout
        Alias = nn.Dropout
        mindspore.nn.Dropout(0.1)  # <- TM501
        layers.Dropout(0.1)  # <- TM501
        Drop(0.1)  # <- TM501
        Dropout(0.1)  # <- TM501
        Alias(0.1)  # <- TM501
        functools.partial(nn.Dropout, 0.1)  # <- TM501
        def build(kind=nn.Dropout):
            from mindspore import nn as inner
            inner.Dropout(0.1)  # <- TM501
            return kind(0.1)  # <- TM501
        def shadowed(nn):
            return nn.Dropout(0.1)
        class Mine(nn.Dropout):
            def __init__(self):
                super().__init__(0.1)  # <- TM501
    """,
    "star import": """
        from mindspore.nn import *
        Dropout(0.1)  # <- TM501
    """,
    "momentum": """
        MOMENTUM = 0.01
        nn.BatchNorm2d(4, momentum=0.1)  # <- TM502
        nn.BatchNorm1d(4, 1e-5, 0.1)  # <- TM502
        nn.BatchNorm3d(
            4,
            momentum=MOMENTUM,  # <- TM502
        )
        def block(width, momentum):
            return nn.BatchNorm2d(width, momentum=momentum)  # <- TM502
        block(4, 0.05)
        nn.BatchNorm2d(4), nn.BatchNorm2d(4, momentum=0.9), nn.BatchNorm2d(4, momentum=1 - MOMENTUM)
        ms.mint.nn.BatchNorm2d(4, momentum=0.1), nn.SGD(weights, momentum=0.1)
    """,
    "padding and stride": """
        nn.Conv2d(1, 4, 3, padding=1)  # <- TM504
        nn.Conv2d(1, 4, 3, 1, 1)  # <- TM504
        nn.Conv1d(1, 4, 3, pad_mode="same", padding=1)  # <- TM504
        nn.MaxPool2d(3, 2, padding=1)  # <- TM504
        nn.MaxPool2d(2)  # <- TM505
        nn.AvgPool1d(kernel_size=width)  # <- TM505
        ops.avg_pool2d(x, 2)  # <- TM505
        ops.MaxPool(kernel_size=2)  # <- TM505
        nn.Conv2d(1, 4, 3), nn.Conv2d(1, 4, 3, padding=0), nn.Conv2d(1, 4, 3, 1, "pad", 1)
        nn.Conv2d(1, 4, padding=1, **more)
        nn.MaxPool2d(2, 2), ops.max_pool2d(x, 2), nn.AvgPool2d(3, pad_mode="same"), ops.avg_pool2d(x, x.shape[2:])
    """,
    "forward": """
        class Base(nn.Cell):
            def construct(self, x):
                return x
        class Net(Base):
            def forward(self, x):  # <- TM506
                return x
        class Delegating(nn.Cell):
            def construct(self, x):
                return self.forward(x)
        class Child(Delegating):
            def forward(self, x):
                return x
        class Plain:
            def forward(self, x):
                return x
    """,
    "size": """
        import numpy as np
        x.size(0)  # <- TM507
        x.view(x.size(dim=-1), -1)  # <- TM507
        n, c = x.size()  # <- TM507
        ops.ones(3).size()  # <- TM507
        x.size, np.size(x), ops.size(x), queue.size()
    """,
    "size of the project's own": """
        class Table:
            def size(self, axis):
                return 1
        table.size(0)
        class Net(nn.Cell):
            def construct(self, x):
                return x.size(0)  # <- TM507
    """,
    "keywords": """
        import mindspore.ops.functional as F
        ops.cat(parts, dim=1)  # <- TM508
        F.softmax(x, dim=1)  # <- TM508
        nn.Softmax(dim=1)  # <- TM508
        ops.mean(x, 1, keepdim=True)  # <- TM508
        nn.Dense(2, 3, bias=False)  # <- TM508
        nn.Conv2d(2, 2, 3, groups=2)  # <- TM508
        nn.Adam(weights, lr=0.1)  # <- TM508
        nn.ReLU(inplace=True)  # <- TM508
        nn.LSTM(2, 2, bias=False)  # <- TM508
        x.squeeze(dim=1)  # <- TM508
        ops.sum(x, dim=1), ops.argmax(x, dim=1), ms.mint.cat(parts, dim=1), x.sum(dim=1), mine(x, dim=1)
        nn.Linear(2, 3, bias=False), ops.conv2d(x, w, bias=b), nn.BatchNorm2d(2, eps=1e-3)
    """,
    "parameter names": """
        class Net(nn.Cell):
            def __init__(self):
                self.norm, self.fc = nn.LayerNorm((4,)), nn.Dense(4, 4)
                self.table = nn.Embedding(4, 4)
                self.norm.weight.set_data(ones)  # <- TM509
                self.norm.bias = zeros  # <- TM509
                self.table.weight  # <- TM509
                self.fc.weight, self.norm.gamma
                for _, cell in self.cells_and_names():
                    if isinstance(cell, nn.Conv2d):
                        cell.weight
                    elif isinstance(cell, (nn.BatchNorm2d, nn.GroupNorm)):
                        cell.weight  # <- TM509
                    elif isinstance(cell, ms.mint.nn.LayerNorm):
                        cell.weight
        class LayerNorm(nn.Cell):
            def __init__(self):
                self.weight = ms.Parameter(ones)
        LayerNorm().weight
        Net().norm.weight  # <- TM509
        nn.BatchNorm1d(3).running_mean  # <- TM509
    """,
    "class called": """
        class Net(nn.Cell):
            def __init__(self, weights):
                self.fc = nn.Dense(2, 2)
                self.loss = nn.CrossEntropyLoss(ms.Tensor(weights))
            def construct(self, x, labels, axis):
                y = self.fc(x) + 1
                nn.ReLU(anything)  # <- TM510
                nn.Softmax(y)  # <- TM510
                nn.Flatten(x)  # <- TM510
                labels = nn.GELU(labels)  # <- TM510
                first, _ = self.fc(x)
                nn.Softmax(first.tanh())  # <- TM510
                ops.Concat((x, y))  # <- TM510
                nn.CrossEntropyLoss(y, labels)  # <- TM510
                return nn.ReLU()(x), nn.Softmax(axis)(x), nn.AvgPool2d(x.shape[2], 1)(x), ops.Concat(1)((x, y))
    """,
    "in place": """
        average.mul_(0.9).add_(x)  # <- TM511
        p.data.sub_(step)  # <- TM511
        x.zero_()  # <- TM511
        for p, g in zip(net.trainable_params(), gradients):
            p -= 0.1 * g  # <- TM511
        for p in net.trainable_params():
            p += 1
            results.append(p)
        x = x.add_(1)
        x.copy_(y)
        for count in counts:
            count += 1
    """,
    "del": """
        class Net(nn.Cell):
            def construct(self, x):
                del x  # <- TM512
        net = Net()
        gradient = ms.value_and_grad(lambda x: net(x))
        @ms.jit(fullgraph=True)
        def step(x):
            del x  # <- TM512
            return gradient(1)
        def wrapped(x):
            del x  # <- TM512
        ms.jit(wrapped)
        class Eager(nn.Cell):
            def construct(self, x):
                del x
    """,
    "del in graph mode": """
        from mindspore import context
        context.set_context(mode=context.GRAPH_MODE)
        class Net(nn.Cell):
            def __init__(self, x):
                del x
            def construct(self, x):
                del x  # <- TM512
    """,
    "no set_train": """
        def train(net, optimizer):
            for batch in batches:
                optimizer(gradients)  # <- TM513
            net.set_train(False)
        net = nn.SequentialCell(nn.Dense(2, 2), nn.Dropout(p=0.5))
        train(net, nn.Adam(net.trainable_params()))
    """,
    "no set_train with a wrapper": """
        step = nn.TrainOneStepCell(nn.WithLossCell(nn.BatchNorm1d(2), loss), optimizer)
        step(x, y)  # <- TM513
    """,
    "set_train only before the loop": """
        def evaluate(model):
            model.set_train(False)
        net = nn.BatchNorm1d(2)
        optimizer = nn.SGD(net.trainable_params())
        net.set_train()
        for epoch in range(3):
            optimizer(gradients)  # <- TM513
            evaluate(net)
    """,
    "set_train only after evaluation": """
        def evaluate(model):
            model.set_train(False)
            model.set_train(True)
        net = nn.BatchNorm1d(2)
        optimizer = nn.SGD(net.trainable_params())
        for epoch in range(3):
            optimizer(gradients)  # <- TM513
            evaluate(net)
    """,
    "set_train in each epoch": """
        class Trainer:
            def __init__(self, net):
                self.net, self.optimizer = net, nn.SGD(net.trainable_params())
            def run(self, is_training):
                self.net.set_train(is_training)
                self.optimizer(gradients)
        net = nn.BatchNorm1d(2)
        trainer = Trainer(net)
        for epoch in range(3):
            trainer.run(True)
            net.set_train(False)
    """,
    "a network with one mode": """
        net = nn.Dense(2, 2)
        nn.SGD(net.trainable_params())(gradients)
    """,
    "Model": """
        from mindspore.train import Model
        model = Model(net, loss_fn=loss, metrics={"acc"})  # <- TM514
        model.train(1, batches)
        Model(nn.WithLossCell(net, loss)).fit(1, batches, more)  # <- TM514
        Model(net, loss, optimizer).train(1, batches)
        Model(nn.TrainOneStepCell(net, optimizer)).train(1, batches)
        Model(wrapped).train(1, batches)
        Model(net, loss, metrics={"acc"}).eval(batches)
    """,
    "activation before the loss": """
        class Net(nn.Cell):
            def __init__(self):
                self.act = nn.Softmax()
            def construct(self, x):
                x = self.fc(x)
                x = self.act(x)  # <- TM515
                return x
        def loss_of(net, criterion, x, y):
            return criterion(net(x), y)
        loss_of(Net(), nn.CrossEntropyLoss(), x, y)
        head = nn.SequentialCell([
            nn.Dense(2, 2),
            nn.Sigmoid(),  # <- TM515
        ])
        ms.Model(head, nn.SoftmaxCrossEntropyWithLogits(), optimizer)
        def scores_and_state(x):
            return ops.softmax(x), x  # <- TM515
        scores, state = scores_and_state(x)
        ops.cross_entropy(scores[:, -1], y)
        ops.binary_cross_entropy_with_logits(x.sigmoid().view(-1), y)  # <- TM515
        nn.WithLossCell(nn.Dense(2, 2, activation="softmax"), nn.CrossEntropyLoss())  # <- TM515
    """,
    "activation that is right": """
        class Net(nn.Cell):
            def construct(self, x):
                x = self.fc(ops.softmax(x))
                if not self.training:
                    x = ops.softmax(x)
                return x
        ops.cross_entropy(Net()(x), ops.softmax(teacher))
        nn.BCELoss()(ops.sigmoid(x), y)
        ops.cross_entropy(ops.log_softmax(x), y)
    """,
    "checkpoint callback": """
        from mindspore.train.callback import LossMonitor, ModelCheckpoint
        saver = ModelCheckpoint("net")
        model.train(1, batches, callbacks=[LossMonitor()])  # <- TM516
        spare = [LossMonitor()]
        spare.append(ModelCheckpoint("net"))
        model.train(1, batches)  # <- TM516
        best = ModelCheckpoint("best")
        callbacks = [LossMonitor()]
        callbacks += [best]
        model.train(1, batches, callbacks)
    """,
    "torch": """
        import torch.nn.functional as F  # <- TM517
        from torchvision import transforms  # <- TM517
        import torch_helpers, pytorch_names
        torchaudio.load(path)  # <- TM517
    """,
    "a checkpoint tool": """
        import torch
        ms.save_checkpoint(renamed(torch.load(path)), "net.ckpt")
    """,
    "PyTorch's names": """
        class Net(nn.Module):  # <- TM518
            pass
        net = nn.SequentialCell()
        net.eval()  # <- TM518
        nn.ModuleList()  # <- TM518
        nn.SGD(net.trainable_params()).step()  # <- TM518
        net(x).sum().backward()  # <- TM518
        ms.Model(net).eval(batches), scheduler.step(), nn.Linear(2, 2)
    """,
}


@pytest.mark.parametrize("name", CASES)
def test_only_the_marked_lines_are_flagged(tmp_path, name):
    write(tmp_path, CASES[name])
    assert_marked(tmp_path)


def test_opt_in_lints(tmp_path):
    code = """
        nn.Conv2d(1, 4, 3)  # <- TM503
        nn.Conv2d(1, 4, 3, has_bias=True)  # <- TM503
        nn.GELU()  # <- TM519
        nn.Conv2d(1, 4, 1, has_bias=False), nn.Conv2d(1, 4, 3, 1, "same", has_bias=True), nn.GELU(False)
    """
    write(tmp_path, code)
    assert_marked(tmp_path, select=["TM503,TM519"])
    assert check([tmp_path]).diagnostics == []


def test_names_are_followed_across_files(tmp_path):
    write(tmp_path, "from .base import *", "models/__init__.py", header="")
    write(
        tmp_path,
        "class Base(nn.Cell):\n    def construct(self, x):\n        return ops.softmax(x)  # <- TM515",
        "models/base.py",
    )
    write(tmp_path, "def run(net, optimizer):\n    net.set_train()\n    optimizer(gradients)", "engine.py", header="")
    code = """
        import engine, models
        class Net(models.Base):
            def forward(self, x):  # <- TM506
                return x
        net = models.Base()
        ops.cross_entropy(net(x), y)
        engine.run(net, nn.SGD(net.trainable_params()))
    """
    main = write(tmp_path, code, "train.py")
    assert_marked(tmp_path)
    assert [found.code for found in check([main]).diagnostics] == ["TM506"]


@pytest.mark.parametrize("code", [code for code in catalogue() if code.startswith("TM5")])
def test_the_example_of_each_lint_is_flagged_by_it(tmp_path, code):
    write(tmp_path, catalogue()[code].example)
    assert [found.code for found in check([tmp_path], select=list(OPT_IN & {code})).diagnostics] == [code]
