"""What only tunes, prints or logs is dropped with a note, and the program runs."""

from project.projects import printed_by

PROGRAM = """\
import torch
import torch.backends.cudnn as cudnn
from torch import set_printoptions as options
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.tensorboard import SummaryWriter

options(precision=2)  # dropped
cudnn.benchmarks = True  # dropped
torch.backends.cuda.matmul.fp32_precision = "tf32"  # dropped
torch._dynamo.config.suppress_errors = True  # dropped
torch._inductor.config.triton.cudagraphs = False  # dropped
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]
net = torch.nn.ReLU()
net.compile()

@sdpa_kernel(SDPBackend.MATH)  # dropped
def attend(q):
    with torch.nn.attention.sdpa_kernel(KERNELS, set_priority=True):  # dropped
        return torch.nn.functional.scaled_dot_product_attention(q, q, q)

writer = SummaryWriter("runs")
writer.add_audio("sound", torch.zeros(1, 8))
writer.add_mesh("mesh", vertices=torch.zeros(1, 3, 3))  # dropped
writer.close()
print(float(attend(net(torch.ones(1, 1, 2, 1))).sum()))
"""


def test_each_dropped_line_has_a_note_and_the_port_runs(run, port):
    conversion = run({"train.py": PROGRAM})
    marked = [(number, "TM160") for number, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# dropped")]
    assert [(found.line, found.code) for found in conversion.diagnostics] == marked and not conversion.left
    assert printed_by(port, [(".", "script", "train.py")]) == ["2.0"]
