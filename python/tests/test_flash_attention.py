"""flash-attention's functions, apart from the KV cache."""

import pytest
import torch
from ck_tile_attention import (
    flash_attn_backward,
    flash_attn_func,
    flash_attn_kvpacked_func,
    flash_attn_qkvpacked_func,
    flash_attn_varlen_func,
    flash_attn_varlen_kvpacked_func,
    flash_attn_varlen_qkvpacked_func,
    flash_attn_with_kvcache,
)
from support import (
    DEVICE,
    assert_accurate,
    assert_equal,
    inputs,
    ints,
    randn,
    scores_of,
    unfused,
    with_gradients,
)
from torch.utils.checkpoint import checkpoint


@pytest.mark.parametrize(
    "d, dtype, options",
    [
        (128, torch.bfloat16, {}),
        (128, torch.bfloat16, {"causal": True}),
        (64, torch.bfloat16, {"window_size": (20, 3), "softcap": 2.0}),
        (64, torch.float16, {"alibi_slopes": 1}),
        (59, torch.bfloat16, {"window_size": torch.tensor([30, 5])}),
        (32, torch.float32, {"causal": True}),
    ],
)
def test_values_and_gradients(d, dtype, options):
    if "alibi_slopes" in options:
        options = {"alibi_slopes": torch.linspace(0.01, 0.3, 8, device=DEVICE).view(2, 4)}
    assert_accurate(
        lambda *x: flash_attn_func(*x, **options),
        lambda *x: unfused(*x, **options)[0],
        inputs(d=d, dtype=dtype),
    )


def test_lse_has_a_gradient():
    def mixed(out, lse, *_):
        return out * lse.transpose(1, 2)[..., None].to(out.dtype)

    assert_accurate(
        lambda *x: mixed(*flash_attn_func(*x, return_attn_probs=True)),
        lambda *x: mixed(*unfused(*x)),
        inputs(),
    )


def test_variable_lengths():
    def plain(q, k, v):
        parts = zip(q.split([30, 40]), k.split([55, 45]), v.split([55, 45]), strict=True)
        return torch.cat([unfused(*(x[None] for x in part), True)[0][0] for part in parts])

    lengths = ints([0, 30, 70]), ints([0, 55, 100]), 40, 55
    assert_accurate(
        lambda *x: flash_attn_varlen_func(*x, *lengths, causal=True),
        plain,
        [x[0] for x in inputs(1, 70, 100)],
    )


def test_a_negative_scale_negates_the_scores():
    assert_accurate(
        lambda *x: flash_attn_func(*x, softmax_scale=-0.125, causal=True),
        lambda q, k, v: unfused(-q, k, v, True)[0],
        inputs(),
    )


def assert_filled_outside(padded, tight, rows, value):
    outside = torch.ones(len(padded), dtype=torch.bool, device=DEVICE)
    outside[rows] = False
    torch.testing.assert_close(padded[rows], tight)
    assert (padded[outside] == value).all()


@pytest.mark.usefixtures("nan_in_new_tensors")
@pytest.mark.parametrize("first", [0, 5])
def test_rows_outside_every_sequence_are_zeros(first):
    def run(q, k, v, d_out, shift):
        leaves = [x.detach().requires_grad_() for x in (q, k, v)]
        lengths = ints([0, 30, 80]) + shift, ints([0, 55, 100]) + shift, 50, 55
        out, lse, _ = flash_attn_varlen_func(*leaves, *lengths, return_attn_probs=True)
        return [lse.T, out, *torch.autograd.grad(out, leaves, d_out)]

    q, k, v = (x[0].detach() for x in inputs(1, 96, 120))
    d_out, queries, keys = randn(*q.shape), slice(first, first + 80), slice(first, first + 100)
    padded = run(q, k, v, d_out, first)
    tight = run(q[queries], k[keys], v[keys], d_out[queries], 0)
    rows, values = [queries] * 3 + [keys] * 2, [-torch.inf, 0, 0, 0, 0]
    for output in zip(padded, tight, rows, values, strict=True):
        assert_filled_outside(*output)


@torch.no_grad()
@pytest.mark.usefixtures("nan_in_new_tensors")
def test_rows_outside_every_sequence_are_zeros_over_pages():
    q, k, v = inputs(1, 32, 64)
    rest = [*(x.view(4, 16, 2, 64) for x in (k, v)), ints([0, 20]), ints([0, 60]), 20, 60]
    options = {"block_table": ints([[3, 2, 1, 0]]), "return_attn_probs": True}
    padded, tight = (flash_attn_varlen_func(x, *rest, **options) for x in (q[0], q[0, :20]))
    assert_filled_outside(padded[0], tight[0], slice(20), 0)
    assert_filled_outside(padded[1].T, tight[1].T, slice(20), -torch.inf)


