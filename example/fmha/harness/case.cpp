#include "fmha/harness/case.hpp"

#include "ck_tile/host/runtime.hpp"

#include <numeric>
#include <random>
#include <sstream>
#include <unistd.h>

namespace fmha_example {
namespace {

using ck_tile::ArgParser, ck_tile::data_type;

constexpr int most_rows = 1 << 28;

void require(bool holds, const ArgParser& flags, const std::string& name, const std::string& rule) {
    if (!holds) throw std::invalid_argument("-" + name + "=" + flags.get_str(name) + ": " + rule);
}

int read_int(const ArgParser& flags, const std::string& name, int least, int most) {
    const int value = flags.get_int(name);
    require(value >= least && value <= most, flags, name,
            "expected " + std::to_string(least) + " to " + std::to_string(most));
    return value;
}

/// For a flag whose -1 means "as that other one".
int read_int_or(const ArgParser& flags, const std::string& name, int other, int most) {
    return flags.get_int(name) == -1 ? other : read_int(flags, name, 1, most);
}

template <class Value>
Value read_choice(const ArgParser& flags, const std::string& name,
                  std::initializer_list<std::pair<const char*, Value>> choices) {
    std::string words;
    for (const auto& [word, value] : choices) {
        if (flags.get_str(name) == word) return value;
        words += words.empty() ? "" : ", ";
        words += word;
    }
    throw std::invalid_argument("-" + name + "=" + flags.get_str(name) + ": expected one of " +
                                words);
}

ck_tile::FmhaMask read_mask(const ArgParser& flags) {
    using ck_tile::FmhaMask;
    using enum ck_tile::fmha_corner;
    const std::string text = flags.get_str("mask");
    if (text == "0") return {};
    if (text == "1" || text == "t") return FmhaMask::causal(top_left);
    if (text == "2" || text == "b") return FmhaMask::causal(bottom_right);
    require(!text.starts_with("g:"), flags, "mask", "g: masks are not implemented; use t: or b:");
    std::istringstream rest(text);
    std::string kind;
    std::getline(rest, kind, ':');
    FmhaMask mask{.corner = kind.ends_with('t') ? top_left : bottom_right};
    bool valid = false;
    if (kind == "t" || kind == "b") {
        valid = rest >> mask.left && rest.get() == ',' && rest >> mask.right;
    } else if (int width = 0; (kind == "xt" || kind == "xb") && rest >> width) {
        valid = true;
        mask.left = width > 0 ? width / 2 : -1;
        mask.right = width > 0 ? width - 1 - mask.left : 0;
    }
    require(valid && rest.eof() && mask.left >= -1 && mask.right >= -1, flags, "mask",
            "expected 0, t, b, t:LEFT,RIGHT, b:LEFT,RIGHT, xt:WIDTH or xb:WIDTH; -1 opens a side");
    return mask;
}

void read_types(Case& test, const ArgParser& flags) {
    using enum data_type;
    using Types = std::pair<data_type, data_type>;
    const Types types = read_choice<Types>(flags, "prec",
                                           {{"fp16", {fp16, fp16}},
                                            {"bf16", {bf16, bf16}},
                                            {"fp32", {fp32, fp32}},
                                            {"fp8", {fp8_ocp, fp8_ocp}},
                                            {"fp8bf16", {fp8_ocp, bf16}},
                                            {"fp8fp32", {fp8_ocp, fp32}}});
    require(types.first != fp8_ocp || test.pass == Pass::forward, flags, "prec",
            "the backward pass takes fp16, bf16 and fp32");
    test.type = types.first == fp8_ocp ? device_fp8() : types.first;
    test.output_type = types.second == fp8_ocp ? test.type : types.second;
}

/// One length for each sequence. A single value stands for all.
std::vector<int> read_lengths(const ArgParser& flags, const std::string& name, int batch) {
    std::vector<int> lengths = flags.get_int_vec(name);
    require(lengths.size() == 1 || std::ssize(lengths) == batch, flags, name,
            "expected one length, or one for each of the " + std::to_string(batch) + " sequences");
    for (const int length : lengths)
        require(length >= 0 && length <= most_rows, flags, name, "a length must be 0 to 2^28");
    lengths.resize(batch, lengths[0]);
    return lengths;
}

/// Refuses what would exhaust the machine, before anything of that size is made.
void require_memory(double bytes) {
    const double available = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    if (bytes < available) return;
    std::ostringstream text;
    text.precision(3);
    text << "-b, -h, -s, -s_k and -d ask for " << bytes / 0x1p30
         << " GiB of host memory; there are " << available / 0x1p30;
    throw std::invalid_argument(text.str());
}

void read_shape_from_flags(Case& test, const ArgParser& flags, std::mt19937& random) {
    test.end_to_end = read_int(flags, "mode", 0, 1) == 1;
    const std::size_t listed =
        std::max(flags.get_int_vec("s").size(), flags.get_int_vec("s_k").size());
    test.batch = listed > 1 && !flags.was_set("b") ? listed : read_int(flags, "b", 1, 1 << 30);
    test.heads = read_int(flags, "h", 1, 1 << 30);
    test.heads_k = read_int_or(flags, "h_k", test.heads, test.heads);
    require(test.heads % test.heads_k == 0, flags, "h_k", "it must divide -h");
    test.head_dim = read_int(flags, "d", 1, 256);
    test.head_dim_v = read_int_or(flags, "d_v", test.head_dim, 256);
    require_memory(1024.0 * test.batch * test.heads);

    const auto read = [&](const std::string& name, const std::string& padded_name) {
        std::vector<int> lengths = read_lengths(flags, name, test.batch);
        const bool is_list = flags.get_int_vec(name).size() > 1;
        require(!is_list || test.end_to_end, flags, name, "a list needs -mode=1");
        if (!test.end_to_end || is_list || flags.get_str(padded_name) != "-1") return lengths;
        for (int b = 0; b + 1 < test.batch; b += 2) { // keeps the average
            const auto moved = static_cast<int>(random() % (lengths[b] / 2 + 1));
            lengths[b] -= moved;
            lengths[b + 1] += moved;
        }
        return lengths;
    };
    test.queries.allocated = test.queries.used = read("s", "s_qpad");
    test.keys.allocated = test.keys.used =
        flags.get_str("s_k") == "-1" ? test.queries.used : read("s_k", "s_kpad");
}

void require_agreement_with_file(const Case& test, const ArgParser& flags) {
    const auto agree = [&](const char* name, const std::vector<int>& in_file) {
        const std::vector<int> given = flags.get_int_vec(name);
        const bool same =
            given == in_file ||
            (given.size() == 1 && std::ranges::count(in_file, given[0]) == std::ssize(in_file));
        require(!flags.was_set(name) || same || given == std::vector{-1}, flags, name,
                test.load + " says otherwise; with -load, sizes come from the file");
    };
    agree("mode", {test.end_to_end ? 1 : 0});
    agree("b", {test.batch});
    agree("h", {test.heads});
    agree("h_k", {test.heads_k});
    agree("s", test.queries.allocated);
    agree("s_k", test.keys.allocated);
    agree("d", {test.head_dim});
    agree("d_v", {test.head_dim_v});
}

void read_padding(Sequences& sequences, const Case& test, const ArgParser& flags,
                  const std::string& padded, const std::string& effective) {
    if (flags.get_str(padded) != "-1") {
        require(test.end_to_end, flags, padded,
                "it needs -mode=1; in batch mode use -" + effective);
        sequences.allocated = read_lengths(flags, padded, test.batch);
    }
    if (!flags.get_str(effective).empty()) {
        require(!test.end_to_end, flags, effective,
                "it needs -mode=0; in group mode use -" + padded);
        sequences.used = read_lengths(flags, effective, test.batch);
    }
    for (int b = 0; b < test.batch; ++b)
        require(sequences.used[b] <= sequences.allocated[b], flags,
                test.end_to_end ? padded : effective, "a sequence is longer than its allocation");
    require(std::accumulate(sequences.allocated.begin(), sequences.allocated.end(), 0.0) < 0x1p31 ||
                !test.end_to_end,
            flags, "mode", "sequences that lie end to end must total under 2^31 rows");
    sequences.longest = std::ranges::max(test.end_to_end ? sequences.used : sequences.allocated);
}

void read_scores(Case& test, const ArgParser& flags) {
    using enum Spread;
    test.mask = read_mask(flags);
    const char* scale_name = test.pass == Pass::forward ? "scale_s" : "scale";
    test.scale = flags.get_float(scale_name);
    require(test.scale >= 0, flags, scale_name, "it must not be negative");
    test.soft_cap = flags.get_float("logits_soft_cap");
    require(test.soft_cap >= 0, flags, "logits_soft_cap", "it must not be negative");
    test.sinks = flags.get_bool("sinks");

    using Kinds = std::pair<Spread, Spread>;
    std::tie(test.bias, test.alibi) = read_choice<Kinds>(flags, "bias",
                                                         {{"n", {none, none}},
                                                          {"0", {none, none}},
                                                          {"e", {shared, none}},
                                                          {"1", {shared, none}},
                                                          {"e:0", {shared, none}},
                                                          {"e:1", {per_head, none}},
                                                          {"e:2", {per_batch_and_head, none}},
                                                          {"a", {none, per_head}},
                                                          {"2", {none, per_head}},
                                                          {"a:0", {none, per_head}},
                                                          {"a:1", {none, per_batch_and_head}},
                                                          {"ea", {per_head, per_head}}});

    test.dropout = {.probability = flags.get_float("p_drop"),
                    .seed = flags.get_uint64("drop_seed"),
                    .offset = flags.get_uint64("drop_offset")};
    require(test.dropout.probability >= 0 && test.dropout.probability < 1, flags, "p_drop",
            "it must be at least 0 and under 1");
    test.dropout_state_on_device = flags.get_bool("drop_prefs");
}

void read_forward_flags(Case& test, const ArgParser& flags, std::mt19937& random) {
    using enum Spread;
    const bool is_fp8 = ck_tile::size_of(test.type) == 1;
    test.lse = flags.was_set("lse") ? flags.get_bool("lse") : !flags.get_str("save").empty();
    test.v_column_major = read_choice<bool>(flags, "vlayout", {{"r", false}, {"c", true}});
    require(!flags.was_set("squant") || !flags.was_set("qscale"), flags, "squant",
            "it is the older name of -qscale; give one");
    const char* scales_name = flags.was_set("squant") ? "squant" : "qscale";
    test.fp8_scales = read_choice<Spread>(flags, scales_name,
                                          {{"auto", is_fp8 ? shared : none},
                                           {"n", none},
                                           {"0", none},
                                           {"pt", shared},
                                           {"1", shared},
                                           {"ph", per_head}});
    require(is_fp8 || test.fp8_scales == none, flags, scales_name, "scales need an fp8 -prec");

    test.splits = read_int(flags, "num_splits", 0, 128);
    test.page_size = read_int(flags, "page_block_size", 0, 1 << 20);
    require(test.page_size % 16 == 0, flags, "page_block_size", "expected a multiple of 16");
    test.cache_slots = flags.get_bool("cache_batch_idx");
    const int shortest = std::ranges::min(test.keys.used);
    test.new_keys = read_int(flags, "s_knew", -1, shortest);
    if (test.new_keys < 0) test.new_keys = shortest == 0 ? 0 : 1 + random() % shortest;
    test.rotary_dim = read_int(flags, "rotary_dim", 0, test.head_dim);
    require(test.rotary_dim % 2 == 0, flags, "rotary_dim", "expected an even number");
    require(test.rotary_dim == 0 || !is_fp8, flags, "rotary_dim", "fp8 tensors cannot be rotated");
    require(test.rotary_dim == 0 || test.new_keys > 0, flags, "rotary_dim", "it needs -s_knew");
    test.rotary_interleaved = flags.get_bool("rotary_interleaved");
    require(test.new_keys == 0 || !test.end_to_end, flags, "s_knew", "it needs -mode=0");
}

void read_backward_flags(Case& test, const ArgParser& flags) {
    test.lse = true;
    test.d_bias = flags.get_bool("dbias");
    require(!test.d_bias || test.bias != Spread::none, flags, "dbias", "it needs -bias=e");
    test.d_lse |= flags.get_bool("dlse");
    test.deterministic = flags.get_bool("deterministic");
}

void require_memory_for(const Case& test) {
    double elements = 0;
    const auto rows = [&](const Sequences& sequences, int b) {
        return sequences.allocated[b] + 0.0;
    };
    for (int b = 0; b < test.batch; ++b)
        elements += (test.heads * rows(test.queries, b) +
                     test.heads_k * (rows(test.keys, b) + test.page_size)) *
                    (test.head_dim + test.head_dim_v + 8.0 * test.padding);
    const double scores = 1.0 * test.queries.longest * test.keys.longest;
    if (test.bias != Spread::none)
        elements += scores * (test.bias == Spread::shared ? 1 : test.heads);
    if (test.bias == Spread::per_batch_and_head || test.d_bias)
        elements += scores * test.heads * test.batch;
    require_memory(elements * (test.pass == Pass::forward ? 16 : 32));
}

} // namespace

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
        .insert("d_v", "-1", "head dimension of V; -1 means d")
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
            .insert("qscale", "auto",
                    "fp8 scales: n none, pt per tensor, ph per head; auto is pt for fp8")
            .insert("squant", "auto", "the older name of -qscale: 0, 1 or auto")
            .insert("num_splits", "1",
                    "parts into which the keys are split; 0 lets the library choose")
            .insert("page_block_size", "0", "rows in a page of the KV cache; 0 is unpaged")
            .insert("cache_batch_idx", "0", "reach the KV cache through a table of slots")
            .insert("s_knew", "0",
                    "how many of the keys are first appended to the cache; -1 is random")
            .insert("rotary_dim", "0", "columns of the queries and new keys to rotate")
            .insert("rotary_interleaved", "1", "rotate adjacent columns together, not halves");
    } else {
        flags.insert("dbias", "0", "also write the gradient of the bias")
            .insert("dlse", "0", "give the log-sum-exp a gradient too")
            .insert("deterministic", "0", "give the same bits on every run");
    }
    flags
        .insert("pad", "0", "lengthen each tensor's rows by its own multiple of this many elements")
        .insert("misalign", "0", "start each tensor this many elements past an aligned address")
        .insert("gaps", "nan", "what the inputs hold between their elements: nan, inf or zero")
        .insert("init", "uf", "uf, ui: uniform floats, integers; nf, ni: normal; tf: trigonometric")
        .insert("seed", "11939", "of the inputs; 0 draws one")
        .insert("load", "", "safetensors file that gives the inputs, their sizes and their type")
        .insert("save", "", "safetensors file to receive inputs and outputs")
        .insert("instance", "", "use only the kernels that have this in their name")
        .insert("kname", "0", "print the kernel's name")
        .insert("warmup", "5", "runs before the timed ones")
        .insert("repeat", "20", "timed runs")
        .insert("timer", "gpu", "gpu or cpu")
        .insert("json", "0", "also write the results to -jsonfile")
        .insert("jsonfile", forward ? "fmha_fwd.json" : "fmha_bwd.json", "where");
    return flags;
}

