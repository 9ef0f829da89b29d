// What the pipelines share: the block's product, the loaders of A and B, and one step along K.
//
// A pipeline is a class with `ALoader`, `BLoader`, `c_tile`, `kBlockSize` and `kLdsBytes`. Every
// thread of the block constructs it on the LDS and calls `pipeline(a, b, work)`, as often as it
// likes. Each call returns one tile of sums and leaves the first `kScratchBytes` of the LDS free
// until a barrier before the next call.
#pragma once

#include "ck_tile/ops/gemm/block/block_gemm.hpp"
#include "ck_tile/ops/gemm/config.hpp"

namespace ck_tile {

/// One block's share of a GEMM.
struct GemmWork {
    index_t row, column; ///< The tile's corner in C.
    index_t k_begin,
        k_end; ///< Not empty. Multiples of the K step, or the end of K, unless the policy says
               ///< otherwise.
    index_t batch = 0;               ///< The `inner` index of the sources.
    index_t slice = 0;               ///< Which matrix of the output the tile belongs to.
    index_t partial = -1;            ///< As in `work_item`.
    index_t row_end = 0x7fffffff;    ///< The end of the tile's group, if that comes before C's.
    index_t column_end = 0x7fffffff; ///< The end of a flexible tile, or of C if that comes first.
};

/// `Config` has its defaults filled in.
template <target Target, class Input, gemm_layout ALayout, gemm_layout BLayout, GemmConfig Config>
struct GemmPolicy {
    using AStored = gemm_a_t<Input>;
    using BStored = gemm_b_t<Input>;
    static constexpr index_t a_bytes = sizeof(storage_t<AStored>),
                             b_bytes = sizeof(storage_t<BStored>);
    static_assert(a_bytes == b_bytes || stages_in_registers(Config.pipeline),
                  "ck_tile: A and B of different widths take the memory, compute or "
                  "staged_ping_pong pipeline");
    static constexpr bool is_widened =
        min(+a_bytes, +b_bytes) < index_t{sizeof(storage_t<computed_t<Target, AStored, BStored>>)};
    /// Otherwise LDS holds 8-bit floats as they are, and each warp widens them as it multiplies.
    static constexpr bool widens_on_load =
        a_bytes != b_bytes || Config.pipeline == gemm_pipeline::staged_ping_pong ||
        (stages_in_registers(Config.pipeline) &&
         4 * (Config.tile.m + Config.tile.n) * Config.tile.k <= traits_of(Target).lds_bytes);
    using A = std::conditional_t<widens_on_load, computed_t<Target, AStored, BStored>, AStored>;
    using B = std::conditional_t<widens_on_load, computed_t<Target, BStored, AStored>, BStored>;
    static constexpr target kTarget = Target;
    static constexpr GemmConfig config = Config;
    static constexpr index_t kBlockSize = Config.warps.m * Config.warps.n * get_warp_size<Target>();
    static constexpr index_t alignment =
        Config.tile_class == gemm_tile_class::unaligned ? min(+a_bytes, +b_bytes) : 16;
    static constexpr bool a_along_k = ALayout == gemm_layout::row_major;
    static constexpr bool b_along_k = BLayout != gemm_layout::row_major;
    static constexpr bool is_preshuffled = BLayout == gemm_layout::preshuffled;
    static constexpr bool has_ragged_steps = false; ///< See `WithRaggedSteps`.
    /// How the `async` pipeline copies.
    static constexpr load_method copy_method =
        traits_of(Target).has_bulk_copy ? load_method::bulk : load_method::direct;
    static_assert(ALayout != gemm_layout::preshuffled, "ck_tile: only B can be pre-shuffled");
    static_assert(!is_preshuffled || Config.tile.k * b_bytes % 16 == 0,
                  "ck_tile: with a pre-shuffled B, tile.k must be a multiple of 16 bytes");

    /// The product of `M` rows and `K` of the tile.
    template <index_t M = Config.tile.m, index_t K = Config.tile.k, index_t Instruction = 0>
    using Product = BlockGemm<
        Target, A, B,
        BlockGemmConfig{
            .m = M,
            .n = Config.tile.n,
            .k = K,
            .warps_m = Config.warps.m,
            .warps_n = Config.warps.n,
            .instruction = Instruction,
            .form = Config.lane_shuffles ? mma_form::fma_shuffle : mma_form::automatic,
            // Longer runs renumber B's columns, which these two read best in order.
            .run = is_preshuffled || (has_transpose_load_v<B, Target> && !b_along_k) ? 0 : 8}>;

