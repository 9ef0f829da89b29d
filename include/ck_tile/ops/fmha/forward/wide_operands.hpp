// A warp's products in the wide forward schedule, and how Q, K and V reach them.
#pragma once

#include "ck_tile/ops/fmha/forward/operands.hpp"
#include "ck_tile/ops/fmha/forward/wide_columns.hpp"

namespace ck_tile {

template <target Target, class Problem, FmhaFwdConfig Config>
struct FmhaFwdWideOperands {
    using Element = typename Problem::element_type;
    /// What K and V hold in memory. Their loaders widen it to `Element`.
    using Stored = std::conditional_t<Problem::features.fp8_cache, native_fp8_t<Target>, Element>;
    using Params = FmhaFwdParams<typename Problem::variant_type>;
    using Work = FmhaFwdWork<typename Problem::variant_type, Config.tile_q, Config.tile_k, true>;
    using Columns = FmhaWideColumns<Problem, Config.column_warps * padded_head_dim<Element>(1)>;

    /// A group is the warps that share the same rows.
    static constexpr index_t group_warps = Config.column_warps;
    static constexpr index_t group_rows = Config.tile_q / Config.warps * group_warps;
    static_assert(
        Config.warps % group_warps == 0 && group_rows % 16 == 0 && Config.tile_k % 16 == 0,
        "ck_tile: wide attention needs a tile_k, and rows for each group of column_warps, "
        "that are multiples of 16");

private:
    static constexpr target_traits traits = traits_of(Target);
    static constexpr FmhaFeatures features = Problem::features;
    static constexpr bool by_element = needs_element_copies(features) || Config.copies_elements;
    static constexpr bool is_dense = !features.paged && !by_element;
    using Pages = std::conditional_t<Config.looks_up_rows, scattered_rows<const Stored>,
                                     paged_rows<const Stored>>;

    CK_TILE_HOST_DEVICE static constexpr BlockGemmConfig product(index_t n, index_t k) {
        BlockGemmConfig config{.m = group_rows,
                               .n = n,
                               .k = k,
                               .instruction = Config.instruction,
                               .form = Config.form};
        // The instruction's own layout is the one that LDS reads suit.
        if (traits.has_matrix_transfer) config.run = 0, config.read_bytes = 4;
        return config;
    }
    /// V lies as K does, so a lane reads along its rows, unless the reads can transpose.
    CK_TILE_HOST_DEVICE static constexpr BlockGemmConfig value_product(index_t warps) {
        BlockGemmConfig config = product(Columns::values / group_warps * warps, Config.tile_k);
        config.warps_n = warps;
        config.run = 0;
        if (Config.form == mma_form::fma_shuffle) config.read_bytes = 4;
        if (!has_transpose_load_v<Element, Target> &&
            !(traits.has_matrix_transfer && sizeof(Element) == 2))
            config.b_run = (traits.matrix == matrix_unit::wmma ? 8 : 16) / sizeof(Element);
        return config;
    }

public:
    /// A warp's part of S = Q K^T over `Count` columns, which its group shares out.
    template <index_t Count>
    using ScoreGemm =
        BlockGemm<Target, Element, Element, product(Config.tile_k, Count / group_warps)>;
    using Scores = typename ScoreGemm<Columns::front>::c_distribution;
    /// A warp's columns of O += P V.
    using ValueGemm = BlockGemm<Target, Element, Element, value_product(1), Scores>;
    /// The same registers as a tile of the group.
    using Output =
        typename BlockGemm<Target, Element, Element, value_product(group_warps), Scores>::c_tile;
    using Steps = FmhaFwdSteps<Problem, Work, Scores, Config.instruction != 32>;

private:
    template <index_t Count, class... Readers>
    using Plain = source_loader<Target, Element,
                                std::conditional_t<is_dense, matrix_batch<const Stored>, Pages>,
                                loader_config{.rows = Config.tile_k,
                                              .columns = Count,
                                              .along = 0,
                                              .warps = Config.warps,
                                              .method = Config.method,
                                              .by_element = by_element},
                                Readers...>;
    template <index_t Count>
    using key_reader = typename ScoreGemm<Count>::template read_distribution<1>;
    using value_reader = transposed_distribution<typename ValueGemm::template read_distribution<1>>;

public:
    using FrontLoader =
        std::conditional_t<features.v_in_k,
                           Plain<Columns::front, key_reader<Columns::front>, value_reader>,
                           Plain<Columns::front, key_reader<Columns::front>>>;
    template <index_t Count = Columns::tail>
    using TailLoader = Plain<Count, key_reader<Count>>;
    using ValueLoader = Plain<Columns::values, value_reader>;

    /// This warp's part of the `Count` columns of Q from `first` on.
    template <index_t Count>
    CK_TILE_DEVICE static auto load_q(const Params& params, const Work& work, index_t row0,
                                      index_t first, index_t part) {
        constexpr index_t vector = features.unaligned ? 1 : 16 / sizeof(Element);
        return load_tile(make_tile_window(work.slice.template query_matrix<const Element, vector>(
                                              params.q, params.shape.head_dim),
                                          {row0, first + part * (Count / group_warps)},
                                          typename ScoreGemm<Count>::a_distribution{}));
    }

    /// A warp's part of a tile of K or V.
    template <class View>
    CK_TILE_DEVICE static auto part_of(const View& tile, index_t part) {
        constexpr index_t columns = View::descriptor_type::lengths::at(1) / group_warps;
        return subtile<Config.tile_k, columns>(tile, 0, part);
    }

    /// The work's part of K or V, whether it is paged or not.
    template <class Rows = paged_rows<const Stored>>
    CK_TILE_DEVICE static Rows source(const FmhaInput& tensor, index_t columns,
                                      const Params& params, const Work& work) {
        return fmha_key_source<Stored, features.paged, Rows>(tensor, columns, params.cache,
                                                             work.slice);
    }

    /// A walk down the work's keys, from the column `first` on.
    template <class Loader>
    CK_TILE_DEVICE static auto walk(const FmhaInput& tensor, index_t columns, index_t first,
                                    const Params& params, const Work& work) {
        const tile_place place{.row = work.blocks.first * Config.tile_k,
                               .column = first,
                               .row_end = work.key_end(),
                               .row_begin = work.keys().first};
        const auto start = [&] {
            if constexpr (is_dense)
                return Loader({work.slice.template first_key<const Stored>(tensor), place.row_end,
                               columns, tensor.strides.row},
                              place);
            else
                return Loader(source<Pages>(tensor, columns, params, work), place);
        };
        if constexpr (Work::mask_type::has_holes)
            return skipping_loader<Loader, Work>(start(), work);
        else
            return start();
    }
};

} // namespace ck_tile
