"""`QuantizedWeight` from each kind of checkpoint, in `linear`, `grouped_mm` and `fused_moe`."""

import io

import pytest
import torch
import torch.nn.functional as F
from ck_tile import QuantizedWeight, fused_moe, grouped_mm, linear, moe_route
from support import DEVICE, Recorder, assert_accurate, assert_equal, ints, randn

INT4 = ["awq", "gptq", "gptq_v2", "compressed-tensors"]
E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]


def codes(*shape, end=16):
    return torch.randint(end, shape, device=DEVICE)


def pack(nibbles, dim, order=range(8)):
    eights = nibbles.movedim(dim, -1).unflatten(-1, (-1, 8))
    return sum((eights[..., j] & 15) << 4 * i for i, j in enumerate(order)).int().movedim(-1, dim)


def int4(format, *shape, group=32, shuffles=False, dtype=torch.float16):
    """A checkpoint of [..., n, k] weights, and their exact values."""
    *outputs, k = shape
    q, zeros = codes(*shape), codes(*outputs, -(-k // group))
    scales = (torch.rand(zeros.shape, device=DEVICE) / 16 + 1 / 64).to(dtype)
    rows = torch.rand(*outputs[:-1], k, device=DEVICE)
    g_idx = (
        rows.argsort() if shuffles else torch.arange(k, device=DEVICE).expand_as(rows)
    ) // group
    index = g_idx.unsqueeze(-2).expand(shape)
    exact = (q - zeros.gather(-1, index)) * scales.double().gather(-1, index)
    if format == "compressed-tensors":
        names = "weight_packed", "weight_scale", "weight_zero_point", "weight_g_idx"
        tensors = pack(q, -1), scales, pack(zeros, -2), g_idx
    elif format == "awq":
        order = [0, 2, 4, 6, 1, 3, 5, 7]
        names = "qweight", "scales", "qzeros", "g_idx"
        tensors = pack(q.mT, -1, order), scales.mT, pack(zeros.mT, -1, order), g_idx
    else:
        names = "qweight", "scales", "qzeros", "g_idx"
        tensors = pack(q.mT, -2), scales.mT, pack(zeros.mT - int(format == "gptq"), -1), g_idx
    count = 4 if shuffles or format == "gptq" else 3
    return dict(zip(names[:count], tensors[:count], strict=True)), exact


def mxfp4(*shape):
    q, scales = codes(*shape), 121 + codes(*shape[:-1], shape[-1] // 32, end=3)
    values = torch.tensor([*E2M1, *(-x for x in E2M1)], device=DEVICE, dtype=torch.float64)
    blocks = (q[..., ::2] + 16 * q[..., 1::2]).unflatten(-1, (-1, 16))
    exact = values[q] * 2.0 ** (scales - 127).repeat_interleave(32, -1)
    return {"blocks": blocks.to(torch.uint8), "scales": scales.to(torch.uint8)}, exact


def loaded(format, *shape, **options):
    tensors, exact = mxfp4(*shape) if format == "mxfp4" else int4(format, *shape, **options)
    return QuantizedWeight.from_checkpoint(format, tensors), exact


@pytest.mark.parametrize("format", INT4)
@pytest.mark.parametrize("k, group, shuffles", [(96, 32, False), (168, 64, True), (40, 40, False)])
def test_each_format_of_int4(format, k, group, shuffles):
    weight, exact = loaded(format, 2, 24, k, group=group, shuffles=shuffles)
    assert weight.shape == exact.shape
    for dtype in (torch.float16, torch.bfloat16):
        assert_equal([weight.dequantize(dtype)], [exact.to(dtype)])
    identity = torch.eye(k, device=DEVICE, dtype=torch.bfloat16)
    assert_equal([linear(identity, weight[1]).T], [exact[1].bfloat16()])


def test_symmetric_weights_have_no_zero_points():
    tensors, _ = int4("compressed-tensors", 8, 64, dtype=torch.bfloat16)
    tensors["weight_zero_point"][:] = pack(torch.full((8,), 8), 0).item()
    expected = QuantizedWeight.from_checkpoint("compressed-tensors", tensors).dequantize()
    del tensors["weight_zero_point"]
    tensors["weight_shape"] = torch.tensor([8, 64])
    symmetric = QuantizedWeight.from_checkpoint("compressed-tensors", tensors)
    assert_equal([symmetric.dequantize()], [expected])


def test_linear_and_its_gradients():
    weight, exact = loaded("gptq", 24, 64, shuffles=True)
    assert_accurate(
        lambda x, bias: linear(x.mT.contiguous().mT, weight, bias),
        lambda x, bias: F.linear(x, exact.to(x.dtype), bias),
        [randn(2, 3, 64), randn(24)],
    )
    assert linear(randn(0, 64), weight).shape == (0, 24)


def test_groups_and_their_gradients(nan_in_new_tensors):
    weight, exact = loaded("mxfp4", 3, 24, 64)

    def plain(x):
        w = exact.to(x.dtype)
        return F.pad(torch.cat([x[:2] @ w[0].T, x[2:7] @ w[2].T]), (0, 0, 0, 2))

    assert_accurate(lambda x: grouped_mm(x, weight, ints([2, 2, 7])), plain, [randn(9, 64)])


def test_experts():
    (w1, exact1), (w2, exact2) = loaded("mxfp4", 4, 64, 96), loaded("mxfp4", 4, 96, 32)
    weights, ids = moe_route(randn(5, 4), 2)

    def plain(x):
        gate, up = torch.einsum("th,tsih->tsi", x, exact1.to(x.dtype)[ids]).chunk(2, -1)
        results = torch.einsum("tsi,tshi->tsh", F.silu(gate) * up, exact2.to(x.dtype)[ids])
        return (results * weights[..., None].to(x.dtype)).sum(1)

    for second in (w2, w2.dequantize()):
        assert_accurate(
            lambda x, w=second: fused_moe(x, w1, w, weights, ids), plain, [randn(5, 96)], False
        )


def test_weights_stay_packed_and_can_be_saved():
    weight, _ = loaded("awq", 128, 512, group=128)
    assert weight.nbytes < 0.56 * 128 * 512
    torch.save(weight, file := io.BytesIO())
    file.seek(0)
    assert_equal([torch.load(file, weights_only=True).dequantize()], [weight.dequantize()])


def test_autocast_vmap_and_meta():
    weight, _ = loaded("awq", 8, 32)
    x = randn(2, 3, 32)
    expected = linear(x, weight)
    with torch.autocast(DEVICE.type, torch.bfloat16):
        assert_equal([linear(x.float(), weight)], [expected])
    with Recorder() as recorder:
        assert_equal([torch.vmap(lambda rows: linear(rows, weight))(x)], [expected])
    assert len(recorder.calls) == 1
    assert linear(x.to("meta"), weight.to("meta")).shape == expected.shape


@pytest.mark.regression
def test_opcheck_compile_and_export():
    weights = [loaded("gptq", 32, 32, shuffles=True)[0]]
    weights += [loaded("mxfp4", 2, n, 32)[0] for n in (64, 32)]

    class Model(torch.nn.Module):
        def forward(self, x, weights):
            offs = torch.arange(1, 3, dtype=torch.int32, device=x.device) * 2
            y = grouped_mm(linear(x, weights[0]), weights[2], offs)
            return y + fused_moe(x.detach(), *weights[1:], *moe_route(x.detach()[:, :2], 1))

    x = randn(5, 32).requires_grad_()
    with Recorder() as recorder:
        expected = Model()(x, weights)
    for op, arguments in recorder.calls:
        leaves = [y.detach() if isinstance(y, torch.Tensor) else y for y in arguments.values()]
        torch.library.opcheck(op, tuple(leaves))
    compiled = torch.compile(Model(), backend="aot_eager", fullgraph=True, dynamic=True)(x, weights)
    exported = torch.export.export(Model(), (x, weights)).module()(x, weights)
    assert_equal([compiled, exported], [expected] * 2)
    assert_equal(*(torch.autograd.grad(y.sum(), x) for y in (compiled, expected)))


@pytest.mark.regression
def test_mxfp4_is_what_transformers_reads():
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    tensors, _ = mxfp4(2, 24, 96)
    ours = QuantizedWeight.from_checkpoint("mxfp4", tensors).dequantize()
    assert_equal([ours.mT], [convert_moe_packed_tensors(tensors["blocks"], tensors["scales"])])


def test_compressed_tensors_may_hold_mxfp4():
    tensors, exact = mxfp4(2, 8, 64)
    renamed = {"weight_packed": tensors["blocks"].flatten(-2), "weight_scale": tensors["scales"]}
    weight = QuantizedWeight.from_checkpoint("compressed-tensors", renamed)
    assert_equal([weight.dequantize()], [exact.bfloat16()])


def test_refusals_name_the_argument():
    tensors, _ = int4("gptq", 16, 96)
    weight, experts = loaded("awq", 8, 32)[0], loaded("mxfp4", 2, 32, 32)[0]
    x, choices = randn(3, 32), moe_route(randn(3, 2), 1)

    def load(group_size=None, **changes):
        return QuantizedWeight.from_checkpoint("gptq", tensors | changes, group_size=group_size)

    for message, call in [
        ("format is 'nf4'", lambda: QuantizedWeight.from_checkpoint("nf4", {})),
        ("has no 'qzeros'", lambda: load(qzeros=None)),
        ("has 'bias'", lambda: load(bias=x)),
        ("scales has shape", lambda: load(scales=tensors["scales"][:, :8])),
        ("qweight is torch.int64", lambda: load(qweight=tensors["qweight"].long())),
        ("scales has 3 groups", lambda: load(64)),
        ("group_size is 40", lambda: load(40)),
        ("g_idx gives group 1 too many", lambda: load(g_idx=tensors["g_idx"].clamp(max=1))),
        ("x is torch.float32", lambda: linear(x.float(), weight)),
        ("x has shape", lambda: linear(x[:, :16], weight)),
        ("x has shape", lambda: linear(x, experts)),
        ("ends has shape", lambda: grouped_mm(x, experts, ints([3]))),
        ("w1 has shape", lambda: fused_moe(x, experts, experts, *choices)),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
