// The forward schedule for rows that one warp cannot hold. The warps of a group each take a part of
// the columns of Q, K, V and O. They add up their parts of the scores, and each takes the softmax.
#pragma once

#include "ck_tile/core/pipeline/ring/partial_sums.hpp"
#include "ck_tile/core/pipeline/ring/stage_ring.hpp"
#include "ck_tile/ops/fmha/block/prescale.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"
#include "ck_tile/ops/fmha/forward/wide_operands.hpp"

namespace ck_tile {

template <target Target, class Problem, FmhaFwdConfig Config>
class FmhaFwdWide {
    using Operands = FmhaFwdWideOperands<Target, Problem, Config>;
    using Element = typename Operands::Element;
    using Columns = typename Operands::Columns;
    using ScoreTile = static_distributed_tensor<float, typename Operands::Scores>;
    using Sums = partial_sums<ScoreTile, Config.warps, Config.column_warps>;
    /// A V of its own takes turns with K in the same LDS.
    static constexpr index_t tile_bytes = Config.stages * Config.tile_k *
                                          max(Columns::front + Columns::tail, +Columns::values) *
                                          sizeof(Element);
    static_assert(Config.stages == 1 || Problem::features.v_in_k,
                  "ck_tile: wide attention has one stage unless V is in K");

public:
    using Params = typename Operands::Params;
    using Work = typename Operands::Work;
    static constexpr index_t lds_bytes = tile_bytes + Sums::lds_bytes;

    CK_TILE_DEVICE static void run(const Params& params, const Work& work, char* lds) {
        const index_t warp = get_uniform_warp_id();
        const index_t row0 = work.row0 + warp / Config.column_warps * Operands::group_rows;
        const index_t part = warp % Config.column_warps;
        const Sums sums(lds + tile_bytes);
        Steps steps(params, work, row0);
        typename ValueGemm::c_tile o{};

        KeyColumns<typename Operands::FrontLoader> front(params, work, 0, lds);
        float gain = front.k_scale.inverse();
        if constexpr (!Problem::features.v_in_k) {
            gain = attend_apart(params, work, row0, part, lds, front, steps, o);
        } else if constexpr (Columns::tail > 0) {
            KeyColumns<typename Operands::template TailLoader<>> tail(params, work, Columns::front,
                                                                      lds);
            attend_shared(params, work, row0, part, lds, steps, o, front, tail);
        } else {
            attend_shared(params, work, row0, part, lds, steps, o, front);
        }
        pending<ValueGemm>{o}.wait_before_branch();

        // One warp of the group stores each row's denominator, and tells the others.
        using Softmax = decltype(steps.softmax);
        typename Softmax::template Rows<> factors{};
        if (part == 0) {
            set_tile(factors, gain);
            steps.finish(factors);
        }
        sums.meet();
        sums.post(factors);
        sums.meet();
        sums.collect(factors);
        Softmax::correct(o, {true, factors});
        steps.store(typename Operands::Output{o.slots});
    }

private:
    using Scale = Prescale<Target, Element>;
    using ValueGemm = typename Operands::ValueGemm;
    using Steps = typename Operands::Steps;
    static constexpr index_t threads = Config.warps * get_warp_size<Target>();
    /// With registers for it, a warp reads its part of V early, so that a step has one barrier
    /// less.
    static constexpr bool holds_values = traits_of(Target).matrix == matrix_unit::mfma &&
                                         Operands::group_rows == 16 && Config.stages == 1;

    /// Some of the columns of K, and this warp's part of those of Q.
    template <class Loader>
    struct KeyColumns {
        static constexpr index_t count = Loader::config.columns;
        using Gemm = typename Operands::template ScoreGemm<count>;

        index_t first;
        Scale k_scale, q_scale;
        decltype(Operands::template walk<Loader>({}, 0, 0, std::declval<Params>(),
                                                 std::declval<Work>())) loader;
        typename Gemm::a_tile q;

        CK_TILE_DEVICE KeyColumns(const Params& params, const Work& work, index_t column, char* lds)
            : first(column),
              k_scale(scale_of<count>(params.k, params.shape.head_dim, column, params, work, lds)),
              loader(Operands::template walk<Loader>(params.k, params.shape.head_dim, column,
                                                     params, work)) {}

        CK_TILE_DEVICE void load_q(const Params& params, const Work& work, index_t row0,
                                   index_t part) {
            const auto stored = Operands::template load_q<count>(params, work, row0, first, part);
            q_scale = Scale::of_tile(stored);
            q = q_scale.applied_to(stored);
        }

        /// Adds this warp's part of the products q . k to `s`.
        template <class View>
        CK_TILE_DEVICE void multiply(ScoreTile& s, const View& k, index_t part) const {
            k_scale.template apply_in_lds<threads>(k);
            rescale(s, q_scale.factor() * k_scale.factor());
            Gemm{}.mma(s, q, Operands::part_of(k, part)).wait();
            rescale(s, q_scale.inverse() * k_scale.inverse());
        }
        CK_TILE_DEVICE static void rescale(ScoreTile& s, float factor) {
            if constexpr (Scale::is_needed)
                tile_elementwise_inout([&](float& x) { x *= factor; }, s);
        }
    };

