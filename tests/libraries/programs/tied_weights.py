"""A language model with tied weights: saved, loaded in bfloat16, and given an adapter that is saved too."""
# convert: --with peft

import torch
from common import show, wave
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM

config = LlamaConfig(
    vocab_size=64, hidden_size=32, intermediate_size=48, num_hidden_layers=2, num_attention_heads=4,
    num_key_value_heads=2, tie_word_embeddings=True,
)  # fmt: skip
model, tokens = LlamaForCausalLM(config), torch.arange(12).view(2, 6) * 5
with torch.no_grad():
    for parameter in model.parameters():
        parameter.copy_(wave(*parameter.shape) * 0.1 + (parameter.ndim == 1))
model.save_pretrained("saved")
base = AutoModelForCausalLM.from_pretrained("saved")
show("tied", base.lm_head.weight is base.model.embed_tokens.weight)
narrow = AutoModelForCausalLM.from_pretrained("saved", dtype=torch.bfloat16)
logits = narrow(tokens).logits
show("bfloat16", [str(narrow.dtype), str(logits.dtype), bool((logits - base(tokens).logits).abs().max() < 0.05)])

model = get_peft_model(base, LoraConfig(task_type="CAUSAL_LM", r=4, target_modules="all-linear"))
with torch.no_grad():
    for name, parameter in model.named_parameters():
        if "lora_A" in name:
            parameter.copy_(wave(*parameter.shape) * 0.2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(2):
    loss = model(tokens, labels=tokens).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    show("loss", loss)
model.save_pretrained("adapter")
again = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained("saved"), "adapter")
show("adapted", again(tokens, labels=tokens).loss)
with again.disable_adapter():
    show("without", again(tokens, labels=tokens).loss)
show("merged", again.merge_and_unload().generate(tokens, max_new_tokens=3, do_sample=False))
