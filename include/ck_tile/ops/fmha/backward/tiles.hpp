// The five products of the backward pass, with the layouts that suit them. Scores are computed with
// keys along the rows, so that P and dS go from registers straight into the products for dV and dK.
#pragma once

#include "ck_tile/core.hpp"
#include "ck_tile/ops/fmha/backward/config.hpp"
#include "ck_tile/ops/fmha/problem.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"

namespace ck_tile::detail::fmha {

template <target Target, class Problem, FmhaBwdConfig Config>
struct FmhaBwdTiles {
    using T = typename Problem::element_type;
    static constexpr index_t tile_q = Config.tile_q, tile_k = Config.tile_k;
    static constexpr index_t head_dim = Config.head_dim, head_dim_v = Config.head_dim_v;
    static constexpr index_t slice_dim = head_dim / Config.slices;
    static constexpr index_t slice_dim_v = head_dim_v / Config.slices;
    static constexpr index_t warp_size = get_warp_size<Target>();
    /// The elements that global memory promises to keep adjacent and aligned.
    static constexpr index_t vector = Problem::features.unaligned ? 1 : 16 / sizeof(T);

private:
    static constexpr bool has_lean_wmma =
        traits_of(Target).matrix == matrix_unit::wmma && sizeof(T) == 2 &&
        mma_atom<Target, half_t, half_t, 16, 16>::b().slots.size() == 8;
    /// Without transposing reads, lanes read along the rows and transpose in registers.
    static constexpr index_t across =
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
        // mma.sync's own order is the one that its LDS reads deliver.
        if (Config.form == mma_form::split_tf32) config.run = 0, config.read_bytes = 4;
        if (Config.form == mma_form::fma_shuffle) config.read_bytes = min(config.read_bytes, 8);
        return config;
    }
    static constexpr BlockGemmConfig score_config(index_t depth) {
        BlockGemmConfig config =
            product({.m = tile_k, .n = tile_q, .k = depth, .warps_m = Config.warps});
        // All kernels must find the same scores, to the bit; see `HugeRows`.
        if (Config.form == mma_form::split_tf32 && Config.holds_queries)
            config.form = mma_form::split_tf32_swapped;
        return config;
    }
    static constexpr BlockGemmConfig gradient_config(index_t width) {
        return product({.m = tile_k,
                        .n = width,
                        .k = tile_q,
                        .warps_m = Config.warps,
                        // Longer runs would leave transposing reads half of the banks.
                        .run = has_transpose_load_v<T, Target> ? 0 : 8,
                        .read_bytes = Config.form == mma_form::automatic ? 16 : 4,
                        .b_run = across});
    }
    static constexpr BlockGemmConfig d_q_config() {
        const fmha::d_q_warps warps(Config);
        return product({.m = slice_dim,
                        .n = tile_q,
                        .k = tile_k,
                        .warps_m = warps.columns,
                        .warps_n = warps.rows,
                        .transpose_c = traits_of(Target).matrix == matrix_unit::wgmma,
                        .run = 0,
                        .a_run = Config.k_storage == operand_storage::lds ? across : vector});
    }

public:
    /// S[key, query] = K Q' and dP[key, query] = V dO'.
    using ScoreGemm = BlockGemm<Target, T, T, score_config(head_dim)>;
    using DPGemm = BlockGemm<Target, T, T, score_config(head_dim_v)>;
    using scores = typename ScoreGemm::c_distribution;
    /// dK[key, column] += dS Q and dV[key, column] += P dO.
    using DKGemm = BlockGemm<Target, T, T, gradient_config(slice_dim), scores>;
    using DVGemm = BlockGemm<Target, T, T, gradient_config(slice_dim_v), scores>;
    /// dQ[column, query] = K' dS. It sums over the keys of all warps, so dS goes through LDS.
    using DQGemm = BlockGemm<Target, T, T, d_q_config()>;

    static constexpr index_t d_q_warps = fmha::d_q_warps(Config).count();
    CK_TILE_DEVICE static bool holds_d_q() {
        return d_q_warps == Config.warps || get_warp_id() < d_q_warps;
    }

