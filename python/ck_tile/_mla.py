"""Decoding with multi-head latent attention."""

from torch import Tensor

from ._attention import CachedAttention, like_cache, scale_of

#: The columns of a cached row, and how many of the first are also its value.
KEY_COLUMNS, VALUE_COLUMNS = 576, 512


def mla_decode(
    q: Tensor,
    kv_cache: Tensor,
    block_table: Tensor,
    cache_seqlens: Tensor,
    softmax_scale: float | None = None,
    *,
    num_splits: int = 0,
    deterministic: bool = False,
) -> tuple[Tensor, Tensor]:
    """O and LSE over a paged cache whose keys hold their values. There is no gradient.

    `q` is [batch, tokens, heads, 576] and `kv_cache` [pages, rows, 1, 576]. The tokens are each
    sequence's last, under a causal mask. O is [batch, tokens, heads, 512], and LSE is
    [batch, heads, tokens].
    """
    for name, x, shape in (
        ("q", q, "batch, tokens, heads"),
        ("kv_cache", kv_cache, "pages, rows, 1"),
    ):
        if x.dim() != 4 or x.shape[-1] != KEY_COLUMNS:
            raise ValueError(f"{name} has shape {list(x.shape)}; it must be [{shape}, 576]")
    if kv_cache.stride(-1) != 1:
        raise ValueError("kv_cache's last dimension must be dense")
    return CachedAttention(
        q=like_cache(kv_cache, q),
        k_cache=kv_cache,
        v_cache=kv_cache[..., :VALUE_COLUMNS],
        block_table=block_table,
        cache_seqlens=cache_seqlens,
        scale=scale_of(softmax_scale),
        right=0,
        num_splits=num_splits,
        deterministic=deterministic,
    )()
