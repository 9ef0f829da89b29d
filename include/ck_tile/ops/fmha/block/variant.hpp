// A user's own score function and mask. The `Variant` of an `FmhaProblem` may have any of these
// const device functions:
//
//   float score(float s, FmhaPosition)              replaces the scaled and capped score s
//   float score_derivative(float s, FmhaPosition)   of that, by s; the backward pass needs it
//   bool is_visible(FmhaPosition)                   hides scores, on top of the call's own mask
//   fmha_visibility visibility(FmhaRegion)          lets whole tiles be skipped, or go unmasked
//
// They are asked only about positions inside the sequence. They may be templates, overloaded,
// static or inherited. A member of one of these names that cannot be called so does not compile.
#pragma once

#include "ck_tile/ops/fmha/block/slice.hpp"
#include "ck_tile/ops/fmha/problem.hpp"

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

struct hook_names {
    int score, score_derivative, is_visible, visibility;
};

/// A name that `Variant` has too is ambiguous in this class, whatever kind of member it names.
template <class Variant>
struct beside_hook_names : Variant, hook_names {};

struct any_argument {
    template <class T>
    operator T&() const;
};

// A final class cannot be a base, so its members are found by trying to use them.
#define CK_TILE_DEFINE_HOOK_TEST(name, ...)                                                        \
    template <class Variant>                                                                       \
    concept declares_##name = (std::is_class_v<Variant> && !std::is_final_v<Variant> &&            \
                               !requires { &beside_hook_names<Variant>::name; }) ||                \
                              requires { &Variant::name; } ||                                      \
                              requires(Variant variant) { variant.name(__VA_ARGS__); } ||          \
                              requires(Variant variant, any_argument x) { variant.name(x); } ||    \
                              requires(Variant variant, any_argument x) { variant.name(x, x); };
CK_TILE_DEFINE_HOOK_TEST(score, 0.0F, FmhaPosition{})
CK_TILE_DEFINE_HOOK_TEST(score_derivative, 0.0F, FmhaPosition{})
CK_TILE_DEFINE_HOOK_TEST(is_visible, FmhaPosition{})
CK_TILE_DEFINE_HOOK_TEST(visibility, FmhaRegion{})
#undef CK_TILE_DEFINE_HOOK_TEST

/// The steps call every hook that is declared, so one that they cannot call is a compile error.
template <class Variant>
struct variant_hooks {
    static constexpr bool score = declares_score<Variant>, mask = declares_is_visible<Variant>,
                          regions = declares_visibility<Variant>;

    static_assert(
        score || mask || std::is_same_v<Variant, FmhaStandardVariant>,
        "ck_tile: an attention variant needs score() or is_visible(); check the spelling");
    static_assert(mask || !regions,
                  "ck_tile: an attention variant that has visibility() also needs is_visible()");
    static_assert(score || !declares_score_derivative<Variant>,
                  "ck_tile: an attention variant that has score_derivative() also needs score()");
    static_assert(
        !score ||
            requires(const Variant variant, float s) { s = variant.score(s, FmhaPosition{}); },
        "ck_tile: an attention variant's score must be a public float score(float, FmhaPosition) "
        "const");
    static_assert(
        !mask || requires(const Variant variant) { !variant.is_visible(FmhaPosition{}); },
        "ck_tile: an attention variant's mask must be a public bool is_visible(FmhaPosition) "
        "const");
    static_assert(
        !regions || requires(const Variant variant, FmhaRegion tile,
                             fmha_visibility seen) { seen = variant.visibility(tile); },
        "ck_tile: an attention variant's visibility must be a public fmha_visibility "
        "visibility(FmhaRegion) const");
};

template <class Variant>
inline constexpr bool has_score = variant_hooks<Variant>::score;
template <class Variant>
inline constexpr bool has_mask = variant_hooks<Variant>::mask;
template <class Variant>
inline constexpr bool has_regions = variant_hooks<Variant>::regions;

} // namespace detail::fmha
} // namespace ck_tile
