"""Correct ports made by hand are equal, and a fault in one is named by stage, layer and line."""

import pytest


@pytest.mark.parametrize("program", ["text", "image", "gan"])
def test_a_correct_port_is_equal(verify_port, program):
    result, _ = verify_port(program)
    assert result.verdict == "equal", (result.first, result.failure)
    assert result.compared["steps"] >= 4
    assert result.compared["gradients"] and result.compared["updates"]
    assert program == "gan" or result.compared["evaluation outputs"]


def test_a_compiled_step_is_compared_with_the_eager_one(verify_port):
    result, _ = verify_port("image", graph=True)
    assert result.verdict == "equal", (result.first, result.failure)
    assert result.compared["compiled"] == 1
    assert any("step, which draws random numbers; it does compile" in item for item in result.uncompared)


def test_a_function_that_does_not_compile_is_a_difference(verify_port):
    result, _ = verify_port("gan", "def loss_g(", "@ms.jit\ndef loss_g(", graph=True)
    assert (result.verdict, result.first.name, result.first.message) == ("differs", "loss_g", "does not compile")
    assert "unique name" in result.first.causes[0]


def test_a_port_may_save_checkpoints_through_callbacks(verify_port):
    callbacks = "EXTRA = [ms.LossMonitor(), ms.TimeMonitor(), ms.ModelCheckpoint('net', 'out')]\n"
    training = "model.train(3, training, callbacks=[Evaluate(), *EXTRA], dataset_sink_mode=True)\n"
    old = "model.train(3, training, callbacks=[Evaluate()])\n"
    result, _ = verify_port("text", old, callbacks + training)
    assert result.verdict == "equal", (result.first, result.failure)


def test_an_evaluation_that_only_the_port_makes_is_no_difference(verify_port):
    more = "    net.set_train(False)\n    [net(images) for images, _ in pictures(5, False, 5)]\n    net.set_train()\n"
    result, _ = verify_port("image", "for _ in range(2):\n", "for _ in range(2):\n" + more)
    assert result.verdict == "equal", (result.first, result.failure)


FAULTS = [
    ("text", "nn.GELU(approximate=False)", "nn.GELU()", "forward", "act", "approximate"),
    ("text", "(16,), epsilon=1e-5", "(16,)", "forward", "norm", "epsilon=1e-07"),
    ("text", "padding=1, has_bias=True", "padding=1", "structure", "conv.bias", ""),
    ("text", "num_layers=2, dropout=0.1", "num_layers=2", "forward", "rnn", "dropout=0"),
    ("text", "p=0.3, training", "p=0.7, training", "forward", "drop", "share to keep"),
    ("text", "p=0.3, training=self.training", "p=0.3", "forward", "drop", "evaluation mode"),
    ("text", "ops.sigmoid(self.valve(x))", "ops.tanh(self.valve(x))", "forward", "head", ""),
    ("text", ".mean(0)", ".sum(0)", "forward", "model", "9 times"),
    ("text", "momentum=0.9", "momentum=0.99", "update", "bn.running_mean", "momentum=0.99"),
    ("text", "label_smoothing=0.1", "", "forward", "loss", ""),
    ("text", "1e-3}", "1e-4}", "update", "bn.weight", "weight_decay=0.0001"),
    ("text", "[0.01, 0.005]", "[0.01, 0.001]", "update", "learning rate", "0.2 times"),
    ("text", "network.set_train(False)", "network.set_train(True)", "forward", "model", "evaluation mode"),
    ("text", "np.int32(self.labels[index])", "np.int32(self.labels[index - 1])", "data", "column 2 of batch 1", ""),
    ("text", "shuffle=True", "shuffle=False", "data", "batches", ""),
    ("image", "[0.45] * 3, [0.25] * 3", "[0.5] * 3, [0.25] * 3", "data", "column 1 of batch 1", "±"),
    ("image", "vision.CenterCrop(8)", "vision.Crop((0, 0), 8)", "data", "column 1 of batch 1", ""),
    ("image", "data.batch(batch_size)", "data.batch(batch_size, True)", "data", "batches", "drop_remainder"),
    ("image", "ops.sin(", "ops.cos(", "structure", "wave", ""),
    ("image", "nn.LeakyReLU(0.01)", "nn.LeakyReLU()", "forward", "stem.1", "alpha=0.2"),
    ("image", "nn.MaxPool2d(2, 2)", "nn.MaxPool2d(2)", "forward", "stem.2", "stride=1"),
    ("image", "(x))) + x)", "(x))))", "forward", "block", ""),
    ("image", "self.drop(self.residual(x))", "self.residual(x)", "forward", "drop", ""),
    ("image", "(x))) + x)", "(x))) + ops.stop_gradient(x))", "gradient", "stem.0.weight", "stop_gradient"),
    ("image", "ops.clip_by_global_norm(gradients, 0.5)", "gradients", "gradient", "fc.weight", "clipping"),
    ("image", "    optimizer(ops.clip_by_global_norm(gradients, 0.5))\n", "", "update", "stem.0.weight", "not called"),
    ("image", "net.set_train()\n", "net.set_train(False)\n", "forward", "block.bn1", "set_train(True)"),
    ("text", "nn.Embedding(30, 10)", "nn.Embedding(30, 10, embedding_table='zeros')", "structure", "embed.weight", ""),
    ("gan", "for _ in range(3):", "for _ in range(2):", "update", "steps", ""),
    ("gan", "for _ in range(3):", "for _ in range(4):", "update", "steps", ""),
    ("gan", "np.random.randn(16, 4)", "np.random.rand(16, 4)", "data", "generator", "uniform"),
    ("gan", "2e-3, beta1=0.5)\nones", "2e-3)\nones", "update", "0.weight", "betas"),
    ("gan", "0.9 * slow + 0.1 * fast", "0.1 * slow + 0.9 * fast", "update", "0.weight", ""),
]


@pytest.mark.parametrize(("program", "old", "new", "stage", "name", "cause"), FAULTS, ids=range(len(FAULTS)))
def test_a_fault_is_located(verify_port, program, old, new, stage, name, cause):
    result, line = verify_port(program, old, new)
    first = result.first
    assert result.verdict == "differs", result.failure
    assert (first.stage, first.name) == (stage, name), first
    assert cause in " ".join(first.causes), first
    assert any(lines.line <= line <= lines.end for lines in (first.port, *first.related)), (line, first)
