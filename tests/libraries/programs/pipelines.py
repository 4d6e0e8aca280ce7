"""Pipelines for text and images."""
# convert: --with transformers

import numpy as np
from common import show
from PIL import Image
from transformers import pipeline

(result,) = pipeline("text-classification", "distilbert/distilbert-base-uncased-finetuned-sst-2-english")("a fine film")
show("text", [result["label"], result["score"]])
(result,) = pipeline("text-generation", "distilbert/distilgpt2")("Paris is", max_new_tokens=4, do_sample=False)
show("generation", result["generated_text"])
image = Image.fromarray((np.indices((60, 80, 3)).prod(0) % 251).astype(np.uint8))
for result in pipeline("image-classification", "microsoft/resnet-50")(image, top_k=2):
    show("image", [result["label"], result["score"]])
