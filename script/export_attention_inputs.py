#!/usr/bin/env python3
"""Writes the Q, K, V and dO of one of distilgpt2's attention layers, for the examples' -load.

Needs torch, transformers and safetensors. The layer is causal: run the examples with -mask=1.
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the safetensors file to write")
    parser.add_argument("--layer", type=int, choices=range(6), default=2)
    parser.add_argument("--type", choices=TYPES, default="bf16")
    parser.add_argument(
        "--text",
        type=Path,
        default=Path(__file__).resolve().parents[1] / "LICENSE",
        help="what the model reads, up to 1024 tokens (default: the licence)",
    )
    options = parser.parse_args()

    text = options.text.read_text(encoding="utf-8-sig")
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokens = tokenizer(text, return_tensors="pt", truncation=True, max_length=1024).input_ids
    if tokens.numel() < 2:
        parser.error(f"{options.text} must hold at least two tokens")
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    layer = model.transformer.h[options.layer].attn
    seen: dict[str, torch.Tensor] = {}
    layer.c_attn.register_forward_hook(lambda _, inputs, output: seen.update(qkv=output))
    layer.c_proj.register_forward_hook(lambda _, inputs, output: seen.update(o=inputs[0]))
    loss = torch.nn.functional.cross_entropy(
        model(tokens).logits[0, :-1], tokens[0, 1:], reduction="sum"
    )
    values = [*seen["qkv"].detach().chunk(3, -1), *torch.autograd.grad(loss, seen["o"])]

    tensors = {
        name: x.unflatten(-1, (layer.num_heads, -1)).transpose(1, 2).to(TYPES[options.type])
        for name, x in zip(["q", "k", "v", "do"], values, strict=True)
    }
    save_file({name: x.contiguous() for name, x in tensors.items()}, options.output)
    print(f"wrote q, k, v and do, each {list(tensors['q'].shape)}, to {options.output}")


if __name__ == "__main__":
    main()
