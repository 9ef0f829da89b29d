// One attention problem and how it is laid out, as the examples' flags describe it.
#pragma once

#include "ck_tile/host/arg_parser.hpp"
#include "ck_tile/ops/fmha/api/arguments.hpp"
#include "ck_tile/reference/fmha/matrix.hpp"
#include "fmha/harness/program.hpp"

#include <map>
#include <string>
#include <vector>

namespace fmha_example {

/// Over what a bias, a slope, a scale or a list of blocks varies.
enum class Spread { none, shared, per_head, per_batch_and_head };

/// Kinds of input that are hard on the arithmetic.
enum class Values { plain, sink, small, small_d_o, large_d_o, huge_scores, left_padded };

/// How the device is told that a sequence has no keys.
enum class Vacancy { zero_length, negative_length, negative_slot };

/// The query or the key sequences.
struct Sequences {
    std::vector<int> used;
    std::vector<int> allocated;
    int longest = 0; ///< What the call is told.
};

struct Case {
    Pass pass = Pass::forward;
    ck_tile::data_type type{}, output_type{};
    int batch = 0, heads = 0, heads_k = 0, head_dim = 0, head_dim_v = 0;
    bool v_in_k = false;    ///< V is the first columns of K.
    bool kv_in_row = false; ///< K and V are one tensor, whose rows hold a key and then its value.
    bool fp8_cache = false; ///< K and V are fp8 beside a 16-bit Q.
    bool row_list = false;  ///< The pages have one row each, and their table is a flat list.
    bool end_to_end = false;
    Sequences queries, keys;

    ck_tile::FmhaMask mask;
    float scale = 0, soft_cap = 0;
    Spread bias = Spread::none, alibi = Spread::none, fp8_scales = Spread::none;
    Spread blocks = Spread::none; ///< The lists of block-sparse attention.
    int block_q = 0, block_k = 0;
    float block_density = 0;
    bool sinks = false, lse = false;
    ck_tile::FmhaDropout dropout;
    bool dropout_state_on_device = false;

    int splits = 1, page_size = 0, new_keys = 0, rotary_dim = 0;
    Vacancy vacancy = Vacancy::zero_length;
    bool cache_slots = false, rotary_interleaved = false;
    bool d_bias = false, d_lse = false, deterministic = false;

    bool inputs_heads_first = true, outputs_heads_first = true, v_column_major = false;
    int padding = 0, misalignment = 0;
    double gap_value = 0;                                ///< What the inputs hold between elements.
    std::map<std::string, ck_tile::FmhaStrides> strides; ///< By tensor name; overrides the above.

    Values values = Values::plain;
    std::string init, load, instance;
    std::uint32_t seed = 0;

    bool appends() const { return new_keys > 0 || rotary_dim > 0; }
    ck_tile::data_type key_type() const; ///< Of K and V.
};

/// Throws `std::invalid_argument`, naming the flag or the tensor at fault.
Case read_case(const ck_tile::ArgParser& flags, Pass pass);

/// The same, from flags separated by spaces.
Case read_case(const std::string& flags, Pass pass);

struct OptionalInputs {
    bool bias, alibi_slopes, sinks, d_lse;
};

/// Sets the type and sizes from the file `test.load`, and tells what else it has for the pass.
OptionalInputs read_shape_from_file(Case& test, bool keep_type);

/// The e4m3 format of the current device.
ck_tile::data_type device_fp8();

ck_tile::reference::Precision precision_of(ck_tile::data_type type);

} // namespace fmha_example