    template <class Gemm, load_method Method>
    using ALoader = OperandLoader<Gemm,
                                  OperandLoaderConfig{.operand = gemm_operand::a,
                                                      .k_contiguous = a_along_k,
                                                      .method = Method,
                                                      .alignment = alignment},
                                  matrix_batch<const storage_t<AStored>>>;
    /// Matrix instructions that take B from registers get a pre-shuffled one straight there.
    template <class Gemm, load_method Method>
    using BLoader =
        OperandLoader<Gemm,
                      OperandLoaderConfig{.operand = gemm_operand::b,
                                          .k_contiguous = b_along_k,
                                          .method = Method,
                                          .alignment = is_preshuffled ? 16 : alignment,
                                          .multicast = Config.cluster,
                                          .is_read_once =
                                              Config.pipeline == gemm_pipeline::producer_consumer &&
                                              Config.tile_class == gemm_tile_class::skinny,
                                          .skips_lds = is_preshuffled && !Gemm::is_asynchronous &&
                                                       !multiplies_on_vector_unit<Target, B>},
                      std::conditional_t<is_preshuffled, preshuffled_rows<const storage_t<BStored>>,
                                         matrix_batch<const storage_t<BStored>>>>;

    template <bool AlongK>
    CK_TILE_DEVICE static tile_place place(index_t first, index_t end, const GemmWork& work) {
        if constexpr (AlongK)
            return {.row = first,
                    .column = work.k_begin,
                    .inner = work.batch,
                    .row_end = end,
                    .column_end = work.k_end};
        else
            return {
                .row = work.k_begin, .column = first, .inner = work.batch, .row_end = work.k_end};
    }
    CK_TILE_DEVICE static tile_place a_place(const GemmWork& work, index_t rows_down = 0) {
        return place<a_along_k>(work.row + rows_down, work.row_end, work);
    }
    CK_TILE_DEVICE static tile_place b_place(const GemmWork& work) {
        return place<b_along_k>(work.column, tile_place{}.row_end, work);
    }

    CK_TILE_DEVICE static index_t steps(const GemmWork& work) {
        return static_cast<std::uint32_t>(work.k_end - work.k_begin + Config.tile.k - 1) /
               Config.tile.k;
    }

    /// Hopper's fp8 instructions sum in about 14 bits, so each step's sums are moved into fp32.
    template <class Gemm>
    static constexpr bool promotes = Gemm::is_asynchronous && is_8bit_float_v<A>;

    /// c += a * transpose(b).
    template <class Gemm, class Left, class Right>
    CK_TILE_DEVICE static pending<Gemm> accumulate(const Gemm& gemm, typename Gemm::c_tile& c,
                                                   const Left& a, const Right& b) {
        if constexpr (promotes<Gemm>) {
            typename Gemm::c_tile part{};
            gemm.multiply(part, a, b).wait();
            tile_elementwise_inout([](float& sum, float addend) { sum += addend; }, c, part);
            return {c};
        } else {
            return gemm.mma(c, a, b);
        }
    }

    /// Other loaders round tf32 on its way into LDS; a direct load cannot.
    template <load_method Method, register_tile Tile>
    CK_TILE_DEVICE static Tile rounded(Tile tile) {
        if constexpr (std::is_same_v<A, tf32_t> && Method == load_method::direct)
            tile_elementwise_inout([](float& x) { x = round_to_tf32(x); }, tile);
        return tile;
    }
};

/// A policy for `producer_consumer` whose K may begin and end at any row of A and B, of which
/// neither is K-contiguous. Their sources hold a matrix of one step's rows for each row of K, as
/// `inner`. A short step starts above its matrix, where the copy engine gives zeros.
template <class Policy>
struct WithRaggedSteps : Policy {
    static constexpr bool has_ragged_steps = true;
};

/// A policy whose lanes load for themselves, as gathered rows need. K may then also begin and end
/// at any row of an operand that is not K-contiguous. It excludes `producer_consumer`.
template <class Policy>
struct WithoutCopyEngine : Policy {
    static constexpr load_method copy_method = load_method::direct;
};

} // namespace ck_tile
