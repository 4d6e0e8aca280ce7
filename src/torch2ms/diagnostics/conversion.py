"""TM1xx: code that the converter leaves for a person, and notes on what it did."""

from .model import Code

NO_RULE = Code(
    "TM101",
    "PyTorch API without a conversion rule",
    "The converter knows no MindSpore equivalent of this API, and does not guess one.",
    "torch.special.zeta(x, q)",
    "Write the line with MindSpore's API, then run `torch2ms verify`.",
)
NO_EQUAL = Code(
    "TM102",
    "PyTorch API that MindSpore does not support",
    "MindSpore has nothing that gives the same result. The diagnostic suggests a workaround.",
    "torch.zeros(3).set_(storage)",
    "Follow the suggestion in the diagnostic, or run `torch2ms explain` on the API.",
)
ARGUMENT = Code(
    "TM103",
    "argument without a MindSpore equivalent",
    "The API converts, but not with this argument. The converter never ignores an argument silently.",
    "torch.max(x, 1, out=(values, indices))",
    "Rewrite the call without the argument.",
)
BAD_CALL = Code(
    "TM104",
    "call that does not match PyTorch's signature",
    "The arguments match no signature of current PyTorch; the code may be written for a very old release.",
    "nn.Linear(3, 4, colour=1)",
    "Update the call so that it runs on current PyTorch, and convert again.",
)
LIBRARY = Code(
    "TM105",
    "library built on PyTorch",
    "The library computes with PyTorch tensors, so a MindSpore program can use only a converted copy of it. One that "
    "is compiled, or runs only on CUDA, does not convert.",
    "import timm",
    "Convert the library with the project: add `--with NAME` to the command.",
)
LOST_WRITE = Code(
    "TM106",
    "in-place write that may not reach the tensor's aliases",
    "In PyTorch a write to a view changes its base. In MindSpore most views are copies once written to. Only ports of "
    "earlier releases have this code.",
    "left, right = x.chunk(2); left += 1; return x",
    "Convert the file again, or write to the base by index: `x[:n] += 1`.",
)
REFLECTION = Code(
    "TM107",
    "PyTorch reached by a name known only at run time",
    "A port includes the PyTorch names that appear in the project's code and configuration files, and no others.",
    "getattr(nn, input())",
    "Mention the name in a string in the project and convert again, or build the layer directly.",
)
PATCH = Code(
    "TM108",
    "assignment to a part of PyTorch",
    "The line changes PyTorch itself, and the port has no such object to change.",
    "nn.Conv2d.reset_parameters = my_reset",
    "Subclass the layer, or call your own function where it is needed.",
)
CONVERTER_FAULT = Code(
    "TM109",
    "file that the converter could not rewrite",
    "The converter failed on this file, which is a bug in torch2ms. The file in the port raises an error when "
    "imported.",
    "",
    "Port the file by hand, and please report the message.",
)
LEFT_OUT = Code(
    "TM110",
    "part of a library that was left out",
    "A port includes only the parts of a library that the project is known to use. It raises this error when a name "
    "that is known only at run time, such as a model name, selects another part.",
    "AutoModel.from_pretrained(input())",
    "Convert again with the part that the message names: `--with transformers.models.llama`.",
)
RENAMED = Code(
    "TM150",
    "attribute renamed",
    "`nn.Cell` uses this attribute name itself, so the port adds an underscore. Checkpoints keep the old name.",
    "self.cells = nn.ModuleList()",
    is_note=True,
)
OPTIONAL_LIBRARY = Code(
    "TM151",
    "optional library left out",
    "The program imports a library built on PyTorch inside `try`, so the port runs the program's fallback code.",
    "try:\n    import apex\nexcept ImportError:\n    apex = None",
    is_note=True,
)
KNOWN_DIFFERENCE = Code(
    "TM152",
    "line that a known difference may affect",
    "MindSpore differs from PyTorch here for some values, and the port does not fix it. The port's notes list the "
    "lines, and `torch2ms explain` on the difference's name says more.",
    "",
    "Run `torch2ms verify` with your own data.",
    is_note=True,
)
UNTESTED_VERSION = Code(
    "TM153",
    "library of a version that was not tested",
    "torch2ms has special handling for this library, but it was written for other versions than the installed one.",
    "",
    "Run `torch2ms verify` on the port.",
    is_note=True,
)
DROPPED_CALL = Code(
    "TM160",
    "call or setting dropped",
    "It only tunes PyTorch, or controls printing or logging, so the port computes the same without it.",
    "torch.set_printoptions(precision=2)",
    is_note=True,
)
ASCEND_LIMIT = Code(
    "TM161",
    "line that may exceed a limit of Ascend",
    "MindSpore documents a limit of Ascend that this line may exceed. The limit was not tested, and does not apply on "
    "CPU. The port's notes list the lines, and `torch2ms explain` on the limit's name says more.",
    "nn.Conv2d(8, 16, 3, groups=2)",
    "Run `torch2ms probe` on that machine, and convert with `--target`.",
    is_note=True,
)
