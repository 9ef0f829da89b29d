// The five products of the backward pass, with the layouts that suit them. Scores are computed with
// keys along the rows, so that P and dS go from registers straight into the products for dV and dK.
#pragma once

#include "ck_tile/core.hpp"
#include "ck_tile/ops/fmha/backward/config.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"
#include "ck_tile/ops/fmha/problem.hpp"
#include "ck_tile/ops/gemm/block/shared_depth_gemm.hpp"

namespace ck_tile {

template <target Target, class Problem, FmhaBwdConfig Config, bool HoldsQueries = false>
struct FmhaBwdProducts {
    using T = typename Problem::element_type;
    static constexpr index_t tile_q = Config.tile_q, tile_k = Config.tile_k;
    static constexpr index_t head_dim = Config.head_dim, head_dim_v = Config.head_dim_v;
    static constexpr index_t column_warps = Config.column_warps,
                             slices = Config.slices * column_warps;
    static constexpr index_t slice_dim = head_dim / slices, slice_dim_v = head_dim_v / slices;
    static constexpr index_t warp_size = get_warp_size<Target>(),
                             threads = Config.warps * warp_size;
    /// The elements that global memory promises to keep adjacent and aligned.
    static constexpr index_t vector = Problem::features.unaligned ? 1 : 16 / sizeof(T);

private:
    static constexpr bool has_lean_wmma = traits_of(Target).matrix == matrix_unit::wmma &&
                                          sizeof(T) == 2 &&
                                          !traits_of(Target).wmma_repeats_operands;
    /// Without transposing reads, lanes read along the rows and transpose in registers.
    static constexpr index_t transposed_run =
        has_transpose_load_v<T, Target>
            ? 1
            : Config.transpose_bytes *
                  (has_lean_wmma && Config.transpose_bytes > 2 && Config.slices == 1 ? 2 : 1) /
                  sizeof(T);

    static constexpr BlockGemmConfig product(BlockGemmConfig config) {
        config.instruction = Config.instruction_rows();
        config.form = Config.form;
        if (traits_of(Target).matrix == matrix_unit::wmma)
            config.fence = config.a_run * config.b_run > 1 ? 1 : 2;
        // With mma.sync, LDS reads deliver the instruction's own order, so that order is kept.
        if (Config.form == mma_form::split_tf32) config.run = 0, config.read_bytes = 4;
        if (Config.form == mma_form::fma_shuffle) config.read_bytes = min(config.read_bytes, 8);
        return config;
    }
    static constexpr BlockGemmConfig score_config(index_t depth) {
        BlockGemmConfig config = product({.m = tile_k,
                                          .n = tile_q,
                                          .k = depth,
                                          .warps_m = Config.warps / column_warps,
                                          .interleaves_warps = !is_power_of_two(tile_k)});
        // Narrower reads than the tile's writes would meet in the banks, whatever the swizzle.
        if (Config.form == mma_form::fma_shuffle && Config.k_storage == operand_storage::lds)
            config.read_bytes = 16;
        // All kernels must find the same scores, to the bit; see `FmhaHugeRows`.
        if (Config.form == mma_form::split_tf32 && HoldsQueries)
            config.form = mma_form::split_tf32_swapped;
        return config;
    }
    static constexpr BlockGemmConfig gradient_config(index_t width) {
        return product({.m = tile_k,
                        .n = width,
                        .k = tile_q,
                        .warps_m = Config.warps / column_warps,
                        // Longer runs would leave transposing reads half of the banks.
                        .run = has_transpose_load_v<T, Target> ? 0 : 8,
                        .read_bytes = Config.form == mma_form::automatic ? 16 : 4,
                        .b_run = transposed_run,
                        .interleaves_warps = !is_power_of_two(tile_k)});
    }
    /// The warps divide a tile of dQ. Where it is small or of an odd size, the last have no part.
    static constexpr BlockGemmConfig d_q_config() {
        const index_t atoms = slice_dim / Config.instruction_rows();
        index_t across = 1, down = 1;
        if (Config.uses_warpgroups) {
            across = 4 * greatest_common_divisor(Config.warps / 4, atoms);
            down = Config.warps / across;
        } else {
            for (index_t columns = 1; columns <= Config.warps; ++columns) {
                index_t rows = tile_q / Config.instruction_rows();
                while (columns * rows > Config.warps) rows /= 2;
                if (atoms % columns == 0 && columns * rows >= across * down)
                    across = columns, down = rows;
            }
        }
        return product(
            {.m = slice_dim,
             .n = tile_q,
             .k = tile_k,
             .warps_m = across,
             .warps_n = down,
             .transpose_c = traits_of(Target).matrix == matrix_unit::wgmma,
             .run = 0,
             .a_run = Config.k_storage == operand_storage::lds ? transposed_run : vector});
    }

