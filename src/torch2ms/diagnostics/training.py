"""TM6xx: what a port says, while it runs, about gradients, precision and several processes."""

from .model import Code

TAPE_VERSION = Code(
    "TM601",
    "untested MindSpore version",
    "A portable port is for MindSpore 2.9 and 2.10, and no port runs on a version before 2.8. `backward()` and "
    "`.grad` use MindSpore's autograd tape (its record of eager operations), which is private API and may change in "
    "any release.",
    "loss.backward()",
    "Install the MindSpore version in the port's requirements, or `probe` this one and convert with `--target`.",
)
TAPE_OFF = Code(
    "TM602",
    "backward while the autograd tape is off",
    "The autograd tape records eager operations for the backward pass. It is off in a new thread, and after `ms.grad` "
    "or `ms.value_and_grad`. Gradients would be incomplete.",
    "threading.Thread(target=train).start()",
    "Call `start_tape()` of `ms_support.training.tape` before the forward pass, in the same thread.",
)
NO_GRADIENTS = Code(
    "TM603",
    "optimizer step without any gradient",
    "No parameter of the optimizer has a gradient, so the step changes nothing. PyTorch ignores this silently.",
    "optimizer.zero_grad(); optimizer.step()",
    "If the original did have gradients here, run `torch2ms verify` to find where they are lost.",
    is_note=True,
)
ACTIVATIONS_KEPT = Code(
    "TM604",
    "activation checkpointing saves no memory",
    "MindSpore's own `nn.Dropout` would draw a new mask when the block runs again, which gives wrong gradients. "
    "So a block that holds one keeps its activations; its gradients are right.",
    "checkpoint(block, x, use_reentrant=False)",
    "Use `ms_support.Dropout` or `ops.dropout` in the block.",
    is_note=True,
)
FULL_PRECISION = Code(
    "TM605",
    "autocast on CPU keeps float32",
    "A warning from the `ms_support` of an older port, whose `autocast` casts little or nothing on CPU. "
    "Results are more precise than PyTorch's, and have dtype float32.",
    'with torch.autocast("cpu"):',
    "Convert again.",
    is_note=True,
)
SUBGROUP = Code(
    "TM606",
    "group of some workers on CPU",
    "MindSpore's collective operations on CPU always include all the workers of the job.",
    "dist.new_group([0, 1])  # in a job of four",
    "Gather from all workers and pick the members' parts, or run on an accelerator.",
)
SECOND_DERIVATIVE = Code(
    "TM607",
    "second derivative that MindSpore gets wrong",
    "The backward pass of a few operations loses part of its history, so differentiating it again would be wrong.",
    "torch.autograd.grad(x.amax(1).sum(), x, create_graph=True)",
    "Use other operations instead: `ops.mm` or `ops.bmm` for a product, a mask and a sum for a maximum.",
)
GRAPH_NOT_LOGGED = Code(
    "TM608",
    "graph that is not logged",
    "A warning from a port: `add_graph` writes nothing, and the training goes on.",
    "writer.add_graph(model, images)",
    "To see the network, use `torch2ms export` and open the file in Netron.",
    is_note=True,
)
