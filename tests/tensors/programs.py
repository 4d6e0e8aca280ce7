"""Small random tensor programs: operators, functions, views, and writes through any of them."""

import random

import torch

#: In a step, A is a float tensor, B one that broadcasts with it, D and E are axes of A, and K is a small number.
FRESH = (
    *(
        "A + B",
        "A - B",
        "A * B",
        "A / (B.abs() + 1)",
        "K - A",
        "A * K",
        "-A",
        "A ** 2",
        "2 ** A.clamp(-3, 3)",
        "A % 0.7",
    ),
    *("(A > B) * A", "(A > 0).float()", "A * ((A > 0) & ~(B > 0))", "A + (A * 3).long()", "(A * 3).long() / 2"),
    *("A.sum(D)", "A.mean(dim=D, keepdim=True)", "A.sum()", "A.max(D)[0]", "torch.min(A, dim=D).values", "A.amax(D)"),
    *(
        "A.argmax(D) * 1.0",
        "torch.max(A, B)",
        "A.clamp(-0.5, 0.5)",
        "A.abs()",
        "torch.tanh(A.clamp(-3, 3))",
        "A.sigmoid()",
    ),
    *("A.softmax(D)", "A.cumsum(D)", "A.norm(dim=D)", "A.std(D, unbiased=False)", "A.var(unbiased=False)"),
    *("torch.logsumexp(A, D)", "torch.cat([A, A * 2], D)", "torch.stack((A, A + B), dim=D)", "A.flip(D)"),
    *("A.repeat(2, 1, 1, 1)", "A.repeat_interleave(2, dim=D)", "torch.roll(A, 1, D)", "A.clone()", "A.tril()"),
    *("A @ B.transpose(-1, -2)", "torch.where(A > 0, A, B)", "A.masked_fill(B > 0, K)", "A[A > 0].sum()"),
    *(
        "A[A > 9].sum()",
        "A.sort(D)[0]",
        "A.gather(D, A.argsort(D))",
        "A[[0, 0]]",
        "A.index_select(D, torch.tensor([0]))",
    ),
    *("torch.zeros_like(A)", "A.new_ones(A.size())", "A.double().float()", "A.detach() * 2"),
)
VIEWS = (
    *("A", "A[0]", "A[1:]", "A[:, 1:]", "A[..., ::2]", "A[:, ::2]", "A[None]", "A[..., -1]", "A.view(-1)"),
    *("A.reshape(-1, 2)", "A.flatten()", "A.t()", "A.transpose(D, E)", "A.permute(2, 0, 1)", "A.unsqueeze(D)"),
    *("A.squeeze(D)", "A.narrow(D, 0, 1)", "A.select(D, 0)", "A.chunk(2, D)[0]", "A.split(1, dim=D)[-1]"),
    *("A.contiguous()", "A.float()", "A.to('cpu')", "A.unbind(D)[0]"),
)
WRITES = (
    *("A += B", "A -= K", "A *= 2", "A /= 2", "A.add_(B)", "A.mul_(K)", "A.sub_(B, alpha=2)", "A.clamp_(min=0)"),
    *("A.zero_()", "A.fill_(K)", "A.copy_(B)", "A.masked_fill_(A > 0, K)", "A.neg_().add_(1)", "A[0] = K"),
    *("A[..., -1] = K", "A[A > 0] = K", "A[1:] += 1", "A[..., :1] *= B.mean()", "A[0].zero_()", "A[:] = B"),
    *("A.view(-1)[0] = K", "A.t()[0] = K", "A[[0]] = K", "A.scatter_(D, A.argmax(D, True), K)", "A[:, ::2] = K"),
)
SHAPES = ((3, 4), (2, 3, 4), (4,), (2, 1, 4), (4, 4), (2, 2, 3, 2))


def _run(lines, with_gradient):
    """The program's tensors in PyTorch, or None if PyTorch refuses it or a value is out of hand."""
    generator = torch.Generator().manual_seed(0)
    namespace = {"torch": torch, "x": lambda *shape: torch.randn(shape, generator=generator, requires_grad=True)}
    try:
        exec("\n".join(lines), namespace)
        tensors = {name: value for name, value in namespace.items() if isinstance(value, torch.Tensor)}
        if with_gradient:
            sum(tensor.sum() for tensor in tensors.values()).backward()
    except (RuntimeError, IndexError, ValueError):
        return None
    is_tame = all(0 < t.numel() < 500 and t.is_floating_point() and t.abs().max() < 1e3 for t in tensors.values())
    return tensors if is_tame else None


def generate(seed, steps=8):
    """A snippet for the harness that PyTorch runs. Odd seeds give programs with gradients."""
    chance, with_gradient = random.Random(seed), seed % 2
    shape = chance.choice(SHAPES)
    suffix = " * 1" if with_gradient else ".detach().clone()"
    lines = [f"t0 = x{shape}{suffix}", f"t1 = x{shape[chance.randrange(len(shape)) :]}{suffix}"]
    tensors = _run(lines, with_gradient)
    while len(lines) < steps + 2:
        (kind,) = chance.choices((FRESH, VIEWS, WRITES), (4, 2, 3))
        first, second = chance.choice(list(tensors)), chance.choice(list(tensors))
        rank = max(tensors[first].ndim, 1)
        parts = {"A": first, "B": second, "K": chance.choice(("2", "0.5", "-1"))}
        parts |= {axis: str(chance.randrange(-rank, rank)) for axis in "DE"}
        line = chance.choice(kind).translate(str.maketrans(parts))
        line = line if kind is WRITES else f"t{len(tensors)} = {line}"
        if tensors[first].ndim and (result := _run([*lines, line], with_gradient)):
            lines, tensors = [*lines, line], result
    return "\n".join([*lines, f"[{', '.join(chance.sample(list(tensors), (len(tensors) + 1) // 2))}]"])
