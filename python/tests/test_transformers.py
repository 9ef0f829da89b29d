"""Tiny random models of transformers give what their eager attention gives."""

import copy

import ck_tile
import pytest
import torch
from support import DEVICE, Recorder

transformers = pytest.importorskip("transformers")
ck_tile.register_transformers()

LENGTH = 14
SIZES = {
    "vocab_size": 32,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.3,  # Scores are then far from uniform.
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": None,
}
GROUPED = {"num_key_value_heads": 1, "head_dim": 16}
MODELS = {
    "llama": GROUPED,
    "gemma2": {
        **GROUPED,
        "sliding_window": 5,
        "attn_logit_softcapping": 1.5,
        "query_pre_attn_scalar": 9,
    },
    "gpt_oss": {**GROUPED, "sliding_window": 5, "num_local_experts": 2, "num_experts_per_tok": 2},
    "bert": {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0},
}
DECODERS = ["llama", "gemma2", "gpt_oss"]
#: Each row's first and last real tokens.
PADDINGS = {
    "none": [(0, 14)],
    "left": [(0, 14), (6, 14)],
    "right": [(0, 3), (0, 14)],
    "both": [(2, 11), (5, 13)],
}


def models(name, **settings):
    """One model twice: on our attention, and on the eager one."""
    config = transformers.AutoConfig.for_model(name, **SIZES, **MODELS[name], **settings)
    kind = (
        transformers.AutoModelForMaskedLM if name == "bert" else transformers.AutoModelForCausalLM
    )
    ours = kind.from_config(config, attn_implementation="ck_tile").to(DEVICE).eval()
    eager = copy.deepcopy(ours)
    eager.set_attn_implementation("eager")
    return ours, eager


def tokens(batch):
    return torch.randint(2, 32, (batch, LENGTH), device=DEVICE)


def mask_of(padding):
    places = torch.arange(LENGTH, device=DEVICE)
    return torch.stack(
        [(places >= first) & (places < end) for first, end in PADDINGS[padding]]
    ).long()


def assert_close(got, expected):
    torch.testing.assert_close(
        got, expected, rtol=0, atol=2e-4 * expected.abs().max().item() + 1e-6
    )


def assert_same_logits_and_gradients(pair, real=None, eager_inputs=None, **inputs):
    """Returns the arguments of our attention calls."""
    logits, gradients = [], []
    with Recorder() as recorder:
        for model, given in zip(pair, (inputs, eager_inputs or inputs), strict=True):
            out = model(**given).logits
            logits.append(out if real is None else out[real.bool()])
            found = torch.autograd.grad(logits[-1].square().mean(), model.parameters())
            gradients.append(found)
    assert_close(*logits)
    for got, expected in zip(*gradients, strict=True):
        assert_close(got, expected)
    assert len(recorder.calls) == 4, "each layer has a call in each pass, in our model alone"
    return [arguments for _, arguments in recorder.calls]


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("name", MODELS)
def test_padding_needs_no_bias(name, padding):
    mask = mask_of(padding)
    calls = assert_same_logits_and_gradients(
        models(name), mask, input_ids=tokens(len(mask)), attention_mask=mask
    )
    assert all(call["bias"] is None for call in calls)


@pytest.mark.parametrize("name, padding", [("llama", "right"), ("bert", "both")])
def test_padded_rows_that_see_a_key_match_too(name, padding):
    assert_same_logits_and_gradients(
        models(name), input_ids=tokens(2), attention_mask=mask_of(padding)
    )


@pytest.mark.parametrize("name", ["gemma2", "bert"])
def test_holes_take_one_row_of_bias(name):
    mask = mask_of("left")
    mask[:, 8:10] = 0
    calls = assert_same_logits_and_gradients(
        models(name), mask, input_ids=tokens(2), attention_mask=mask
    )
    assert all(call["bias"].shape == (2, 1, 1, LENGTH) for call in calls)


def packed_positions():
    rows = [[*range(3), *range(11)], [*range(9), 0, *range(4)]]
    return torch.tensor(rows, device=DEVICE)


def block_mask(positions, causal):
    sequence = (positions == 0).cumsum(1)
    seen = sequence[:, None, :, None] == sequence[:, None, None, :]
    return torch.where(seen.tril() if causal else seen, 0.0, torch.finfo(torch.float32).min)


@pytest.mark.parametrize("name", DECODERS)
def test_packed_sequences_need_no_bias(name):
    inputs = {"input_ids": tokens(2), "position_ids": packed_positions(), "use_cache": False}
    pair = models(name)
    # Not every model hands its positions to the mask functions, so the bounds are given as well.
    starts = torch.tensor([0, 3, 14, 23, 24, 28], device=DEVICE)
    bounds = {
        "cu_seq_lens_q": starts,
        "cu_seq_lens_k": starts,
        "max_length_q": 11,
        "max_length_k": 11,
    }
    rows = inputs["input_ids"].flatten().split(starts.diff().tolist())
    with torch.no_grad():
        apart = torch.cat([pair[1](row[None]).logits[0] for row in rows])
        assert_close(pair[0](**inputs, **bounds).logits.flatten(0, 1), apart)
    calls = assert_same_logits_and_gradients(pair, **inputs)
    assert all(call["bias"] is None for call in calls)


