"""Run a PyTorch snippet and its port in this process, and compare values, dtypes, shapes and gradients.

`torch2ms.probe.samples` says what a snippet may use.
"""

import importlib
import itertools
import sys
import tempfile
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
import torch
from rules import references

from torch2ms import quirks
from torch2ms.analysis.machine import PORTABLE
from torch2ms.bundle import support_package
from torch2ms.probe.outcomes import ATOL, RTOL, Inputs, dtype_name, flatten
from torch2ms.probe.port_side import undo_mends
from torch2ms.probe.samples import convert_sample, program_of
from torch2ms.support.modules.members import named_parameters
from torch2ms.support.modules.state import load_state_dict
from torch2ms.support.training import tape
from torch2ms.support.tuning import tune_cpu

tune_cpu()  # as a port's entry script does
_folder = tempfile.TemporaryDirectory()
sys.path.append(_folder.name)
_packages = {}
_numbers = itertools.count()


def without_fault(converted):
    """Show the traceback of a fault of the converter, which users get as a diagnostic."""
    if converted.fault:
        raise converted.fault
    return converted


def convert(snippet, machine=PORTABLE):
    """The snippet's `Converted`."""
    return without_fault(convert_sample(snippet, machine))


def port_of(snippet, machine=PORTABLE):
    """The text of the port, without the lines that every snippet gets."""
    lines = convert(snippet, machine).text.split("\n")
    start = next(index for index, line in enumerate(lines) if "sample_inputs" in line)
    return "\n".join(lines[start + 1 :]).replace("result = ", "").strip()


