#!/usr/bin/env python3
"""Continues some prompts with a model of transformers, on ck_tile's attention."""

import argparse

import ck_tile
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "prompts", nargs="*", default=["The capital of France is", "One, two, three, four, five,"]
)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--tokens", type=int, default=8, help="to add to each prompt")
options = parser.parse_args()

ck_tile.register_transformers()
model = AutoModelForCausalLM.from_pretrained(
    options.model, dtype=torch.bfloat16, attn_implementation="ck_tile"
).to(ck_tile.default_device())

tokenizer = AutoTokenizer.from_pretrained(options.model, padding_side="left")
tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
batch = tokenizer(options.prompts, padding=True, return_tensors="pt").to(model.device)
for text in model.generate(**batch, max_new_tokens=options.tokens, do_sample=False):
    print(tokenizer.decode(text, skip_special_tokens=True))
