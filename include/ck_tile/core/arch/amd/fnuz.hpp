// OCP's e4m3 for a matrix unit that has only the FNUZ format.
#pragma once

#include "ck_tile/core/config.hpp"

#include <cstdint>

namespace ck_tile::detail {

/// Four OCP e4m3 codes as the FNUZ codes of half their values. The biases differ by one, so only
/// -0 and the NaNs change: 0x80 is FNUZ's NaN.
CK_TILE_DEVICE std::uint32_t halved_as_fnuz(std::uint32_t codes) {
#if defined(__HIP_DEVICE_COMPILE__)
    constexpr std::uint32_t ones = 0x01010101, signs = 0x80 * ones;
    // From words of ones, only the selector 12 picks a zero byte.
    const auto unless_12 = [](std::uint32_t bytes) {
        return __builtin_amdgcn_perm(~0U, ~0U, bytes);
    };
    // This is (codes & 0x7f) ^ 0x73 in each byte, for which clang takes two instructions.
    std::uint32_t selectors = 0;
    asm("v_bfi_b32 %0, %1, %2, %3"
        : "=v"(selectors)
        : "v"(codes), "s"(0x0c * ones), "v"(0x73 * ones));
    const std::uint32_t numbers = unless_12(selectors);
    codes = (codes & unless_12(codes ^ 0x8c * ones) & numbers) | (signs & ~numbers);
#endif
    return codes;
}

} // namespace ck_tile::detail
