// What a GEMM kernel computes and how: the vocabulary shared by the host API and the pipelines.
#pragma once

#include "ck_tile/core/arch/target.hpp"
#include "ck_tile/core/config.hpp"
#include "ck_tile/ops/common.hpp"

namespace ck_tile {

/// In place of one input type, where A and B differ: e4m3 beside e5m2, or an 8-bit float beside a
/// 16-bit one.
template <class AType, class BType>
struct GemmInputs {
    using A = AType;
    using B = BType;
};

namespace detail {
template <class T>
struct as_gemm_inputs {
    using type = GemmInputs<T, T>;
};
template <class A, class B>
struct as_gemm_inputs<GemmInputs<A, B>> {
    using type = GemmInputs<A, B>;
};
} // namespace detail

/// The types of A and B, from one type or a `GemmInputs`.
template <class Input>
using gemm_a_t = typename detail::as_gemm_inputs<Input>::type::A;
template <class Input>
using gemm_b_t = typename detail::as_gemm_inputs<Input>::type::B;

/// The dimension that the batches of a GEMM divide among them, at places held in device memory.
enum class gemm_grouping {
    none,
    m, ///< They share A and C, and each has its own rows of those and its own B.
    k, ///< They share A and B, and each has its own range of K and its own C.
};

/// The schedule of the loop over K.
enum class gemm_pipeline {
    automatic,
    memory,            ///< Many loads in flight, for skinny shapes.
    compute,           ///< Memory instructions interleaved among the matrix ones.
    async,             ///< Direct-to-LDS copies that stay in flight across barriers.
    ping_pong,         ///< Two wave groups a phase apart: one computes while the other loads.
    producer_consumer, ///< One warp group drives the copy engine and the others multiply.
    staged_ping_pong,  ///< `ping_pong` through registers, so that one step may take all the LDS.
};

/// How accumulators reach C.
enum class gemm_store {
    automatic,
    direct, ///< Each lane stores the elements that it holds.
    lds,    ///< Through LDS, so that neighbouring lanes store neighbouring vectors.
};

/// The shapes that a default configuration is meant for.
enum class gemm_tile_class {
    large,     ///< Enough tiles to fill the device with the largest tile.
    medium,    ///< Fewer than that.
    skinny,    ///< A few rows, where reading B takes all the time.
    unaligned, ///< Loads one element at a time, so it takes any pointer, size and stride.
};

struct GemmTile {
    index_t m = 0, n = 0, k = 0;
};

struct GemmWarps {
    index_t m = 0, n = 0;
};

/// One kernel's tuning. Whatever is left at zero or `automatic` takes the target's default.
struct GemmConfig {
    gemm_tile_class tile_class = gemm_tile_class::large;
    gemm_pipeline pipeline = gemm_pipeline::automatic;
    GemmTile tile = {};   ///< One block's part of C, and its step along K.
    GemmWarps warps = {}; ///< The multiplying warps along M and N.
    index_t stages = 0;   ///< K steps that are loaded or loading at a time.
    gemm_store store = gemm_store::automatic;
    index_t blocks_per_cu = 0; ///< The occupancy that the registers must allow.
    /// Where products run on the vector unit: lanes share operands by shuffles, and read less LDS.
    bool lane_shuffles = false;
    index_t cluster = 0; ///< `producer_consumer`: blocks along M that share the loads of B.
    /// Where the target has no instruction for an 8-bit float: widen it into the workspace first,
    /// and run this configuration's 16-bit kernel on the copy.
    bool widens_first = false;
    /// On the scaled MFMA: loads the MX scales of four rows at once, so they must be adjacent.
    bool scale_words = false;
    /// `producer_consumer`, for 16-bit types: each call chooses a `GemmTiling` within `tile`.
    bool is_flexible = false;
};

/// How a launch divides C among its blocks. Only a flexible kernel's differs from its `GemmConfig`.
struct GemmTiling {
    static constexpr index_t row_unit = 64, column_unit = 8; ///< Of a flexible tile.

    index_t m = 0, n = 0; ///< One block's tile.
    index_t cluster = 1;  ///< Blocks along M that share the loads of B.
    /// The kernel computes C' = B' A', and the other members describe that product.
    bool is_transposed = false;
    bool streams_a = false, streams_b = false; ///< The cache is told to drop this operand first.

