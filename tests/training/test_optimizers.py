"""Checkpoints that resume in the other framework, the compiled update, and what a rule's samples cannot show."""

import copy
import threading

import mindspore as ms
import numpy as np
import pytest
import torch
from mindspore import ops
from rules.harness import agree

from torch2ms.support.checkpoint.loading import load
from torch2ms.support.checkpoint.saving import save
from torch2ms.support.training import adaptive, cycles, lbfgs, optimizers, schedules, tape

OURS = {name: value for part in (adaptive, cycles, lbfgs, optimizers, schedules) for name, value in vars(part).items()}
THEIRS = vars(torch.optim) | vars(torch.optim.lr_scheduler)
START = [np.random.RandomState(seed).standard_normal((2, 3)).astype("float32") for seed in range(6)]


@pytest.fixture(autouse=True)
def recording():
    tape.start_tape()


class Run:
    """Minimises one function in either framework."""

    def __init__(self, is_torch, optimizer, schedule="None", values=START[:2]):
        self.is_torch, names = is_torch, THEIRS if is_torch else OURS
        make = torch.nn.Parameter if is_torch else ms.Parameter
        self.weights = [make((torch.tensor if is_torch else ms.Tensor)(value.copy())) for value in values]
        self.optimizer = eval(optimizer, dict(names), {"w": self.weights})
        self.schedule = eval(schedule, dict(names), {"o": self.optimizer})

    def closure(self):
        self.optimizer.zero_grad()
        loss = sum(((weight - 1) * (weight - 1) + weight.sin()).sum() for weight in self.weights)
        loss.backward() if self.is_torch else tape.backward(loss)
        return loss

    def train(self, steps):
        for _ in range(steps):
            self.optimizer.step(self.closure)
            if self.schedule:
                self.schedule.step(*[1.0] * ("Plateau" in type(self.schedule).__name__))
        return np.array([w.detach().numpy() if self.is_torch else w.asnumpy() for w in self.weights])

    def save(self, path):
        state = [self.optimizer.state_dict(), self.schedule and self.schedule.state_dict()]
        (torch.save if self.is_torch else save)(state, path)

    def load(self, path):
        state = torch.load(path, weights_only=True) if self.is_torch else load(path)
        self.optimizer.load_state_dict(state[0])
        if self.schedule:
            self.schedule.load_state_dict(state[1])


RESUMED = [
    ("SGD(w, 0.1, 0.9, 0.1)", "StepLR(o, 2, 0.5)"),
    ("SGD(w, 0.1, 0.9)", "CyclicLR(o, 0.01, 0.1, 2, mode='triangular2')"),
    ("Adam([{'params': w[:1], 'lr': 0.3}, {'params': w[1:]}], 0.1)", "MultiStepLR(o, [2, 4])"),
    ("AdamW(w, 0.1, amsgrad=True)", "OneCycleLR(o, 0.1, 10)"),
    ("RMSprop(w, momentum=0.5, centered=True)", "CosineAnnealingLR(o, 4)"),
    ("Adagrad(w, 0.1, 0.1)", "LambdaLR(o, lambda epoch: 1 / (1 + epoch))"),
    ("Adadelta(w, eps=0.1)", "SequentialLR(o, [LinearLR(o), ExponentialLR(o, 0.5)], [4])"),
    ("Adamax(w, 0.1)", "ReduceLROnPlateau(o, patience=3)"),
    ("NAdam(w, 0.1)", "CosineAnnealingWarmRestarts(o, 2, 2)"),
    ("RAdam(w, 0.1)", "ChainedScheduler([ConstantLR(o), PolynomialLR(o, 9)])"),
    ("ASGD(w, 0.1, 0.1)", "None"),
    ("Rprop(w)", "None"),
    ("LBFGS(w, 0.1, max_iter=2)", "None"),
]