def dropped(q, k, v):
    return flash_attn_func(q, k, v, 0.3, deterministic=True)


def test_dropout_follows_the_generator_and_checkpoints():
    tensors, results = inputs(), []
    for run in (dropped, dropped, lambda *x: checkpoint(dropped, *x, use_reentrant=False)):
        torch.manual_seed(5)
        results.append(with_gradients(run(*tensors), tensors))
    for first, *others in zip(*results, strict=True):
        assert all(torch.equal(first, other) for other in others)
    assert not torch.equal(dropped(*tensors), dropped(*tensors))


def test_refusals_name_the_argument():
    q, k, v = inputs()
    calls = {
        "^k is torch.float16": lambda: flash_attn_func(q, k.half(), v),
        "^v has shape": lambda: flash_attn_func(q, k, v[:, 1:]),
        "^q has shape": lambda: flash_attn_func(q[0], k, v),
        "heads_k is 2": lambda: flash_attn_func(q[:, :, :3], k, v),
        "^dropout_p": lambda: flash_attn_func(q, k, v, 1.0),
        "^q is torch.float64": lambda: flash_attn_func(q.double(), k.double(), v.double()),
        "scale is nan": lambda: flash_attn_func(q, k, v, softmax_scale=torch.nan),
        "^sinks has shape": lambda: flash_attn_func(q, k, v, sinks=randn(3)),
        "^qkv has shape": lambda: flash_attn_qkvpacked_func(torch.stack([k, v], 2)),
        "head_dim_v is 520": lambda: flash_attn_func(*inputs(1, 1, 1, 520)),
        "^cu_seqlens_q is torch.int64": lambda: flash_attn_varlen_func(
            q[0], k[0], v[0], ints([0, 70]).long(), ints([0, 90]), 70, 90
        ),
    }
    for message, call in calls.items():
        with pytest.raises((ValueError, NotImplementedError), match=message):
            call()


def test_missing_gradients_raise():
    q, k, v = inputs()
    (d_q,) = torch.autograd.grad(flash_attn_func(q, k, v).sum(), q, create_graph=True)
    for result in (d_q, flash_attn_with_kvcache(q, k, v)):
        with pytest.raises(NotImplementedError, match="no gradient"):
            result.sum().backward()


def test_a_scale_of_zero_gives_the_mean_value():
    assert_accurate(
        lambda *x: flash_attn_func(*x, softmax_scale=0.0),
        lambda q, k, v: unfused(q * 0, k, v)[0],
        inputs(1, 5, 20),
        gradients=False,
    )


def test_sinks_have_a_gradient():
    assert_accurate(
        lambda *x: flash_attn_func(*x[:3], causal=True, sinks=x[3]),
        lambda *x: unfused(*x[:3], True, sinks=x[3])[0],
        [*inputs(2, 40, 30, 32, torch.float32), randn(4, dtype=torch.float32) + 2],
    )


@pytest.mark.parametrize("varlen", [False, True])
@pytest.mark.parametrize("count", [2, 3])
def test_packed_functions_match_the_plain_ones(varlen, count):
    rows = (50,) if varlen else (2, 25)
    q, packed = randn(*rows, 2, 64).requires_grad_(), randn(*rows, count, 2, 64).requires_grad_()
    sinks, starts = randn(2).requires_grad_(), ints([0, 20, 50])
    lengths = (starts, starts, 30, 30) if varlen else ()
    options = (0.2, 0.1, True, (9, -1), 3.0, torch.rand(2, device=DEVICE), True)
    leaves = [packed, sinks] if count == 3 else [q, packed, sinks]

    def run(function, *arguments):
        torch.manual_seed(2)
        return with_gradients(function(*arguments, *options, sinks=sinks), leaves)

    if count == 3:
        function = flash_attn_varlen_qkvpacked_func if varlen else flash_attn_qkvpacked_func
        results = run(function, packed, *lengths[1:3])
    else:
        function = flash_attn_varlen_kvpacked_func if varlen else flash_attn_kvpacked_func
        results = run(function, q, packed, *lengths)
    plain = flash_attn_varlen_func if varlen else flash_attn_func
    assert_equal(results, run(plain, *[q, *packed.unbind(-3)][-3:], *lengths))


