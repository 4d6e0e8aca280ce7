"""The detector ported by hand. It measures and decodes in NumPy, and lays its output out in another way."""

import mindspore as ms
import numpy as np
from mindspore import nn, ops
from mindspore.dataset import GeneratorDataset

CLASSES = ("cat", "dog", "traffic light")


class Scenes:
    def __init__(self, n, seed):
        r = np.random.RandomState(seed)
        self.x = r.rand(n, 6).astype("float32")
        self.t = r.rand(n, 4, 4).astype("float32")
        self.y = r.randint(0, 3, (n, 4)).astype("int32")

    def __len__(self):
        return len(self.x)

    def __getitem__(self, i):
        return self.x[i], self.t[i], self.y[i]


class Det(nn.Cell):
    def __init__(self):
        super().__init__()
        self.body = nn.Dense(6, 16)
        self.box = nn.Dense(16, 16)
        self.cls = nn.Dense(16, 12)

    def construct(self, x):
        h = ops.relu(self.body(x) * 4)
        return self.box(h).view(-1, 4, 4), self.cls(h).view(-1, 4, 3)


def decode(raw, side):
    centre = side / (1 + np.exp(-raw[..., :2]))
    extent = 20 * np.exp(raw[..., 2:])
    corners = np.concatenate([centre - extent / 2, centre + extent / 2], -1)
    return np.clip(corners, 0, side)


def validate(net):
    net.set_train(False)
    found, wanted, errors = [], [], []
    for x, t, y in GeneratorDataset(Scenes(11, 1), ["x", "t", "y"], shuffle=False).batch(4):
        raw, logits = net(x)
        errors.append(np.abs(raw.asnumpy() - t.asnumpy()).ravel())
        found.append(logits.asnumpy().argmax(-1).ravel())
        wanted.append(y.asnumpy().ravel())
    found, wanted = np.concatenate(found), np.concatenate(wanted)
    recalls = [np.mean(found[wanted == k] == k) for k in range(3)]
    return np.concatenate(errors).mean(), np.mean(recalls)


def objective(x, t, y):
    raw, logits = net(x)
    return ops.mse_loss(raw, t) + ops.cross_entropy(logits.reshape(-1, 3), y.reshape(-1))


net = Det()
optimizer = nn.Momentum(net.trainable_params(), 0.05, 0.9)
step = ms.value_and_grad(objective, None, optimizer.parameters)
lowest = float("inf")
for e in range(1, 4):
    net.set_train()
    for x, t, y in GeneratorDataset(Scenes(16, 0), ["x", "t", "y"], shuffle=False).batch(8):
        value, grads = step(x, t, y)
        optimizer(grads)
    l1, recall = validate(net)
    print(f"== {e}/3 == box error: {l1:.5f} | macro recall: {100 * recall:.1f}%")
    if l1 < lowest:
        lowest = l1
        ms.save_checkpoint(net, "detector_best.ckpt")
raw, logits = net(ms.Tensor(Scenes(2, 5).x))
probabilities = ops.softmax(logits, -1).asnumpy()
for picture, (p, corners) in enumerate(zip(probabilities, decode(raw.asnumpy(), 64))):
    print(f"picture {picture}:")
    order = np.argsort(-p.max(-1))[:3]
    for k in order:
        x1, y1, x2, y2 = corners[k].astype(int)
        print(f"  {CLASSES[p[k].argmax()]} ({p[k].max():.1%}) at ({x1}, {y1})-({x2}, {y2})")
