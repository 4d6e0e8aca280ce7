"""A subclass of a library's model: it loads pretrained weights, trains, and saves what PyTorch can load."""
# convert: --with transformers

import copy

import torch
from common import show, wave
from torch import nn
from transformers import AutoTokenizer, BertModel, BertPreTrainedModel

NAME = "sentence-transformers/all-MiniLM-L6-v2"


class Tagger(BertPreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.bert = BertModel(config, add_pooling_layer=False)
        self.head = nn.Sequential(nn.LayerNorm(config.hidden_size), nn.Linear(config.hidden_size, 3))
        self.post_init()

    def _init_weights(self, module):
        if isinstance(module, nn.Linear):  # it must leave the loaded ones alone
            nn.init.constant_(module.weight, 0.01)
            nn.init.zeros_(module.bias)
        else:
            super()._init_weights(module)

    def forward(self, input_ids, attention_mask=None, **kwargs):
        states = self.bert(input_ids, attention_mask=attention_mask, output_hidden_states=True).hidden_states
        return self.head(states[-1] + states[-2])


model = Tagger.from_pretrained(NAME, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
batch = AutoTokenizer.from_pretrained(NAME)(["a fine film", "dull and far too long"], padding=True, return_tensors="pt")
batch = batch.to(model.device)
show("loaded", model(**batch))
show("mode", [model.training, model.train().bert.training, str(model.dtype), str(model.device)])
before = copy.deepcopy(model)
model.bert.embeddings.requires_grad_(False)
model.gradient_checkpointing_enable()
model.resize_token_embeddings(30000)
optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.01)
for _ in range(2):
    output = model(**batch)
    (output * wave(*output.shape)).sum().backward()
    optimizer.step()
    model.zero_grad()
show("trained", model(**batch))
show("copy", before(**batch))
model.save_pretrained("saved")
show("reloaded", Tagger.from_pretrained("saved")(**batch))