def test_returned_probabilities_show_what_dropout_kept():
    tensors, slopes = inputs(2, 50, 60), torch.rand(4, device=DEVICE) / 20
    options = {"window_size": (30, 4), "softcap": 3.0, "alibi_slopes": slopes}

    def run(*x):
        torch.manual_seed(3)
        return flash_attn_func(*x, 0.25, return_attn_probs=True, **options)

    signed = run(*tensors)[2]
    exact = scores_of(*(x.double() for x in tensors[:2]), **options).softmax(-1)
    torch.testing.assert_close(signed.abs().double(), exact, rtol=2**-7, atol=0)
    assert float((signed < 0).sum() / (exact > 0).sum()) == pytest.approx(0.25, abs=0.02)
    factors = (signed >= 0) / 0.75
    assert_accurate(
        lambda *x: run(*x)[0], lambda *x: unfused(*x, factors=factors, **options)[0], tensors
    )


def test_returned_probabilities_of_variable_lengths():
    q, k, v = (x[0] for x in inputs(1, 30, 45, 32, torch.float32))
    lengths = ints([0, 10, 30]), ints([0, 25, 45]), 20, 25
    out, _, signed = flash_attn_varlen_func(
        q, k, v, *lengths, 0.5, causal=True, return_attn_probs=True
    )
    assert signed.shape == (2, 4, 20, 25)
    assert not signed[0, :, 10:].any() and not signed[1, :, :, 20:].any()
    for p, rows, values in zip(signed, out.split([10, 20]), v.split([25, 20]), strict=True):
        kept = 2 * p[:, : len(rows), : len(values)].relu()
        expected = torch.einsum("hij,jhd->ihd", kept, values.repeat_interleave(2, 1))
        torch.testing.assert_close(rows, expected, rtol=1e-4, atol=1e-4)


def test_gradients_of_some_keys_add_up():
    q, k, v = tensors = inputs(1, 20, 40, 32, torch.float32)
    sinks = randn(4, dtype=torch.float32).requires_grad_()
    out, lse, _ = flash_attn_func(q, k, v, return_attn_probs=True, sinks=sinks)
    d_out = torch.randn_like(out)
    d_q, d_k, d_v, d_sinks = torch.autograd.grad(out, [*tensors, sinks], d_out)
    with torch.no_grad():
        first = flash_attn_backward(d_out, q, k[:, :15], v[:, :15], out, lse)
        second = flash_attn_backward(d_out, q, k[:, 15:], v[:, 15:], out, lse, sinks=sinks)
    joined = [
        first[0] + second[0],
        *(torch.cat([first[i], second[i]], 1) for i in (1, 2)),
        second[3],
    ]
    torch.testing.assert_close(joined, [d_q, d_k, d_v, d_sinks], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.transpose(1, 3).contiguous().transpose(1, 3),
        lambda x: torch.nn.functional.pad(x, (1, 0))[..., 1:],
        lambda x: x.transpose(0, 2).contiguous().transpose(0, 2),
        lambda x: torch._neg_view(-x),
    ],
    ids=["columns apart", "misaligned", "heads first", "negated"],
)
def test_strides_do_not_matter(view):
    tensors = inputs(2, 9, 12, 128)
    results = [flash_attn_func(*x, deterministic=True) for x in (tensors, map(view, tensors))]
    assert_equal(*(with_gradients(out, tensors) for out in results))


@pytest.mark.usefixtures("nan_in_new_tensors")
@pytest.mark.parametrize("sizes", [(0, 3, 3), (2, 0, 3), (2, 3, 0)])
def test_empty_tensors_give_zeros(sizes):
    tensors = inputs(*sizes)
    results = with_gradients(flash_attn_func(*tensors), tensors)
    assert_equal(results, [torch.zeros_like(x) for x in (tensors[0], *tensors)])


def test_fp8_gives_bf16():
    for dtype in (torch.float8_e4m3fn, torch.float8_e4m3fnuz):
        tensors = [x.detach().to(dtype) for x in inputs(1, 20, 90, 128)]
        try:
            out = flash_attn_func(*tensors)
        except NotImplementedError as refusal:
            assert "a format that" in str(refusal)
            continue
        q, k, v = (x.double() for x in tensors)
        exact = unfused(q, k, v)[0]
        # Rounding to e4m3 changes a probability by at most 1/16 of itself.
        bound = unfused(q, k, v.abs())[0] / 16 + 2**-8 * exact.abs()
        assert out.dtype == torch.bfloat16 and ((out - exact).abs() <= bound).all()
        return
    pytest.skip("this device has no fp8")