    /// The loader of `Rows` rows at a time, which `Readers` will read.
    template <index_t Rows, index_t Columns, load_method Method, class... Readers>
    struct rows_of {
        using loader = tile_loader<Target, T,
                                   loader_config{.rows = Rows,
                                                 .columns = Columns,
                                                 .along = 0,
                                                 .warps = Config.warps,
                                                 .method = Method,
                                                 .alignment = vector * sizeof(T)},
                                   Readers...>;
    };
    template <load_method Method>
    using QLoader =
        typename rows_of<tile_q, head_dim, Method, typename ScoreGemm::b_distribution,
                         transposed_distribution<typename DKGemm::b_distribution>>::loader;
    template <load_method Method>
    using DOLoader =
        typename rows_of<tile_q, head_dim_v, Method, typename DPGemm::b_distribution,
                         transposed_distribution<typename DVGemm::b_distribution>>::loader;
    template <load_method Method>
    using KLoader =
        typename rows_of<tile_k, head_dim, Method, typename ScoreGemm::a_distribution,
                         transposed_distribution<typename DQGemm::a_distribution>>::loader;
    template <load_method Method>
    using VLoader =
        typename rows_of<tile_k, head_dim_v, Method, typename DPGemm::a_distribution>::loader;

    template <class View>
    CK_TILE_DEVICE static View in_loop(const View& tile) {
        return Config.hoists_addresses ? tile : unhoisted(tile);
    }

    /// Slice `slice` of a [row, column] tile in LDS, as an operand that sums over the rows.
    template <class View>
    CK_TILE_DEVICE static auto summed_over_rows(const View& tile, index_t slice) {
        using lengths = typename View::descriptor_type::lengths;
        return transposed(subtile<lengths::at(0), lengths::at(1) / Config.slices>(tile, 0, slice));
    }

    static constexpr index_t d_s_bytes = tile_k * tile_q * sizeof(T);
    /// dS[key, query] in LDS. Where reads cannot transpose, the writes do, for they are fewer.
    CK_TILE_DEVICE static auto d_s_view(char* lds) {
        using reader = typename DQGemm::b_distribution;
        if constexpr (DQGemm::reads_any_major)
            return make_lds_view<T, lds_layout_for<Target, T, tile_k, tile_q, scores,
                                                   transposed_distribution<reader>>>(lds);
        else
            return transposed(
                make_lds_view<T, lds_layout_for<Target, T, tile_q, tile_k,
                                                transposed_distribution<scores>, reader>>(lds));
    }

    /// A stage's offsets (0) or shifts (1), as the threads that hold scores need them.
    template <class View>
    CK_TILE_DEVICE static auto row_terms(const View& stage, index_t which) {
        return load_tile(
            make_naive_tensor_view_packed<address_space_enum::lds>(
                stage.buffer.data + which * tile_q, make_tuple(number<tile_q>{}), number<4>{}),
            reduced_distribution<scores, 0>{});
    }

    /// The sums of dQ are private to the library, so they lie in the order of the registers: each
    /// warp's together, and each instruction's side by side.
    static constexpr index_t sum_count = slice_dim * tile_q;
    static constexpr index_t sum_vector = traits_of(Target).atomic_bytes / 4;
    CK_TILE_HOST_DEVICE static constexpr digit_map sum_map() {
        constexpr index_t share = sum_count / d_q_warps, row = sum_vector * warp_size;
        return {1, make_digits(digit{0, sum_vector, 1}, digit{0, share / row, row}),
                make_digits(digit{0, warp_size, sum_vector}),
                make_digits(digit{0, d_q_warps, share})};
    }
    using sum_tile = static_distributed_tensor<float, distribution_of<sum_map()>>;

    CK_TILE_DEVICE static float* sums_of(float* all, long_index_t tile, index_t slice) {
        return all + (tile * Config.slices + slice) * sum_count;
    }
    CK_TILE_DEVICE static auto sum_view(float* sums) {
        return make_naive_tensor_view_packed<address_space_enum::global>(
            sums, make_tuple(number<sum_count>{}), number<sum_vector>{});
    }

    template <class Tile>
    CK_TILE_DEVICE static auto finished(Tile sums, float factor) {
        tile_elementwise_inout([&](float& x) { x *= factor; }, sums);
        return cast_tile<T>(sums);
    }
    /// Scales and rounds a gradient, and stores it as slice `slice` of the rows from `row0` on.
    template <class Matrix, class Tile>
    CK_TILE_DEVICE static void store_gradient(const Matrix& matrix, index_t row0, index_t slice,
                                              const Tile& sums, float factor) {
        using distribution = typename Tile::distribution;
        store_tile(
            make_tile_window(matrix, {row0, slice * distribution::lengths::at(1)}, distribution{}),
            finished(sums, factor));
    }
};

} // namespace ck_tile::detail::fmha
