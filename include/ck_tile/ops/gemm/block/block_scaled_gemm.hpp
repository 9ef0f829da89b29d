// A block product whose operands have fp32 scales. Each step's sums start from zero, and are
// multiplied by the scales as they are added.
#pragma once

#include "ck_tile/core/arch/math.hpp"
#include "ck_tile/core/pipeline/source/scale_loader.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"

namespace ck_tile {
namespace detail {

/// How a `BlockGemm` lays out `Atom`, for elements of `element_bytes`.
template <class Atom>
CK_TILE_HOST_DEVICE constexpr product_plan plan_block(const BlockGemmConfig& config, index_t k,
                                                      index_t element_bytes) {
    return plan_product(layout_of_atom<Atom>(), {{config.m, config.n},
                                                 k,
                                                 {config.warps_m, config.warps_n},
                                                 config.run,
                                                 config.read_bytes / element_bytes,
                                                 {config.a_run, config.b_run}});
}

} // namespace detail

/// `Plain` is the `BlockGemm` of the values, whose k lies within one block. Operands are
/// `with_scales`.
template <class Plain>
class BlockScaledGemm : public Plain {
    using distribution = typename Plain::c_distribution;

public:
    using typename Plain::c_tile;
    /// A lane's scales of A's rows, for `Side` 0, or of B's.
    template <index_t Side>
    using scales = static_distributed_tensor<float, reduced_distribution<distribution, 1 - Side>>;

    /// The product's rows or columns begin at `origin` in the `scale_tile`.
    template <index_t Side, class Tile>
    CK_TILE_DEVICE static scales<Side> load_scales(const Tile& tile, index_t origin = 0) {
        const index_t first = distribution::calculate_index()[Side];
        scales<Side> result;
        for_each_element(result, [&](float& scale, const auto& at) {
            scale = bit_cast<float>(tile.word({first, 0}, {origin + at[0], 0}));
        });
        return result;
    }

    /// What each of a lane's sums is multiplied by. The compiler keeps only those that differ.
    CK_TILE_DEVICE static c_tile factors(const scales<0>& a, const scales<1>& b) {
        const c_tile like{};
        return tile_elementwise_in([](float x, float y) { return x * y; },
                                   broadcast_tile<1>(a, like), broadcast_tile<0>(b, like));
    }

    template <class View, class Scales>
    CK_TILE_DEVICE static auto load_a(const with_scales<View, Scales>& a) {
        return with_scales<typename Plain::a_tile, scales<0>>{Plain::load_a(a.values),
                                                              load_scales<0>(a.scales)};
    }
    template <class View, class Scales>
    CK_TILE_DEVICE static auto load_b(const with_scales<View, Scales>& b) {
        return with_scales<typename Plain::b_tile, scales<1>>{Plain::load_b(b.values),
                                                              load_scales<1>(b.scales)};
    }

    /// c += a * transpose(b), from LDS. This takes registers for a second `c_tile`.
    template <class ViewA, class ScalesA, class ViewB, class ScalesB>
    CK_TILE_DEVICE pending<Plain> mma(c_tile& c, const with_scales<ViewA, ScalesA>& a,
                                      const with_scales<ViewB, ScalesB>& b) const {
        c_tile sums{};
        Plain::multiply(sums, a.values, b.values).wait();
        tile_elementwise_inout(
            [](float& total, float sum, float factor) { add(total, sum, factor); }, c, sums,
            factors(load_scales<0>(a.scales), load_scales<1>(b.scales)));
        return {c};
    }

    /// The same from `load_a` and `load_b`, on MFMA. It completes one instruction's results at a
    /// time, and adds them between the instructions of later ones, so that it neither waits for
    /// them nor holds many.
    template <class TileA, class TileB>
    CK_TILE_DEVICE pending<Plain> mma(c_tile& c, const with_scales<TileA, scales<0>>& a,
                                      const with_scales<TileB, scales<1>>& b) const {
        using A = typename Plain::a_type;
        constexpr BlockGemmConfig config = Plain::config;
        using atom = typename detail::oriented_atom<Plain::kTarget, A, typename Plain::b_type, 16,
                                                    config.k, config.form, true>::type;
        constexpr detail::product_plan plan = detail::plan_block<atom>(config, config.k, sizeof(A));
        static_assert(
            std::is_same_v<detail::distribution_of<plan.whole[1]>, typename Plain::b_distribution>);
        constexpr index_t repeats_m = plan.repeats[0], repeats_n = plan.repeats[1],
                          steps = plan.steps, depth = config.k / atom::k;
        constexpr index_t pieces = repeats_m * repeats_n, lag = 2;
        constexpr index_t results = c_tile::slot_count / pieces, elements = atom::a().slots.size();

        const c_tile factor = factors(a.scales, b.scales);
        c_tile sums{};
        CK_TILE_UNROLL
        for (index_t piece = 0; piece < pieces + lag; ++piece) {
            CK_TILE_UNROLL
            for (index_t i = 0; i < depth; ++i) {
                const auto operand = [i](const auto& tile, index_t repeat, index_t repeats) {
                    return &tile.slots[((i / steps * repeats + repeat) * steps + i % steps) *
                                       elements];
                };
                if (piece < pieces)
                    atom::run(&sums.slots[piece * results],
                              operand(a.values, piece / repeats_n, repeats_m),
                              operand(b.values, piece % repeats_n, repeats_n));
                schedule_barrier();
                CK_TILE_UNROLL
                for (index_t result = 0; result < results; ++result) {
                    const index_t slot = (piece - lag) * results + result;
                    if (slot >= 0 && result * depth / results == i)
                        add(c.slots[slot], sums.slots[slot], factor.slots[slot]);
                }
                schedule_barrier();
            }
        }
        return {c};
    }

private:
    CK_TILE_DEVICE static void add(float& total, float sum, float factor) {
        total = unpacked(__builtin_fmaf(sum, factor, total));
    }
};

} // namespace ck_tile
