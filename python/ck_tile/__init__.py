"""ck_tile's operators, in PyTorch's own terms. flash-attention's are in `ck_tile_attention`."""

from . import _runtime  # noqa: I001  It goes first, to explain a PyTorch that is missing or unfit.
from ._block_sparse import block_sparse_attention
from ._grouped import grouped_mm
from ._linear import linear
from ._mla import mla_decode
from ._moe import fused_moe, moe_route
from ._norm import layer_norm, layer_norm_quantize, quantize, rms_norm, rms_norm_quantize
from ._quantized import QuantizedWeight
from ._scaled import scaled_linear
from ._sdpa import scaled_dot_product_attention
from ._transformers import register_transformers

__all__ = [
    "QuantizedWeight",
    "block_sparse_attention",
    "default_device",
    "fused_moe",
    "grouped_mm",
    "layer_norm",
    "layer_norm_quantize",
    "linear",
    "mla_decode",
    "moe_route",
    "quantize",
    "register_transformers",
    "rms_norm",
    "rms_norm_quantize",
    "scaled_dot_product_attention",
    "scaled_linear",
]

default_device = _runtime.default_device
