import sys

import torch
import zoo
from torch import nn
from zoo import MLP, Trainer, compat


class Tagger(MLP):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(6, 2)

    def forward(self, x):
        return self.head(super().forward(x))


def show(name, value):
    print(name, [round(each, 4) for each in value.flatten().tolist()] if torch.is_tensor(value) else value)


x = torch.arange(20.0).view(5, 4).cos()
base = MLP()
show("a new model trains", base.training)
show("loss", Trainer(base, "RMSprop").train([{"x": x, "unused": x}] * 3))
show("bytes", base.save("saved"))
model = Tagger.load("saved")
show("loaded", model(x))
show("mixin", [model.count(), model.evaluations, model.phase, zoo.__version__])
show("loss of the subclass", Trainer(model).train([{"x": x}] * 2))
show("picked", zoo.from_folder(sys.argv[1] if sys.argv[1:] else f"{sys.path[0]}/models/small")(x))
show("double", str(Tagger.load("saved", torch.float64)(x.double()).dtype))
show("absent", [compat.deepspeed, compat.HAS_XFORMERS])
