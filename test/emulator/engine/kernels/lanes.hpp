#pragma once

#include "common.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): only all.hip includes this.

template <int control, bool zero_if_missing = false, int rows = 15, int banks = 15>
__device__ int dpp(int value) {
    return __builtin_amdgcn_update_dpp(-1, value, control, rows, banks, zero_if_missing);
}

/// One wave. Each lane starts with its own number, and each row of `out` is one exchange.
KERNEL exchange_lanes(int* out) {
    const int lane = threadIdx.x;
    const auto row = [&](int value) {
        out[lane] = value;
        out += warpSize;
    };
    row(__shfl_xor(lane, 5));
    row(__shfl_up(lane, 3));
    row(__builtin_amdgcn_ds_permute(4 * (lane + 1), lane));
    row(__builtin_amdgcn_ds_swizzle(lane, 0x401f));
    row(__builtin_amdgcn_ds_swizzle(lane, 0x801b));
    row(__builtin_amdgcn_readlane(lane, 17));
    row(lane >= 9 ? __builtin_amdgcn_readfirstlane(lane) : -1);
    row(lane % 2 == 0 ? __builtin_amdgcn_ds_bpermute(4 * (lane / 2), lane + 1) : -1);
    row(__popcll(__ballot(lane % 3 == 0) & ((u64{1} << lane) - 1)));
    row(__lane_id());
    row(dpp<0x1b>(lane));
    row(dpp<0x102>(lane));
    row(dpp<0x113, true>(lane) + lane);
    row(dpp<0x125>(lane));
    row(dpp<0x140>(lane));
    row(dpp<0x141, false, 5, 3>(lane));
    row(dpp<0x157>(lane));
    row(dpp<0x109>(lane));
    row(dpp<0x11b>(lane));
    row(dpp<0x12d, true>(lane) + lane);
#ifdef __GFX9__
    row(dpp<0x138>(lane));
    row(dpp<0x142, false, 10>(lane));
    row(dpp<0x143, false, 12>(lane));
    row(dpp<0x134>(lane));
#elif defined(__HIP_DEVICE_COMPILE__)
    row(dpp<0x166>(lane));
    row(__builtin_amdgcn_mov_dpp8(lane, 001234567));
    row(__builtin_amdgcn_permlanex16(-1, lane, 0x76543210, 0xfedcba98, false, false));
    row(__builtin_amdgcn_permlane16(-1, lane, 0x89abcdef, 0x01234567, false, false));
#endif
#ifdef __gfx950__
    const auto halves = __builtin_amdgcn_permlane32_swap(lane, 100 + lane, false, false);
    const auto rows = __builtin_amdgcn_permlane16_swap(lane, 100 + lane, false, false);
    row(halves[0]);
    row(halves[1]);
    row(rows[0]);
    row(rows[1]);
#endif
}

/// Lane l fetches its run from element `l * run` of `in`, and stores what it receives likewise.
KERNEL transpose_loads([[maybe_unused]] u16* in16, [[maybe_unused]] u8* in8,
                       [[maybe_unused]] u16* out16, [[maybe_unused]] u8* out8) {
    [[maybe_unused]] const unsigned lane = threadIdx.x;
    using Bytes [[maybe_unused]] = Vector<int, 2>;
#ifdef __gfx950__
    using Shorts = Vector<short, 4>;
    __shared__ Shorts shorts[64];
    __shared__ Bytes bytes[64];
    shorts[lane] = reinterpret_cast<Shorts*>(in16)[lane];
    bytes[lane] = reinterpret_cast<Bytes*>(in8)[lane];
    __syncthreads();
    reinterpret_cast<Shorts*>(out16)[lane] =
        __builtin_amdgcn_ds_read_tr16_b64_v4i16(InLds<Shorts>(&shorts[lane]));
    reinterpret_cast<Bytes*>(out8)[lane] =
        __builtin_amdgcn_ds_read_tr8_b64_v2i32(InLds<Bytes>(&bytes[lane]));
#elif defined(__GFX12__)
    using Shorts = Vector<short, 8>;
    reinterpret_cast<Shorts*>(out16)[lane] =
        __builtin_amdgcn_global_load_tr_b128_v8i16(reinterpret_cast<Shorts*>(in16) + lane);
    reinterpret_cast<Bytes*>(out8)[lane] =
        __builtin_amdgcn_global_load_tr_b64_v2i32(reinterpret_cast<Bytes*>(in8) + lane);
#endif
}

// NOLINTEND(misc-definitions-in-headers)
