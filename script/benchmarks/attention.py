"""The contests in attention. Tensors are [batch, rows, heads, columns] unless they are packed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import ck_tile
import ck_tile_attention as flash
import torch
import torch.nn.functional as F
from ck_tile._attention import Attention
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from .checks import Scoring, attention_check, fp8_attention_check
from .contest import OURS, Contest, eight_bit_float, installed, randn

FLASH_3 = "FlashAttention-3"
Functions = dict[str, Callable[..., Tensor]]


@dataclass(frozen=True)
class Heads:
    queries: int
    keys: int
    d: int
    d_v: int = 0  # as d, if 0

    def shapes(self) -> list[tuple[int, int]]:
        """The last two dimensions of Q, K and V."""
        return [(self.queries, self.d), (self.keys, self.d), (self.keys, self.d_v or self.d)]

    def __str__(self) -> str:
        return f"h{self.queries} hk{self.keys} d{self.d}" + (f"/{self.d_v}" if self.d_v else "")


def flash_3(function: str, **options: Any) -> Functions:
    module = installed("flash_attn_interface")
    return {FLASH_3: partial(getattr(module, function), **options)} if module else {}


def transposed(attend: Callable[..., Tensor], *tensors: Tensor, **options: Any) -> Tensor:
    return attend(*(x.transpose(1, 2) for x in tensors), **options).transpose(1, 2)


def pytorch_attentions(is_flash_size: bool, **options: Any) -> Functions:
    def attend(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        with sdpa_kernel(backend):
            is_grouped = q.shape[2] != k.shape[2]
            function = F.scaled_dot_product_attention
            return transposed(function, q, k, v, enable_gqa=is_grouped, **options)

    backends = {"PyTorch": SDPBackend.EFFICIENT_ATTENTION}
    if is_flash_size:
        backends = {
            "cuDNN": SDPBackend.CUDNN_ATTENTION,
            "FlashAttention-2": SDPBackend.FLASH_ATTENTION,
        }
    return {name: partial(attend, backend) for name, backend in backends.items()}


def flops(sequences: Sequence[Sequence[Tensor]], scoring: Scoring) -> float:
    """Of the forward pass, over the visible scores."""
    return sum(
        2 * int(scoring.visible(len(q), len(k)).sum()) * q.shape[1] * (q.shape[2] + v.shape[2])
        for q, k, v, *_ in sequences
    )


def one_pass(
    backward: bool,
    functions: Functions,
    tensors: Sequence[Tensor],
    scoring: Scoring,
    lengths: Sequence[int] = (),
) -> Contest:
    """The forward or the backward pass over a batch, or over packed sequences of `lengths`."""
    q, _, v = tensors = [x.requires_grad_(backward) for x in tensors]
    d_out = []
    if backward:
        layout = q if q.shape[-1] == v.shape[-1] else q.new_empty(*q.shape[:-1], v.shape[-1])
        d_out = [torch.randn_like(layout)]

    def contender(attend: Callable[..., Tensor]) -> Callable[[], Any]:
        outs: list[Tensor] = []

        def differentiate() -> Any:
            if not outs:
                outs.append(attend(*tensors))
            return torch.autograd.grad(outs[0], tensors, d_out, retain_graph=True)

        return differentiate if backward else lambda: [attend(*tensors)]

    parts = [x.detach().split(lengths) if lengths else x.detach() for x in [*tensors, *d_out]]
    sequences = list(zip(*parts, strict=True))
    check = attention_check(sequences, scoring)
    return Contest(
        flops(sequences, scoring) * (2.5 if backward else 1),
        {name: contender(attend) for name, attend in functions.items()},
        # A peer does not reveal its dropout mask.
        lambda name, results: None if scoring.dropout and name != OURS else check(results),
    )


def dense(
    backward: bool,
    batch: int,
    length: int,
    heads: Heads,
    *,
    keys: int = 0,
    dtype: torch.dtype = torch.bfloat16,
    heads_first: bool = False,
    spread: float = 1,
    causal: bool = False,
    window: int = -1,
    softcap: float = 0.0,
    dropout: float = 0.0,
    deterministic: bool = False,
) -> Contest:
    """`spread` multiplies Q, and so the scores."""
    rows = [length, keys or length, keys or length]
    tensors = [randn(batch, n, *x, dtype=dtype) for n, x in zip(rows, heads.shapes(), strict=True)]
    if heads_first:
        tensors = [x.transpose(1, 2).contiguous().transpose(1, 2) for x in tensors]
    tensors[0] *= spread
    state = torch.randint(2**62, (2,)) if dropout else None
    options: dict[str, Any] = {"causal": causal, "softcap": softcap, "deterministic": deterministic}
    if window >= 0:
        options["window_size"] = (window, 0)

    def with_known_dropout(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        right = 0 if causal else -1
        return Attention(q=q, k=k, v=v, right=right, dropout_p=dropout, dropout_state=state)()[0]

    functions: Functions = {
        OURS: with_known_dropout if dropout else partial(flash.flash_attn_func, **options)
    }
    is_flash_size = dtype != torch.float32 and heads.d <= 256
    if window < 0 and not softcap and not deterministic:
        functions |= pytorch_attentions(is_flash_size, is_causal=causal, dropout_p=dropout)
    if is_flash_size and not dropout:
        functions |= flash_3("flash_attn_func", **options)
    return one_pass(backward, functions, tensors, Scoring(causal, window, softcap, dropout, state))


def starts(lengths: Sequence[int]) -> Tensor:
    return torch.tensor([0, *lengths]).cumsum(0).int()


def packed(backward: bool, lengths: Sequence[int], heads: Heads, causal: bool) -> Contest:
    rows, longest = starts(lengths), max(lengths)
    options: dict[str, Any] = {"causal": causal}
    for side in "qk":
        options |= {f"cu_seqlens_{side}": rows, f"max_seqlen_{side}": longest}

    def flash_2(*tensors: Tensor) -> Tensor:
        attend = torch.ops.aten._flash_attention_forward
        return attend(*tensors, rows, rows, longest, longest, 0.0, causal, False)[0]

    functions: Functions = {
        OURS: partial(flash.flash_attn_varlen_func, **options),
        "FlashAttention-2": flash_2,
        **flash_3("flash_attn_varlen_func", **options),
    }
    tensors = [randn(sum(lengths), *shape) for shape in heads.shapes()]
    return one_pass(backward, functions, tensors, Scoring(causal), lengths)


def block_sparse(backward: bool, length: int, heads: Heads, share: float) -> Contest:
    """Keeps the diagonal, and a random `share` of the other blocks of 128 by 128."""
    blocks = length // 128
    kept = (torch.rand(blocks, blocks) < share) | torch.eye(blocks, dtype=torch.bool)
    mask = create_block_mask(
        lambda _b, _h, i, j: kept[i // 128, j // 128], None, None, length, length, kept.device
    )
    lists = {"kv_num_blocks": mask.full_kv_num_blocks, "kv_indices": mask.full_kv_indices}
    functions: Functions = {
        OURS: partial(transposed, ck_tile.block_sparse_attention, **lists),
        "FlexAttention": partial(
            transposed, torch.compile(flex_attention, dynamic=False), block_mask=mask
        ),
    }
    tensors = [randn(1, count, length, d).transpose(1, 2) for count, d in heads.shapes()]
    scoring = Scoring(kept=kept.repeat_interleave(128, 0).repeat_interleave(128, 1))
    return one_pass(backward, functions, tensors, scoring)


def fp8(
    batch: int, length: int, heads: Heads, causal: bool, spread: float = 1, over_bf16: bool = False
) -> Contest:
    tensors = [randn(batch, length, *shape) for shape in heads.shapes()]
    tensors[0] *= spread
    narrow = [x.to(eight_bit_float()) for x in tensors]
    wide = [x.bfloat16() for x in narrow]
    ours: Any = partial(flash.flash_attn_func, causal=causal)
    functions = {OURS: ours, **flash_3("flash_attn_func", causal=causal)}
    contenders: Any = {name: partial(attend, *narrow) for name, attend in functions.items()}
    if over_bf16:
        contenders = {OURS: contenders[OURS], "our bf16": partial(ours, *wide)}
    sequences, scoring = list(zip(*wide, strict=True)), Scoring(causal)
    check = fp8_attention_check(sequences, scoring)
    return Contest(flops(sequences, scoring), contenders, lambda _, out: check(out))
