"""`grouped_mm`, `moe_route` and `fused_moe` against loops over the groups."""

from itertools import pairwise

import pytest
import torch
import torch.nn.functional as F
from ck_tile import fused_moe, grouped_mm, moe_route
from support import DEVICE, Recorder, assert_accurate, assert_equal, ints, randn

ENDS = [5, 5, 21]
SPANS = [slice(*pair) for pair in pairwise([0, *ENDS])]


def by_rows(a, b):
    parts = [a[span] @ matrix for span, matrix in zip(SPANS, b, strict=True)]
    return F.pad(torch.cat(parts), (0, 0, 0, len(a) - ENDS[-1]))


@pytest.mark.parametrize(
    "shapes, plain",
    [
        ([(24, 16), (3, 16, 8)], by_rows),
        ([(16, 24), (24, 8)], lambda a, b: torch.stack([a[:, s] @ b[s] for s in SPANS])),
        ([(3, 8, 16), (16, 24)], lambda a, b: by_rows(b.T, a.mT).T),
        ([(3, 5, 16), (3, 16, 8)], torch.bmm),
    ],
    ids=["m", "k", "n", "batches"],
)
def test_grouped_values_and_gradients(shapes, plain, nan_in_new_tensors):
    offs = None if plain is torch.bmm else ints(ENDS)
    assert_accurate(lambda a, b: grouped_mm(a, b, offs), plain, [randn(*s) for s in shapes])


def test_grouped_weights_of_any_strides():
    a, b = randn(21, 16), randn(3, 16, 8)
    for view in [b.mT.contiguous().mT, b.repeat_interleave(2, 2)[..., ::2], b[:1, :1].expand_as(b)]:
        assert_equal(
            [grouped_mm(a, view, ints(ENDS))], [grouped_mm(a, view.contiguous(), ints(ENDS))]
        )


def test_grouped_sums_of_nothing_are_zeros(nan_in_new_tensors):
    assert not grouped_mm(randn(4, 0), randn(1, 0, 8), ints([4])).any()
    assert not grouped_mm(randn(8, 0), randn(0, 8), ints([0, 0])).any()


@pytest.mark.parametrize("scoring", ["softmax", "sigmoid"])
@pytest.mark.parametrize("renormalise", [False, True])
def test_routing(scoring, renormalise):
    logits = randn(7, 20, dtype=torch.float32)
    weights, ids = (logits.softmax(1) if scoring == "softmax" else logits.sigmoid()).topk(3)
    if renormalise:
        weights /= weights.sum(1, keepdim=True)
    ours = moe_route(logits, 3, scoring=scoring, renormalise=renormalise)
    torch.testing.assert_close(ours, (weights, ids.int()))


def layer():
    return [randn(9, 32), randn(4, 32, 32) / 4, randn(4, 32, 16) / 4]


def test_the_layer_skips_ids_that_name_no_expert():
    weights, ids = randn(9, 4, dtype=torch.float32).softmax(1).topk(2)
    ids[:3, 0] = torch.tensor([-1, 4, 2**32], device=DEVICE)

    def plain(x, w1, w2):
        out = torch.zeros_like(x)
        for expert in range(4):
            gate, up = (x @ w1[expert].T).chunk(2, 1)
            weight = (weights * (ids == expert)).sum(1, keepdim=True).to(x.dtype)
            out += weight * ((F.silu(gate) * up) @ w2[expert].T)
        return out

    assert_accurate(lambda *x: fused_moe(*x, weights, ids), plain, layer(), gradients=False)


@pytest.mark.regression
def test_the_layer_is_gpt_oss():
    from transformers import GptOssConfig
    from transformers.models.gpt_oss.modeling_gpt_oss import GptOssExperts

    config = GptOssConfig(hidden_size=32, intermediate_size=16, num_local_experts=4)
    weights, ids = moe_route(randn(9, 4), 2)
    x, w1, w2 = layer()

    def theirs(x, w1, w2, bias1, bias2):
        names = ["gate_up_proj", "down_proj", "gate_up_proj_bias", "down_proj_bias"]
        parameters = dict(zip(names, [w1.mT, w2.mT, bias1, bias2], strict=True))
        inputs = x, ids.long(), weights.to(x.dtype)
        return torch.func.functional_call(GptOssExperts(config), parameters, inputs)

    def ours(x, w1, w2, bias1, bias2):
        return fused_moe(
            x, w1, w2, weights, ids, "gpt_oss", bias1=bias1, bias2=bias2, interleaved=True
        )

    assert_accurate(ours, theirs, [4 * x, w1, w2, randn(4, 32), randn(4, 32)], gradients=False)


@pytest.mark.regression
def test_opcheck_and_compile():
    def model(x, w1, w2):
        mixed = fused_moe(x, w1, w2, *moe_route(x[:, :4], 2))
        offs = torch.arange(1, 5, dtype=torch.int32, device=x.device) * 2
        return grouped_mm(grouped_mm(mixed, w1, offs).T, x, offs)

    tensors = layer()
    with Recorder() as recorder:
        expected = model(*tensors)
    assert len(recorder.calls) == 4
    for op, arguments in recorder.calls:
        torch.library.opcheck(op, tuple(arguments.values()))
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_equal([compiled(*tensors)], [expected])


def test_refusals_name_the_argument():
    x, w1, w2 = layer()
    choices = moe_route(randn(9, 4), 2)
    for message, call in [
        ("w1 has shape", lambda: fused_moe(x, w1[:, :16], w2, *choices)),
        ("activation is 'relu'", lambda: fused_moe(x, w1, w2, *choices, "relu")),
        ("top is 5", lambda: moe_route(randn(9, 4), 5)),
        ("offs has 1 ends", lambda: grouped_mm(x, w1, ints([9]))),
        ("offs must be", lambda: grouped_mm(x, w1, ints([1, 2, 3, 9]).long())),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
