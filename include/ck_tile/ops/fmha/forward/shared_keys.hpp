// The forward schedule for a few rows, as in decoding. Every warp holds all the rows and takes its
// own run of the keys, through a ring of its own. The warps meet once, to join their results.
#pragma once

#include "ck_tile/core/pipeline/ring/warp_exchange.hpp"
#include "ck_tile/core/pipeline/ring/warp_ring.hpp"
#include "ck_tile/core/tensor/distribution_patterns.hpp"
#include "ck_tile/ops/fmha/block/query_rows.hpp"
#include "ck_tile/ops/fmha/cache/key_source.hpp"
#include "ck_tile/ops/fmha/forward/config.hpp"
#include "ck_tile/ops/fmha/forward/steps.hpp"
#include "ck_tile/ops/gemm/block/widened_operand.hpp"

namespace ck_tile {

template <target Target, class Problem, FmhaFwdConfig Config>
class FmhaFwdSharedKeys {
public:
    using Params = FmhaFwdParams<typename Problem::variant_type>;
    using Work = FmhaFwdWork<typename Problem::variant_type, Config.tile_q, Config.tile_k,
                             Config.packs_heads>;

private:
    using Element = typename Problem::element_type;
    static constexpr FmhaFeatures features = Problem::features;
    using Stored = std::conditional_t<features.fp8_cache, native_fp8_t<Target>, Element>;
    static constexpr index_t head_dim = padded_head_dim<Stored>(Problem::head_dim);
    static constexpr index_t head_dim_v = padded_head_dim<Stored>(Problem::head_dim_v);
    /// The keys in one warp's step.
    static constexpr index_t step_keys = Config.tile_k / Config.warps;

    static_assert(
        sizeof(Element) == 2 && !flushes_subnormals_v<Target, Element> && !features.unaligned &&
            !features.v_column_major && !features.dropout && !Work::mask_type::has_holes &&
            Config.tile_k % (16 * Config.warps) == 0,
        "ck_tile: warps that share out the keys need a multiple of 16 each, aligned rows, "
        "a 16-bit Q whose subnormals the target keeps, no dropout and no variant with "
        "visibility()");

    /// Whether the rows take the instruction's side of 8, and the keys its side of 16.
    static constexpr bool is_narrow = Config.tile_q % 16 != 0;
    // A lane holds K as the matrix loads deal it out. Those cannot transpose an 8-bit V, or one for
    // a narrow tile, so there a lane reads a run of columns.
    static constexpr index_t value_run = features.fp8_cache || is_narrow ? 16 / sizeof(Stored) : 1;
    using ScoreGemm = BlockGemm<Target, Element, Element,
                                BlockGemmConfig{.m = Config.tile_q,
                                                .n = step_keys,
                                                .k = head_dim,
                                                .instruction = 16,
                                                .form = Config.form,
                                                .transpose_c = !is_narrow,
                                                .run = 0,
                                                .read_bytes = 8 / sizeof(Stored)}>;
    using ValueGemm = BlockGemm<Target, Element, Element,
                                BlockGemmConfig{.m = Config.tile_q,
                                                .n = head_dim_v,
                                                .k = step_keys,
                                                .instruction = 16,
                                                .form = Config.form,
                                                .transpose_c = !is_narrow,
                                                .run = 0,
                                                .b_run = value_run},
                                typename ScoreGemm::c_distribution>;
    using Steps = FmhaFwdSteps<Problem, Work, typename ScoreGemm::c_distribution>;

    using QueryCopy = row_copy_distribution<Target, Config.tile_q, head_dim, 8, Config.warps>;

    using Rows = scattered_rows<const Stored>;
    template <index_t Columns, class Reader>
    using Loader = source_loader<
        Target, Stored, Rows,
        loader_config{
            .rows = step_keys, .columns = Columns, .along = 0, .warps = 1, .method = Config.method},
        Reader>;
    using KeyLoader = Loader<head_dim, typename ScoreGemm::b_distribution>;
    using ValueLoader =
        Loader<head_dim_v, transposed_distribution<typename ValueGemm::b_distribution>>;
    using Ring = warp_ring<Config.stages, KeyLoader, ValueLoader>;

