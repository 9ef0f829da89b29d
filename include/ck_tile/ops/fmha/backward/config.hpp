// How the backward pass is tiled and scheduled.
#pragma once

#include "ck_tile/core/arch/mma_types.hpp"
#include "ck_tile/core/pipeline/source/loader_config.hpp"

namespace ck_tile {

enum class fmha_bwd_schedule {
    multistage,        ///< One kernel finds all three gradients, and adds to dQ atomically.
    producer_consumer, ///< The same, with a warp that drives the copy engine.
    two_pass,          ///< dQ has a kernel of its own, which recomputes the scores. Deterministic.
    /// `multistage` for MFMA, with a warp's other work among its matrix instructions.
    interleaved,
    interleaved_two_pass,       ///< `two_pass` in that manner.
    producer_consumer_two_pass, ///< `two_pass` with a warp that drives the copy engine.
};

CK_TILE_HOST_DEVICE constexpr bool has_two_passes(fmha_bwd_schedule schedule) {
    return schedule == fmha_bwd_schedule::two_pass ||
           schedule == fmha_bwd_schedule::interleaved_two_pass ||
           schedule == fmha_bwd_schedule::producer_consumer_two_pass;
}
CK_TILE_HOST_DEVICE constexpr bool has_producer(fmha_bwd_schedule schedule) {
    return schedule == fmha_bwd_schedule::producer_consumer ||
           schedule == fmha_bwd_schedule::producer_consumer_two_pass;
}
CK_TILE_HOST_DEVICE constexpr bool is_interleaved(fmha_bwd_schedule schedule) {
    return schedule == fmha_bwd_schedule::interleaved ||
           schedule == fmha_bwd_schedule::interleaved_two_pass;
}

/// Where a block keeps an operand that every step uses.
enum class operand_storage { registers, lds, global };

/// A block holds `tile_k` keys and steps through the queries. In the kernel that computes dQ alone
/// the two change places: it holds `tile_k` queries and steps through `tile_q` keys at a time,
/// unless `held_queries` is set.
struct FmhaBwdConfig {
    index_t head_dim = 0, head_dim_v = 0; ///< Padded to suit the matrix instructions.
    index_t tile_q = 0, tile_k = 0;
    index_t warps = 4; ///< The warps that multiply. Each takes its share of the keys.
    index_t stages = 2;
    /// Where the gradients of a whole head dimension do not fit the registers, this many blocks
    /// take a slice of it each. All of them recompute the scores.
    index_t slices = 1;
    bool uses_warpgroups = false; ///< Four warps share each matrix instruction, as in wgmma.
    mma_form form = mma_form::automatic;
    load_method method = load_method::registers;
    operand_storage k_storage = operand_storage::lds, v_storage = operand_storage::lds;
    /// Bytes of a row that a lane reads at a time, where it must transpose them in registers. A
    /// WMMA whose operands take half the registers gets twice as many, unless the head is sliced.
    index_t transpose_bytes = 16;
    bool hoists_addresses = true; ///< Whether LDS addresses may stay in registers across the loop.
    index_t instruction = 16;     ///< The rows of a matrix instruction, without warpgroups.
    index_t blocks_per_cu = 1;    ///< The blocks that must fit a compute unit together.
    /// Unless 0, the tile of a block that holds queries, which then keeps Q and dO in registers.
    index_t held_queries = 0, step_keys = 0, query_blocks_per_cu = 1;
    /// Instead of `slices`: so many groups of a block's warps take a slice each, and add up their
    /// parts of the scores. This is for `two_pass`, with the held operands in registers.
    index_t column_warps = 1;
    /// With `column_warps`, where LDS cannot hold both of a step's tiles: the products read its dO,
    /// or its V, from global memory.
    bool step_values_skip_lds = false;
    /// Whether `producer_consumer` serves. It needs warpgroups, aligned tensors and registers.
    bool suits_copy_engine = false;

    CK_TILE_HOST_DEVICE constexpr index_t instruction_rows() const {
        return uses_warpgroups ? 64 : instruction;
    }
    /// The configuration of the kernels that hold queries.
    CK_TILE_HOST_DEVICE constexpr FmhaBwdConfig holding_queries() const {
        FmhaBwdConfig config = *this;
        if (held_queries == 0) return config;
        config.tile_k = held_queries, config.tile_q = step_keys;
        config.blocks_per_cu = query_blocks_per_cu;
        // Blocks that take turns need a stage as soon as they have requested the one after it.
        if (query_blocks_per_cu > 1 && method == load_method::direct) config.stages = 3;
        config.k_storage = config.v_storage = operand_storage::registers;
        return config;
    }
};

} // namespace ck_tile
