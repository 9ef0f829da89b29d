"""`linear` against PyTorch's."""

import weakref

import pytest
import torch
import torch.nn.functional as F
from ck_tile import linear
from support import DEVICE, assert_accurate, assert_equal, randn


def whole(*shape, dtype=torch.bfloat16):
    return torch.randint(-3, 4, shape, device=DEVICE).to(dtype)


@pytest.mark.parametrize(
    "dtype, shapes",
    [
        (torch.bfloat16, [(2, 20, 72), (48, 72), (48,)]),
        (torch.float16, [(24, 64), (40, 64), (40,)]),
        (torch.float32, [(12, 20), (8, 20)]),
        (torch.bfloat16, [(5, 33), (7, 33), (1,)]),
        (torch.bfloat16, [(40,), (16, 40), (16,)]),
        (torch.bfloat16, [(8, 40), (40,)]),
        (torch.bfloat16, [(8, 2048), (16, 2048), (8, 16)]),
    ],
)
def test_values_and_gradients(dtype, shapes):
    assert_accurate(linear, F.linear, [randn(*shape, dtype=dtype) for shape in shapes])


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T.contiguous().T,
        lambda x: F.pad(x, (1, 2))[:, 1:-2],
        lambda x: x.repeat_interleave(2, 1)[:, ::2],
        lambda x: x[:1].expand_as(x),
    ],
    ids=["transposed", "misaligned", "columns apart", "repeated"],
)
def test_any_strides(view):
    x, weight, bias = view(randn(16, 24)), view(randn(8, 24)), randn(16)[::2]
    assert_accurate(lambda *_: linear(x, weight, bias), F.linear, [x, weight, bias], False)


def test_a_shape_that_returns_with_another_alignment_or_layout():
    x, weight = randn(17, 24), randn(16, 24)
    for rows in [x[:16], x.flatten()[1:385].view(16, 24), x[:16].T.contiguous().T, x[1:]]:
        for pair in [(rows, weight), (weight, rows)]:
            assert_accurate(lambda *_, pair=pair: linear(*pair), F.linear, pair, False)


@pytest.mark.usefixtures("nan_in_new_tensors")
@pytest.mark.parametrize("m, n, k", [(0, 8, 8), (8, 0, 8), (8, 8, 0)])
def test_empty_matrices(m, n, k):
    tensors = [whole(*shape).requires_grad_() for shape in [(m, k), (n, k), (n,)]]
    outs = [function(*tensors) for function in (linear, F.linear)]
    assert_equal(*([out, *torch.autograd.grad(out.sum(), tensors)] for out in outs))


def test_second_derivatives():
    def penalty(function):
        def run(x, weight):
            return torch.autograd.grad(function(x, weight).tanh().sum(), x, create_graph=True)[0]

        return run

    tensors = [randn(8, 12, dtype=torch.float32) / 4 for _ in range(2)]
    assert_accurate(penalty(linear), penalty(F.linear), tensors)


def test_the_output_may_change_in_place():
    assert_accurate(
        lambda *x: linear(*x).relu_(), lambda *x: F.linear(*x).relu_(), [randn(8, 16), randn(8, 16)]
    )


def test_a_frozen_weight_does_not_keep_the_input():
    x = randn(8, 16).requires_grad_() * 2
    out, watcher = linear(x, randn(8, 16)), weakref.ref(x)
    del x
    assert out.requires_grad and watcher() is None


def test_tf32_follows_pytorchs_setting():
    x, identity = torch.full((8, 8), 1 + 2**-14, device=DEVICE), torch.eye(8, device=DEVICE)
    assert (linear(x, identity) > 1 + 2**-15).all()
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        assert (linear(x, identity) < 1 + 2**-15).all()
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False


def test_refusals_name_the_argument():
    x = randn(8, 16)
    for message, arguments in {
        "^x is torch.float64": (x.double(), x.double()),
        "^x has shape": (x, x.T),
        "^weight is torch.float16": (x, x.half()),
        "^bias is torch.float32": (x, x, x[:, 0].float()),
    }.items():
        with pytest.raises(ValueError, match=message):
            linear(*arguments)
