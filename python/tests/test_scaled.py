"""Block-scaled fp8 and MX: `scaled_linear`, and `QuantizedWeight`s that quantise activations."""

import io
import math

import pytest
import torch
import torch.nn.functional as F
from ck_tile import (
    QuantizedWeight,
    fused_moe,
    grouped_mm,
    linear,
    moe_route,
    quantize,
    scaled_linear,
)
from support import DEVICE, Recorder, assert_accurate, assert_equal, ints, randn

OCP = torch.float8_e4m3fn
E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
FORMATS = ["fp8_block", "mxfp8"]


def exactly(values, scales, block_rows=1):
    """In fp64."""
    if values.dtype == torch.uint8:
        table = torch.tensor([*E2M1, *(-x for x in E2M1)], device=DEVICE)
        values = table[torch.stack([values & 15, values >> 4], -1).flatten(-2).long()]
    if scales.dtype == torch.uint8:
        scales = (2.0 ** (scales.double() - 127)).repeat_interleave(32, -1)
    else:
        scales = scales.double().repeat_interleave(block_rows, -2).repeat_interleave(128, -1)
    return values.double() * scales[..., : values.shape[-2], : values.shape[-1]]


def rounded(x, format):
    """The activations that a product with such weights sees."""
    scaling = "mx" if format == "mxfp8" else "block_1x128"
    return exactly(*quantize(x.bfloat16().float(), "fp8", scaling))


