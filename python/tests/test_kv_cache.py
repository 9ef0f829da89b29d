"""flash-attention's functions over a KV cache."""

from contextlib import nullcontext

import ck_tile
import pytest
import torch
from ck_tile_attention import flash_attn_varlen_func, flash_attn_with_kvcache
from support import DEVICE, Recorder, assert_accurate, assert_equal, inputs, ints, randn, unfused


def rotated(x, cos, sin, first):
    cos, sin = (t[first : first + x.shape[0], None].float() for t in (cos, sin))
    a, b, rest = x.float().split([16, 16, 32], -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos, rest], -1).to(x.dtype)


@torch.no_grad()
@pytest.mark.parametrize("paged", [False, True])
def test_cache(paged):
    torch.manual_seed(0)
    q, k, v, used = randn(2, 3, 4, 64), randn(2, 3, 2, 64), randn(2, 3, 2, 64), [15, 70]
    angles = torch.rand(96, 16, device=DEVICE) * 6
    cos, sin = angles.cos().bfloat16(), angles.sin().bfloat16()
    where = ints([[7, 0, 3, 9, 5, 1], [2, 11, 4, 8, 6, 10]] if paged else [2, 0])
    caches = [randn(*((12, 16) if paged else (3, 96)), 2, 64) for _ in "kv"]
    options = {"block_table" if paged else "cache_batch_idx": where, "rotary_interleaved": False}
    out = flash_attn_with_kvcache(q, *caches, k, v, cos, sin, ints(used), causal=True, **options)
    for b, old in enumerate(used):
        keys, values = (x[where[b].long()].reshape(96, 2, 64)[: old + 3] for x in caches)
        torch.testing.assert_close(keys[old:], rotated(k[b], cos, sin, old))
        assert torch.equal(values[old:], v[b])
        seen = [x[None] for x in (rotated(q[b], cos, sin, old), keys, values)]
        assert_accurate(lambda *_, b=b: out[b], lambda *x: unfused(*x, True)[0][0], seen, False)


@torch.no_grad()
def test_variable_lengths_over_pages():
    q, k, v = inputs(1, 20, 64)
    pools = [x.view(4, 16, 2, 64).flip(0) for x in (k, v)]
    lengths, table = (ints([0, 20]), ints([0, 60]), 20, 60), ints([[3, 2, 1, 0]])
    out = flash_attn_varlen_func(q[0], *pools, *lengths, block_table=table)
    assert_accurate(
        lambda *_: out[None], lambda *x: unfused(*x)[0], [q, k[:, :60], v[:, :60]], False
    )


@torch.no_grad()
def test_deterministic_results_do_not_depend_on_the_batch():
    torch.manual_seed(0)
    q, pools = randn(73, 2, 64), [randn(70, 16, 1, 64) for _ in "kv"]
    table = torch.stack([torch.randperm(70) for _ in range(3)]).int().to(DEVICE)
    starts, keys = [0, 1, 71, 73], [1100, 90, 300]
    options = {"causal": True, "deterministic": True}
    lengths = (ints(starts), ints([0, 1100, 1190, 1490]), 70, 1100)
    out = flash_attn_varlen_func(q, *pools, *lengths, block_table=table, **options)
    for b, used in enumerate(keys):
        rows = slice(starts[b], starts[b + 1])
        alone = flash_attn_with_kvcache(
            q[None, rows], *pools, cache_seqlens=used, block_table=table[b, None], **options
        )
        assert torch.equal(alone[0], out[rows])