    /// What a warp has found of its keys.
    struct Result {
        typename ValueGemm::c_tile o;
        typename decltype(Steps::softmax)::Sums sums;
    };
    static constexpr index_t warp_bytes =
        max(+Ring::lds_bytes, Config.warps > 1 ? warp_result_bytes<Target, Result> : 0);

public:
    static constexpr index_t lds_bytes =
        Config.warps * warp_bytes + Config.tile_q * head_dim * sizeof(Element);

    CK_TILE_DEVICE static void run(const Params& params, const Work& work, char* lds) {
        static_distributed_tensor<Element, QueryCopy> part_of_q;
        load_query_rows(part_of_q, work.slice, params.q, work.row0, params.shape.head_dim);
        const index_t warp = get_uniform_warp_id();
        const tile_place place = share_of(work.keys(), warp);
        const Rows key_rows = source(params.k, params.shape.head_dim, params, work);
        Rows value_rows = source(params.v, params.shape.head_dim_v, params, work);
        // Seeing that the pages are the same, the compiler finds each row's place in them once.
        value_rows.table = key_rows.table;
        value_rows.pool.rows = key_rows.pool.rows;
        KeyLoader keys(key_rows, place);
        ValueLoader values(value_rows, place);
        Ring ring(lds + warp * warp_bytes);
        ring.prime(keys, values);

        Steps steps(params, work, work.row0);
        const auto q_view =
            make_lds_view<Element, lds_layout_for<Target, Element, Config.tile_q, head_dim,
                                                  QueryCopy, typename ScoreGemm::a_distribution>>(
                lds + Config.warps * warp_bytes);
        share_among_warps(q_view, part_of_q);
        typename ScoreGemm::a_tile q;
        // Unless it is materialized, nvcc takes Q apart and joins it again on every step.
        if constexpr (!Config.q_in_lds) q = materialized(ScoreGemm::load_a(q_view));
        typename ValueGemm::c_tile o{};
        for (index_t key0 = place.row; key0 < place.row_end; key0 += step_keys) {
            const auto [k, v] = ring.next(keys, values);
            if constexpr (Config.q_in_lds) load_tile(q, q_view);
            typename ScoreGemm::c_tile s;
            ScoreGemm{}.multiply(s, q, load_widened_b<ScoreGemm>(k)).wait_before_branch();
            steps.score(s, key0);
            steps.softmax.update(s, o);
            const auto p = ValueGemm::pack_a(steps.probabilities(s, key0));
            ValueGemm{}.mma(o, p, load_widened_b<ValueGemm>(transposed(v))).wait_before_branch();
        }
        ring.drain();

        const auto join = [&](const Result& other) { steps.softmax.join(o, other.sums, other.o); };
        if (!join_in_first_warp<Config.warps>(Result{o, steps.softmax.sums()}, lds, warp_bytes,
                                              join))
            return;
        steps.finish(o);
        const auto store = [&]<class T>(T, const FmhaOutput& tensor) {
            store_query_rows(cast_tile<T>(o), work.slice, tensor, work.row0,
                             params.shape.head_dim_v);
        };
        if (work.is_split())
            store(float{}, work.partial_o(params));
        else
            store(Element{}, params.results.o);
    }

private:
    /// A warp's run of the `wanted` keys. It may be empty.
    CK_TILE_DEVICE static tile_place share_of(FmhaBlocks wanted, index_t warp) {
        const index_t first = wanted.first / step_keys;
        const index_t count = max(integer_divide_ceil(wanted.end, +step_keys) - first, 0);
        const auto start = [&](index_t i) {
            return (first + count * i / Config.warps) * step_keys;
        };
        return {.row = start(warp),
                .row_end = min(start(warp + 1), wanted.end),
                .row_begin = wanted.first};
    }

    CK_TILE_DEVICE static Rows source(const FmhaInput& tensor, index_t columns,
                                      const Params& params, const Work& work) {
        return fmha_key_source<Stored, features.paged, Rows>(tensor, columns, params.cache,
                                                             work.slice);
    }
};

} // namespace ck_tile
