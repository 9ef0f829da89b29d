"""A real model's weights, quantised and read back by the formats' own packages."""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from ck_tile import QuantizedWeight, linear, quantize, scaled_linear
from support import DEVICE, assert_accurate, assert_equal, randn

pytestmark = pytest.mark.regression


@pytest.fixture(scope="module")
def weights():
    """One layer's [576, 1536] matrix, in bf16."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    try:
        path = hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors")
    except OSError as error:
        pytest.skip(f"the model could not be downloaded: {error}")
    with safe_open(path, "pt") as file:
        return file.get_tensor("model.layers.3.mlp.down_proj.weight")


def compress(weights, **options):
    """The checkpoint that compressed-tensors writes, and the weights that it reads from that."""
    pytest.importorskip("compressed_tensors")
    from compressed_tensors.compressors import MXFP4PackedCompressor, PackedQuantizationCompressor
    from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme
    from compressed_tensors.quantization.utils import calculate_qparams

    scheme = QuantizationScheme(targets=["Linear"], weights=QuantizationArgs(num_bits=4, **options))
    groups = weights.unflatten(1, (-1, options.get("group_size", weights.shape[1])))
    scales, zeros = calculate_qparams(groups.amin(2), groups.amax(2), scheme.weights)
    maker = MXFP4PackedCompressor if "type" in options else PackedQuantizationCompressor
    layer = {"weight": weights, "weight_scale": scales, "weight_zero_point": zeros}
    tensors = maker.compress(layer, scheme)
    return tensors, maker.decompress(tensors, scheme)["weight"]


def assert_read_as(expected, format, tensors):
    weight = QuantizedWeight.from_checkpoint(format, {k: x.to(DEVICE) for k, x in tensors.items()})
    expected = expected.to(DEVICE)
    assert_equal([weight.dequantize()], [expected])
    return weight, expected


@pytest.mark.parametrize(
    "options",
    [{"group_size": 128}, {"group_size": 64, "symmetric": False}, {"strategy": "channel"}],
    ids=str,
)
def test_int4(weights, options):
    tensors, expected = compress(weights, **options)
    assert (expected - weights).norm() < 0.25 * weights.norm()
    weight, expected = assert_read_as(expected, "compressed-tensors", tensors)
    inputs = [randn(3, weights.shape[1])]
    assert_accurate(
        lambda x: linear(x, weight), lambda x: F.linear(x, expected.to(x.dtype)), inputs, False
    )


def test_mxfp4(weights):
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    tensors, expected = compress(weights, type="float", group_size=32, scale_dtype=torch.uint8)
    assert (expected - weights).norm() < 0.25 * weights.norm()
    assert_read_as(expected, "compressed-tensors", tensors)
    blocks = tensors["weight_packed"].unflatten(1, (-1, 16))[None]
    scales = tensors["weight_scale"][None]
    expected = convert_moe_packed_tensors(blocks, scales).mT
    assert_read_as(expected, "mxfp4", {"blocks": blocks, "scales": scales})


@pytest.mark.parametrize(
    "format, block, scale_format",
    [
        ("fp8_block", (128, 128), "float"),
        ("fp8_block", (128, 128), "ue8m0"),
        ("mxfp8", (1, 32), "ue8m0"),
    ],
)
def test_fp8(weights, format, block, scale_format):
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    config = SimpleNamespace(weight_block_size=block, scale_fmt=scale_format)
    maker, whole_blocks = SimpleNamespace(quantization_config=config), weights[:512]
    values, scales = Fp8Quantize(maker).convert({"layer.weight": whole_blocks}).values()
    tensors = {"weight": values, "weight_scale_inv": scales}
    expected = Fp8Dequantize(maker).convert(tensors)["weight"]
    assert (expected - whole_blocks).norm() < 0.04 * whole_blocks.norm()
    weight, _ = assert_read_as(expected.bfloat16(), format, tensors)
    # A quantiser keeps 448 as it is, so these rows pick columns of the weights.
    picked = torch.arange(0, 1536, 97)
    x = 448 * F.one_hot(picked, 1536).to(DEVICE, torch.bfloat16)
    got = linear(x, weight).float().cpu()
    torch.testing.assert_close(got, 448 * expected[:, picked].T.float(), rtol=2**-8, atol=0)


def test_mxfp4_products(weights):
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    values, scales = quantize(weights.to(DEVICE).float(), "fp4", "mx")
    expected = convert_moe_packed_tensors(values.unflatten(1, (-1, 16))[None], scales[None])[0]
    assert (expected.T.cpu() - weights).norm() < 0.25 * weights.norm()
    picked = torch.arange(0, 1536, 97, device=DEVICE)
    x = quantize(F.one_hot(picked, 1536).bfloat16(), "fp4", "mx")
    assert_equal([scaled_linear(*x, values, scales)], [expected[picked]])
