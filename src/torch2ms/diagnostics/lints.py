"""TM5xx: faults that `check` finds in MindSpore code."""

from .model import Code

KEEP_RATE = Code(
    "TM501",
    "Dropout rate read as a keep rate",
    "The first argument of `nn.Dropout` is `keep_prob`, so `nn.Dropout(0.1)` drops 90%, where PyTorch drops 10%.",
    "nn.Dropout(0.1)",
    "Write the drop rate as `p=`.",
)
MOMENTUM = Code(
    "TM502",
    "BatchNorm momentum copied from PyTorch",
    "MindSpore's momentum is the share that the running statistics keep, and PyTorch's the share that they lose. "
    "The training loss is the same either way; only evaluation suffers.",
    "nn.BatchNorm2d(64, momentum=0.1)",
    "Write 1 minus PyTorch's momentum.",
)
CONVOLUTION_DEFAULTS = Code(
    "TM503",
    "convolution defaults left implicit",
    "MindSpore's convolutions default to `pad_mode=\"same\"` and no bias, PyTorch's to no padding and a bias. "
    "Both defaults are legal and common, so this lint runs only if it is selected.",
    "nn.Conv2d(3, 16, 3)",
    'Spell them out: `pad_mode="pad", has_bias=True` is what PyTorch does.',
)
PAD_MODE = Code(
    "TM504",
    'padding without pad_mode="pad"',
    'Convolution and pooling layers take `padding` only with `pad_mode="pad"`, and raise otherwise.',
    "nn.Conv2d(3, 16, 3, padding=1)",
    'Add `pad_mode="pad"`.',
)
POOLING_STRIDE = Code(
    "TM505",
    "pooling stride left implicit",
    "MindSpore's pooling layers move by 1 unless told otherwise; PyTorch's move by the kernel's size.",
    "nn.MaxPool2d(2)",
    "Write the stride.",
)
FORWARD = Code(
    "TM506",
    "forward on a Cell",
    "Calling a Cell runs `construct`. A method named `forward` is never reached.",
    "class Net(nn.Cell):\n    def forward(self, x):\n        return x",
    "Name the method `construct`.",
)
SIZE_CALL = Code(
    "TM507",
    "size called as a method",
    "`Tensor.size` is the number of elements, an int, and cannot be called.",
    "x.size(0)",
    "Use `shape`.",
)
KEYWORD = Code(
    "TM508",
    "PyTorch's keyword",
    "MindSpore has another name for this argument, such as `axis` for `dim` and `has_bias` for `bias`, or has none.",
    "ops.softmax(x, dim=1)",
    "Use MindSpore's name.",
)
PARAMETER_NAME = Code(
    "TM509",
    "PyTorch's name of a layer's parameter",
    "Norm layers call their parameters `gamma` and `beta`. Reading `weight` raises, and assigning it changes nothing.",
    "norm = nn.BatchNorm2d(64)\nnorm.weight",
    "Use MindSpore's name.",
)
CLASS_CALL = Code(
    "TM510",
    "layer class called as a function",
    "Calling the class builds a layer; it does not apply one to the tensor.",
    "nn.ReLU(x)",
    "Build the layer once and call that, or use the function in `ops`.",
)
NO_EFFECT = Code(
    "TM511",
    "in-place operation that does not write",
    "On CPU, `add_`, `mul_` and their like return the result and leave the tensor as it was, and most other in-place "
    "methods raise. `p -= x` only binds the name `p` anew. Moving averages and hand-written updates then do nothing.",
    "average.mul_(0.99)",
    "Write the new value with `copy_` or `ops.assign`, or bind the result to a name.",
)
DELETE = Code(
    "TM512",
    "del in compiled code",
    "Graph mode and `ms.jit` refuse the `del` statement.",
    "@ms.jit\ndef step(x):\n    y = x + 1\n    del x\n    return y",
    "Remove it: the compiler frees what is no longer used.",
)
TRAINING_MODE = Code(
    "TM513",
    "training without set_train",
    "A new Cell is not in training mode, unlike a new PyTorch module. Dropout is then off, and BatchNorm never learns "
    "its statistics.",
    "net = nn.BatchNorm1d(4)\noptimizer = nn.SGD(net.trainable_params())\noptimizer(gradients)",
    "Call `net.set_train()` before training, and again after each evaluation.",
)
NO_OPTIMIZER = Code(
    "TM514",
    "Model trained without an optimizer",
    "With no optimizer, `Model.train` computes the loss and changes no weight.",
    "ms.Model(net, loss_fn=loss).train(10, batches)",
    "Pass `optimizer=` to Model.",
)
DOUBLE_ACTIVATION = Code(
    "TM515",
    "Sigmoid or Softmax before a loss that takes logits",
    "Cross-entropy losses apply the activation themselves. Applied twice, it flattens the gradients.",
    "ops.cross_entropy(ops.softmax(logits), labels)",
    "Give the loss the raw scores, and apply the activation only for prediction.",
)
UNUSED_CALLBACK = Code(
    "TM516",
    "checkpoint callback that is never passed",
    "A callback acts only if it is given to `Model.train`. Training ends well, and nothing is saved.",
    'saver = ms.ModelCheckpoint("net")\nmodel.train(10, batches)',
    "Add it to `callbacks=`.",
)
TORCH_IMPORT = Code(
    "TM517",
    "leftover PyTorch import",
    "The port would need PyTorch to start, and the two frameworks' tensors do not mix. "
    "A file that uses PyTorch only to read or write checkpoints is left alone.",
    "import torch",
    "Remove the import, and port the lines that use it.",
)
TORCH_NAME = Code(
    "TM518",
    "PyTorch's name for a MindSpore class or method",
    "MindSpore has no class or method of this name, so the line raises when it is reached.",
    "nn.Sequential(nn.ReLU())",
    "Use MindSpore's name; `torch2ms explain` gives it, with what else differs.",
)
OTHER_DEFAULTS = Code(
    "TM519",
    "other default that differs from PyTorch's",
    "`nn.GELU` is the tanh approximation, `nn.LayerNorm` has epsilon 1e-7, and `leaky_relu` has slope 0.2. PyTorch has "
    "the exact function, 1e-5 and 0.01. These defaults are legal, so this lint runs only if it is selected.",
    "nn.LayerNorm((64,))",
    "Spell the argument out.",
)
