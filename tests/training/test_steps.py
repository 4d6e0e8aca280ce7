"""Which programs become `ms.value_and_grad`, and that either form trains as PyTorch does."""

import textwrap

import pytest
from rules.harness import agree, port_of

NET = """\
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.a = nn.Linear(3, 4)
        self.b = nn.Linear(4, 1)

    def forward(self, v):
        return self.b(self.a(v).tanh())
"""
MOMENTUM = "SGD(net.parameters(), lr=0.1, momentum=0.9)"
DECAY = "AdamW(net.parameters(), lr=0.1, weight_decay=0.5)"
STEP = """
optimizer.zero_grad()
loss = F.mse_loss(net(batch), batch[:, :1])
loss.backward()
optimizer.step()
"""


def program(step=STEP, optimizer=MOMENTUM, net=NET, setup=""):
    return (
        f"{net}net = same(Net())\noptimizer = torch.optim.{optimizer}\n{setup}\nseen = []\n"
        "for number in range(4):\n    batch = x(5, 3).detach()\n"
        f"{textwrap.indent(textwrap.dedent(step).strip(), '    ')}\n    seen.append(loss.item())\n"
        "seen, net(torch.ones(2, 3)).detach()"
    )


def test_the_usual_step_reads_as_mindspore_and_keeps_its_comments():
    text = port_of(
        program("""
            optimizer.zero_grad()  # start afresh
            # Forward
            output = net(batch)  # predictions

            loss = output.sum()
            # Backward
            loss.backward()
            optimizer.step()  # update
            print(output)
        """)
    )
    assert text[text.index("optimizer =") : text.index("    seen.append")] == textwrap.dedent("""\
        optimizer = nn.Momentum(net.get_parameters(), learning_rate=0.1, momentum=0.9)

        seen = []

        def forward_fn(batch):
            output = net(batch)  # predictions

            loss = output.sum()
            return loss, output

        grad_fn = ms.value_and_grad(forward_fn, None, optimizer.parameters, has_aux=True)

        for number in range(4):
            batch = ops.stop_gradient(x(5, 3))
            # start afresh
            # Forward
            (loss, output), grads = grad_fn(batch)
            # Backward
            optimizer(grads)  # update
            print(output)
    """)


FUNCTIONAL = {
    "clearing between forward and backward": program("""
        output = net(batch)
        optimizer.zero_grad()
        loss = output.square().mean()
        loss = loss + output.abs().mean()
        seen.append(loss.item())
        loss.backward()
        optimizer.step()
        seen.append(output.detach())
    """),
    "clearing last, and on the network": program(
        "loss = net(batch).square().mean()\nloss.backward()\noptimizer.step()\nnet.zero_grad()",
        "Adam(net.parameters())",
    ),
    "clipping": program(
        STEP.replace(
            "optimizer.step", "if number:\n    nn.utils.clip_grad_norm_(net.parameters(), 0.1)\noptimizer.step"
        )
    ),
    "a rate edited by hand": program(STEP + "optimizer.param_groups[0]['lr'] *= 0.5"),
    "an unused layer under plain SGD": program(
        optimizer="SGD(net.parameters(), 0.1)", net=NET.replace("self.b(self.a(v).tanh())", "self.a(v)[:, :1]")
    ),
    "a step in a method": program(
        "loss = trainer.train(batch)",
        setup="class Trainer:\n    def __init__(self, model: nn.Module, solver: torch.optim.Optimizer):\n"
        "        self.model, self.solver = model, solver\n"
        "    def train(self, data):\n        self.solver.zero_grad()\n"
        "        error = self.model(data).square().mean()\n"
        "        error.backward()\n        self.solver.step()\n        return error\ntrainer = Trainer(net, optimizer)",
    ),
    "a loop over layers": program(
        net=NET.replace("nn.Linear(3, 4)", "nn.ModuleList([nn.Linear(3, 4), nn.Linear(4, 4)])").replace(
            "return self.b(self.a(v).tanh())",
            "for layer in self.a:\n            v = layer(v)\n        return self.b(v)",
        )
    ),
}


@pytest.mark.parametrize("name", FUNCTIONAL)
def test_a_self_contained_step_is_functional(name):
    text = agree(FUNCTIONAL[name]).text
    assert "ms.value_and_grad" in text and "backward" not in text and "zero_grad" not in text


def with_forward(body):
    return program(optimizer=DECAY, net=NET.replace("return self.b(self.a(v).tanh())", body))


def test_the_gradient_function_is_not_moved_out_of_a_condition():
    snippet = program("if number > 9:" + textwrap.indent(STEP, "    ") + "loss = batch.sum()")
    text = agree(snippet.replace("optimizer = ", "if not net.training:\n    optimizer = ")).text
    assert text.index("if number > 9") < text.index("ms.value_and_grad")


