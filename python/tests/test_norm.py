"""The norms against PyTorch's, and the quantisers against PyTorch and transformers' readers."""

import pytest
import torch
import torch.nn.functional as F
from ck_tile import layer_norm, layer_norm_quantize, quantize, rms_norm, rms_norm_quantize
from support import DEVICE, assert_accurate, assert_equal, randn


def plain_rms(x, weight=None, eps=1e-6):
    return F.rms_norm(x, x.shape[-1:], weight, eps)


def plain_layer(x, weight=None, bias=None, eps=1e-5):
    return F.layer_norm(x, x.shape[-1:], weight, bias, eps)


def varied(m, n):
    """Each 32 columns of a row have a size of their own."""
    sizes = 2.0 ** torch.randint(-6, 7, (m, (n + 31) // 32), device=DEVICE)
    return randn(m, n) * sizes.repeat_interleave(32, 1)[:, :n].bfloat16()


def as_bytes(tensors):
    return [x.view(torch.uint8) for x in tensors]


@pytest.mark.parametrize(
    "shape, dtype",
    [((2, 5, 264), torch.bfloat16), ((7, 33), torch.float32), ((40,), torch.bfloat16)],
)
def test_values_and_gradients(shape, dtype):
    x, weight, bias = (randn(*each, dtype=dtype) for each in (shape, shape[-1:], shape[-1:]))
    assert_accurate(rms_norm, plain_rms, [x, weight])
    assert_accurate(layer_norm, plain_layer, [x + 30, weight, bias])
    assert_accurate(layer_norm, plain_layer, [x])
    assert_accurate(lambda x, b: layer_norm(x, None, b), lambda x, b: plain_layer(x) + b, [x, bias])


@pytest.mark.parametrize("use", [torch.cat, lambda pair: pair[0], lambda pair: pair[1] * 2])
def test_a_residual_is_added_and_returned(use):
    weight = randn(64)
    assert_accurate(
        lambda x, r: use(rms_norm(x, weight, residual=r)),
        lambda x, r: use((plain_rms(x + r, weight.to(x.dtype)), x + r)),
        [randn(2, 3, 64), randn(2, 3, 64)],
    )


def test_fp32_weights_get_fp32_gradients():
    x, d_y = randn(9, 64), randn(9, 64)
    weights = [randn(64, dtype=torch.float32).requires_grad_() for _ in range(2)]
    ours = torch.autograd.grad(layer_norm(x, *weights), weights, d_y)
    exact = torch.autograd.grad(plain_layer(x.float(), *weights), weights, d_y.float())
    torch.testing.assert_close(ours, exact)


def test_autocast_widens_only_mixed_types():
    x, wide, weight = randn(4, 64), randn(4, 64, dtype=torch.float32), randn(64)
    with torch.autocast(DEVICE.type, torch.bfloat16):
        got = [rms_norm(x, weight), *rms_norm(x, weight, residual=wide)]
    assert_equal(got, [rms_norm(x, weight), *rms_norm(x.float(), weight.float(), residual=wide)])


@pytest.mark.parametrize(
    "view", [lambda x: x.T, lambda x: x[:, 1:-2], lambda x: x[:, ::2], lambda x: x[:1].expand_as(x)]
)
def test_any_strides(view):
    x = view(randn(16, 24, dtype=torch.float32))
    weight = randn(2 * x.shape[1], dtype=torch.float32)[::2]
    assert_accurate(lambda *_: rms_norm(x, weight), plain_rms, [x, weight], False)


@pytest.mark.usefixtures("nan_in_new_tensors")
def test_no_rows_give_gradients_of_zero():
    weight = randn(8).requires_grad_()
    rms_norm(randn(0, 8), weight).sum().backward()
    assert_equal([weight.grad], [torch.zeros_like(weight)])


def test_tracing_and_vmap_give_the_same_bits():
    def run(x, weight):
        y, total = rms_norm(x, weight, residual=x * 2)
        return layer_norm(y, weight, weight) + total, *quantize(y.detach(), "int8")

    tensors = [randn(2, 3, 64).requires_grad_(), randn(64).requires_grad_()]
    results = []
    for function in (run, torch.compile(run, backend="aot_eager", fullgraph=True)):
        outputs = function(*tensors)
        results.append([*outputs, *torch.autograd.grad(outputs[0].sum(), tensors)])
    assert_equal(*results)
    assert_equal(torch.vmap(run, (0, None))(*tensors), results[0][:3])


@pytest.mark.parametrize(
    "type, dtype, largest",
    [
        ("fp8", torch.float8_e4m3fn, 448),
        ("fp8_fnuz", torch.float8_e4m3fnuz, 240),
        ("int8", torch.int8, 127),
    ],
)
def test_per_token_is_pytorchs_division_and_cast(type, dtype, largest):
    x = varied(12, 200).view(3, 4, 200)
    scales = (x.abs().amax(-1, keepdim=True).double() / largest).float()
    values = x.float() / scales
    expected = (values.round() if type == "int8" else values).to(dtype), scales
    got = quantize(x, type)
    assert got[0].dtype == dtype
    assert_equal(as_bytes(got), as_bytes(expected))


def test_a_fused_quantiser_gives_the_bits_of_a_separate_one():
    x, residual, weight = varied(5, 256), randn(5, 256), randn(256)
    y, total = rms_norm(x, weight, residual=residual)
    fused = rms_norm_quantize(x, weight, residual=residual, scaling="block_1x128")
    assert_equal(as_bytes(fused), as_bytes([*quantize(y, scaling="block_1x128"), total]))
    fused = layer_norm_quantize(x, weight, weight, type="fp4", scaling="mx", rule="floor")
    assert_equal(fused, quantize(layer_norm(x, weight, weight), "fp4", "mx", "floor"))


@pytest.mark.parametrize("rule", [None, "floor"])
def test_transformers_reads_mxfp4(rule):
    mxfp4 = pytest.importorskip("transformers.integrations.mxfp4")
    x = varied(8, 96).view(2, 4, 96)
    values, scales = quantize(x, "fp4", "mx", rule)
    read = mxfp4.convert_moe_packed_tensors(values.unflatten(-1, (3, 16)), scales).mT

    x, read = x.cpu(), read.cpu()  # A GPU's powers and quotients are not exact.
    blocks = x.double().unflatten(-1, (3, 32))
    largest = blocks.abs().amax(-1, keepdim=True)
    scale = 2 ** (largest.log2().floor() - 2 if rule else (largest / 6).log2().ceil())
    codes = torch.tensor(mxfp4.FP4_VALUES)
    nearest = (blocks[..., None] - scale[..., None] * codes).abs().amin(-1)
    assert_equal([(read.double() - x).abs()], [nearest.flatten(-2)])


@pytest.mark.parametrize(
    "scaling, rows, columns", [("block_128x128", 128, 128), ("block_1x128", 1, 128), ("mx", 1, 32)]
)
def test_transformers_reads_block_fp8(scaling, rows, columns):
    fp8 = pytest.importorskip("transformers.integrations.finegrained_fp8")
    x = varied(2 * rows, 256).float()
    values, scales = quantize(x, "fp8", scaling)
    read = fp8.Fp8Dequantize(None)._dequantize_one(values, scales, torch.float32)

    blocks = x.double().view(2, rows, -1, columns)
    scale = blocks.abs().amax((1, 3), keepdim=True) / 448
    scale = (2 ** scale.log2().ceil() if scaling == "mx" else scale).float()
    expected = (blocks.float() / scale).to(torch.float8_e4m3fn).float() * scale
    assert_equal([read], [expected.view(x.shape)])


def test_refusals_name_the_argument():
    x = randn(4, 16)
    for message, call in {
        "^x is torch.float64": lambda: rms_norm(x.double()),
        "^weight has shape": lambda: rms_norm(x, x[:, 0]),
        "^weight is torch.float16": lambda: rms_norm(x, x[0].half()),
        "^bias is torch.float32": lambda: layer_norm(x, x[0], x[0].float()),
        "^residual has shape": lambda: rms_norm(x, residual=x.T),
        "^residual is torch.float32": lambda: rms_norm(x, residual=x.float()),
        "eps is -1": lambda: rms_norm(x, eps=-1),
        "^scaling is 'rows'": lambda: quantize(x, scaling="rows"),
        "must be even": lambda: quantize(x[:, 1:], "fp4", "mx"),
        "takes a matrix": lambda: quantize(x[None], scaling="block_128x128"),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