def test_packed_sequences_in_an_encoder():
    positions, ids = packed_positions(), tokens(2)
    starts = torch.tensor([0, 3, 14, 23, 24, 28], device=DEVICE)
    bounds = {
        "cu_seq_lens_q": starts,
        "cu_seq_lens_k": starts,
        "max_length_q": 11,
        "max_length_k": 11,
    }
    inputs = {"input_ids": ids, "position_ids": positions}
    eager = {**inputs, "attention_mask": block_mask(positions, False)}
    calls = assert_same_logits_and_gradients(models("bert"), None, eager, **inputs, **bounds)
    assert all(call["bias"] is None for call in calls)


def test_a_mask_of_four_dimensions_is_a_bias():
    mask = block_mask(packed_positions(), True)
    assert_same_logits_and_gradients(models("llama"), input_ids=tokens(2), attention_mask=mask)


def test_an_unknown_mask_function_is_evaluated():
    masks = []
    for model in models("llama"):
        embeddings = torch.empty(1, LENGTH, 0, device=DEVICE)
        masks.append(
            transformers.masking_utils.create_causal_mask(
                model.config, embeddings, None, None, or_mask_function=lambda b, h, i, j: j < 4
            )
        )
    assert torch.equal(masks[0].scores, masks[1] == 0)


@pytest.mark.parametrize(
    "padding, cache",
    [("left", "dynamic"), ("left", "static"), ("none", "static"), ("right", "dynamic")],
)
@pytest.mark.parametrize("name", DECODERS)
def test_generate(name, padding, cache):
    mask, results = mask_of(padding), []
    if padding == "right":
        mask[0, :12] = 1  # The last padded token, from which the text goes on, must see a key.
    ids = tokens(len(mask))
    for model in models(name):
        with Recorder() as recorder:
            out = model.generate(
                ids,
                attention_mask=mask,
                max_new_tokens=4,
                do_sample=False,
                cache_implementation=cache,
                disable_compile=True,
                output_logits=True,
                return_dict_in_generate=True,
            )
        results.append(torch.stack(out.logits))
        assert padding == "right" or all(call["bias"] is None for _, call in recorder.calls)
    assert_close(*results)


def compiled(model):
    """The model in one graph, and a list that gets the arguments of its attention calls."""
    calls = []

    def backend(graph, _):
        for node in graph.graph.find_nodes(
            op="call_function", target=torch.ops.ck_tile.attention.default
        ):
            names = [argument.name for argument in node.target._schema.arguments]
            calls.append(dict(zip(names, node.args, strict=True)))
        return graph

    torch.compiler.reset()
    return torch.compile(model, fullgraph=True, backend=backend), calls


@pytest.mark.regression
@pytest.mark.parametrize("name", ["gemma2", "bert"])
@pytest.mark.parametrize("padding", ["both", "packed"])
def test_a_compiled_model_needs_no_bias(name, padding):
    ours, eager = models(name, use_cache=False)
    real, ids = mask_of("both").bool() | (padding == "packed"), tokens(2)
    inputs = (
        {"position_ids": packed_positions()} if padding == "packed" else {"attention_mask": real}
    )
    ours, calls = compiled(ours)
    assert_close(ours(ids, **inputs).logits[real], eager(ids, **inputs).logits[real])
    assert [call["bias"] for call in calls] == [None, None]
    if padding == "both" and DEVICE.type == "cpu":  # On a GPU, the assertion would end the process.
        real[0, 5] = False
        with pytest.raises(RuntimeError, match="padding must lie at the ends"):
            ours(ids, **inputs)


@pytest.mark.regression
def test_a_compiled_decoding_step():
    (ours, eager), mask, ids = models("gemma2"), mask_of("left"), tokens(2)
    ours.forward, calls = compiled(ours.forward)
    options = {"max_new_tokens": 3, "cache_implementation": "static", "disable_compile": True}
    options.update(attention_mask=mask, output_logits=True, return_dict_in_generate=True)
    assert_close(*(torch.stack(model.generate(ids, **options).logits) for model in (ours, eager)))
    assert calls and all(call["bias"] is None for call in calls)


@pytest.mark.parametrize("padding", ["none", "both"])
@pytest.mark.parametrize(
    "name, settings", [("modernbert", {"local_attention": 6}), ("t5", {"d_kv": 16})]
)
@pytest.mark.regression
def test_bidirectional_windows_and_position_biases(name, settings, padding):
    config = transformers.AutoConfig.for_model(name, **SIZES, **settings)
    kind = transformers.AutoModelForTextEncoding if name == "t5" else transformers.AutoModel
    mask, results = mask_of(padding), []
    ids = tokens(len(mask))
    for implementation in ("ck_tile", "eager"):
        torch.manual_seed(0)
        model = kind.from_config(copy.deepcopy(config), attn_implementation=implementation)
        with Recorder() as recorder:
            results.append(model.to(DEVICE).eval()(ids, mask).last_hidden_state[mask.bool()])
        assert len(recorder.calls) == (2 if implementation == "ck_tile" else 0)
    assert_close(*results)