ON_THE_TAPE = {
    "an unused layer": with_forward("return self.a(v)[:, :1]"),
    "a layer used sometimes": with_forward("v = self.a(v)\n        return self.b(v) if v[0, 0] > 0 else v[:, :1]"),
    "a detached layer": with_forward("return self.b(self.a(v).detach())"),
    "a layer that gives only a shape": with_forward("return self.b(torch.ones_like(self.a(v)))"),
    "a layer under no_grad": with_forward("with torch.no_grad():\n            v = self.a(v)\n        return self.b(v)"),
    "a head that the loss ignores": with_forward("v = self.a(v)\n        return v[:, :1], self.b(v)")
    .replace("net(batch)", "net(batch)[0]")
    .replace("3)).detach()", "3))[1].detach()"),
    "a layer in a container that cuts off those before it": program(
        optimizer=DECAY,
        net="class Cut(nn.Module):\n    def forward(self, v):\n        return v.detach()\n"
        "def Net():\n    return nn.Sequential(nn.Linear(3, 4), Cut(), nn.Linear(4, 1))\n",
    ),
    "a layer replaced after the optimizer was built": program(
        STEP.replace("optimizer.step", "nn.utils.clip_grad_norm_(net.parameters(), 0.1)\noptimizer.step"),
        net="def Net():\n    return nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 1))\n",
        setup="net[1] = same(nn.Linear(4, 1))",
    ),
    "a network replaced after the optimizer was built": program(
        STEP + "net = copy.deepcopy(net)", DECAY, setup="first = net"
    ).replace("seen, net(", "seen, first("),
    "a forward pass made while collating": program(
        "for output in loader:\n    optimizer.zero_grad()\n    loss = output.square().mean()\n"
        "    loss.backward()\n    optimizer.step()",
        "SGD(net.parameters(), lr=0.1)",
        setup="def collate(rows):\n    return net(torch.stack(rows))\n"
        "loader = torch.utils.data.DataLoader(x(4, 3).detach(), 2, collate_fn=collate)",
    ),
    "a copy of a weight that every step reads": program(
        STEP.replace("loss.backward", "loss = loss + (net.a.weight - start).square().sum()\nloss.backward"),
        setup="start = net.a.weight.clone()",
    ),
    "points that are reshaped once": program(
        STEP.replace("net(batch)", "net(points)"), setup="points = torch.ones(15).requires_grad_().view(-1, 3)"
    ),
    "a mask made from the weights": program(
        "net.prune()\nfor _ in range(2):" + textwrap.indent(STEP + "net.a.bias.grad", "    "),
        net=NET.replace("self.a(v)", "F.linear(v, self.a.weight * self.mask, self.a.bias)")
        + "    def prune(self):\n        self.mask = (self.a.weight.abs() > 0.2).float()\n",
    ),
    "an optimizer for a reshaped tensor": program(
        "optimizer.zero_grad()\nloss = (flat * batch.view(-1)).sum()\nloss.backward()\noptimizer.step()",
        "SGD([flat], 0.1)",
        net=NET + "flat = x(5, 3).detach().view(-1).requires_grad_()\n",
    ),
    "a complex parameter": program(
        "optimizer.zero_grad()\nloss = torch.fft.irfft(w).sin().sum()\nloss.backward()\noptimizer.step()",
        "Adam([w], 0.1)",
        net=NET + "w = nn.Parameter(torch.complex(torch.arange(3.0), torch.ones(3)))\n",
    ),
    "a state that is cut from a larger tensor": program(
        STEP + "net.a.bias.grad", setup="optimizer.state[net.a.bias]['momentum_buffer'] = torch.zeros(9)[:4]"
    ),
    "a view of a trained tensor that is made once": program(
        "optimizer.zero_grad()\nloss = (rows - batch).square().sum()\nloss.backward()\noptimizer.step()",
        "Adam([z], 0.1)",
        net=NET + "z = torch.zeros(3, requires_grad=True)\nrows = z.unsqueeze(0)\n",
    ),
    **{
        f"an expert that gets no rows, with {optimizer[:3]} and {write}": program(
            "rows = torch.where(torch.arange(5) < 2 * (number % 2))[0]\noptimizer.zero_grad()\nout = batch[:, :1] * 1\n"
            f"{write}\nloss = (out + net.b.bias).square().mean()\nloss.backward()\noptimizer.step()",
            optimizer,
        )
        for optimizer in (DECAY, "SGD(net.parameters(), 0.1)")
        for write in ("out[rows] += net(batch[rows])", "out = out.index_add(0, rows, net(batch[rows]))")
    },
    "sums kept in a list": program(
        STEP + "for total, weight in zip(totals, net.parameters()):\n    total.add_(weight.grad)",
        setup="totals = [torch.zeros_like(weight) for weight in net.parameters()]",
    ).replace("seen, net(", "totals, net("),
    "an optimizer for a slice": program(
        "optimizer.zero_grad()\nloss = (part * batch[:2]).sum()\nloss.backward()\noptimizer.step()",
        "Adam([part], 0.1)",
        net=NET + "part = x(4, 3).detach()[:2].requires_grad_()\n",
    ),
    "a frozen layer": program(optimizer=DECAY, setup="net.a.weight.requires_grad = False"),
    "a forward pass made by the caller": program(
        "loss = update(net(batch))",
        "SGD(net.parameters(), lr=0.1)",
        setup="def update(output):\n    optimizer.zero_grad()\n"
        "    error = output.square().mean()\n    error.backward()\n"
        "    optimizer.step()\n    return error",
    ),
    "a forward pass kept in a list": program(
        "act(batch)\noptimizer.zero_grad()\nloss = net(batch).mean() + kept.pop().mean()\n"
        "loss.backward()\noptimizer.step()",
        setup="kept = []\ndef act(data):\n    kept.append(net(data * 2))",
    ),
    "a forward pass kept on the network": program(
        "net.encode(batch)" + STEP,
        net=NET.replace("self.b(self.a(v).tanh())", "self.b(self.a(v) + self.code)")
        + "    def encode(self, v):\n        self.code = self.a(v[:1])\n",
    ),
    "accumulation": program(
        "loss = net(batch).mean()\nloss.backward()\nif number % 2:\n    optimizer.step()\n    optimizer.zero_grad()"
    ),
    "an array beside the loss": program(
        "optimizer.zero_grad()\noutput = net(batch)\narray = output.detach().numpy()\nloss = output.mean()\n"
        "loss.backward()\noptimizer.step()\nseen.append(array)"
    ),
    "no clearing": program(STEP.replace("optimizer.zero_grad()", "")),
    "a gradient read later": program(STEP + "seen.append(net.b.bias.grad.item())"),
    "a second update": program(STEP + "optimizer.step()"),
    "a norm that is kept": program(
        STEP.replace("optimizer.step", "seen.append(nn.utils.clip_grad_norm_(net.parameters(), 1))\noptimizer.step")
    ),
    "a loss changed in place": program(STEP.replace("loss.backward", "loss.mul_(3)\nloss.backward")),
}