    /// How a product reads its A (side 0) or its B from LDS.
    template <class Gemm, index_t Side>
    CK_TILE_HOST_DEVICE static constexpr auto reader_of() {
        if constexpr (Gemm::is_asynchronous)
            return std::conditional_t<Side == 0, typename Gemm::a_distribution,
                                      typename Gemm::b_distribution>{};
        else
            return typename Gemm::template read_distribution<Side>{};
    }
    template <class Gemm>
    using a_reader = decltype(reader_of<Gemm, 0>());
    template <class Gemm>
    using b_reader = decltype(reader_of<Gemm, 1>());

    template <index_t Rows, index_t Columns, load_method Method, class... Readers>
    struct loader_of {
        static constexpr loader_config config{.rows = Rows,
                                              .columns = Columns,
                                              .along = 0,
                                              .warps = Config.warps,
                                              .method = Method,
                                              .alignment = vector * sizeof(T)};
        using type = tile_loader<Target, T, config, Readers...>;
    };

public:
    /// S[key, query] = K Q' and dP[key, query] = V dO'.
    template <index_t Columns>
    using ScoresOver = BlockGemm<Target, T, T, score_config(Columns)>;
    using ScoreGemm = ScoresOver<head_dim / column_warps>;
    using DPGemm = ScoresOver<head_dim_v / column_warps>;
    /// One of those two over all the columns, although `column_warps` may share them.
    template <class Gemm>
    using Whole = SharedDepthGemm<Gemm, column_warps>;
    /// Which of those warps this one is.
    CK_TILE_DEVICE static index_t column_warp() { return Whole<ScoreGemm>::own_part(); }
    using scores = typename ScoreGemm::c_distribution;
    /// A gradient of the held rows: dK[key, column] += dS Q and dV[key, column] += P dO.
    template <index_t Columns>
    using HeldGradientGemm = BlockGemm<Target, T, T, gradient_config(Columns), scores>;
    using DKGemm = HeldGradientGemm<slice_dim>;
    using DVGemm = HeldGradientGemm<slice_dim_v>;
    /// dQ[column, query] = K' dS. It sums over the keys of all warps, so dS goes through LDS.
    using DQGemm = BlockGemm<Target, T, T, d_q_config()>;

    static constexpr index_t d_q_warps = DQGemm::config.warps_m * DQGemm::config.warps_n;
    CK_TILE_DEVICE static bool holds_d_q() {
        return d_q_warps == Config.warps || get_warp_id() < d_q_warps;
    }

    /// The loaders of the rows that the block holds, K and V, and of those of a step, Q and dO.
    /// With `HoldsQueries`, the held ones are Q and dO, and those of a step K and V.
    template <load_method Method = Config.method>
    using HeldLoader = typename loader_of<tile_k, head_dim, Method, a_reader<ScoreGemm>,
                                          transposed_distribution<a_reader<DQGemm>>>::type;
    template <load_method Method = Config.method>
    using HeldValueLoader = typename loader_of<tile_k, head_dim_v, Method, a_reader<DPGemm>>::type;
    template <load_method Method = Config.method>
    using StepLoader = typename loader_of<tile_q, head_dim, Method, b_reader<ScoreGemm>,
                                          transposed_distribution<b_reader<DKGemm>>>::type;
    template <load_method Method = Config.method>
    using StepValueLoader =
        std::conditional_t<Config.step_values_skip_lds, idle_loader<T>,
                           typename loader_of<tile_q, head_dim_v, Method, b_reader<DPGemm>,
                                              transposed_distribution<b_reader<DVGemm>>>::type>;

