// The targets, what each can do, and which one this pass is compiling.
#pragma once

#include "ck_tile/core/config.hpp"

namespace ck_tile {

/// The GPUs that the library knows.
enum class target { gfx90a, gfx942, gfx950, gfx1030, gfx1100, gfx1201, sm_90a };

/// The kind of matrix instruction a target has.
enum class matrix_unit { none, mfma, wmma, wgmma };

/// The 8-bit float encoding that a target's instructions use.
enum class fp8_format { none, fnuz, ocp };

/// What operators may ask about a target.
struct target_traits {
    const char* name;
    index_t warp_size;
    index_t lds_bytes;         ///< The most that one block may use.
    index_t lds_banks;         ///< Of four bytes each.
    index_t registers;         ///< The most that one lane may use, accumulation registers included.
    index_t direct_load_bytes; ///< Widest global-to-LDS copy per lane; 0 if there is none.
    index_t chiplets; ///< Consecutive blocks go round this many dies, each with its own L2.
    matrix_unit matrix;
    fp8_format fp8;
    bool has_transpose_load; ///< LDS reads that transpose 16 and 8-bit elements.
    bool has_bulk_copy;      ///< A copy engine that moves whole tiles (TMA).
    bool has_tf32;
};

/// What a target has.
CK_TILE_HOST_DEVICE constexpr target_traits traits_of(target which) {
    using enum matrix_unit;
    constexpr fp8_format no_fp8 = fp8_format::none, fnuz = fp8_format::fnuz, ocp = fp8_format::ocp;
    constexpr index_t kib = 1024;
    // clang-format off
    switch (which) {
    //                            name      warp  LDS       banks regs direct dies matrix fp8   transpose bulk tf32
    case target::gfx90a:  return {"gfx90a",  64,  64 * kib,  32,  512,  4,    1,   mfma,  no_fp8, false, false, false};
    case target::gfx942:  return {"gfx942",  64,  64 * kib,  32,  512,  4,    8,   mfma,  fnuz,   false, false, true};
    case target::gfx950:  return {"gfx950",  64,  160 * kib, 64,  512,  16,   8,   mfma,  ocp,    true,  false, false};
    case target::gfx1030: return {"gfx1030", 32,  64 * kib,  32,  256,  4,    1,   none,  no_fp8, false, false, false};
    case target::gfx1100: return {"gfx1100", 32,  64 * kib,  32,  256,  0,    1,   wmma,  no_fp8, false, false, false};
    case target::gfx1201: return {"gfx1201", 32,  64 * kib,  32,  256,  0,    1,   wmma,  ocp,    false, false, false};
    case target::sm_90a:  return {"sm_90a",  32,  227 * kib, 32,  255,  16,   1,   wgmma, ocp,    false, true,  true};
    }
    // clang-format on
    return {};
}

/// Targets carried in a type.
template <target... Targets>
struct target_list {
    static constexpr index_t size = sizeof...(Targets);

    CK_TILE_HOST_DEVICE static constexpr bool contains(target which) {
        return ((which == Targets) || ...);
    }
    CK_TILE_HOST_DEVICE static constexpr target at(index_t position) {
        const target all[] = {Targets...};
        return all[position];
    }
};

namespace detail::target_names {
inline constexpr target gfx90a = target::gfx90a, gfx942 = target::gfx942, gfx950 = target::gfx950,
                        gfx1030 = target::gfx1030, gfx1100 = target::gfx1100,
                        gfx1201 = target::gfx1201, sm_90a = target::sm_90a;
// `host_view` is the targets whose properties host code may take for granted.
#if defined(CK_TILE_TARGETS)
using listed = target_list<CK_TILE_TARGETS>;
using host_view = listed;
#elif defined(__NVCC__)
using listed = target_list<sm_90a>;
using host_view = listed;
#else
using listed = target_list<gfx90a, gfx942, gfx950, gfx1030, gfx1100, gfx1201>;
using host_view = target_list<gfx942>;
#endif
} // namespace detail::target_names

/// The targets that this program's operators are built for: `CK_TILE_TARGETS`, else all that the
/// compiler can build.
using listed_targets = detail::target_names::listed;

namespace detail {
using host_targets = target_names::host_view;

/// Whether `property(traits)` is the same for every target that host code speaks for.
template <class Property>
constexpr bool host_targets_agree(Property property) {
    for (index_t i = 1; i < host_targets::size; ++i)
        if (property(traits_of(host_targets::at(i))) != property(traits_of(host_targets::at(0))))
            return false;
    return true;
}
} // namespace detail

/// Whether this pass of the compiler makes device code.
#if defined(__HIP_DEVICE_COMPILE__) || defined(__CUDA_ARCH__)
inline constexpr bool is_device_pass = true;
#else
inline constexpr bool is_device_pass = false;
#endif

/// The target of this device pass. The host pass reads device code as the first listed target's, or
/// as gfx942's without a list.
inline constexpr target compiling_target =
#if defined(__gfx90a__)
    target::gfx90a;
#elif defined(__gfx942__)
    target::gfx942;
#elif defined(__gfx950__)
    target::gfx950;
#elif defined(__gfx1030__)
    target::gfx1030;
#elif defined(__gfx1100__)
    target::gfx1100;
#elif defined(__gfx1201__)
    target::gfx1201;
#elif defined(__CUDA_ARCH_FEAT_SM90_ALL)
    target::sm_90a;
#elif defined(__CUDA_ARCH__)
#error "ck_tile: compile with -gencode=arch=compute_90a,code=sm_90a"
#elif defined(__HIP_DEVICE_COMPILE__)
#error "ck_tile: the target must be gfx90a, gfx942, gfx950, gfx1030, gfx1100 or gfx1201"
#else
    detail::host_targets::at(0);
#endif

static_assert(listed_targets::contains(compiling_target),
              "ck_tile: CK_TILE_TARGETS must list every target that the compiler is building");

/// Lanes in a warp of `Target`.
template <target Target>
CK_TILE_HOST_DEVICE constexpr index_t get_warp_size() {
    return traits_of(Target).warp_size;
}

/// Lanes in a warp of the target being compiled. Host code gets an answer only if the listed
/// targets agree.
#ifdef __HIP__
CK_TILE_DEVICE constexpr index_t get_warp_size() { return get_warp_size<compiling_target>(); }

// A static member's initialiser also counts as host code, in every pass.
template <class Delay = void>
CK_TILE_HOST constexpr index_t get_warp_size() {
    constexpr bool one_warp_size =
        detail::host_targets_agree([](target_traits traits) { return traits.warp_size; });
    static_assert(one_warp_size || is_device_pass || detail::never<Delay>,
                  "ck_tile: the listed targets differ in warp size; in host code and kernel "
                  "signatures use get_warp_size<Target>()");
    return get_warp_size<compiling_target>();
}
#else
CK_TILE_HOST_DEVICE constexpr index_t get_warp_size() { return get_warp_size<compiling_target>(); }
#endif

} // namespace ck_tile