    CK_TILE_HOST_DEVICE static constexpr GemmTiling of(const GemmConfig& config) {
        return {config.tile.m, config.tile.n, config.cluster > 1 ? config.cluster : 1};
    }
    /// Unless B has adjacent K, a finer step would start its tiles within sectors of the cache.
    CK_TILE_HOST_DEVICE static constexpr index_t column_unit_for(bool b_along_k) {
        return b_along_k ? column_unit : 2 * column_unit;
    }
    /// Of a whole cluster's tile.
    CK_TILE_HOST_DEVICE constexpr index_t rows() const { return m * cluster; }
};

constexpr const char* name_of(gemm_layout layout) {
    if (layout == gemm_layout::preshuffled) return "preshuffled";
    if (layout == gemm_layout::repacked) return "repacked";
    return layout == gemm_layout::row_major ? "row_major" : "column_major";
}

constexpr const char* name_of(gemm_grouping grouping) {
    if (grouping == gemm_grouping::none) return "none";
    return grouping == gemm_grouping::m ? "m" : "k";
}

constexpr const char* name_of(gemm_pipeline pipeline) {
    switch (pipeline) {
    case gemm_pipeline::memory: return "memory";
    case gemm_pipeline::compute: return "compute";
    case gemm_pipeline::async: return "async";
    case gemm_pipeline::ping_pong: return "ping_pong";
    case gemm_pipeline::producer_consumer: return "producer_consumer";
    case gemm_pipeline::staged_ping_pong: return "staged_ping_pong";
    default: return "auto";
    }
}

constexpr const char* name_of(gemm_store store) {
    switch (store) {
    case gemm_store::direct: return "direct";
    case gemm_store::lds: return "lds";
    default: return "auto";
    }
}

/// Why `where` cannot run `pipeline`, or null if it can.
CK_TILE_HOST_DEVICE constexpr const char* gemm_pipeline_obstacle(target where,
                                                                 gemm_pipeline pipeline) {
    const target_traits traits = traits_of(where);
    if (pipeline == gemm_pipeline::async && traits.direct_load_bytes == 0)
        return "it has no direct-to-LDS load";
    if ((pipeline == gemm_pipeline::ping_pong || pipeline == gemm_pipeline::staged_ping_pong) &&
        traits.matrix != matrix_unit::mfma)
        return "it has no MFMA unit for two waves to take turns on";
    if (pipeline == gemm_pipeline::producer_consumer && !traits.has_bulk_copy)
        return "it has no copy engine (TMA)";
    return nullptr;
}

/// Whether `pipeline` takes its operands through registers, where they can be widened.
CK_TILE_HOST_DEVICE constexpr bool stages_in_registers(gemm_pipeline pipeline) {
    return pipeline == gemm_pipeline::memory || pipeline == gemm_pipeline::compute ||
           pipeline == gemm_pipeline::staged_ping_pong;
}

/// Pre-shuffled B is cut into panels of this many columns.
inline constexpr index_t gemm_preshuffled_columns = 16;
/// Each column of pre-shuffled B is padded with zeros to a multiple of this many bytes.
inline constexpr index_t gemm_preshuffled_k_bytes = 512;

/// The length to which pre-shuffling pads a column of `k` elements.
CK_TILE_HOST_DEVICE constexpr long_index_t gemm_preshuffled_k(long_index_t k,
                                                              index_t element_bytes) {
    const index_t unit = gemm_preshuffled_k_bytes / element_bytes;
    return (k + unit - 1) / unit * unit;
}

/// Elements in a pre-shuffled `k` x `n` matrix, padding included.
CK_TILE_HOST_DEVICE constexpr long_index_t gemm_preshuffled_size(long_index_t k, long_index_t n,
                                                                 index_t element_bytes) {
    constexpr index_t panel = gemm_preshuffled_columns;
    return (n + panel - 1) / panel * panel * gemm_preshuffled_k(k, element_bytes);
}

/// Where element (`row`, `column`) of a pre-shuffled matrix with `k` rows lies. The order is
/// [panel][16-byte run of K][column of the panel][element of the run] on every target, so the lanes
/// of a matrix instruction read consecutive runs.
CK_TILE_HOST_DEVICE constexpr long_index_t gemm_preshuffled_offset(long_index_t row,
                                                                   long_index_t column,
                                                                   long_index_t k,
                                                                   index_t element_bytes) {
    constexpr index_t panel = gemm_preshuffled_columns;
    const index_t run = 16 / element_bytes;
    return column / panel * panel * gemm_preshuffled_k(k, element_bytes) + row / run * run * panel +
           column % panel * run + row % run;
}

} // namespace ck_tile
