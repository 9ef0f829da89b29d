#pragma once

namespace fmha_test {

inline constexpr int merged_rows = 16, merged_columns = 16;

/// A partial result of attention, in device memory.
struct Partial {
    float o[merged_rows][merged_columns];
    float lse[merged_rows];
};

/// Merges `partials[1]` into `partials[0]`.
void merge_partials(Partial* partials);

} // namespace fmha_test
