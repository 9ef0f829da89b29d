// The two products of a forward kernel, and how Q, K and V reach them.
#pragma once

#include "ck_tile/core/pipeline/source/skipping_loader.hpp"
#include "ck_tile/core/tensor/distribution_patterns.hpp"
#include "ck_tile/ops/fmha/cache/key_source.hpp"
#include "ck_tile/ops/fmha/forward/config.hpp"
#include "ck_tile/ops/fmha/forward/steps.hpp"

namespace ck_tile {

template <target Target, class Problem, FmhaFwdConfig Config>
struct FmhaFwdOperands {
    using Element = typename Problem::element_type;
    /// What K and V hold in memory. Their loaders widen it to `Element`.
    using Stored = std::conditional_t<Problem::features.fp8_cache, native_fp8_t<Target>, Element>;
    using Params = FmhaFwdParams<typename Problem::variant_type>;
    using Work = FmhaFwdWork<typename Problem::variant_type, Config.tile_q, Config.tile_k,
                             Config.packs_heads>;

    static constexpr index_t head_dim = padded_head_dim<Element>(Problem::head_dim);
    static constexpr index_t head_dim_v = padded_head_dim<Element>(Problem::head_dim_v);
    /// A group is the warps that one matrix instruction needs. Each has its own rows.
    static constexpr index_t group_warps =
        warps_per_instruction<Target, Element, Element>(Config.instruction, Config.form);
    static constexpr index_t group_rows = Config.tile_q / Config.warps * group_warps;

    static_assert(Config.warps % group_warps == 0 && Config.tile_q % (16 * Config.warps) == 0 &&
                      Config.tile_k % 16 == 0,
                  "ck_tile: attention needs a tile_k, and rows for each warp, that are multiples "
                  "of 16, and for wgmma whole groups of four warps");

private:
    static constexpr bool splits_fp32 = Config.form == mma_form::split_tf32;

    CK_TILE_HOST_DEVICE static constexpr BlockGemmConfig product(index_t n, index_t k) {
        return {.m = group_rows,
                .n = n,
                .k = k,
                .warps_m = group_warps,
                .instruction = Config.instruction,
                .form = Config.form};
    }
    CK_TILE_HOST_DEVICE static constexpr BlockGemmConfig score_product() {
        BlockGemmConfig config = product(Config.tile_k, head_dim);
        if (splits_fp32) { // The instruction's own layout is the one that LDS reads suit.
            config.run = 0;
            config.read_bytes = 4;
        }
        return config;
    }
    CK_TILE_HOST_DEVICE static constexpr BlockGemmConfig value_product() {
        BlockGemmConfig config = product(head_dim_v, Config.tile_k);
        // In another order, transposing reads would be too narrow, or use only half of the banks.
        if (has_transpose_load_v<Element, Target> &&
            (sizeof(Element) == 1 || Config.instruction == 16))
            config.run = 0;
        if (Config.form == mma_form::fma_shuffle) config.read_bytes = head_dim_v > 128 ? 4 : 8;
        // Direct loads leave V as it lies, so a lane reads along its rows.
        if (sizeof(Element) == 4 && Config.method == load_method::direct &&
            !Problem::features.v_column_major) {
            config.run = 0;
            config.read_bytes = splits_fp32 ? 4 : 16;
            config.b_run = greatest_common_divisor(4, head_dim_v / 16);
        }
        return config;
    }

public:
    /// S = Q K^T.
    using ScoreGemm = BlockGemm<Target, Element, Element, score_product()>;
    /// O += P V.
    using ValueGemm =
        BlockGemm<Target, Element, Element, value_product(), typename ScoreGemm::c_distribution>;
    using Steps =
        FmhaFwdSteps<Problem, Work, typename ScoreGemm::c_distribution, Config.instruction != 32>;

private:
    static constexpr FmhaFeatures features = Problem::features;
    static constexpr bool by_element = needs_element_copies(features) || Config.copies_elements;
    static constexpr bool is_dense = !features.paged && !by_element;
    using Pages = std::conditional_t<Config.looks_up_rows, scattered_rows<const Stored>,
                                     paged_rows<const Stored>>;
    using Source = std::conditional_t<is_dense, matrix_batch<const Stored>, Pages>;

public:
    /// Whether V's tiles are [column, key], as the product takes them. Its loader then stops at the
    /// end of a vector of keys, which may be later than the last that is seen.
    static constexpr bool v_is_operand = features.v_column_major && is_dense;

private:
    template <class Gemm, bool KContiguous, bool WalksK>
    using LoaderFor = OperandLoader<Gemm,
                                    OperandLoaderConfig{.operand = gemm_operand::b,
                                                        .k_contiguous = KContiguous,
                                                        .walks_k = WalksK,
                                                        .method = Config.method,
                                                        .warps = Config.warps,
                                                        .by_element = by_element},
                                    Source>;
    using Keys = LoaderFor<ScoreGemm, true, false>;
    using Values = LoaderFor<ValueGemm, v_is_operand, true>;