@pytest.mark.parametrize("name", ON_THE_TAPE)
def test_any_other_step_keeps_its_shape(name):
    assert "value_and_grad" not in agree(ON_THE_TAPE[name]).text


SCHEDULE = "schedule = torch.optim.lr_scheduler."


@pytest.mark.parametrize(
    ("optimizer", "schedule", "native"),
    [
        ("SGD(net.parameters(), lr=0.1)", "", "nn.SGD("),
        (MOMENTUM, "", "nn.Momentum("),
        ("SGD(net.parameters(), 0.1, 0.9, weight_decay=0.1, nesterov=True)", "StepLR(optimizer, 2)", "optim.SGD("),
        ("SGD(net.parameters(), 0.1, 0.9, 0.5)", "MultiStepLR(optimizer, [1, 3], gamma=0.5)", "optim.SGD("),
        ("AdamW(net.parameters(), 0.1, (0.5, 0.9), 0.1, 0.2)", "", "optim.AdamW("),
        ("RMSprop(net.parameters(), 0.01, 0.9, 0.1, 0.2, 0.5)", "", "optim.RMSprop("),
        ("Adadelta(net.parameters(), 0.5, 0.8, 0.1, 0.2)", "", "optim.Adadelta("),
        ("Adamax(net.parameters(), 0.1, (0.5, 0.9), 0.1, 0.2)", "", "optim.Adamax("),
    ],
)
def test_native_optimizers_are_used_where_equal(optimizer, schedule, native):
    snippet = program(STEP + "schedule.step()" * bool(schedule), optimizer, setup=schedule and SCHEDULE + schedule)
    converted = agree(snippet)
    assert native in converted.text and "Optimizer" not in str(converted.support)


@pytest.mark.parametrize(
    "snippet",
    [
        program(optimizer="Adam(net.parameters())"),
        program(STEP + "schedule.step()", setup=SCHEDULE + "OneCycleLR(optimizer, 0.1, 10)"),
        program(STEP + "schedule.step()", setup=SCHEDULE + "ExponentialLR(optimizer, 0.5, last_epoch=-1)"),
        program(STEP + "torch.save(optimizer.state_dict(), 'last.pt')"),
        program(STEP + "print(optimizer)"),
        program(STEP + "net.a.bias.data = net.a.bias.data.clamp(0, 1)"),
        program(STEP + "print(schedule.optimizer)", setup=SCHEDULE + "StepLR(optimizer, 2)"),
    ],
)
def test_an_optimizer_that_would_differ_is_not_native(snippet):
    text = port_of(snippet)
    assert "value_and_grad" in text and "optimizer = ms_support." in text


