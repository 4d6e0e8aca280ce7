"""TM4xx: the stage at which `verify` finds a port to differ from its original."""

from .model import Code

STRUCTURE = Code(
    "TM401",
    "the port has different weights",
    "A parameter is missing, extra or of another shape, or a constant or a loaded weight starts with other values.",
    "nn.Conv2d(1, 4, 3)  # has no bias in MindSpore",
    "Fix the layer. If the port only names or splits the weight differently, pair it in a file given with --map.",
)
DATA = Code(
    "TM402",
    "the port gets different data",
    "A batch differs after preprocessing. Shuffling is off in both runs, and augmented batches compare by statistics.",
    "return pixels, label  # not divided by 255",
    "Compare the two pipelines on the saved batch.",
)
FORWARD = Code(
    "TM403",
    "a layer of the port gives a different output",
    "With the same weights, input and random numbers, a layer, the code between two layers, or the loss differs.",
    "nn.Dropout(0.2)  # keeps 20% in MindSpore",
    "Compare the lines that are named on both sides.",
)
GRADIENT = Code(
    "TM404",
    "the port computes a different gradient",
    "The forward pass and the loss agree, but the gradient that reaches the optimizer does not.",
    "return x * weights + x  # was x.detach()",
    "Look at stop_gradient, clipping and accumulation. The parameter named is the wrong one nearest to the loss.",
)
UPDATE = Code(
    "TM405",
    "the port updates its weights differently",
    "From the same gradients, a weight, a running statistic or a learning rate moves differently.",
    "nn.BatchNorm2d(4, momentum=0.1)  # MindSpore's equivalent is 0.9",
    "Compare the optimizers, schedulers and momentum values.",
)
RESULT = Code(
    "TM406",
    "the port prints or saves a different result",
    "The models agree, but a metric, a decoded text, an array or a checkpoint that is made from them does not.",
    "seen += batch_size  # the last batch is shorter",
    "Compare the lines that are named on both sides. Different wording, times and paths do not count as differences.",
)

STAGES = {"structure": STRUCTURE, "data": DATA, "forward": FORWARD, "gradient": GRADIENT, "update": UPDATE}
