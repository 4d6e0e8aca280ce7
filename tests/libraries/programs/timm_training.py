"""timm's pretrained weights, transforms, features, optimizers, schedules and moving average."""
# convert: --with timm

import numpy as np
import timm
import torch
from common import fill, show, wave
from PIL import Image
from timm.data import create_transform, resolve_model_data_config
from timm.loss import LabelSmoothingCrossEntropy
from timm.optim import create_optimizer_v2
from timm.scheduler import CosineLRScheduler
from timm.utils import ModelEmaV3, accuracy
from torch import nn

model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
image = Image.fromarray((np.indices((60, 80, 3)).prod(0) % 251).astype(np.uint8))
show("logits", model(create_transform(**resolve_model_data_config(model))(image)[None])[0, :10])
features = timm.create_model("resnet18.a1_in1k", pretrained=True, features_only=True, in_chans=1).eval()
show("features", [float(each.mean()) for each in features(wave(1, 1, 32, 32))])


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = timm.create_model("test_vit", img_size=32, num_classes=0)
        self.head = nn.Linear(self.backbone.num_features, 3)

    def forward(self, images):
        return self.head(self.backbone(images))


for name in ("adamw", "lamb", "momentum"):
    net, labels = fill(Net()), torch.tensor([0, 1, 2, 1])
    average, optimizer = ModelEmaV3(net, decay=0.5), create_optimizer_v2(net, name, lr=1e-3, weight_decay=0.1)
    schedule = CosineLRScheduler(optimizer, t_initial=4)
    for step in range(3):
        loss = LabelSmoothingCrossEntropy()(net(wave(4, 3, 32, 32)), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step(step + 1)
        average.update(net)
        show(name, loss)
    show("average", average.module(wave(4, 3, 32, 32)))
show("accuracy", accuracy(wave(4, 3), labels)[0])
