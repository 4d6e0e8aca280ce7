"""Lightning with its default logger, progress bar and summary, a data module, metrics, and a resumed run."""
# convert: --with pytorch_lightning

import pytorch_lightning as pl
import torch
import torchmetrics
from common import fill, show, wave
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Data(pl.LightningDataModule):
    def train_dataloader(self):
        return DataLoader(TensorDataset(wave(24, 8), wave(24, 8)[:, :3].argmax(1)), batch_size=8)

    val_dataloader = test_dataloader = predict_dataloader = train_dataloader


class Classifier(pl.LightningModule):
    def __init__(self, width=16):
        super().__init__()
        self.save_hyperparameters()
        self.net = fill(nn.Sequential(nn.Linear(8, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, 3)), 0.4)
        options = {"task": "multiclass", "num_classes": 3}
        metrics = torchmetrics.MetricCollection([torchmetrics.F1Score(**options), torchmetrics.AUROC(**options)])
        self.metrics = metrics.clone(prefix="val_")

    def forward(self, x):
        return self.net(x)

    def training_step(self, batch, index):
        loss = nn.functional.cross_entropy(self(batch[0]), batch[1])
        self.log("loss", loss, on_epoch=True, prog_bar=True)
        return {"loss": loss}

    def validation_step(self, batch, index):
        self.metrics.update(self(batch[0]).softmax(1), batch[1])
        self.log_dict(self.metrics)

    test_step = validation_step

    def predict_step(self, batch, index):
        return self(batch[0])

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), lr=0.05, momentum=0.9)
        schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "monitor": "loss_epoch"}}


pl.seed_everything(0)
path = None
for epochs in (2, 3):
    callbacks = [pl.callbacks.LearningRateMonitor(), pl.callbacks.EarlyStopping("loss_epoch")]
    trainer = pl.Trainer(max_epochs=epochs, accumulate_grad_batches=2, log_every_n_steps=1, callbacks=callbacks)
    trainer.fit(model := Classifier(), Data(), ckpt_path=path)
    path = trainer.checkpoint_callback.best_model_path
    for name, value in sorted(trainer.callback_metrics.items()):
        show(name, float(value))
show("test", list(trainer.test(model, Data(), verbose=False)[0].values()))
show("predictions", torch.cat(trainer.predict(model, Data())))
