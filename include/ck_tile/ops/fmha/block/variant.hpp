// A user's own score function and mask. The `Variant` of an `FmhaProblem` may have any of these
// const device functions:
//
//   float score(float s, FmhaPosition)              replaces the scaled and capped score s
//   float score_derivative(float s, FmhaPosition)   of that, by s; the backward pass needs it
//   bool is_visible(FmhaPosition)                   hides scores, on top of the call's own mask
//   fmha_visibility visibility(FmhaRegion)          lets whole tiles be skipped, or go unmasked
//
// They are asked only about positions inside the sequence.
#pragma once

#include "ck_tile/ops/fmha/block/slice.hpp"

namespace ck_tile {

/// Queries [first_query, last_query] by keys [first_key, last_key] of one head.
struct FmhaRegion {
    index_t batch;
    index_t head;
    index_t first_query;
    index_t last_query;
    index_t first_key;
    index_t last_key;
};

/// How much of a region is visible. `some` is always a safe answer.
enum class fmha_visibility { none, some, all };

namespace detail::fmha {

template <class Variant>
concept has_score = requires { &Variant::score; };
template <class Variant>
concept has_mask = requires { &Variant::is_visible; };
template <class Variant>
concept has_regions = requires { &Variant::visibility; };

} // namespace detail::fmha
} // namespace ck_tile
