// The values of a case, in logical order: made up or loaded, and saved with the results.
#pragma once

#include "ck_tile/reference/fmha/attention.hpp"
#include "ck_tile/reference/fmha/block_lists.hpp"
#include "fmha/harness/case.hpp"

namespace fmha_example {

using ck_tile::reference::AttentionResult, ck_tile::reference::Heads, ck_tile::reference::Matrix;

/// Every value is one that its device tensor can hold exactly.
struct Inputs : ck_tile::reference::Attention {
    /// Of fp8 tensors: none, one, or one for each head. The tensors above are dequantised.
    std::vector<double> q_scales, k_scales, v_scales, o_scales;
    Matrix cos, sin;
    ck_tile::reference::BlockLists blocks; ///< `is_visible` is a copy of them.
};

Inputs make_inputs(const Case& test);

/// Gives `inputs` random lists of blocks, in random order, if the case has any.
void make_block_lists(Inputs& inputs, const Case& test);

/// Rounds `inputs` to what the case's tensors can hold, with scales that suit them.
void quantise(Inputs& inputs, const Case& test);

/// Gives made-up `inputs` the kind of values that `test.values` names.
void make_hard(Inputs& inputs, const Case& test);

/// Makes `key` score `nats` above a flat tail, whose values average 1. Its own value is 0.
void plant_sink(Inputs& inputs, std::int64_t key, double nats);

/// Fills in those of `inputs` that the file `test.load` has.
void load_inputs(Inputs& inputs, const Case& test);

void save(const std::string& path, const Case& test, const Inputs& inputs,
          const AttentionResult& results);

double largest_finite(ck_tile::data_type type);

/// The type of the bias.
inline ck_tile::data_type bias_type(const Case& test) {
    return ck_tile::size_of(test.type) == 1 ? ck_tile::data_type::fp32 : test.type;
}

/// The first `count` columns of each matrix.
Heads first_columns(const Heads& tensor, int count);

} // namespace fmha_example
