"""Greedy search, beam search and sampling, with the cache."""
# convert: --with transformers

import numpy as np
import torch
from common import show
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoProcessor,
    AutoTokenizer,
    WhisperForConditionalGeneration,
)


def generate(name, model, inputs):
    show(f"{name} greedy", model.generate(**inputs, max_new_tokens=8, do_sample=False, num_beams=1))
    show(f"{name} beams", model.generate(**inputs, max_new_tokens=8, num_beams=3, no_repeat_ngram_size=2))
    drawn = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        options = {"do_sample": True, "top_k": 50, "top_p": 0.95, "temperature": 1.5, "repetition_penalty": 1.2}
        drawn.append(model.generate(**inputs, max_new_tokens=6, min_new_tokens=6, num_beams=1, **options).tolist())
    show(f"{name} samples follow the seed", [drawn[0] == drawn[1], drawn[0] == drawn[2]])


tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2", padding_side="left", pad_token="<|endoftext|>")
inputs = tokenizer(["The capital of France is", "Once upon"], return_tensors="pt", padding=True)
generate("gpt2", AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2"), inputs)

tokenizer = AutoTokenizer.from_pretrained("google-t5/t5-small")
inputs = tokenizer("translate English to German: The house is wonderful.", return_tensors="pt")
generate("t5", AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small"), inputs)

time = np.arange(32000) / 16000
sound = (np.sin(2 * np.pi * (200 + 150 * time) * time) * np.sin(9 * time) ** 2).astype(np.float32)
inputs = AutoProcessor.from_pretrained("openai/whisper-tiny")(sound, sampling_rate=16000, return_tensors="pt")
generate("whisper", WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny"), inputs)