def load_support(names):
    """The `ms_support` that a port with these names would get, imported under a name of its own."""
    key = frozenset(names)
    undo_mends()
    if key not in _packages:
        name = f"ms_support_{next(_numbers)}"
        for path, text in support_package(key).items():
            file = Path(_folder.name, name, path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8")
        importlib.invalidate_caches()
        _packages[key] = importlib.import_module(name) if key else None
    prefix = f"{getattr(_packages[key], '__name__', None)}.mends."
    for module in [module for name, module in sys.modules.items() if name.startswith(prefix)]:
        for mend in sorted({quirk.mend for quirk in quirks.by_name().values()} & vars(module).keys()):
            getattr(module, mend)()
    return _packages[key]


def _inputs(from_numpy, track):
    return Inputs(lambda array, is_leaf=False: track(from_numpy(array)) if is_leaf else from_numpy(array))


def _run(inputs, text, same, support=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "ms_support", support)
        return flatten(inputs.run(text, same))


def _strided(array):
    """Laid out backwards, as the gradient that comes back through a transpose is. Some kernels ignore that."""
    return ms.Tensor(array.T.copy()).permute(*range(array.ndim)[::-1]) if array.ndim > 1 else ms.Tensor(array)


def _array(tensor):
    if isinstance(tensor, torch.Tensor):
        tensor = tensor.detach().resolve_conj().resolve_neg()
        return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy().copy()
    return (tensor.float() if tensor.dtype == ms.bfloat16 else tensor).asnumpy().copy()


def _compare(path, want, got):
    if isinstance(want, torch.Tensor):
        assert isinstance(got, ms.Tensor), f"{path}: want a tensor, got {type(got).__name__}"
        assert dtype_name(got.dtype) == dtype_name(want.dtype), f"{path}: want {want.dtype}, got {got.dtype}"
        want, got = _array(want), _array(got)
    if isinstance(want, np.ndarray):
        assert isinstance(got, np.ndarray), f"{path}: want an array, got {type(got).__name__}"
        assert (got.shape, got.dtype) == (want.shape, want.dtype), f"{path}: want {want.shape}, got {got.shape}"
        if want.dtype.kind in "fc":
            np.testing.assert_allclose(got, want, RTOL, ATOL, err_msg=path)
        else:
            np.testing.assert_array_equal(got, want, err_msg=path)
    elif isinstance(want, torch.dtype):
        assert dtype_name(got) == dtype_name(want), f"{path}: want {want}, got {got}"
    elif isinstance(want, float):
        assert isinstance(got, float), f"{path}: want a float, got {got!r}"
        assert got == pytest.approx(want, rel=RTOL, abs=ATOL, nan_ok=True), f"{path}: want {want}, got {got}"
    else:
        assert not isinstance(got, ms.Tensor) and got == want, f"{path}: want {want!r}, got {got!r}"


def _compare_gradients(pairs, theirs, ours):
    pairs = [
        (want, got) for want, got in pairs if isinstance(want, torch.Tensor) and want.requires_grad and want.numel()
    ]
    pairs = [(want, got) for want, got in pairs if want.is_floating_point()]
    if not pairs:
        return
    weights = [np.asarray(np.random.RandomState(1).uniform(0.5, 1.5, want.shape), "float32") for want, _ in pairs]
    torch.autograd.backward(
        [want for want, _ in pairs], [torch.from_numpy(w).to(t.dtype) for w, (t, _) in zip(weights, pairs)]
    )
    if live := [(got, _strided(w)) for w, (_, got) in zip(weights, pairs) if tape.requires_grad(got)]:
        tape.backward([got for got, _ in live], [weight for _, weight in live])
    for name, leaf in theirs.leaves.items():
        want = np.zeros(leaf.shape, "float32") if leaf.grad is None else _array(leaf.grad)
        gradient = tape.grad(ours.leaves[name])
        got = np.zeros_like(want) if gradient is None else _array(gradient).reshape(want.shape)
        scale = max(1.0, float(np.abs(want[np.isfinite(want)]).max(initial=0)))
        np.testing.assert_allclose(got, want, RTOL, ATOL * scale, err_msg=f"gradient of {name}")


def agree(snippet, machine=PORTABLE):
    """Assert that the port needs no hand edit and computes what PyTorch computes. Gives the `Converted`."""
    for library in ("torchvision", "einops"):
        if library in snippet:
            pytest.importorskip(library)
    converted = convert(snippet, machine)
    try:
        assert not [found for found in converted.diagnostics if not found.is_note], converted.diagnostics
        _agree(snippet, converted)
    except Exception:
        print(f"--- PyTorch\n{snippet}\n--- port\n{port_of(snippet, machine)}")
        raise
    return converted


def _agree(snippet, converted):
    theirs = _inputs(torch.from_numpy, torch.Tensor.requires_grad_)
    ours = _inputs(ms.Tensor, tape.requires_grad_)
    states = []

    def remember(module):
        with torch.no_grad():
            for name, tensor in itertools.chain(module.named_parameters(), module.named_buffers()):
                if tensor.is_floating_point():
                    tensor += torch.rand_like(tensor) * 0.2 - (0 if "var" in name else 0.1)
        theirs.leaves |= {f"{name} of module {len(states)}": p for name, p in module.named_parameters()}
        states.append({name: _array(tensor) for name, tensor in module.state_dict().items()})
        return module

    numbers = itertools.count()

    def restore(cell):
        number = next(numbers)
        load_state_dict(cell, states[number])
        ours.leaves |= {f"{name} of module {number}": p for name, p in named_parameters(cell)}
        return cell

    torch.manual_seed(0)
    with torch.enable_grad(), pytest.MonkeyPatch.context() as patch:
        references.install(patch)
        wanted = _run(theirs, program_of(snippet), remember)
    ms.set_seed(0)
    tape.start_tape()
    tape.switch_grad(True)
    gotten = _run(ours, converted.text, restore, load_support(converted.support))
    assert [path for path, _ in gotten] == [path for path, _ in wanted]
    for (path, want), (_, got) in zip(wanted, gotten):
        _compare(path, want, got)
    _compare_gradients([(want, got) for (_, want), (_, got) in zip(wanted, gotten)], theirs, ours)


def _addresses(inputs, text, support=None):
    """For each tensor of the result: whether an input shares its memory."""
    made, make = [], inputs.tensor
    inputs.tensor = lambda *given: made.append(make(*given)) or made[-1]
    results = [value for _, value in _run(inputs, text, lambda module: module, support)]
    tensors = [value for value in results if isinstance(value, (torch.Tensor, ms.Tensor)) and value.numel()]
    addresses = [tensor.untyped_storage().data_ptr() for tensor in made]
    return [tensor.untyped_storage().data_ptr() in addresses for tensor in tensors]


def sharing_in_pytorch(snippet):
    return _addresses(_inputs(torch.from_numpy, torch.Tensor.requires_grad_), program_of(snippet))


def sharing_in_a_port_that_writes(snippet):
    converted = convert(snippet)
    support = load_support(converted.support | {"mend_writes"})
    return _addresses(_inputs(ms.Tensor, tape.requires_grad_), converted.text, support)
