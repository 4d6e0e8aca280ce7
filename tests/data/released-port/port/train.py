import numpy as np
import mindspore as ms
from mindspore import nn, ops
import ms_support

ms_support.tune_cpu()


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(2, 2, 3, pad_mode="pad", padding=1, has_bias=True)
        self.norm = nn.BatchNorm1d(2).set_train()
        self.register_buffer("calls", ops.zeros(1))

    def construct(self, x):
        ms_support.update(self.calls, "+=", 1)
        return ops.relu(self.norm(self.conv(x))).mean(2)


def scale(boxes, factor):
    boxes = ms_support.update(boxes, "*=", factor)
    ms_support.overwrite(
        ms_support.view_of(boxes, lambda boxes: ms_support.indexed(boxes)[:, ::2]), lambda t: t.clamp(max=5)
    )


net = Net()
for parameter in net.trainable_params():
    parameter.data.copy_(ops.arange(parameter.numel()).view_as(parameter).float().sin())
optimizer = ms_support.Adam(net.trainable_params(), lr=0.1)
batch = ops.arange(24.0).view(3, 2, 4).cos()
for _ in range(2):
    optimizer.zero_grad()
    loss = net(batch).sum()
    ms_support.backward(loss)
    ms_support.set_grad(net.conv.bias, None)
    optimizer.step()

boxes = ops.arange(8.0).view(2, 4)
flat = ms_support.view_of(boxes, lambda boxes: boxes.view(-1))
scale(boxes, 2)
ms_support.writable(flat)[1] = 9
ms_support.writable(boxes)[0] = boxes[1].unsqueeze(0) + boxes[0]
picked = ms_support.indexed(batch)[0, :, ms.Tensor([0, 2])] * np.sqrt(4.0)
bits = ms_support.invert_bits(ms.Tensor([1, 2]))
print(
    [
        loss.item(),
        net.calls.item(),
        ms_support.reduce_sum(boxes[boxes > 99]).item(),
        *flat.tolist(),
        *picked[0].tolist(),
        *bits.tolist(),
    ]
)
