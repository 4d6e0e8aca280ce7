"""The reader ported by hand, with other names, other wording, and other files."""

import os
import time

import mindspore as ms
import numpy as np
from mindspore import dataset, nn, ops

ALPHABET = "-kmquz"


def batches(count, seed, size):
    random = np.random.RandomState(seed)
    labels = random.randint(0, 6, (count, 5))
    frames = 2 * np.eye(8)[labels] + random.normal(size=(count, 5, 8))
    return dataset.NumpySlicesDataset((frames.astype("float32"), labels.astype("int32")), shuffle=False).batch(size)


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.hidden = nn.Dense(8, 12)
        self.drop = nn.Dropout(p=0.2)
        self.out = nn.Dense(12, 6)

    def construct(self, x):
        return self.out(self.drop(ops.tanh(self.hidden(x))))


def to_text(indices):
    text, last = "", -1
    for index in indices:
        if index != last and index != 0:
            text += ALPHABET[index]
        last = index
    return text


def test(net, data):
    net.set_train(False)
    hits, count, lines, boxes = 0, 0, [], []
    for x, y in data.create_tuple_iterator(num_epochs=1):
        scores = ops.softmax(net(x), 2).asnumpy()
        guess = scores.argmax(2)
        hits += int((guess == y.asnumpy()).sum())
        count += guess.size
        lines += [to_text(row) for row in guess]
        centre, half = scores[:, 0, 0], 0.5 * np.exp(scores[:, 0, 1])
        boxes.append(np.stack([centre - half, centre + half], 1))
    return 100 * hits / count, lines, np.concatenate(boxes)


def unused(net):
    return net.out.weight.sum()


def forward(x, y, epoch):
    logits = net(x)
    loss = ops.cross_entropy(logits.reshape(-1, 6), y.reshape(-1))
    if epoch >= 2:
        loss = loss + 0.1 * logits.square().mean()
    return loss


net, ema = Net(), Net()
[ops.assign(slow, fast) for slow, fast in zip(ema.get_parameters(), net.get_parameters())]
groups = [{"params": net.out.trainable_params(), "lr": 0.2}, {"params": net.hidden.trainable_params()}]
optimizer = nn.SGD(groups, 0.5)
gradients_of = ms.value_and_grad(forward, None, optimizer.parameters)
training, testing = batches(24, 1, 8), batches(19, 2, 4)
for epoch in range(4):
    began, losses = time.time(), []
    net.set_train()
    for x, y in training.create_tuple_iterator(num_epochs=1):
        loss, gradients = gradients_of(x, y, epoch)
        optimizer(gradients)
        losses.append(float(loss))
        for slow, fast in zip(ema.get_parameters(), net.get_parameters()):
            ops.assign(slow, 0.7 * slow + 0.3 * fast)
    score, lines, boxes = test(net, testing)
    print(f"[{'=' * epoch}>{'.' * (4 - epoch)}] {time.time() - began:.2f}s")
    print(f"Epoch [{epoch + 1}/4] Acc: {score:.2f}% | mean loss = {np.mean(losses):.3f}")
for number, line in enumerate(lines):
    print(f"word {number} -> {line}")
os.makedirs("out", exist_ok=True)
np.save("out/spans.npy", boxes)
ms.save_checkpoint(ema, "out/average.ckpt")
print("Saved in", os.path.abspath("out"), "at", time.ctime())
print(f"mean length {sum(map(len, lines)) / len(lines):.3f}")
if score > 200:
    print("That cannot be.")
