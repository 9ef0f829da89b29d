"""`attn_implementation="ck_tile"` for Hugging Face's transformers."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ._attention import Attention, as_bias, attend, draw_dropout_state, scale_of
from ._transformers_mask import Mask, build_mask


def attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | Mask | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    sliding_window: int | None = None,
    is_causal: bool | None = None,
    position_bias: Tensor | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    if options.get("output_attentions"):
        raise NotImplementedError('output_attentions needs attn_implementation="eager"')
    if isinstance(attention_mask, Mask):
        mask = attention_mask
    elif attention_mask is not None:
        if attention_mask.dim() != 4:
            raise ValueError(
                f"attention_mask has shape {list(attention_mask.shape)} when it reaches attention; "
                "it must come from transformers' mask functions, or have four dimensions"
            )
        mask = Mask(scores=attention_mask[..., : key.shape[2]])
    else:
        is_causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
        side = -1 if sliding_window is None else sliding_window - 1
        mask = Mask(left=side, right=0 if is_causal else side)
    if options.get("cu_seq_lens_q") is not None and mask.real_keys is None and mask.scores is None:
        mask = replace(
            mask,
            cu_seqlens_q=options["cu_seq_lens_q"].int(),
            cu_seqlens_k=options["cu_seq_lens_k"].int(),
            max_seqlen_q=options["max_length_q"],
            max_seqlen_k=options["max_length_k"],
        )

    bias = mask.scores
    if position_bias is not None:
        if mask.cu_seqlens_q is not None:
            raise NotImplementedError("position_bias cannot be combined with packed sequences")
        mask = mask.with_padding_in_scores()
        bias = position_bias
        if mask.scores is not None:
            bias = bias + as_bias(mask.scores, bias)
    q, k, v = (x.transpose(1, 2) for x in (query, key, value))
    if mask.cu_seqlens_q is not None:
        q, k, v = (x.flatten(0, 1) for x in (q, k, v))
    call = Attention(
        q=q,
        k=k,
        v=v,
        bias=bias,
        sinks=s_aux,
        scale=scale_of(scaling),
        softcap=softcap or 0.0,
        dropout_p=dropout,
        dropout_state=draw_dropout_state(q, dropout),
        left=mask.left,
        right=mask.right,
        top_left=mask.top_left,
        query_ends=mask.query_ends,
        key_starts=mask.key_starts,
        key_ends=mask.key_ends,
        cu_seqlens_q=mask.cu_seqlens_q,
        cu_seqlens_k=mask.cu_seqlens_k,
        max_seqlen_q=mask.max_seqlen_q,
        max_seqlen_k=mask.max_seqlen_k,
    )
    out = attend(call)[0]
    if mask.cu_seqlens_q is not None:
        out = out.unflatten(0, (query.shape[0], query.shape[2]))
    return out, None


def register_transformers() -> None:
    """Makes `attn_implementation="ck_tile"` work in transformers' models."""
    from transformers import AttentionInterface, AttentionMaskInterface

    AttentionInterface.register("ck_tile", attention)
    AttentionMaskInterface.register("ck_tile", build_mask)
