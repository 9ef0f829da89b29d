"""`scaled_dot_product_attention` against PyTorch's unfused one."""

import pytest
import torch
import torch.nn.functional as F
from ck_tile import scaled_dot_product_attention
from support import DEVICE, Recorder, assert_accurate, randn
from torch.nn.attention import SDPBackend, sdpa_kernel

SHAPES = [(2, 3, 9, 32), (2, 3, 12, 32), (2, 3, 12, 32)]


def pytorchs(*tensors, **options):
    with sdpa_kernel(SDPBackend.MATH):
        return F.scaled_dot_product_attention(*tensors, **options)


def floats(shapes):
    return [randn(*shape, dtype=torch.float32) for shape in shapes]


def assert_matches(tensors, **options):
    assert_accurate(
        lambda *x: scaled_dot_product_attention(*x, **options),
        lambda *x: pytorchs(*x, **options),
        tensors,
    )


@pytest.mark.parametrize(
    "shapes, options",
    [
        (SHAPES, {"is_causal": True, "scale": 0.3}),
        ([(1, 4, 12, 32), (1, 2, 5, 32), (1, 2, 5, 8)], {"is_causal": True, "enable_gqa": True}),
        ([(1, 6, 4, 16), (1, 2, 5, 16), (1, 3, 5, 16)], {"enable_gqa": True}),
        ([(7, 13), (5, 13), (5, 3)], {}),
        ([(2, 7, 16), (2, 5, 16), (5, 16)], {}),
        ([(2, 1, 2, 7, 16), (3, 1, 5, 16), (2, 3, 2, 5, 16)], {}),
        ([(1, 1, 7, 16), (2, 3, 5, 16), (2, 3, 5, 16)], {}),
    ],
)
def test_shapes(shapes, options):
    assert_matches(floats(shapes), **options)


@pytest.mark.parametrize(
    "shape", [(9, 12), (12,), (9, 1), (2, 1, 1, 12), (3, 9, 12), (2, 3, 9, 12)]
)
def test_masks_broadcast(shape):
    q, k, v, bias = floats([*SHAPES, shape])
    assert_matches([q, k, v], attn_mask=bias > -0.5)
    if shape[-1] > 1:  # Otherwise its exact gradient is 0, which is no measure of an error.
        assert_matches([q, k, v, bias])


def test_a_mask_beside_two_batch_dimensions():
    assert_matches(floats([(2, 3, 1, 4, 16)] * 3 + [(3, 1, 4, 4)]))


def test_the_gradient_of_a_bf16_mask():
    assert_matches([randn(*shape) for shape in [*SHAPES, (1, 3, 9, 12)]])


def test_a_row_that_sees_nothing_gets_zeros():
    mask = torch.ones(9, 12, dtype=torch.bool, device=DEVICE)
    mask[4] = False
    q, k, v = (x.requires_grad_() for x in floats(SHAPES))
    out = scaled_dot_product_attention(q, k, v, mask)
    out.sum().backward()
    assert not out[:, :, 4].any() and not q.grad[:, :, 4].any() and k.grad.isfinite().all()


def test_the_lowest_fp32_values_stay_finite_beside_bf16():
    q, k, v = (randn(*shape) for shape in SHAPES)
    mask = torch.full((9, 12), torch.finfo(torch.float32).min, device=DEVICE)
    mask[:, 6:] = -torch.inf
    mean = v[:, :, :6].float().mean(2, keepdim=True).expand(2, 3, 9, 32).bfloat16()
    torch.testing.assert_close(
        scaled_dot_product_attention(q, k, v, mask), mean, rtol=2**-6, atol=2**-7
    )


def test_a_repeated_mask_is_not_made_dense():
    mask = (randn(12) > 0).expand(2, 3, 9, 12)
    with Recorder() as recorder:
        scaled_dot_product_attention(*floats(SHAPES), mask)
    assert recorder.calls[0][1]["bias"].shape == (1, 1, 1, 12)


@pytest.mark.regression
def test_a_causal_bias_chooses_the_corner():
    from torch.nn.attention.bias import causal_lower_right

    mask = torch.ones(9, 12, dtype=torch.bool, device=DEVICE).tril(3)
    assert_accurate(
        lambda *x: scaled_dot_product_attention(*x, causal_lower_right(9, 12)),
        lambda *x: pytorchs(*x, mask),
        floats(SHAPES),
    )


def test_the_output_lies_as_the_query_does():
    q, k, v = floats(SHAPES)
    for query in (q, q.transpose(1, 2).contiguous().transpose(1, 2)):
        assert scaled_dot_product_attention(query, k, v).stride() == query.stride()


def test_dropout():
    q, k, v = floats(SHAPES)
    weights = scaled_dot_product_attention(q * 0, k, torch.eye(12, device=DEVICE), dropout_p=0.5)
    assert set((weights * 6).round(decimals=3).flatten().tolist()) == {0, 1}
    assert not scaled_dot_product_attention(q, k, v, dropout_p=1.0).any()


def test_refusals_name_the_argument():
    q, k, v = floats(SHAPES)
    for message, arguments in {
        "^attn_mask has shape": (q, k, v, randn(9, 11)),
        "^attn_mask is torch.int64": (q, k, v, randn(9, 12).long()),
        "^key has 2 heads": (q, k[:, :2], v[:, :2]),
        "^value must be": (q, k, v[0, 0, 0]),
    }.items():
        with pytest.raises(ValueError, match=message):
            scaled_dot_product_attention(*arguments)


def test_wide_heads():
    tensors = [randn(1, 2, 40, 512), randn(1, 2, 50, 512), randn(1, 2, 50, 384)]
    try:
        assert_matches(tensors, is_causal=True)
    except NotImplementedError as refusal:
        assert "instance serves" in str(refusal)
        pytest.skip("this build has no kernels for heads over 256")