    /// Of the `Count` columns of a tensor from `first` on.
    template <index_t Count>
    CK_TILE_DEVICE static Scale scale_of(const FmhaInput& tensor, index_t columns, index_t first,
                                         const Params& params, const Work& work, char* lds) {
        if (!Scale::is_needed || columns <= first) return {};
        auto rows = Operands::source(tensor, min(columns - first, Count), params, work);
        rows.pool.data += first;
        return Scale::template of_keys<Config.warps, Count>(rows, work.keys(), lds);
    }

    template <class View>
    CK_TILE_DEVICE static void clear_unseen_keys(const Work& work, index_t key0, const View& v) {
        if (__builtin_expect(key0 < work.keys().first, 0))
            block_clear_rows_outside<threads>(key0, work.keys(), v);
    }

    /// From the part of the scores that this warp has posted to the A of its second product.
    CK_TILE_DEVICE static auto probabilities(ScoreTile& s, index_t key0, const Sums& sums,
                                             Steps& steps, typename ValueGemm::c_tile& o) {
        sums.collect(s);
        steps.score(s, key0);
        steps.softmax.update(s, o);
        return ValueGemm::pack_a(steps.probabilities(s, key0));
    }

    /// The loop where V is K's front.
    template <class Front, class... Tail>
    CK_TILE_DEVICE static void
    attend_shared(const Params& params, const Work& work, index_t row0, index_t part, char* lds,
                  Steps& steps, typename ValueGemm::c_tile& o, Front& front, Tail&... tail) {
        const Sums sums(lds + tile_bytes);
        stage_ring<Config.stages, decltype(front.loader), decltype(tail.loader)...> ring(lds);
        ring.prime(front.loader, tail.loader...);
        front.load_q(params, work, row0, part);
        (tail.load_q(params, work, row0, part), ...);
        ring.await_other_loads();

        for (index_t block = work.blocks.first; block < work.blocks.end;
             block = work.next_block(block)) {
            const index_t key0 = block * Config.tile_k;
            const auto tiles = ring.acquire(front.loader, tail.loader...);
            ring.fill(front.loader, tail.loader...);
            clear_unseen_keys(work, key0, tiles[number<0>{}]);
            ScoreTile s{};
            (tail.multiply(s, tiles[number<sizeof...(Tail)>{}], part), ...);
            front.multiply(s, tiles[number<0>{}], part);
            const auto v = transposed(Operands::part_of(tiles[number<0>{}], part));
            if constexpr (holds_values) {
                const auto held = ValueGemm::load_b(v);
                sums.post(s);
                ring.release();
                ValueGemm{}.mma(o, probabilities(s, key0, sums, steps, o), held).wait();
            } else {
                sums.post(s);
                sums.meet();
                ValueGemm{}.mma(o, probabilities(s, key0, sums, steps, o), v).wait();
                ring.release();
            }
        }
        ring.drain();
    }

    /// The loop for a V of its own. Returns what `o` must still be multiplied by.
    template <class Front>
    CK_TILE_DEVICE static float attend_apart(const Params& params, const Work& work, index_t row0,
                                             index_t part, char* lds, Front& front, Steps& steps,
                                             typename ValueGemm::c_tile& o) {
        const index_t columns = params.shape.head_dim_v;
        const Scale v_scale = scale_of<Columns::values>(params.v, columns, 0, params, work, lds);
        auto values = Operands::template walk<typename Operands::ValueLoader>(params.v, columns, 0,
                                                                              params, work);
        const Sums sums(lds + tile_bytes);
        stage_ring<1, decltype(front.loader)> key_ring(lds);
        stage_ring<1, decltype(values)> value_ring(lds);
        key_ring.prime(front.loader);
        value_ring.prime(values);
        front.load_q(params, work, row0, part);
        key_ring.await_other_loads();

        for (index_t block = work.blocks.first; block < work.blocks.end;
             block = work.next_block(block)) {
            const index_t key0 = block * Config.tile_k;
            const auto k = key_ring.acquire(front.loader)[number<0>{}];
            key_ring.fill(front.loader);
            ScoreTile s{};
            front.multiply(s, k, part);
            sums.post(s);
            key_ring.release();

            const auto p = probabilities(s, key0, sums, steps, o);
            const auto v = value_ring.acquire(values)[number<0>{}];
            value_ring.fill(values);
            clear_unseen_keys(work, key0, v);
            v_scale.template apply_in_lds<threads>(v);
            ValueGemm{}.mma(o, p, transposed(Operands::part_of(v, part))).wait();
            value_ring.release();
        }
        return v_scale.inverse();
    }
};

} // namespace ck_tile