    template <class Loader>
    using Skipping =
        std::conditional_t<Work::mask_type::has_holes, skipping_loader<Loader, Work>, Loader>;

    static constexpr index_t group_q_bytes =
        Config.q_in_lds ? group_rows * head_dim * sizeof(Element) : 0;

public:
    using KeyLoader = Skipping<Keys>;
    using ValueLoader = Skipping<Values>;
    static constexpr index_t q_lds_bytes = Config.warps / group_warps * group_q_bytes;

    /// This warp's group, within its block.
    CK_TILE_DEVICE static index_t group() { return get_uniform_warp_id() / group_warps; }

    /// The group's rows of Q as an operand. One in LDS is ready after the next barrier.
    CK_TILE_DEVICE static auto load_q(const Params& params, const Work& work, index_t row0,
                                      [[maybe_unused]] char* lds) {
        const auto q = queries(params, work);
        using reader = typename ScoreGemm::a_distribution;
        if constexpr (Config.q_in_lds) {
            // Q moves in strips, so that a wide one needs few registers on its way.
            constexpr index_t strip = greatest_common_divisor(head_dim, 128 / sizeof(Element));
            using copy = row_copy_distribution<Target, group_rows, strip, q_vector, group_warps>;
            const auto tile =
                make_lds_view<Element,
                              lds_layout_for<Target, Element, group_rows, head_dim, void, reader>>(
                    lds + group() * group_q_bytes);
            for (index_t i = 0; i < head_dim / strip; ++i)
                store_tile(subtile<group_rows, strip>(tile, 0, i),
                           load_tile(make_tile_window(q, {row0, i * strip}, copy{})));
            return tile;
        } else {
            return load_tile(make_tile_window(q, {row0, 0}, reader{}));
        }
    }

    /// The same rows in whole requests, for `convert_layout` to make an operand of.
    CK_TILE_DEVICE static auto request_q(const Params& params, const Work& work, index_t row0) {
        using wide = wide_rows_distribution<Element, typename ScoreGemm::a_distribution>;
        return load_tile(make_tile_window(queries(params, work), {row0, 0}, wide{}));
    }

    /// The work's part of K or V, whether it is paged or not.
    template <class Rows = paged_rows<const Stored>>
    CK_TILE_DEVICE static Rows source(const FmhaInput& tensor, index_t columns,
                                      const Params& params, const Work& work) {
        return fmha_key_source<Stored, features.paged, Rows>(tensor, columns, params.cache,
                                                             work.slice);
    }

    CK_TILE_DEVICE static KeyLoader walk_keys(const Params& params, const Work& work) {
        return walk<Keys, false>(params.k, params.shape.head_dim, params, work);
    }
    CK_TILE_DEVICE static ValueLoader walk_values(const Params& params, const Work& work) {
        return walk<Values, v_is_operand>(params.v, params.shape.head_dim_v, params, work);
    }

    /// A tile of `ValueLoader` as the B of `ValueGemm`.
    template <class View>
    CK_TILE_DEVICE static auto as_values(const View& tile) {
        return as_operand<v_is_operand>(tile);
    }

private:
    static constexpr index_t q_vector = features.unaligned ? 1 : 16 / sizeof(Element);

    CK_TILE_DEVICE static auto queries(const Params& params, const Work& work) {
        return work.slice.template query_matrix<const Element, q_vector>(params.q,
                                                                         params.shape.head_dim);
    }

    template <class Loader, bool KeysAreColumns>
    CK_TILE_DEVICE static Skipping<Loader> walk(const FmhaInput& tensor, index_t columns,
                                                const Params& params, const Work& work) {
        const index_t key0 = work.blocks.first * Config.tile_k, end = work.key_end();
        const auto start = [&] {
            // This saves a multiplication where nothing hides a block's start.
            const index_t skipped = Config.ping_pong && !KeysAreColumns ? key0 : 0;
            const Stored* const first =
                work.slice.template first_key<const Stored>(tensor, skipped);
            if constexpr (!is_dense)
                return Loader(source<Pages>(tensor, columns, params, work),
                              {.row = key0, .row_end = end, .row_begin = work.keys().first});
            else if constexpr (KeysAreColumns)
                return Loader({first, columns, end, tensor.strides.column}, {.column = key0});
            else
                return Loader({first, end - skipped, columns, tensor.strides.row},
                              {.row = key0 - skipped});
        };
        if constexpr (Work::mask_type::has_holes)
            return {start(), work, work.blocks.first};
        else
            return start();
    }
};

} // namespace ck_tile
