#!/usr/bin/env python3
"""Trains one small transformer twice, on ck_tile's attention and on PyTorch's, and compares them.

The model predicts the bytes of this library's headers.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import ck_tile
import torch
import torch.nn.functional as F
from ck_tile_attention import flash_attn_func
from torch import Tensor, nn

Attention = Callable[[Tensor, Tensor, Tensor, float], Tensor]
WIDTH, HEADS, LAYERS = 512, 4, 4


def ours(q: Tensor, k: Tensor, v: Tensor, dropout: float) -> Tensor:
    return flash_attn_func(q, k, v, dropout, causal=True)


def pytorchs(q: Tensor, k: Tensor, v: Tensor, dropout: float) -> Tensor:
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    out = F.scaled_dot_product_attention(q, k, v, dropout_p=dropout, is_causal=True)
    return out.transpose(1, 2)


class Layer(nn.Module):
    def __init__(self, attention: Attention, dropout: float) -> None:
        super().__init__()
        self.attention, self.dropout = attention, dropout
        self.into = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.out = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.into(x).unflatten(-1, (3, HEADS, -1)).unbind(2)
        x = x + self.out(self.attention(q, k, v, self.dropout).flatten(2))
        return x + self.mlp(x)


class Model(nn.Module):
    def __init__(self, attention: Attention, dropout: float, length: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(256, WIDTH), nn.Embedding(length, WIDTH)
        layers = [Layer(attention, dropout) for _ in range(LAYERS)]
        self.body = nn.Sequential(*layers, nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 256))

    def forward(self, text: Tensor) -> Tensor:
        logits = self.body(self.tokens(text[:, :-1]) + self.positions.weight)
        return F.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten())


def train(
    attention: Attention, text: Tensor, options: argparse.Namespace
) -> tuple[list[float], float]:
    """The loss at each step, and the median seconds that a step took."""
    torch.manual_seed(0)
    model = Model(attention, options.dropout, options.length).to(text.device)
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-4, fused=True)
    step = torch.compile(model) if options.compile else model
    starts = torch.randint(len(text) - options.length, (options.steps, options.batch, 1))
    losses, seconds = [], []
    for start in starts:
        batch = text[start + torch.arange(options.length + 1)]
        began = time.perf_counter()
        with torch.autocast(text.device.type, torch.bfloat16):
            loss = step(batch)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - began)
    return losses, statistics.median(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=200, help="of training")
    parser.add_argument("--batch", type=int, default=8, help="sequences in a step")
    parser.add_argument("--length", type=int, default=4096, help="of a sequence")
    parser.add_argument("--dropout", type=float, default=0.0, help="in attention")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    options = parser.parse_args()
    if min(options.steps, options.batch, options.length) < 1 or not 0 <= options.dropout < 1:
        parser.error("--steps, --batch and --length must be positive, and --dropout in [0, 1)")

    device = ck_tile.default_device()
    headers = sorted((Path(__file__).resolve().parents[2] / "include").rglob("*.hpp"))
    text = torch.tensor(list(b"".join(path.read_bytes() for path in headers)), device=device)
    if options.length >= len(text):
        parser.error(f"--length must be under the {len(text)} bytes of the text")
    our_losses, our_time = train(ours, text, options)
    their_losses, their_time = train(pytorchs, text, options)

    name = torch.cuda.get_device_name() if text.is_cuda else "ck-emu"
    print(f"{name}, torch {torch.__version__}\nstep  ck_tile  PyTorch")
    for i in [*range(0, options.steps - 1, max(options.steps // 8, 1)), options.steps - 1]:
        print(f"{i:4}  {our_losses[i]:7.4f}  {their_losses[i]:7.4f}")
    if text.is_cuda:
        print(f"  ms  {our_time * 1e3:7.2f}  {their_time * 1e3:7.2f}")
    ratio = statistics.mean(our_losses[-20:]) / statistics.mean(their_losses[-20:])
    print(f"ratio of the last losses: {ratio:.4f}")
    return 0 if abs(ratio - 1) < 0.01 else 1


if __name__ == "__main__":
    sys.exit(main())
