// Conversions between element types, which give the same bits on the host and on every target.
#pragma once

#include "ck_tile/core/arch/amd/convert.hpp"
#include "ck_tile/core/arch/converter.hpp"
#include "ck_tile/core/arch/nvidia/convert.hpp"
#include "ck_tile/core/arch/target.hpp"
#include "ck_tile/core/numeric/limits.hpp"
#include "ck_tile/core/numeric/portable_convert.hpp"
#include "ck_tile/core/numeric/types.hpp"

#include <type_traits>

namespace ck_tile {

/// The e4m3 and e5m2 types of `Target`'s instructions; OCP for a target that has none.
template <target Target>
using native_fp8_t =
    std::conditional_t<traits_of(Target).fp8 == fp8_format::fnuz, fp8_fnuz_t, fp8_ocp_t>;
template <target Target>
using native_bf8_t =
    std::conditional_t<traits_of(Target).fp8 == fp8_format::fnuz, bf8_fnuz_t, bf8_ocp_t>;

namespace detail {

template <target... Targets>
consteval bool any_has(target_list<Targets...>, fp8_format format) {
    return ((traits_of(Targets).fp8 == format) || ...);
}

inline constexpr bool fp8_is_fnuz =
    any_has(host_targets{}, fp8_format::fnuz) && !any_has(host_targets{}, fp8_format::ocp);

/// `Count` elements in one register, on their way into or out of a conversion instruction.
template <class To, class From, int Count, value_range Range>
CK_TILE_HOST_DEVICE void convert_group(To* out, const From* in) {
    float wide[Count];
    if constexpr (converter<From>::exists) {
        constexpr int per_word = 4 / sizeof(From);
        CK_TILE_UNROLL
        for (int i = 0; i < Count; i += per_word) {
            constexpr int count = Count < per_word ? Count : per_word;
            uint32_t word = 0;
            __builtin_memcpy(&word, in + i, count * sizeof(From));
            converter<From>::template widen<count>(wide + i, word);
        }
    } else {
        CK_TILE_UNROLL
        for (int i = 0; i < Count; ++i) wide[i] = float_before_rounding(in[i]);
    }
    if constexpr (converter<To>::exists) {
        constexpr int per_word = 4 / sizeof(To);
        CK_TILE_UNROLL
        for (int i = 0; i < Count; i += per_word) {
            constexpr int count = Count < per_word ? Count : per_word;
            const uint32_t word = converter<To>::template narrow<count, Range>(wide + i);
            __builtin_memcpy(out + i, &word, count * sizeof(To));
        }
    } else {
        CK_TILE_UNROLL
        for (int i = 0; i < Count; ++i) out[i] = portable_convert<To>(wide[i]);
    }
}

template <class To, class From>
inline constexpr bool converts_by_instruction =
    !std::is_same_v<To, From> && (converter<To>::exists || converter<From>::exists);

} // namespace detail

/// e4m3 and e5m2 in the format of the listed targets, the same in host and device code: FNUZ if
/// gfx942 is the only one with fp8 instructions, or if there is no list; otherwise OCP.
using fp8_t = std::conditional_t<detail::fp8_is_fnuz, fp8_fnuz_t, fp8_ocp_t>;
using bf8_t = std::conditional_t<detail::fp8_is_fnuz, bf8_fnuz_t, bf8_ocp_t>;

/// The value of `x` as a `To`. Floats round to nearest even, and NaN stays NaN. 8-bit floats
/// saturate, from infinity too. 8 and 16-bit integers take a float's whole part and saturate.
template <class To, class From>
CK_TILE_HOST_DEVICE constexpr std::remove_cv_t<To> type_convert(From x) {
    using result = std::remove_cv_t<To>;
    static_assert(!std::is_same_v<result, tf32_t>,
                  "ck_tile: tf32_t is a precision and its elements are float; use round_to_tf32");
    if constexpr (detail::converts_by_instruction<result, From>) {
        if (!__builtin_is_constant_evaluated()) {
            result converted{};
            detail::convert_group<result, From, 1, value_range::any>(&converted, &x);
            return converted;
        }
    }
    return detail::portable_convert<result>(x);
}

/// `type_convert` of every element, two or four to an instruction where the target can.
template <value_range Range = value_range::any, class To, class From, int N>
CK_TILE_HOST_DEVICE void convert_elements(To (&out)[N], const From (&in)[N]) {
    constexpr int group = sizeof(To) == 1 || sizeof(From) == 1 ? 4 : 2;
    constexpr int grouped = detail::converts_by_instruction<To, From> ? N / group * group : 0;
    if constexpr (grouped > 0) {
        CK_TILE_UNROLL
        for (int i = 0; i < grouped; i += group)
            detail::convert_group<To, From, group, Range>(out + i, in + i);
    }
    CK_TILE_UNROLL
    for (int i = grouped; i < N; ++i) out[i] = type_convert<To>(in[i]);
}

} // namespace ck_tile
