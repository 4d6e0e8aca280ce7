"""Other names of a gradient or a parameter see what training does to it."""

import pytest
from rules.harness import agree

NET = "m = same(nn.Linear(2, 2))\nrun = lambda: m(torch.ones(1, 2)).sum().backward()\n"


@pytest.mark.parametrize(
    "snippet",
    [
        "run()\ng = m.weight.grad\nrow = g[0]\nrun()\nr = g.clone(), row.clone()",
        "run()\ng = m.weight.grad.data\nm.zero_grad(set_to_none=False)\nr = [g.clone()]\nrun()\nr.append(g.clone())",
        "run()\ng = m.weight.grad\nm.zero_grad()\nrun()\nrun()\nr = g.clone()",
        "flat = torch.zeros(6)\nm.weight.grad, m.bias.grad = flat[:4].view(2, 2), flat[4:]\nrun()\nrun()\n"
        "flat.mul_(0.25)\nnn.utils.clip_grad_norm_(m.parameters(), 0.5)\n"
        "torch.optim.Adam(m.parameters(), 0.1, eps=1.0).step()\nr = flat.clone(), m.bias.detach().clone()",
        "w = m.weight.detach()\nm.load_state_dict({'weight': torch.ones(2, 2), 'bias': torch.ones(2)})\nr = w.clone()",
        "w = [p.data for p in m.parameters()]\n"
        "m.load_state_dict({'weight': torch.ones(2, 2), 'bias': torch.ones(2)})\nr = w[1].clone()",
    ],
)
def test_as_in_pytorch(snippet):
    agree(f"{NET}{snippet}\nm.zero_grad()\nr")
