#include "fmha/harness/flags.hpp"

#include "common/flags.hpp"

namespace fmha_example {

using ck_tile::ArgParser;

ArgParser declare_flags(Pass pass) {
    const bool forward = pass == Pass::forward;
    ArgParser flags;
    flags.insert("v", "1", "check against the fp64 reference")
        .insert("mode", "0", "0: a batch; 1: sequences of varying length, end to end")
        .insert("b", "2", "sequences")
        .insert("h", "8", "query heads")
        .insert("h_k", "-1", "key and value heads; -1 means h")
        .insert("s", "3328", "query length; with -mode=1 an average, or a comma list")
        .insert("s_k", "-1", "key length, likewise; -1 means s")
        .insert("d", "128", "head dimension of Q and K")
        .insert("d_v", "-1", "head dimension of V; -1 means d, or at most 512")
        .insert("s_qpad", "-1", "with -mode=1, the rows allocated to each query sequence")
        .insert("s_kpad", "-1", "likewise for keys")
        .insert("q_eff_lens", "", "with -mode=0, the rows in use in each query sequence")
        .insert("kv_eff_lens", "", "likewise for keys")
        .insert("prec", "fp16",
                forward ? "fp16, bf16, fp32, fp8, fp8bf16 or fp8fp32" : "fp16, bf16 or fp32")
        .insert("iperm", "1", "inputs are 1: [b,h,s,d]; 0: [b,s,h,d]")
        .insert("operm", "1", "likewise for the output")
        .insert("mask", "0",
                "0: none; t or 1, b or 2: causal from the top left or bottom right\n"
                "t:LEFT,RIGHT or b:LEFT,RIGHT: a window; xt:WIDTH or xb:WIDTH: a centred one")
        .insert("block_q", "0", "block-sparse: queries in a block, a multiple of 16; 0 is off")
        .insert("block_k", "-1", "keys in a block; -1 means block_q")
        .insert("block_density", "0.25", "the share of the blocks that is kept, at random")
        .insert("block_lists", "0", "the lists are 0: for all; 1: per head; 2: per batch and head")
        .insert("bias", "n",
                "n: none; e, e:1, e:2: a matrix for all, per head, per batch and head\n"
                "a, a:1: ALiBi with slopes per head, per batch and head; ea: e:1 and a")
        .insert(forward ? "scale_s" : "scale", "0", "scale of the scores; 0 means 1/sqrt(d)")
        .insert("logits_soft_cap", "0", "cap on the scores; 0 is off")
        .insert("sinks", "0", "give each head an attention sink")
        .insert("p_drop", "0", "dropout probability")
        .insert("drop_seed", "1", "Philox seed")
        .insert("drop_offset", "0", "Philox offset")
        .insert("drop_prefs", "0", "read seed and offset from device memory");
    if (forward) {
        flags.insert("lse", "0", "also write the log-sum-exp; -save turns this on")
            .insert("vlayout", "r", "V is r: [s,d]; c: [d,s]")
            .insert("v_in_k", "0", "V is the first d_v columns of K, as in MLA")
            .insert("kv_in_row", "0",
                    "K and V are one tensor: each row holds a key, then its value")
            .insert("cache_prec", "same",
                    "K and V are stored as: same, like Q; fp8, beside an fp16 or bf16 Q")
            .insert("qscale", "auto",
                    "fp8 scales: n none, pt per tensor, ph per head; auto is pt for fp8")
            .insert("squant", "auto", "the older name of -qscale: 0, 1 or auto")
            .insert("num_splits", "1",
                    "parts into which the keys are split; 0 lets the library choose")
            .insert("page_block_size", "0", "rows in a page of the KV cache; 0 is unpaged")
            .insert("row_list", "0", "reach the KV cache through a flat list of its rows")
            .insert("cache_batch_idx", "0", "reach the KV cache through a table of slots")
            .insert("vacant", "zero",
                    "a sequence without keys has a length of zero, or -1 for its length or slot")
            .insert("s_knew", "0",
                    "how many of the keys are first appended to the cache; -1 is random")
            .insert("rotary_dim", "0", "columns of the queries and new keys to rotate")
            .insert("rotary_interleaved", "1", "rotate adjacent columns together, not halves");
    } else {
        flags.insert("dbias", "0", "also write the gradient of the bias")
            .insert("dlse", "0", "give the log-sum-exp a gradient too");
    }
    flags
        .insert("deterministic", "0",
                forward ? "give a sequence the same bits in any batch"
                        : "give the same bits on every run")
        .insert("pad", "0", "lengthen each tensor's rows by its own multiple of this many elements")
        .insert("misalign", "0", "start each tensor this many elements past an aligned address")
        .insert("gaps", "nan", "what the inputs hold between their elements: nan, inf or zero")
        .insert("init", "uf", "uf, ui: uniform floats, integers; nf, ni: normal; tf: trigonometric")
        .insert("values", "plain",
                "plain, or made hard: sink, a first key far ahead; small Q, K and V; small_do;\n"
                "large_do; huge_scores; left_padded, a bias that hides with the lowest value")
        .insert("seed", "11939", "of the inputs; 0 draws one")
        .insert("load", "", "safetensors file that gives the inputs, their sizes and their type")
        .insert("save", "", "safetensors file to receive inputs and outputs")
        .insert("instance", "", "use only the kernels that have this in their name")
        .insert("tune", "0",
                "time every kernel that serves the call, and add the fastest to -table")
        .insert("table", "",
                "tuning table to use; with -tune, to update (attention.tuning if empty)")
        .insert("kname", "0", "print the kernel's name")
        .insert("warmup", "5", "runs before the timed ones")
        .insert("repeat", "20", "timed runs")
        .insert("timer", "gpu", "gpu or cpu")
        .insert("json", "0", "also write the results to -jsonfile")
        .insert("jsonfile", forward ? "fmha_fwd.json" : "fmha_bwd.json", "where");
    return flags;
}

void note_unused_flags(const ArgParser& flags, const Case& test) {
    if (test.blocks == Spread::none)
        example::note_unused(flags, {"block_k", "block_density", "block_lists"},
                             "without -block_q");
    if (!test.dropout.enabled())
        example::note_unused(flags, {"drop_seed", "drop_offset", "drop_prefs"}, "without -p_drop");
    if (test.pass == Pass::forward && test.rotary_dim == 0)
        example::note_unused(flags, {"rotary_interleaved"}, "without -rotary_dim");
}

} // namespace fmha_example
