"""The support layers, as projects subclass them and pass them around."""

import pytest
from rules.harness import agree

SNIPPETS = {
    "standardised convolution": """
class Standardised(nn.Conv2d):
    def forward(self, a):
        weight = self.weight - self.weight.mean(dim=(1, 2, 3), keepdim=True)
        return F.conv2d(a, weight, self.bias, self.stride, self.padding, self.dilation, self.groups)
same(Standardised(4, 2, 3, padding=1, groups=2))(x(2, 4, 5, 5))""",
    "causal convolution": """
class Causal(nn.Conv1d):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.register_buffer("gate", torch.ones_like(self.weight) * 0.5)
    def forward(self, a):
        a = F.pad(a, ((self.kernel_size[0] - 1) * self.dilation[0], 0))
        return self._conv_forward(a, self.weight * self.gate, self.bias) + super().forward(a)
same(Causal(2, 3, 3, dilation=2))(x(2, 2, 6))""",
    "own initialisation": """
class Constant(nn.Linear):
    def reset_parameters(self):
        nn.init.constant_(self.weight, 1 / self.in_features)
        nn.init.zeros_(self.bias)
Constant(4, 2)(x(3, 4))""",
    "replaced parameter": """
class Shifted(nn.LayerNorm):
    def __init__(self, size):
        super().__init__(size, elementwise_affine=False)
        self.bias = nn.Parameter(torch.ones(size))
norm = same(Shifted(4))
norm(x(3, 4)), list(norm.state_dict()), norm.weight is None""",
    "channels first": """
class Norm2d(nn.LayerNorm):
    def forward(self, a):
        return F.layer_norm(a.permute(0, 2, 3, 1), self.normalized_shape, self.weight, self.bias, self.eps)
same(Norm2d(3))(x(2, 3, 2, 2))""",
    "own statistics": """
class Counting(nn.BatchNorm2d):
    def forward(self, a):
        self.num_batches_tracked += 1
        share = 1.0 / float(self.num_batches_tracked)
        return F.batch_norm(a, self.running_mean, self.running_var, self.weight, self.bias, self.training, share)
norm = same(Counting(3))
norm(x(2, 3, 2, 2)), norm(x(2, 3, 2, 2)), dict(norm.state_dict())""",
    "assigned statistics": """
class Manual(nn.BatchNorm1d):
    def forward(self, a):
        with torch.no_grad():
            self.running_mean = 0.5 * self.running_mean + 0.5 * a.mean(0)
        return (a - self.running_mean) * self.weight + self.bias
norm = same(Manual(3))
norm(x(4, 3)), dict(norm.state_dict())""",
    "frozen statistics": """
class Frozen(nn.BatchNorm2d):
    def train(self, mode=True):
        return super().train(False)
same(Frozen(3)).train()(x(2, 3, 2, 2))""",
    "counted batches": """
norm = nn.BatchNorm3d(2)
norm(x(2, 2, 1, 2, 2)), norm(x(2, 2, 1, 2, 2)), norm.num_batches_tracked, list(norm.state_dict())""",
    "positions": """
class Positions(nn.Embedding):
    def forward(self, a):
        return super().forward(torch.arange(a.shape[1]) + self.padding_idx) * self.embedding_dim + self.weight[0]
same(Positions(9, 2, padding_idx=1))(x(2, 4))""",
    "scaled loss": """
class Scaled(nn.CrossEntropyLoss):
    def forward(self, a, labels):
        return super().forward(a / 2, labels) + F.cross_entropy(a, labels, self.weight, ignore_index=self.ignore_index)
loss = Scaled(torch.tensor([1.0, 2.0, 3.0]), ignore_index=0)
loss(x(6, 3), ints(3, 6)), list(loss.state_dict())""",
    "pooling to the same size": """
class Same(nn.MaxPool2d):
    def forward(self, a):
        return F.max_pool2d(F.pad(a, (0, 1, 0, 1)), self.kernel_size, self.stride, self.padding, self.dilation)
Same(2, 1)(x(1, 2, 3, 3))""",
    "always dropping": """
class Always(nn.Dropout):
    def forward(self, a):
        return F.dropout(a, self.p, True, self.inplace)
abs((Always(0.3).eval()(torch.ones(4000)) == 0).float().mean().item() - 0.3) < 0.04""",
    "classes as values": """
def block(conv=nn.Conv2d, norm=nn.BatchNorm2d, act=nn.ReLU, pool=nn.AvgPool2d):
    return nn.Sequential(conv(2, 4, 3, bias=False), norm(4), act(inplace=True), pool(2))
first, second = same(block()), same(block(nn.ConvTranspose2d, nn.InstanceNorm2d, nn.SiLU, nn.MaxPool2d))
kinds = [isinstance(m, (nn.Conv2d, nn.BatchNorm2d, nn.MaxPool2d)) for m in [*first, *second]]
first(x(2, 2, 6, 6)), second(x(2, 2, 3, 3)), kinds""",
}


@pytest.mark.parametrize("name", SNIPPETS)
def test_subclass(name):
    agree(SNIPPETS[name].strip())
