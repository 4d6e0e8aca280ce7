"""The residual network ported by hand, on MindSpore's own transforms. The loss does the log-softmax."""

import mindspore as ms
import numpy as np
from mindspore import dataset, nn, ops
from mindspore.dataset import vision


def pictures(count, augment, batch_size):
    random = np.random.RandomState(count)
    pixels, labels = random.randint(0, 256, (count, 3, 10, 10)), random.randint(0, 4, count)
    columns = {"image": pixels.transpose(0, 2, 3, 1).astype("uint8"), "label": labels.astype("int32")}
    data = dataset.NumpySlicesDataset(columns, shuffle=False)
    steps = [vision.RandomCrop(8), vision.RandomHorizontalFlip()] if augment else [vision.CenterCrop(8)]
    steps += [vision.Rescale(1 / 255, 0), vision.Normalize([0.45] * 3, [0.25] * 3), vision.HWC2CHW()]
    data = data.map(steps, "image")
    if augment:
        data = data.shuffle(100)
    return data.batch(batch_size)


def conv(channels, width, has_bias):
    return nn.Conv2d(channels, width, 3, pad_mode="pad", padding=1, has_bias=has_bias)


class Residual(nn.Cell):
    def __init__(self, width):
        super().__init__()
        self.first = nn.SequentialCell(conv(width, width, True), nn.BatchNorm2d(width))
        self.second = nn.SequentialCell(conv(width, width, False), nn.BatchNorm2d(width))

    def construct(self, x):
        return ops.relu(self.second(ops.relu(self.first(x))) + x)


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.wave = ms.Parameter(ops.sin(ops.arange(8) * np.pi / 8), requires_grad=False)
        self.conv = conv(3, 6, True)
        self.act = nn.LeakyReLU(0.01)
        self.pool = nn.MaxPool2d(2, 2)
        self.residual = Residual(6)
        self.drop = nn.Dropout2d(0.25)
        self.fc = nn.Dense(6, 4)

    def construct(self, x):
        x = self.pool(self.act(self.conv(x + self.wave)))
        x = self.drop(self.residual(x))
        return self.fc(x.mean((2, 3)))


net = Net()
net.set_train()
optimizer = nn.Momentum([{"params": net.trainable_params(), "weight_decay": 5e-4}], 0.05, 0.9)


def forward(images, labels):
    logits = net(images)
    return ops.cross_entropy(logits, labels), logits


gradients_of = ms.value_and_grad(forward, None, optimizer.parameters, has_aux=True)


@ms.jit
def step(images, labels):
    (loss, _), gradients = gradients_of(images, labels)
    optimizer(ops.clip_by_global_norm(gradients, 0.5))
    return loss


training = pictures(40, True, 16)
for _ in range(2):
    for batch in training.create_dict_iterator():
        step(batch["image"], batch["label"])
net.set_train(False)
print([(net(images).argmax(1) == labels).sum() for images, labels in pictures(12, False, 4)])
