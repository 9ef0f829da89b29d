// What is fixed when an attention kernel is compiled.
#pragma once

#include "ck_tile/core/config.hpp"

namespace ck_tile {

/// The features that cost speed, registers or build time merely by being compiled in. A kernel that
/// has one also serves calls that do not use it, but for `v_column_major`, `v_in_k`,
/// `fp8_cache` and `block_sparse`. Masks, variable lengths, grouped heads, sinks, LSE, cache slots,
/// fp8 output types and smaller head dimensions are in every kernel.
struct FmhaFeatures {
    bool bias = false; ///< With its gradient, in the backward pass.
    bool alibi = false;
    bool soft_cap = false;
    bool dropout = false;
    bool paged = false;
    /// Addresses, strides or head dimensions that are not multiples of 16 bytes.
    bool unaligned = false;
    /// V has adjacent keys instead of adjacent columns. A kernel reads V one way or the other.
    bool v_column_major = false;
    /// V is the first columns of K, as in MLA, and the kernel reads them once. Forward only.
    bool v_in_k = false;
    /// K and V are stored as the target's e4m3 type, beside a 16-bit Q. Forward only.
    bool fp8_cache = false;
    /// With `paged`: long queries keep their large tile where pages are no multiple of 16 rows. The
    /// kernel for short queries serves such pages without it, except on sm_90a, and on gfx1100 with
    /// heads over 192; with `fp8_cache` it does there too.
    bool small_pages = false;
    /// A call's `blocks` lists the blocks of keys that each block of queries sees.
    bool block_sparse = false;
};

/// The variant that leaves scores and mask as the arguments describe them.
struct FmhaStandardVariant {};
struct FmhaListedBlocks;

/// A family of attention kernels. It serves head dimensions up to those given. `Variant` holds a
/// user's own score function and mask.
template <class Element, index_t HeadDim, index_t HeadDimV = HeadDim,
          FmhaFeatures Features = FmhaFeatures{}, class Variant = FmhaStandardVariant>
struct FmhaProblem {
    using element_type = Element;
    using variant_type = std::conditional_t<Features.block_sparse, FmhaListedBlocks, Variant>;
    static constexpr index_t head_dim = HeadDim;
    static constexpr index_t head_dim_v = HeadDimV;
    static constexpr FmhaFeatures features = Features;

    static_assert(HeadDim > 0 && HeadDim <= (Features.v_in_k ? 576 : 512) && HeadDimV > 0 &&
                      HeadDimV <= 512,
                  "ck_tile: an attention head dimension must be between 1 and 512; with v_in_k, "
                  "that of Q and K may reach 576");
    static_assert(!Features.v_in_k || (HeadDimV <= HeadDim && !Features.v_column_major),
                  "ck_tile: with v_in_k, V has no more columns than K, and lies as K does");
    static_assert(!Features.fp8_cache || sizeof(Element) == 2,
                  "ck_tile: with fp8_cache, the element type is Q's: half_t or bf16_t");
    static_assert(!Features.small_pages || Features.paged, "ck_tile: small_pages needs paged");
    static_assert(!Features.block_sparse ||
                      (std::is_same_v<Variant, FmhaStandardVariant> && !Features.paged &&
                       sizeof(Element) > 1 && HeadDim <= 256 && HeadDimV <= 256),
                  "ck_tile: block_sparse takes no variant, no paged, no 8-bit elements and no head "
                  "dimension over 256");
    static_assert(std::is_trivially_copyable_v<Variant>,
                  "ck_tile: an attention variant is copied to the device, so it must be trivially "
                  "copyable");
};

} // namespace ck_tile