Case read_case(const ArgParser& flags, Pass pass) {
    Case test;
    test.pass = pass;
    test.load = flags.get_str("load");
    test.instance = flags.get_str("instance");
    test.seed = flags.get_uint32("seed") != 0 ? flags.get_uint32("seed") : std::random_device{}();
    test.init = read_choice<const char*>(flags, "init",
                                         {{"uf", "uf"},
                                          {"1", "uf"},
                                          {"ui", "ui"},
                                          {"0", "ui"},
                                          {"tf", "tf"},
                                          {"2", "tf"},
                                          {"nf", "nf"},
                                          {"ni", "ni"}});
    std::mt19937 random(test.seed);
    read_types(test, flags);
    read_scores(test, flags);
    if (test.load.empty()) {
        read_shape_from_flags(test, flags, random);
    } else {
        const Spread asked = test.bias;
        require(!flags.was_set("init"), flags, "init", "with -load, values come from the file");
        read_shape_from_file(test, flags.was_set("prec"));
        require_agreement_with_file(test, flags);
        require(!flags.was_set("bias") || asked != Spread::none || test.alibi != Spread::none ||
                    test.bias == Spread::none,
                flags, "bias", test.load + " has a bias");
        require(!flags.was_set("sinks") || flags.get_bool("sinks") == test.sinks, flags, "sinks",
                test.load + " has sinks");
    }
    read_padding(test.queries, test, flags, "s_qpad", "q_eff_lens");
    read_padding(test.keys, test, flags, "s_kpad", "kv_eff_lens");
    test.inputs_heads_first = flags.get_bool("iperm");
    test.outputs_heads_first = flags.get_bool("operm");
    test.padding = read_int(flags, "pad", 0, 1 << 16);
    test.misalignment = read_int(flags, "misalign", 0, 1 << 16);
    test.gap_value =
        read_choice<double>(flags, "gaps", {{"nan", NAN}, {"inf", INFINITY}, {"zero", 0}});
    pass == Pass::forward ? read_forward_flags(test, flags, random)
                          : read_backward_flags(test, flags);
    require_memory_for(test);
    return test;
}

Case read_case(const std::string& flags, Pass pass) {
    ArgParser parser = declare_flags(pass);
    std::istringstream words(flags);
    for (std::string word; words >> word;) {
        const char* const argument = word.c_str();
        if (!parser.parse(1, &argument, 0)) throw std::invalid_argument("bad flag " + word);
    }
    return read_case(parser, pass);
}

data_type device_fp8() {
    const bool is_fnuz = std::string(ck_tile::runtime::current_device().arch) == "gfx942";
    return is_fnuz ? data_type::fp8_fnuz : data_type::fp8_ocp;
}

ck_tile::reference::Precision precision_of(data_type type) {
    using namespace ck_tile::reference;
    switch (type) {
    case data_type::fp16: return fp16_precision;
    case data_type::bf16: return bf16_precision;
    case data_type::fp8_ocp: return fp8_ocp_precision;
    case data_type::fp8_fnuz: return fp8_fnuz_precision;
    default: return fp32_precision;
    }
}

} // namespace fmha_example