@torch.no_grad()
@pytest.mark.parametrize(("heads", "tokens", "rows"), [(4, 1, 1), (12, 3, 16)])
def test_mla_decode(heads, tokens, rows):
    torch.manual_seed(0)
    q, cache, used = randn(2, tokens, heads, 576), randn(160 // rows, rows, 1, 576), [5, 77]
    table = torch.randperm(len(cache), device=DEVICE).int().view(2, -1)
    out, lse = ck_tile.mla_decode(q, cache, table, ints(used), 576**-0.5)
    for b, length in enumerate(used):
        keys = cache[table[b].long()].view(1, -1, 1, 576)[:, :length]
        seen = [q[b : b + 1], keys, keys[..., :512]]
        assert_accurate(lambda *_, b=b: out[b], lambda *x: unfused(*x, True)[0][0], seen, False)
        exact = unfused(*(x.double() for x in seen), True)[1][0]
        torch.testing.assert_close(lse[b], exact, rtol=2e-3, atol=2e-3)
    traced = torch.compile(ck_tile.mla_decode, fullgraph=True, dynamic=True, backend="aot_eager")
    assert torch.equal(traced(q, cache, table, ints(used), 576**-0.5)[0], out)
    with pytest.raises(ValueError, match="kv_cache has shape"):
        ck_tile.mla_decode(q, cache[..., :512], table, ints(used), 1.0)


def cache_type():
    """The device's e4m3 type, which is the one that it does not refuse."""
    q = randn(1, 1, 1, 64)
    try:
        flash_attn_with_kvcache(q, *[q.to(torch.float8_e4m3fn)] * 2)
    except NotImplementedError as refusal:
        assert "is fp8_fnuz" in str(refusal)
        return torch.float8_e4m3fnuz
    return torch.float8_e4m3fn


@torch.no_grad()
@pytest.mark.parametrize("scales", [0.03, [0.02, 0.05]])
def test_fp8_cache_whose_keys_and_values_share_rows(scales):
    torch.manual_seed(0)
    q, new, used = randn(2, 2, 4, 64), [randn(2, 2, 2, 64) for _ in "kv"], [9, 70]
    k_descale = torch.tensor(scales, device=DEVICE)
    descales, table = [k_descale, k_descale * 1.5], torch.randperm(32).int().view(2, 16).to(DEVICE)
    caches = (randn(32, 2, 5, 128) * 20).to(cache_type()).transpose(1, 2).split(64, -1)
    options = {"block_table": table, "k_descale": descales[0], "v_descale": descales[1]}
    out = flash_attn_with_kvcache(q, *caches, *new, cache_seqlens=ints(used), **options)
    for b, old in enumerate(used):
        seen = []
        for cache, fresh, descale in zip(caches, new, descales, strict=True):
            rows, scale = cache.float()[table[b].long()].flatten(0, 1), descale.view(-1, 1)
            assert torch.equal(
                rows[old : old + 2], (fresh[b].float() / scale).to(cache.dtype).float()
            )
            seen.append((rows[: old + 2].double() * scale)[None])
        assert_accurate(
            lambda *_, b=b: out[b], lambda *x: unfused(*x)[0][0], [q[b, None], *seen], False
        )
    starts = ints([0, 2, 4]), ints([0, 11, 83])
    assert_equal(
        [flash_attn_varlen_func(q.flatten(0, 1), *caches, *starts, 2, 72, **options)],
        [out.flatten(0, 1)],
    )


@torch.no_grad()
def test_a_flat_list_of_rows():
    torch.manual_seed(0)
    q, new, caches = randn(2, 1, 4, 64), randn(2, 1, 2, 64), [randn(99, 1, 2, 64) for _ in "kv"]
    rows, starts = torch.randperm(99).int()[:80].to(DEVICE), ints([0, 13, 80])
    listed = {"kv_indptr": starts, "kv_indices": rows}
    out = flash_attn_with_kvcache(q, *caches, new, -new, cache_seqlens=starts.diff() - 1, **listed)
    for b, own in enumerate(rows.long().split([13, 67])):
        seen = [q[b, None], *(x[own, 0][None] for x in caches)]
        assert torch.equal(seen[2][0, -1], -new[b, 0])
        assert_accurate(lambda *_, b=b: out[b], lambda *x: unfused(*x)[0][0], seen, False)
    assert_equal([flash_attn_with_kvcache(q, *caches, **listed)], [out])
    again = flash_attn_varlen_func(
        q[:, 0], *caches, ints([0, 1, 2]), starts, 1, 80, kv_indices=rows
    )
    assert_equal([again], [out[:, 0]])


@torch.no_grad()
def test_misplaced_scales_and_lists_are_refused():
    q, one = randn(1, 1, 2, 64), torch.ones(1, device=DEVICE)
    for cache, bad in [
        (q, {"k_descale": one}),
        (q.to(cache_type()), {"v_descale": one.expand(3)}),
        (q, {"kv_indices": ints([0])}),
    ]:
        with pytest.raises(ValueError, match=next(iter(bad))):
            flash_attn_with_kvcache(q, cache, cache, **bad)


def test_a_refused_call_leaves_the_cache_alone():
    q, k, v = (x.detach() for x in inputs())
    new, before = torch.ones_like(k[:, :1]), k.clone()
    for bad in ({"alibi_slopes": torch.ones(1, device=q.device)}, {"num_splits": 1000}):
        with pytest.raises(ValueError, match="alibi_slopes|splits"):
            flash_attn_with_kvcache(q, k, v, new, new, cache_seqlens=5, **bad)
        assert torch.equal(k, before)


LAYOUTS = {
    "rows first": lambda x: x,
    "heads first": lambda x: x.transpose(1, 2).contiguous().transpose(1, 2),
    "slots last": lambda x: x.transpose(0, 1).contiguous().transpose(0, 1),
}


@torch.no_grad()
@pytest.mark.parametrize("slots", [None, [3, 0, 3]])
@pytest.mark.parametrize(
    "layout, splits", [("rows first", 2), ("heads first", 0), ("slots last", 1)]
)
def test_left_padding_is_not_seen(slots, layout, splits):
    q, first, used = randn(3, 2, 4, 64), [70, 0, 5], [140, 9, 150]
    caches = [LAYOUTS[layout](randn(4 if slots else 3, 150, 2, 64)) for _ in "kv"]
    for x in caches:
        x[3 if slots else 2, :5] = x[0 if slots else 1, 9:] = torch.nan
    slopes, sinks = torch.rand(3, 4, device=DEVICE) / 8, randn(4)
    out, lse = flash_attn_with_kvcache(
        q,
        *caches,
        cache_seqlens=ints(used),
        cache_leftpad=ints(first),
        cache_batch_idx=slots and ints(slots),
        causal=True,
        alibi_slopes=slopes,
        sinks=sinks,
        num_splits=splits,
        return_softmax_lse=True,
    )
    for b, slot in enumerate(slots or range(3)):
        seen = [q[b, None], *(x[slot, None, first[b] : used[b]] for x in caches), sinks]

        def plain(q, k, v, sinks, b=b):
            return unfused(q, k, v, True, alibi_slopes=slopes[b], sinks=sinks)

        assert_accurate(lambda *_, b=b: out[b, None], lambda *x: plain(*x)[0], seen, False)
        torch.testing.assert_close(
            lse[b], plain(*(x.float() for x in seen))[1][0], rtol=2e-3, atol=2e-3
        )


@torch.no_grad()
def test_appending_behind_left_padding_with_fp32_rotary_tables():
    q, k, v, first, used = (
        randn(2, 1, 4, 64),
        randn(2, 1, 2, 64),
        randn(2, 1, 2, 64),
        [4, 20],
        [15, 20],
    )
    angles = torch.rand(32, 16, device=DEVICE) * 6
    caches = [randn(2, 32, 2, 64) for _ in "kv"]
    out = flash_attn_with_kvcache(
        q,
        *caches,
        k,
        v,
        angles.cos(),
        angles.sin(),
        ints(used),
        None,
        ints(first),
        rotary_interleaved=False,
    )
    cos, sin = angles.cos().bfloat16(), angles.sin().bfloat16()
    for b, old in enumerate(used):
        keys, values = (x[b, first[b] : old + 1] for x in caches)
        torch.testing.assert_close(keys[-1:], rotated(k[b], cos, sin, old))
        seen = [x[None] for x in (rotated(q[b], cos, sin, old), keys, values)]
        assert_accurate(lambda *_, b=b: out[b], lambda *x: unfused(*x)[0][0], seen, False)


@torch.no_grad()
def test_bad_left_padding_gives_an_empty_or_a_void_sequence():
    # Each row is a slot, a first key, an end, and what O must be.
    rows = [(0, 2, 8, 1), (1, 9, 5, 0), (-1, 0, 5, 0), (1, 0, -1, 0), (1, 99, 16, 0)]
    rows += [(2, 0, 5, torch.nan), (1, -1, 5, torch.nan), (1, 3, 17, torch.nan)]
    slots, first, used, expected = zip(*rows, strict=True)
    k = randn(2, 16, 1, 64)
    lengths = ints(used), ints(slots), ints(first)
    out = flash_attn_with_kvcache(
        randn(len(rows), 1, 1, 64) * 0, k, k * 0 + 1, *[None] * 4, *lengths
    )
    wanted = out.new_tensor(expected)[:, None, None, None].expand_as(out)
    torch.testing.assert_close(out, wanted, equal_nan=True)


@torch.no_grad()
def test_slots_choose_rows_of_the_block_table():
    q, pools, table = (
        randn(2, 1, 2, 64),
        [randn(4, 16, 1, 64) for _ in "kv"],
        ints([[0, 1], [3, 2], [2, 0]]),
    )
    slots, used = ints([2, 1]), ints([20, 32])
    chosen = flash_attn_with_kvcache(q, *pools, cache_seqlens=used, block_table=table[slots])
    indirect = flash_attn_with_kvcache(
        q, *pools, cache_seqlens=used, cache_batch_idx=slots, block_table=table
    )
    assert_equal([indirect], [chosen])


def test_autograd_notices_an_append():
    q, k, v = (x.detach() for x in inputs(2, 1, 16))
    product = (randn(64).requires_grad_() * k).sum()
    flash_attn_with_kvcache(q, k, v, k[:, :1].clone(), v[:, :1].clone(), cache_seqlens=3)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_an_append_records_no_gradient():
    q, k, v = inputs(2, 1, 16)
    new = randn(2, 1, 2, 64).requires_grad_()
    for observer in (nullcontext(), Recorder()):
        with observer:
            out = flash_attn_with_kvcache(q, k.detach(), v.detach(), new, new, cache_seqlens=3)
        assert not out.requires_grad