@pytest.mark.parametrize(
    ("schedule", "more", "helper"),
    [
        ("CosineAnnealingLR(optimizer, 2, eta_min=0.01)", "", "CosineSchedule"),
        ("CosineAnnealingLR(optimizer, T_max=2)", "seen.append(schedule.get_last_lr())", "CosineAnnealingLR"),
        ("StepLR(optimizer, 2)", "seen.append(str(schedule.get_last_lr()))", "StepLR"),
        ("LambdaLR(optimizer, lambda step: 1 / (1 + step))", "", "LambdaLR"),
        ("CosineAnnealingWarmRestarts(optimizer, 2)", "", "CosineAnnealingWarmRestarts"),
        ("StepLR(optimizer, 2)\nsecond = torch.optim.lr_scheduler.LinearLR(optimizer)", "second.step()", "StepLR"),
    ],
)
def test_a_schedule_that_has_no_native_equal_drives_a_native_optimizer(schedule, more, helper):
    converted = agree(program(f"{STEP}schedule.step()\n{more}", setup=SCHEDULE + schedule))
    assert "optim.SGD(" in converted.text and f"ms_support.{helper}(" in converted.text


@pytest.mark.parametrize(
    ("second", "more"),
    [("Adam(other.parameters())", ""), ("SGD(other.parameters(), lr=0.1)", "rival.param_groups[0]['lr'] *= 0.5")],
)
def test_each_optimizer_is_chosen_on_its_own(second, more):
    step = STEP + STEP.replace("optimizer", "rival").replace("net(", "other(") + more
    text = agree(program(step, setup=f"other = same(Net())\nrival = torch.optim.{second}")).text
    assert "optimizer = nn.Momentum(" in text and "rival = ms_support." in text


def test_an_optimizer_that_is_one_of_two_is_not_native_if_either_is_looked_into():
    setup = "if opaque(False):\n    optimizer = torch.optim.Adam(net.parameters())\nprint(optimizer)"
    assert "nn.Momentum(" not in port_of(program(setup=setup))


@pytest.mark.parametrize(
    ("optimizer", "clear", "is_functional"),
    [
        ("SGD(net.parameters(), lr=0.1)", "optimizer", True),
        ("SGD(net.parameters(), lr=0.1)", "net", False),
        (MOMENTUM, "optimizer", False),
    ],
)
def test_plain_sgd_needs_no_proof_of_which_network_it_trains(optimizer, clear, is_functional):
    loop = program(STEP.replace("optimizer.zero", f"{clear}.zero"), optimizer, net="").partition("\n")[2]
    body = textwrap.indent(loop.replace("\nseen, net(", "\nreturn seen, net("), "    ")
    nets = "nets = {'a': Net(), 'b': nn.Sequential(nn.Linear(3, 1), nn.Tanh())}\n[same(n) for n in nets.values()]\n"
    runs = "results = []\nfor name in 'aba':\n    results += train(nets[name])\nresults"
    text = agree(f"{NET}def train(net):\n{body}\n{nets}{runs}").text
    assert ("value_and_grad" in text) == is_functional


def test_a_copy_that_no_loss_reads_keeps_no_graph():
    snippet = program(STEP + "net.a.bias.grad", setup="start = net.a.weight.clone()")
    assert "retain_graph" not in port_of(snippet.replace("seen, net(", "start - net.a.weight, net("))


def test_the_gradient_of_a_mean_loss_follows_the_size_of_each_batch():
    loss = "F.binary_cross_entropy_with_logits(net(batch[number:]), torch.ones(5 - number, 1))"
    agree(program(STEP.replace("F.mse_loss(net(batch), batch[:, :1])", loss)))


def test_hooks_run_around_each_step_until_they_are_removed():
    setup = (
        "calls = []\n"
        "before = optimizer.register_step_pre_hook(lambda solver, args, kwargs: calls.append(len(args)))\n"
        "optimizer.register_step_post_hook(lambda solver, args, kwargs: calls.append(net.b.bias.item()))"
    )
    agree(program(STEP + "before.remove()\nseen.append(list(calls))", setup=setup))


def test_predictions_that_are_kept_are_cut_off_from_the_graph():
    text = agree(
        program("""
            output = net(batch)
            output.sum().backward()
            seen.append((output.argmax(1) == 0).sum())
            _, predicted = output.max(1)
            seen.append(predicted)
            seen.append((output > 0).sum().item())
            loss = (batch > 0).float().sum()
        """)
    ).text
    lines = [line for line in text.split("\n") if "seen.append" in line or "loss =" in line]
    assert [line.count("stop_gradient(") for line in lines] == [1, 1, 0, 0, 0]
