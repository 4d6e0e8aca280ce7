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
    "MindSpore's momentum is the weight of the old running statistics, while PyTorch's is the weight of the new "
    "batch. The training loss is the same either way; only evaluation suffers.",
    "nn.BatchNorm2d(64, momentum=0.1)",
    "Write 1 minus PyTorch's momentum.",
)
CONVOLUTION_DEFAULTS = Code(
    "TM503",
    "convolution defaults left implicit",
    "MindSpore's convolutions default to `pad_mode=\"same\"` and no bias, PyTorch's to no padding and a bias. Both "
    "defaults are valid and common, so this lint runs only if it is selected.",
    "nn.Conv2d(3, 16, 3)",
    'Write them explicitly: `pad_mode="pad", has_bias=True` is what PyTorch does.',
)
PAD_MODE = Code(
    "TM504",
    'padding without pad_mode="pad"',
    'Convolution and pooling layers take `padding` only with `pad_mode="pad"`, and raise an error otherwise.',
    "nn.Conv2d(3, 16, 3, padding=1)",
    'Add `pad_mode="pad"`.',
)
POOLING_STRIDE = Code(
    "TM505",
    "pooling stride left implicit",
    "MindSpore's pooling layers have a default stride of 1. In PyTorch the default is the kernel size.",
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
    "Norm layers call their parameters `gamma` and `beta`. Reading `weight` raises an error, and assigning it changes "
    "nothing.",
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
    "On CPU, `add_`, `mul_` and similar methods return the result and leave the tensor unchanged. Most other in-place "
    "methods raise an error. `p -= x` only rebinds the variable `p`. Moving averages and hand-written updates then "
    "do nothing.",
    "average.mul_(0.99)",
    "Write the new value with `copy_` or `ops.assign`, or bind the result to a name.",
)
DELETE = Code(
    "TM512",
    "del in compiled code",
    "Graph mode and `ms.jit` do not support the `del` statement.",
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
    "A callback acts only if it is given to `Model.train`. Otherwise training finishes normally, and nothing is saved.",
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
    "MindSpore has no class or method of this name, so the line raises an error when it runs.",
    "nn.Sequential(nn.ReLU())",
    "Use MindSpore's name; `torch2ms explain` gives it, with what else differs.",
)
OTHER_DEFAULTS = Code(
    "TM519",
    "other default that differs from PyTorch's",
    "`nn.GELU` is the tanh approximation, `nn.LayerNorm` has epsilon 1e-7, and `leaky_relu` has slope 0.2. PyTorch "
    "has the exact function, 1e-5 and 0.01. These defaults are valid, so this lint runs only if it is selected.",
    "nn.LayerNorm((64,))",
    "Write the argument explicitly.",
)
GRADIENT_ORDER = Code(
    "TM520",
    "gradients in another order than the optimizer's parameters",
    "An optimizer pairs gradients with its parameters by position, and groups put those in a new order. Where the "
    "shapes happen to fit, each parameter silently gets another's gradient.",
    'decayed = [p for p in net.trainable_params() if "bias" not in p.name]\n'
    'optimizer = nn.SGD([{"params": decayed, "weight_decay": 0.1}, {"params": others}])\n'
    "net.set_train()\n"
    "optimizer(ms.grad(forward, None, net.trainable_params())(x))",
    "Take the gradients for `optimizer.parameters`.",
)
FORWARD_OUTSIDE = Code(
    "TM521",
    "forward pass outside the differentiated function",
    "`value_and_grad` sees only what its function computes. A result that is passed in is a constant, so the weights "
    "get gradients of zero and nothing is learnt.",
    "logits = net(x)\nms.value_and_grad(loss_fn, None, net.trainable_params())(logits, y)",
    "Call the network inside the function.",
)
CLASHING_NAMES = Code(
    "TM522",
    "cell lists whose parameter names clash",
    "A list that is assigned while empty gives no prefix to the layers appended later, so two such lists both hold a "
    "`0.weight`. Optimizers then raise an error, and `save_checkpoint` silently keeps one of the two.",
    "class Net(nn.Cell):\n    def __init__(self):\n        super().__init__()\n"
    "        self.a = nn.CellList()\n        self.b = nn.CellList()\n"
    "        self.a.append(nn.Dense(2, 2))\n        self.b.append(nn.Dense(2, 2))",
    "Fill each list before you assign it, or end `__init__` with `self.update_parameters_name()`.",
)
COMPILED_SET_DATA = Code(
    "TM523",
    "set_data in compiled code",
    "Graph mode and `ms.jit` do not support `Parameter.set_data`.",
    "@ms.jit\ndef step(x):\n    average.set_data(x)",
    "Write `ops.assign(parameter, value)`.",
)
FAILING_CALL = Code(
    "TM524",
    "call that fails on the target",
    "MindSpore has this name, but on the program's device the call raises an error, or always gives a wrong result. "
    "The device is the CPU unless the program sets another.",
    "ops.einsum('ab,bc->ac', x, y)",
    "Each finding says what to write instead.",
)