def checkpoint(format, *shape):
    *experts, n, k = shape
    values = randn(*shape).to(OCP)
    values[..., 0, :2] = torch.tensor([-0.0, 448]).to(OCP)  # Neither is a number in FNUZ.
    if format == "mxfp8":
        scales = torch.randint(120, 124, (*experts, n, -(-k // 32)), device=DEVICE).byte()
    else:
        scales = torch.rand(*experts, -(-n // 128), -(-k // 128), device=DEVICE) / 16 + 1 / 128
    return {"weight": values, "weight_scale_inv": scales}


def loaded(format, *shape):
    tensors = checkpoint(format, *shape)
    return QuantizedWeight.from_checkpoint(format, tensors), exactly(*tensors.values(), 128)


def assert_product(got, x, w, bias=0):
    """One rounding of the result, and sums in the 14 bits that Hopper's fp8 instructions keep."""
    exact = x @ w.mT + bias
    sums = 2**-11 if DEVICE.type == "cuda" and not torch.version.hip else 2**-18
    bound = torch.finfo(got.dtype).eps / 2 * exact.abs() + sums * (x.abs() @ w.abs().mT + 1e-3)
    assert got.shape == exact.shape
    assert ((got - exact).abs() <= bound).all()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("n, k", [(136, 288), (5, 133)])
def test_linear_quantises_x_by_the_definition(format, n, k):
    weight, exact = loaded(format, n, k)
    assert weight.shape == (n, k)
    assert_equal([weight.dequantize()], [exact.float().bfloat16()])
    x, bias = (
        randn(2, 3, k) * 2.0 ** torch.arange(k, device=DEVICE).div(40).int().bfloat16(),
        randn(n),
    )
    assert_product(linear(x, weight, bias), rounded(x, format), exact, bias.double())
    assert linear(x[:0], weight).shape == (0, 3, n)


def test_fp16_with_mx_is_rounded_once():
    x, w = (quantize(randn(rows, 64), "fp4", "mx") for rows in (3, 8))
    bias = randn(8, dtype=torch.float16)
    y = scaled_linear(*x, *w, bias, dtype=torch.float16)
    assert y.dtype == torch.float16
    assert_product(y, exactly(*x), exactly(*w), bias.double())


@pytest.mark.parametrize("rows, k", [(7, 134), (260, 160)])
@pytest.mark.parametrize("type, scaling", [("fp8", "block_1x128"), ("fp8", "mx"), ("fp4", "mx")])
def test_scaled_linear_takes_what_quantize_gives(type, scaling, rows, k):
    x = quantize(randn(1, rows, k).float(), type, scaling)
    w = quantize(randn(24, k).float(), type, scaling.replace("1x", "128x"))
    for dtype in (torch.bfloat16, torch.float32):
        assert_product(scaled_linear(*x, *w, dtype=dtype), exactly(*x), exactly(*w, 128))
    turned = [each.mT.contiguous().mT for each in (*x, *w)]
    assert_equal([scaled_linear(*turned)], [scaled_linear(*x, *w)])


@pytest.mark.parametrize("format", FORMATS)
def test_groups(format, nan_in_new_tensors):
    weight, exact = loaded(format, 3, 24, 160)
    x, offs = randn(9, 160), ints([2, 2, 7])
    parts = quantize(x, "fp8", "mx" if format == "mxfp8" else "block_1x128")
    tensors = checkpoint(format, 3, 24, 160).values()
    for y, w in [
        (grouped_mm(x, weight, offs), exact),
        (scaled_linear(*parts, *tensors, offs=offs, dtype=torch.float32), exactly(*tensors, 128)),
    ]:
        assert_product(y[:2], exactly(*parts)[:2], w[0])
        assert_product(y[2:7], exactly(*parts)[2:7], w[2])
        assert not y[7:].any()
    assert_product(linear(x, weight[1]), exactly(*parts), exact[1])


def test_gradients_pass_the_quantiser():
    weight, exact = loaded("fp8_block", 24, 40)

    def plain(x, bias):
        seen = x + (rounded(x.detach(), "fp8_block") - x).detach().to(x.dtype)
        return F.linear(seen, exact.to(x.dtype), bias)

    assert_accurate(lambda x, bias: linear(x, weight, bias), plain, [randn(3, 40), randn(24)])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("dense", [None, 0, 1])
def test_experts_are_the_two_products(format, dense):
    layers = [loaded(format, 4, 288, 160), loaded(format, 4, 160, 144)]
    x, (weights, ids) = randn(5, 160), moe_route(randn(5, 4), 2)
    ids[1, 0] = -1
    ws = [w.dequantize() if i == dense else w for i, (w, _) in enumerate(layers)]
    got = fused_moe(x, *ws, weights, ids)

    def product(i, rows):
        w = ws[i].double() if i == dense else layers[i][1]
        seen = rows.double() if i == dense else rounded(rows, format)
        return torch.einsum("tsk,tsnk->tsn", seen, w[ids]).bfloat16().double()

    gate, up = product(0, x[:, None].expand(5, 2, 160)).chunk(2, -1)
    results = product(1, (F.silu(gate) * up).bfloat16())
    expected = (results * (weights * (ids >= 0))[..., None]).sum(1)
    # Quantising in other blocks, or not at all, would be wrong by 2% or more.
    assert (got - expected).norm() < 0.005 * expected.norm()


def test_a_nan_stays_in_its_row_or_column():
    tensors = checkpoint("fp8_block", 8, 32)
    tensors["weight"].view(torch.uint8)[3, 5] = 0x7F  # NaN
    x = randn(4, 32)
    x[1, 2] = math.inf
    y = linear(x, QuantizedWeight.from_checkpoint("fp8_block", tensors))
    rows, columns = (torch.arange(n, device=DEVICE) for n in y.shape)
    assert_equal([y.isnan()], [(rows[:, None] == 1) | (columns == 3)])


def test_saving_vmap_and_meta():
    weight, _ = loaded("fp8_block", 8, 32)
    x = randn(2, 3, 32)
    expected = linear(x, weight)
    torch.save(weight, file := io.BytesIO())
    file.seek(0)
    assert_equal([linear(x, torch.load(file, weights_only=True))], [expected])
    with Recorder() as recorder:
        assert_equal([torch.vmap(lambda rows: linear(rows, weight))(x)], [expected])
    assert len(recorder.calls) == 1
    assert linear(x.to("meta"), weight.to("meta")).shape == expected.shape


@pytest.mark.regression
def test_compile_and_export():
    weights = [loaded("fp8_block", *shape)[0] for shape in [(32, 32), (2, 64, 32), (2, 32, 32)]]

    class Model(torch.nn.Module):
        def forward(self, x, weights):
            parts = quantize(x.detach(), "fp4", "mx")
            y = linear(x, weights[0]) + scaled_linear(*parts, *parts).sum()
            return y + fused_moe(x.detach(), *weights[1:], *moe_route(x.detach()[:, :2], 1))

    x = randn(5, 32).requires_grad_()
    expected = Model()(x, weights)
    compiled = torch.compile(Model(), backend="aot_eager", fullgraph=True, dynamic=True)(x, weights)
    exported = torch.export.export(Model(), (x, weights)).module()(x, weights)
    assert_equal([compiled, exported], [expected] * 2)
    assert_equal(*(torch.autograd.grad(y.sum(), x) for y in (compiled, expected)))


def test_refusals_name_the_argument():
    tensors = checkpoint("fp8_block", 136, 160)
    w, scales = tensors.values()
    x, mx = quantize(randn(3, 160), "fp8", "block_1x128"), quantize(randn(3, 160), "fp8", "mx")
    odd = [loaded("fp8_block", 2, *shape)[0] for shape in [(16, 24), (24, 8)]]

    def load(format="fp8_block", **changes):
        return QuantizedWeight.from_checkpoint(format, tensors | changes)

    for message, call in [
        ("has no 'weight_scale_inv'", lambda: load(weight_scale_inv=None)),
        ("weight is torch.float32", lambda: load(weight=w.float())),
        ("weight_scale_inv has shape", lambda: load(weight_scale_inv=scales[:1])),
        ("weight_scale_inv has shape", lambda: load("mxfp8")),
        (
            "group_size is 64",
            lambda: QuantizedWeight.from_checkpoint("mxfp8", tensors, group_size=64),
        ),
        ("x_scales has shape", lambda: scaled_linear(x[0], x[1][:, :1], w, scales)),
        ("and x_scales", lambda: scaled_linear(x[0], x[1][:2], w, scales)),
        ("weight_scales is", lambda: scaled_linear(*x, w, scales.half())),
        ("x has rows of 144", lambda: scaled_linear(x[0][:, :144], x[1], w, scales)),
        ("weight has shape", lambda: scaled_linear(*x, w, scales, offs=ints([3]))),
        ("bias has shape", lambda: scaled_linear(*x, w, scales, randn(5))),
        ("dtype is torch.int8", lambda: scaled_linear(*x, w, scales, dtype=torch.int8)),
        ("w1 has 24 in_f", lambda: fused_moe(randn(3, 24), *odd, *moe_route(randn(3, 2), 1))),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotImplementedError, match=r"a\.scales, b\.scales"):
        scaled_linear(*mx, w, scales)
