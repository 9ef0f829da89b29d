"""The probabilities that `return_attn_probs` gives with dropout.

The kernels never store them, so they are found again from the scores and the kernel's LSE. That
takes memory for every score, and is meant for tests.
"""

import torch
from ck_tile._attention import Attention, DropoutMask
from torch import Tensor


def unpack(x: Tensor, cu_seqlens: Tensor | None, longest: int) -> tuple[Tensor, Tensor]:
    """[batch, rows, ...] from sequences that may lie end to end, and their lengths."""
    if cu_seqlens is None:
        return x, torch.full((x.shape[0],), x.shape[1], device=x.device)
    rows = cu_seqlens[:-1, None] + torch.arange(longest, device=x.device)
    # Rows past a sequence's end are hidden later, so any row will do for them.
    padded = torch.cat([x, x.new_zeros((1, *x.shape[1:]))])
    return padded[rows.clamp(0, x.shape[0])], cu_seqlens.diff()


def signed_probabilities(call: Attention, lse: Tensor) -> Tensor:
    """[batch, heads, queries, keys], negative where dropped and 0 where hidden, with no rescale."""
    assert call.dropout_state is not None
    q, queries = unpack(call.q.detach().float(), call.cu_seqlens_q, call.max_seqlen_q)
    k, keys = unpack(call.k.detach().float(), call.cu_seqlens_k, call.max_seqlen_k)
    lse, _ = unpack(lse.detach().mT, call.cu_seqlens_q, call.max_seqlen_q)
    k = k.repeat_interleave(q.shape[2] // k.shape[2], 2)
    with torch.autocast(q.device.type, enabled=False):
        scores = torch.einsum("bihd,bjhd->bhij", q, k) * (call.scale or q.shape[-1] ** -0.5)
    if call.softcap > 0:
        scores = call.softcap * torch.tanh(scores / call.softcap)

    i, j = (
        torch.arange(q.shape[1], device=q.device)[:, None],
        torch.arange(k.shape[1], device=q.device),
    )
    queries, keys = queries[:, None, None, None], keys[:, None, None, None]
    ahead = j - i - (keys - queries)
    if call.alibi_slopes is not None:
        scores = scores - call.alibi_slopes.detach()[..., None, None] * ahead.abs()
    is_visible = (i < queries) & (j < keys)
    if call.left >= 0:
        is_visible = is_visible & (-ahead <= call.left)
    if call.right >= 0:
        is_visible = is_visible & (ahead <= call.right)

    (kept,) = DropoutMask(
        dropout_state=call.dropout_state, dropout_p=call.dropout_p, shape=list(scores.shape)
    )()
    dtype = torch.float32 if call.q.element_size() == 1 else call.q.dtype
    p = torch.exp(scores - lse.mT[..., None])
    # A dropped probability must not round to -0, which would compare as kept.
    least = torch.finfo(dtype).tiny * (torch.finfo(dtype).eps if dtype == torch.float16 else 1)
    return torch.where(is_visible, torch.where(kept, p, -p.clamp(min=least)), 0).to(dtype)
