"""Trainer with evaluation, accumulation and checkpoints, resumed half way."""
# convert: --with transformers

from common import fill, show
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

data = [{"input_ids": [(3 * row + place) % 40 for place in range(6)], "labels": row % 3} for row in range(8)]


def trainer():
    config = BertConfig(
        vocab_size=40, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32, num_labels=3,
        hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0,
    )  # fmt: skip
    arguments = TrainingArguments(
        "run", max_steps=4, per_device_train_batch_size=4, gradient_accumulation_steps=2, learning_rate=0.01,
        warmup_steps=1, weight_decay=0.1, eval_strategy="steps", eval_steps=2, save_steps=2, logging_steps=1,
        load_best_model_at_end=True, report_to=[],
    )  # fmt: skip
    return Trainer(
        model=fill(BertForSequenceClassification(config)),
        args=arguments,
        train_dataset=data,
        eval_dataset=data,
        compute_metrics=lambda result: {"mean": float(result.predictions.mean())},
    )


for checkpoint in (None, "run/checkpoint-2"):
    run = trainer()
    run.train(resume_from_checkpoint=checkpoint)
    show("losses", [entry["loss"] for entry in run.state.log_history if "loss" in entry])
    show("evaluation", [run.evaluate()[name] for name in ("eval_loss", "eval_mean")])
show("predictions", run.predict(data).predictions.ravel().tolist())
