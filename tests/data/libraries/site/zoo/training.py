import inspect

import torch
from meters import Mean


class Trainer:
    def __init__(self, model, optimizer="SGD"):
        self.model, self.loss = model, Mean()
        self.optimizer = getattr(torch.optim, optimizer)(model.parameters(), lr=0.1)

    def backward(self, loss):
        loss.backward()

    def train(self, batches):
        self.model.train()
        for batch in batches:
            names = inspect.signature(self.model.forward).parameters
            loss = self.model(**{name: value.to("cpu") for name, value in batch.items() if name in names}).pow(2).mean()
            self.backward(loss)
            self.optimizer.step()
            self.model.zero_grad()
            self.loss(loss)
        return self.loss.total / self.loss.count