@pytest.mark.parametrize("starts_in_torch", [True, False])
@pytest.mark.parametrize(("optimizer", "schedule"), RESUMED)
def test_a_checkpoint_resumes_in_the_other_framework(optimizer, schedule, starts_in_torch, tmp_path):
    first = Run(starts_in_torch, optimizer, schedule)
    second = Run(not starts_in_torch, optimizer, schedule, first.train(3))
    first.save(tmp_path / "last.pt")
    second.load(tmp_path / "last.pt")
    np.testing.assert_allclose(second.train(3), Run(True, optimizer, schedule).train(6), rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize("optimizer", ["SGD(w, 0.01, 0.9, weight_decay=0.1)", "AdamW(w, 0.02, weight_decay=0.1)"])
def test_the_compiled_update_follows_rates_weights_and_loaded_state(optimizer):
    theirs, ours = (Run(is_torch, optimizer, "ExponentialLR(o, 0.99)", START) for is_torch in (True, False))
    for weight in ours.weights:
        weight.name = "alike"
    np.testing.assert_allclose(ours.train(28), theirs.train(28), atol=1e-5)
    assert ours.optimizer._launchers[0].compiled
    with torch.no_grad(), ms._no_grad():
        for weight in theirs.weights[:3]:
            weight.fill_(2)
        ours.weights[0].set_data(ops.ones((2, 3)) * 2)
        ours.weights[1].copy_(ops.ones((2, 3)) * 2)
        ours.weights[2].data = ops.ones((2, 3)) * 2
    np.testing.assert_allclose(ours.train(2), theirs.train(2), atol=1e-5)
    ours.optimizer.load_state_dict(copy.deepcopy(ours.optimizer.state_dict()))
    np.testing.assert_allclose(ours.train(2), theirs.train(2), atol=1e-5)


@pytest.mark.parametrize("search", [None, "strong_wolfe"])
@pytest.mark.parametrize("lr", [0.001, 1, 30])
def test_lbfgs_takes_the_same_path_in_float64(search, lr):
    def path(is_torch):
        run = Run(
            is_torch, f"LBFGS(w, {lr}, 6, history_size=3, line_search_fn={search!r})", values=np.double(START[:2])
        )
        return run.train(1), run.optimizer.state[run.weights[0]]["func_evals"]

    (got, evaluations), (want, wanted_evaluations) = path(False), path(True)
    np.testing.assert_allclose(got, want, rtol=1e-8)
    assert evaluations == wanted_evaluations


def test_saved_state_has_pytorchs_shapes_for_one_dimensional_convolutions():
    agree("""
layers = same(nn.ModuleList([nn.Conv1d(3, 2, 2), nn.Conv2d(3, 2, (1, 2))]))
optimizer = torch.optim.Adam(layers.parameters())
(layers[0](torch.ones(2, 3, 4)).sum() + layers[1](torch.ones(2, 3, 4, 4)).sum()).backward()
optimizer.step()
optimizer.load_state_dict(optimizer.state_dict())
optimizer.step()
optimizer.state_dict()["state"]""")


def test_a_transposed_parameter_is_updated():
    weight = ms.Parameter(ops.ones((3, 2)).T)
    optimizers.SGD([weight], 0.5)([ops.ones((2, 3))])
    np.testing.assert_array_equal(weight.asnumpy(), np.full((2, 3), 0.5))


def test_a_step_without_gradients_says_so():
    with pytest.warns(UserWarning, match="TM603"):
        Run(False, "SGD(w)").optimizer.step()


def test_backward_refuses_after_value_and_grad_turned_the_tape_off():
    weight = ms.Parameter(ops.ones(2))
    half = weight.sum()
    ms.value_and_grad(ops.sum)(ops.ones(2))
    with pytest.raises(RuntimeError, match="TM602"):
        tape.backward(half + (weight * 2).sum())


def test_backward_refuses_in_a_thread_without_a_tape():
    errors = []

    def work():
        try:
            Run(False, "SGD(w)").closure()
        except RuntimeError as error:
            errors.append(str(error))

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert "TM602" in errors[0]
