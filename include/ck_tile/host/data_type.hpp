// Element types as run-time values, for the operators' host APIs.
#pragma once

#include "ck_tile/core/numeric/microscaling.hpp"
#include "ck_tile/core/numeric/types.hpp"

namespace ck_tile {

/// The type of a tensor's elements. `tf32` is stored as `float` and rounded when it is multiplied.
/// An element of `fp4` or `int4` is a byte with two values, and `e8m0` is only a scale.
enum class data_type {
    fp32,
    tf32,
    fp16,
    bf16,
    fp8_fnuz,
    bf8_fnuz,
    fp8_ocp,
    bf8_ocp,
    int8,
    int32,
    fp4,
    int4,
    e8m0
};

/// Values in one element.
CK_TILE_HOST_DEVICE constexpr index_t values_in(data_type type) {
    return type == data_type::fp4 || type == data_type::int4 ? 2 : 1;
}

/// Bytes in one element.
CK_TILE_HOST_DEVICE constexpr index_t size_of(data_type type) {
    using enum data_type;
    if (type == fp32 || type == tf32 || type == int32) return 4;
    return type == fp16 || type == bf16 ? 2 : 1;
}

/// The enumerator's spelling.
constexpr const char* name_of(data_type type) {
    switch (type) {
    case data_type::fp32: return "fp32";
    case data_type::tf32: return "tf32";
    case data_type::fp16: return "fp16";
    case data_type::bf16: return "bf16";
    case data_type::fp8_fnuz: return "fp8_fnuz";
    case data_type::bf8_fnuz: return "bf8_fnuz";
    case data_type::fp8_ocp: return "fp8_ocp";
    case data_type::bf8_ocp: return "bf8_ocp";
    case data_type::int8: return "int8";
    case data_type::int32: return "int32";
    case data_type::fp4: return "fp4";
    case data_type::int4: return "int4";
    case data_type::e8m0: return "e8m0";
    }
    return "an unknown type";
}

namespace detail {
template <class T>
consteval data_type find_data_type() {
    if constexpr (std::is_same_v<T, float>)
        return data_type::fp32;
    else if constexpr (std::is_same_v<T, tf32_t>)
        return data_type::tf32;
    else if constexpr (std::is_same_v<T, half_t>)
        return data_type::fp16;
    else if constexpr (std::is_same_v<T, bf16_t>)
        return data_type::bf16;
    else if constexpr (std::is_same_v<T, fp8_fnuz_t>)
        return data_type::fp8_fnuz;
    else if constexpr (std::is_same_v<T, bf8_fnuz_t>)
        return data_type::bf8_fnuz;
    else if constexpr (std::is_same_v<T, fp8_ocp_t>)
        return data_type::fp8_ocp;
    else if constexpr (std::is_same_v<T, bf8_ocp_t>)
        return data_type::bf8_ocp;
    else if constexpr (std::is_same_v<T, std::int8_t>)
        return data_type::int8;
    else if constexpr (std::is_same_v<T, pk_fp4_t>)
        return data_type::fp4;
    else if constexpr (std::is_same_v<T, pk_int4_t>)
        return data_type::int4;
    else if constexpr (std::is_same_v<T, e8m0_t>)
        return data_type::e8m0;
    else {
        static_assert(std::is_same_v<T, std::int32_t>, "ck_tile: this type has no data_type");
        return data_type::int32;
    }
}
} // namespace detail

/// The `data_type` of the C++ type `T`.
template <class T>
inline constexpr data_type data_type_of = detail::find_data_type<std::remove_cv_t<T>>();

/// Returns `function(std::type_identity<T>{})` for the C++ type `T` of `type`. `fp4`, `int4` and
/// `e8m0` have no arithmetic, and are visited as their bytes, `int8_t`.
template <class Function>
decltype(auto) visit_data_type(data_type type, Function&& function) {
    switch (type) {
    case data_type::tf32: return function(std::type_identity<tf32_t>{});
    case data_type::fp16: return function(std::type_identity<half_t>{});
    case data_type::bf16: return function(std::type_identity<bf16_t>{});
    case data_type::fp8_fnuz: return function(std::type_identity<fp8_fnuz_t>{});
    case data_type::bf8_fnuz: return function(std::type_identity<bf8_fnuz_t>{});
    case data_type::fp8_ocp: return function(std::type_identity<fp8_ocp_t>{});
    case data_type::bf8_ocp: return function(std::type_identity<bf8_ocp_t>{});
    case data_type::fp4:
    case data_type::int4:
    case data_type::e8m0:
    case data_type::int8: return function(std::type_identity<std::int8_t>{});
    case data_type::int32: return function(std::type_identity<std::int32_t>{});
    default: return function(std::type_identity<float>{});
    }
}

} // namespace ck_tile
