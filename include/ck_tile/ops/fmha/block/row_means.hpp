// Each row's mean of dP under its probabilities, summed from the scores instead of taken from O.
#pragma once

#include "ck_tile/core/arch/math.hpp"
#include "ck_tile/core/tensor/reduce.hpp"
#include "ck_tile/core/utility/type_traits.hpp"

namespace ck_tile {

/// Sums over the keys of a row. Where one key leads, its dP and the mean nearly cancel, so that key
/// is kept apart and the mean is given as a distance from it. With a single key, that is exactly 0.
struct RowSums {
    float weight;       ///< P, of all keys.
    float leader;       ///< The leading key's dP, or 0 if none leads.
    float rest_weight;  ///< P, of the other keys.
    float rest_product; ///< P * dP, of the other keys.

    CK_TILE_DEVICE static bool leads(float probability) { return probability > 0.75F; }

    /// False for an empty row, and where the LSE is that of more keys than these, as with a shard
    /// of a longer sequence. Rounding moves the total by a few units in the LSE's last place.
    CK_TILE_DEVICE bool are_whole(float sink_probability, float lse) const {
        const float total = weight + sink_probability;
        return total > 0 && __builtin_fabsf(total - 1) <= 0x1p-17F * (1 + __builtin_fabsf(lse));
    }

    /// The mean minus `leader`. A sink's dP is 0.
    CK_TILE_DEVICE float distance(float sink_probability) const {
        return (rest_product - (rest_weight + sink_probability) * leader) *
               fast_reciprocal(weight + sink_probability);
    }
};

/// Finds `RowSums` from [query, key] tiles of the distribution `Scores`, in which no row spans two
/// warps.
template <class Scores>
class RowMeans {
    using Tile = static_distributed_tensor<float, Scores>;
    using Rows = static_distributed_tensor<float, reduced_distribution<Scores, 1>>;

public:
    CK_TILE_DEVICE void add(const Tile& probabilities, const Tile& d_p) {
        const auto add_to = [&](Rows& sums, auto term) {
            block_tile_reduce(sums, tile_elementwise_in(term, probabilities, d_p), sequence<1>{},
                              plus{});
        };
        add_to(weights_, [](float p, float) { return p; });
        add_to(leaders_, [](float p, float x) { return RowSums::leads(p) ? x : 0; });
        add_to(rest_weights_, [](float p, float) { return RowSums::leads(p) ? 0 : p; });
        add_to(rest_products_, [](float p, float x) { return (RowSums::leads(p) ? 0 : p) * x; });
    }

    /// Joins the lanes' sums, and calls `use(slot, row, sums)` for each row of this thread.
    template <class Use>
    CK_TILE_DEVICE void finish(Use use) const {
        const auto joined = [](Rows sums) {
            block_tile_reduce_sync(sums, plus{});
            return sums;
        };
        const Rows weights = joined(weights_), leaders = joined(leaders_),
                   rest_weights = joined(rest_weights_), rest_products = joined(rest_products_);
        const index_t first = Scores::calculate_index()[0];
        index_t slot = 0;
        for_each_element(weights, [&](float weight, const auto& at) {
            use(slot, first + at[0],
                RowSums{weight, leaders.slots[slot], rest_weights.slots[slot],
                        rest_products.slots[slot]});
            ++slot;
        });
    }

private:
    Rows weights_{}, leaders_{}, rest_weights_{}, rest_products_{};
};

} // namespace ck_tile
