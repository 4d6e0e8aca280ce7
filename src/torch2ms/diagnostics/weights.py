"""TM3xx: checkpoints and export."""

from .model import Code

UNTOLD_NAME = Code(
    "TM301",
    "parameter whose layer type cannot be detected from the file",
    "A checkpoint holds names and shapes, not classes, and the other framework's name or shape depends on the class. "
    "The parameter is kept as it is.",
    "embed.weight of shape (1000, 64): an Embedding, or a Linear without a bias?",
    "Name the MindSpore model: --model FILE.py:EXPR.",
)
NOT_IN_FILE = Code(
    "TM302",
    "parameter of the model that the checkpoint lacks",
    "The model named with --model has a parameter that would keep its initial value.",
    "",
    "Check that the checkpoint belongs to this model, or pick another entry with --key.",
)
NOT_IN_MODEL = Code(
    "TM303",
    "tensor that the model lacks",
    "The model named with --model has no place for this tensor. It is kept under its own name.",
    "",
    "Check the arguments in --model, or ignore the tensor if the model does not need it.",
)
NOT_LOADABLE = Code(
    "TM304",
    "tensor that MindSpore's loader will not load",
    "`ms.load_checkpoint` reads no complex or 8-bit float tensors, and `ms.load_param_into_net` "
    "cannot tell apart parameters that have the same name.",
    "",
    "In a port, load the PyTorch file itself with `load_state_dict`.",
)
NOT_REBUILT = Code(
    "TM310",
    "object in a checkpoint that a port cannot rebuild",
    "A port runs no code from a checkpoint. Unless `weights_only=False` is passed, it refuses a file that holds more "
    "than PyTorch allows. With it, an object that needs code is loaded as a placeholder, which raises an error when "
    "it is used; the rest of the checkpoint loads.",
    "torch.load('run.ckpt')['hyper_parameters']",
    "Save the object as plain data: dicts, lists, numbers, strings, arrays and tensors.",
)
LEFT_OUT = Code(
    "TM350",
    "entries that are not the model's weights",
    "`weights` converts one model's tensors. Optimizer state, counters and further models stay in the source file.",
    "{'state_dict': ..., 'optimizer': ..., 'epoch': 3}",
    "Pick another entry with --key. A port resumes from the PyTorch file itself.",
    is_note=True,
)
HAS_BUFFERS = Code(
    "TM353",
    "model with buffers",
    "The checkpoint holds the model's buffers, and `ms.load_param_into_net` fills only parameters.",
    "self.register_buffer('mean', mean)",
    "Load with `net.load_state_dict(ms.load_checkpoint(file), strict=False)`.",
    is_note=True,
)
OUTPUT_KEPT = Code(
    "TM360",
    "earlier output kept under another name",
    "The output was there already, and `weights` had not written it. It may hold more than weights, such as an "
    "optimizer's state, so it is renamed to NAME.bak and not overwritten.",
    "",
    "Delete the kept file if you do not need it.",
    is_note=True,
)
MINDSPORE_SAFETENSORS = Code(
    "TM361",
    "safetensors file that MindSpore saved",
    "Both frameworks write safetensors. This file's metadata or names show that it is MindSpore's.",
    "ms.save_checkpoint(net, 'net.safetensors', format='safetensors')",
    "A .ckpt output keeps the names; any other gets PyTorch's.",
    is_note=True,
)
STAYS_EAGER = Code(
    "TM351",
    "model or step that --jit does not compile",
    "Graph mode would reject this line, or would run it only once. The code around it is correct and is not compiled.",
    "self.calls += 1",
    "Move the line out of the forward pass, and convert again.",
    is_note=True,
)
RAN_EAGERLY = Code(
    "TM352",
    "compiled function that ran eagerly",
    "A warning from a port made with --jit: graph mode rejected the function when it was first called, the Python "
    "values that it reads changed more than 8 times, or it uses random numbers after a seed was set, which a graph "
    "would repeat in each call of a layer. The results are those of eager mode.",
    "",
    "Rewrite the line that the warning names, drop the seed, or remove `@ms_support.jit`.",
    is_note=True,
)
