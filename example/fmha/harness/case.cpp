#include "fmha/harness/case.hpp"

#include "ck_tile/host/runtime.hpp"
#include "common/flags.hpp"
#include "fmha/harness/flags.hpp"
#include "fmha/harness/sizes.hpp"

#include <algorithm>
#include <sstream>

namespace fmha_example {
namespace {

using ck_tile::ArgParser, ck_tile::data_type;
using example::read_choice, example::read_integer, example::require;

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

void read_scores(Case& test, const ArgParser& flags) {
    using enum Spread;
    test.mask = read_mask(flags);
    const char* scale_name = test.pass == Pass::forward ? "scale_s" : "scale";
    test.scale = flags.get_float(scale_name);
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

void read_blocks(Case& test, const ArgParser& flags) {
    using enum Spread;
    test.block_q = read_integer(flags, "block_q", 0, 1 << 28, 16);
    if (test.block_q == 0) return;
    test.block_k = flags.get_str("block_k") == "-1"
                       ? test.block_q
                       : read_integer(flags, "block_k", 16, 1 << 28, 16);
    test.block_density = flags.get_float("block_density");
    require(test.block_density >= 0 && test.block_density <= 1, flags, "block_density",
            "it must be between 0 and 1");
    test.blocks = read_choice<Spread>(flags, "block_lists",
                                      {{"0", shared}, {"1", per_head}, {"2", per_batch_and_head}});
}

void read_forward_flags(Case& test, const ArgParser& flags, std::mt19937& random) {
    using enum Spread;
    const bool is_fp8 = ck_tile::size_of(test.type) == 1;
    test.lse = flags.was_set("lse") ? flags.get_bool("lse") : !flags.get_str("save").empty();
    test.v_column_major = read_choice<bool>(flags, "vlayout", {{"r", false}, {"c", true}});
    test.v_in_k = flags.get_bool("v_in_k");
    require(!test.v_in_k || (test.head_dim_v <= test.head_dim && !test.v_column_major), flags,
            "v_in_k", "it needs -vlayout=r, and a -d_v of at most -d");
    test.kv_in_row = flags.get_bool("kv_in_row");
    require(!test.kv_in_row || (!test.v_in_k && !test.v_column_major), flags, "kv_in_row",
            "it needs -vlayout=r and -v_in_k=0");
    test.fp8_cache = read_choice<bool>(flags, "cache_prec", {{"same", false}, {"fp8", true}});
    require(!test.fp8_cache || ck_tile::size_of(test.type) == 2, flags, "cache_prec",
            "it needs -prec=fp16 or -prec=bf16");
    const bool has_fp8 = is_fp8 || test.fp8_cache;
    require(!flags.was_set("squant") || !flags.was_set("qscale"), flags, "squant",
            "it is the older name of -qscale; give one");
    const char* scales_name = flags.was_set("squant") ? "squant" : "qscale";
    test.fp8_scales = read_choice<Spread>(flags, scales_name,
                                          {{"auto", has_fp8 ? shared : none},
                                           {"n", none},
                                           {"0", none},
                                           {"pt", shared},
                                           {"1", shared},
                                           {"ph", per_head}});
    require(has_fp8 || test.fp8_scales == none, flags, scales_name,
            "scales need an fp8 -prec or -cache_prec");

    test.splits = read_integer(flags, "num_splits", 0, 128);
    test.page_size = read_integer(flags, "page_block_size", 0, 1 << 20);
    test.cache_slots = flags.get_bool("cache_batch_idx");
    test.vacancy = read_choice<Vacancy>(flags, "vacant",
                                        {{"zero", Vacancy::zero_length},
                                         {"length", Vacancy::negative_length},
                                         {"slot", Vacancy::negative_slot}});
    test.cache_slots |= test.vacancy == Vacancy::negative_slot;
    test.row_list = flags.get_bool("row_list");
    require(!test.row_list || (test.page_size <= 1 && !test.cache_slots), flags, "row_list",
            "a list has pages of one row, and no slots");
    if (test.row_list) test.page_size = 1;
    // Nothing is appended to a sequence that is marked vacant.
    int shortest = std::ranges::max(test.keys.used);
    for (const int length : test.keys.used)
        if (length > 0 || test.vacancy == Vacancy::zero_length)
            shortest = std::min(shortest, length);
    test.new_keys = read_integer(flags, "s_knew", -1, shortest);
    if (test.new_keys < 0) test.new_keys = shortest == 0 ? 0 : 1 + random() % shortest;
    test.rotary_dim = read_integer(flags, "rotary_dim", 0, test.head_dim, 2);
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
}

void read_values(Case& test, const ArgParser& flags) {
    using enum Values;
    test.values = read_choice<Values>(flags, "values",
                                      {{"plain", plain},
                                       {"sink", sink},
                                       {"small", small},
                                       {"small_do", small_d_o},
                                       {"large_do", large_d_o},
                                       {"huge_scores", huge_scores},
                                       {"left_padded", left_padded}});
    require(test.values == plain || test.load.empty(), flags, "values",
            "with -load, values come from the file");
    require(test.values != left_padded || test.bias != Spread::none, flags, "values",
            "it needs -bias=e");
    require(test.pass == Pass::backward || (test.values != small_d_o && test.values != large_d_o),
            flags, "values", "only the backward pass has a dO");
}

/// The file's optional inputs are used, so the flags must not turn them off.
void load_shape(Case& test, const ArgParser& flags) {
    require(!flags.was_set("init"), flags, "init", "with -load, values come from the file");
    const bool wants_plain_scores = test.bias == Spread::none && test.alibi == Spread::none;
    const bool is_spread_given = flags.get_str("bias").find(':') != std::string::npos;
    const OptionalInputs has = read_shape_from_file(test, flags.was_set("prec"));
    const auto refuse_if = [&](bool is_contradicted, const char* name, const char* tensor) {
        require(!is_contradicted || !flags.was_set(name), flags, name,
                test.load + " has " + tensor);
    };
    refuse_if(has.bias && wants_plain_scores, "bias", "a bias");
    refuse_if(has.alibi_slopes && wants_plain_scores, "bias", "alibi_slopes");
    refuse_if(has.sinks && !test.sinks, "sinks", "sinks");
    if (has.d_lse) refuse_if(!flags.get_bool("dlse"), "dlse", "dlse");
    if (is_spread_given && (test.bias != Spread::none ? has.bias : has.alibi_slopes))
        example::note_unused(flags, {"bias"}, "on the shape of a loaded tensor");

    if (has.bias) test.bias = Spread::shared; // its own shape says how it is spread
    if (has.alibi_slopes) test.alibi = Spread::per_head;
    test.sinks |= has.sinks;
    test.d_lse = has.d_lse;
}

} // namespace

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
    read_blocks(test, flags);
    read_values(test, flags);
    if (test.load.empty()) {
        read_sizes(test, flags, random);
    } else {
        load_shape(test, flags);
        require_sizes_agree(test, flags);
    }
    read_padding(test, flags);
    test.deterministic = flags.get_bool("deterministic");
    test.inputs_heads_first = flags.get_bool("iperm");
    test.outputs_heads_first = flags.get_bool("operm");
    test.padding = read_integer(flags, "pad", 0, 1 << 16);
    test.misalignment = read_integer(flags, "misalign", 0, 1 << 16);
    test.gap_value =
        read_choice<double>(flags, "gaps", {{"nan", NAN}, {"inf", INFINITY}, {"zero", 0}});
    pass == Pass::forward ? read_forward_flags(test, flags, random)
                          : read_backward_flags(test, flags);
    require(test.head_dim <= 512 || test.v_in_k, flags, "d",
            "above 512 it needs the forward pass with -v_in_k=1");
    require_memory_for(test, !flags.get_str("save").empty());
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

data_type Case::key_type() const { return fp8_cache ? device_fp8() : type; }

data_type device_fp8() {
    const bool is_fnuz =
        ck_tile::runtime::current_device().traits().fp8 == ck_tile::fp8_format::fnuz;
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
