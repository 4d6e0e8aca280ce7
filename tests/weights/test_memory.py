"""`weights` holds one tensor at a time."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

#: Prints the peak of the process's resident memory, in kB. `ru_maxrss` would count the parent's too.
MEASURED = (
    "import re, sys; from torch2ms.cli import main; assert main(sys.argv[1:]) == 0;"
    "print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
)


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads the peak from /proc")
def test_peak_memory_on_a_2_gb_file(tmp_path):
    flat = torch.arange(2**29, dtype=torch.int32)  # one storage, as a flattened model has
    state = {f"layer{index}.table": part.view(4096, -1).T for index, part in enumerate(flat.chunk(16))}
    largest = flat.nbytes / 16
    torch.save(state, tmp_path / "a.pth")
    steps = ["a.pth", "b.ckpt", "c.safetensors", "d.ckpt", "e.pth"]
    for source, output in zip(steps, steps[1:]):
        command = [sys.executable, "-c", MEASURED, "weights", source, "-o", output]
        peak = 1024 * int(subprocess.check_output(command, cwd=tmp_path).split()[-1])
        (tmp_path / source).unlink()
        print(f"{source} -> {output}: peak {peak / 1e6:.0f} MB, largest tensor {largest / 1e6:.0f} MB")
        assert peak < 2 * largest + 300e6
    back = torch.load(tmp_path / "e.pth", mmap=True)
    assert all(torch.equal(back[name], tensor) for name, tensor in state.items())
    (tmp_path / "e.pth").unlink()
