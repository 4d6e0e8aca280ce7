"""The classifier ported by hand: other names and groups, graph mode, `Model.train`, and int32 labels."""

import mindspore as ms
import numpy as np
from mindspore import dataset, nn, ops

ms.set_context(mode=ms.GRAPH_MODE)
ms.set_device("CPU")
ms.set_seed(1)


class Sentences:
    def __init__(self, count, seed):
        random = np.random.RandomState(seed)
        self.tokens, self.labels = random.randint(0, 30, (count, 9)), random.randint(0, 3, count)

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.tokens[index].astype(np.int32), np.int32(self.labels[index])


class Features(nn.Cell):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(30, 10)
        self.filters = nn.Conv1d(10, 14, 3, pad_mode="pad", padding=1, has_bias=True)
        self.gelu = nn.GELU(approximate=False)
        self.lstm = nn.LSTM(14, 8, num_layers=2, dropout=0.1, bidirectional=True)
        self.layer_norm = nn.LayerNorm((16,), epsilon=1e-5)

    def construct(self, tokens):
        x = self.gelu(self.filters(self.table(tokens).swapaxes(1, 2)))
        x = ops.dropout(x.permute(2, 0, 1), 0.1, training=self.training)
        x, _ = self.lstm(x)
        return self.layer_norm(x).mean(0)


class Network(nn.Cell):
    def __init__(self):
        super().__init__()
        self.logits = nn.Dense(12, 3)
        self.valve = nn.Dense(12, 12)
        self.features = Features()
        self.batch_norm = nn.BatchNorm1d(16, momentum=0.9)
        self.mlp = nn.SequentialCell(nn.Dense(16, 12, activation="relu"), nn.Dense(12, 12), nn.Tanh(), nn.Dense(12, 12))

    def construct(self, tokens):
        x = self.batch_norm(self.features(tokens))
        x = self.mlp(ops.dropout(x, p=0.3, training=self.training))
        return self.logits(x * ops.sigmoid(self.valve(x)))


class Evaluate(ms.Callback):
    def on_train_epoch_end(self, run_context):
        network.set_train(False)
        batches = dataset.GeneratorDataset(Sentences(16, 1), ["tokens", "labels"]).batch(8)
        print(sum(int((network(tokens).argmax(1) == labels).sum()) for tokens, labels in batches))
        network.set_train(True)


network = Network()
rates = nn.piecewise_constant_lr([6, 9], [0.01, 0.005])
optimizer = nn.Adam([{"params": network.trainable_params(), "weight_decay": 1e-3}], learning_rate=rates)
model = ms.Model(network, loss_fn=nn.CrossEntropyLoss(label_smoothing=0.1), optimizer=optimizer)
training = dataset.GeneratorDataset(Sentences(24, 0), ["tokens", "labels"], shuffle=True).batch(8)
model.train(3, training, callbacks=[Evaluate()])
