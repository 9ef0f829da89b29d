// Thread and block numbers, and the block's LDS.
#pragma once

#include "ck_tile/core/arch/target.hpp"

#if defined(__HIP__)
#include <hip/hip_runtime.h>
#endif

namespace ck_tile {
namespace detail {

/// Applies `function` to each 32-bit word of `value`, the last one padded with zeros.
template <class T, class Function>
CK_TILE_DEVICE T map_words(T value, Function function) {
    static_assert(std::is_trivially_copyable_v<T>,
                  "ck_tile: only a trivially copyable value can move between lanes");
    std::uint32_t words[(sizeof(T) + 3) / 4] = {};
    __builtin_memcpy(words, static_cast<const void*>(&value), sizeof(T));
    if constexpr (sizeof words ==
                  8) { // In a large kernel, nvcc leaves a loop's pair in local memory.
        words[0] = function(words[0]);
        words[1] = function(words[1]);
    } else {
        CK_TILE_UNROLL
        for (std::uint32_t& word : words) word = function(word);
    }
    __builtin_memcpy(static_cast<void*>(&value), words, sizeof(T));
    return value;
}

} // namespace detail

/// The first active lane's `value`, which the compiler then knows to be the same in all lanes and
/// keeps in scalar registers.
template <class T>
CK_TILE_DEVICE T amd_wave_read_first_lane(T value) {
    return detail::map_words(value, [](std::uint32_t word) -> std::uint32_t {
#if defined(__HIP__)
        return __builtin_amdgcn_readfirstlane(word);
#else
        const unsigned active = __activemask();
        return __shfl_sync(active, word, __ffs(static_cast<int>(active)) - 1);
#endif
    });
}

/// Tells the compiler that `value` is the same in all lanes, which must all be active, so that it
/// and the branches on it stay on the scalar path.
template <class T>
CK_TILE_DEVICE T warp_uniform(T value) {
#if defined(__HIP__)
    return amd_wave_read_first_lane(value);
#else
    return detail::map_words(value, [](std::uint32_t word) { return __shfl_sync(~0U, word, 0); });
#endif
}

/// Blocks are one-dimensional: these read `x` alone.
CK_TILE_DEVICE index_t get_thread_id() { return static_cast<index_t>(threadIdx.x); }
CK_TILE_DEVICE index_t get_block_id() { return static_cast<index_t>(blockIdx.x); }
CK_TILE_DEVICE index_t get_block_size() { return static_cast<index_t>(blockDim.x); }
CK_TILE_DEVICE index_t get_grid_size() { return static_cast<index_t>(gridDim.x); }

/// The thread's number within its warp.
CK_TILE_DEVICE index_t get_lane_id() { return get_thread_id() & (get_warp_size() - 1); }

/// The warp's number within its block. On AMD it is a scalar.
CK_TILE_DEVICE index_t get_warp_id() {
    const auto warp = static_cast<index_t>(threadIdx.x / get_warp_size());
#if defined(__HIP__)
    return __builtin_amdgcn_readfirstlane(warp);
#else
    return warp;
#endif
}

/// As `get_warp_id()`, for a warp whose lanes are all active. On every target the compiler knows
/// the result to be uniform, so use it to give warps different roles.
CK_TILE_DEVICE index_t get_uniform_warp_id() {
#if defined(__HIP__)
    return get_warp_id();
#else
    return __shfl_sync(~0U, get_warp_id(), 0);
#endif
}

/// Stops the kernel with an error.
CK_TILE_DEVICE void trap() {
#if defined(__HIP_DEVICE_COMPILE__)
    if constexpr (traits_of(compiling_target).may_ignore_trap) {
        // clang 22 cannot assemble some kernels with two `__builtin_trap`s here. The hardware may
        // ignore `s_trap`, so a faulting store follows it.
        asm volatile("s_trap 2\n\tglobal_store_b32 %0, %1, off" ::"v"(0ULL), "v"(0));
        __builtin_amdgcn_endpgm();
    } else {
        __builtin_trap();
    }
#elif !defined(__HIP__)
    __trap();
#endif
}

namespace detail {
template <index_t Bytes, index_t Available>
struct require_lds_fits {
    static_assert(Bytes <= Available,
                  "ck_tile: too much LDS for this target; use a smaller tile or fewer stages");
    static constexpr bool value = true;
};
} // namespace detail

/// The block's LDS, aligned to 1 KiB. Call it once, with the kernel's `kLdsBytes`: CUDA allows only
/// 48 KiB to be declared, so there `make_kernel` asks for that much at launch.
template <index_t Bytes>
CK_TILE_DEVICE char* get_block_lds() {
    // The host pass reads this for a target that the kernel may not be meant for.
    constexpr index_t available = is_device_pass ? traits_of(compiling_target).lds_bytes : Bytes;
    static_assert(detail::require_lds_fits<Bytes, available>::value);
#if defined(__HIP__)
    __shared__
    // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): LDS is never initialised
    __attribute__((aligned(1024))) char storage[Bytes > 0 && Bytes <= available ? Bytes : 1];
    return storage;
#else
    extern __shared__ __align__(1024) char ck_tile_block_lds[];
    return ck_tile_block_lds;
#endif
}

} // namespace ck_tile