    /// A step's dO or V, given its tile of `StepValueLoader`. Rows outside `wanted` are zeros.
    template <class View, class Matrix>
    CK_TILE_DEVICE static auto step_values(const View& tile, [[maybe_unused]] const Matrix& matrix,
                                           [[maybe_unused]] index_t row0,
                                           [[maybe_unused]] FmhaBlocks wanted) {
        if constexpr (Config.step_values_skip_lds)
            return make_tile_window(rows_of<vector>(matrix, wanted), sequence<tile_q, head_dim_v>{},
                                    {row0 - wanted.first, 0});
        else
            return tile;
    }

    /// The copy engine's layout suits wgmma either way round.
    template <index_t Rows, index_t Columns>
    using BulkLoader = typename loader_of<Rows, Columns, load_method::bulk>::type;

    /// An LDS tile that a loop will read.
    template <class View>
    CK_TILE_DEVICE static View in_loop(const View& tile) {
        return Config.hoists_addresses ? tile : unhoisted(tile);
    }

    /// Slice `slice` of a [row, column] tile in LDS, as an operand that sums over the rows.
    template <class View>
    CK_TILE_DEVICE static auto summed_over_rows(const View& tile, index_t slice) {
        const auto part = column_part<slices>(tile, slice);
        if constexpr (requires { part.origin; })
            return make_tile_window(transposed(part.view), sequence<slice_dim_v, tile_q>{},
                                    {part.origin[1], part.origin[0]});
        else
            return transposed(part);
    }

    static constexpr index_t d_s_bytes = tile_k * tile_q * sizeof(T);
    /// dS[key, query] in LDS. Where reads cannot transpose, the less frequent writes do.
    CK_TILE_DEVICE static auto d_s_view(char* lds) {
        using reader = b_reader<DQGemm>;
        if constexpr (DQGemm::reads_any_major)
            return make_lds_view<T, lds_layout_for<Target, T, tile_k, tile_q, scores,
                                                   transposed_distribution<reader>>>(lds);
        else
            return transposed(
                make_lds_view<T, lds_layout_for<Target, T, tile_q, tile_k,
                                                transposed_distribution<scores>, reader>>(lds));
    }

    /// The parts of a record of `SoftmaxRowTerms` in LDS, as the threads that hold scores need
    /// them.
    template <class View>
    CK_TILE_DEVICE static auto offsets(const View& record) {
        return row_values(record.buffer.data);
    }
    template <class View>
    CK_TILE_DEVICE static auto shifts(const View& record) {
        return row_values(record.buffer.data + tile_q);
    }

    /// Scales and rounds the sums of a gradient.
    template <class Tile>
    CK_TILE_DEVICE static auto finished(Tile sums, float factor) {
        tile_elementwise_inout([&](float& x) { x *= factor; }, sums);
        return cast_tile<T>(sums);
    }
    /// Scales and rounds a gradient, and stores it as slice `slice` of the rows from `row0` on.
    template <class Matrix, class Tile>
    CK_TILE_DEVICE static void store_gradient(const Matrix& matrix, index_t row0, index_t slice,
                                              const Tile& sums, float factor) {
        store_wide_rows(matrix, {row0, slice * Tile::distribution::lengths::at(1)},
                        finished(sums, factor));
    }

private:
    template <class Float>
    CK_TILE_DEVICE static auto row_values(Float* lds) {
        return load_tile(make_naive_tensor_view_packed<address_space_enum::lds>(
                             lds, make_tuple(number<tile_q>{}), number<4>{}),
                         reduced_distribution<scores, 0>{});
    }
};

} // namespace ck_tile
