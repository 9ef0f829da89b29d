// The order of 4-bit weights and their scales after repacking, which is the same on every target.
//
//   values   [panel of 128 columns][run of 32 along K][column][4 words]
//   scales   [panel][span of K][column], one word each
//
// Word q of a run has the pairs of neighbours that start at k = 2q, 2q + 8, 2q + 16 and 2q + 24.
// Those are what one lane of NVIDIA's matrix instructions takes. Elsewhere a lane takes a whole
// run.
#pragma once

#include "ck_tile/core/config.hpp"

#include <cstdint>

namespace ck_tile::repacked {

inline constexpr index_t panel = 128, run = 32;
/// K is padded to this. It is also the span of a word of MXFP4's scales, which has four.
inline constexpr index_t longest_span = 128;
/// An int4 scale is an fp32 whose lowest bits hold the zero point instead.
inline constexpr std::uint32_t zero_point_mask = 15;

CK_TILE_HOST_DEVICE constexpr long_index_t panels(long_index_t n) {
    return (n + panel - 1) / panel;
}
CK_TILE_HOST_DEVICE constexpr long_index_t padded_k(long_index_t k) {
    return (k + longest_span - 1) / longest_span * longest_span;
}

/// The words of scales that a column has. With the spare ones, a copy engine may fetch a word for
/// each run of a step, whatever the span.
CK_TILE_HOST_DEVICE constexpr long_index_t scale_words(long_index_t k, index_t span, bool is_mx) {
    return is_mx ? padded_k(k) / longest_span : padded_k(k) / span + longest_span / run - 1;
}

/// Which of its run's values nibble `i` of word `word` is. int4 keeps a pair 16 bits apart, where
/// one mask makes two 16-bit floats of it. MXFP4 keeps it in a byte, for gfx950's conversion.
CK_TILE_HOST_DEVICE constexpr index_t k_of_nibble(index_t word, index_t i, bool is_mx) {
    return 2 * word + (is_mx ? i / 2 * 8 + i % 2 : i % 4 * 8 + i / 4);
}

} // namespace ck_tile::repacked
