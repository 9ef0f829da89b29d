// Moving tiles of a bias, or of its gradient.
#pragma once

#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/tensor/load_store.hpp"
#include "ck_tile/ops/fmha/parameters.hpp"

namespace ck_tile::detail::fmha {

/// Calls `use` with the [row, key] window on a tensor like the bias that matches a tile of
/// `Scores`. Such a tensor need not be aligned, but one that is moves in vectors.
template <class T, class Scores, index_t QueryDim, class Slice, class Tensor, class Use>
CK_TILE_DEVICE void with_score_window(const Slice& slice, const Tensor& tensor, index_t row0,
                                      index_t key0, Use use) {
    using distribution = std::conditional_t<QueryDim == 0, Scores, transposed_distribution<Scores>>;
    const auto in_vectors = [&]<index_t Vector>(number<Vector>) {
        use(make_tile_window(slice.template score_matrix<T, Vector>(tensor), {row0, key0},
                             distribution{}));
    };
    constexpr index_t run = min<index_t>(distribution::map().run_length(1), 4);
    const FmhaStrides& strides = tensor.strides;
    const auto address = reinterpret_cast<std::uintptr_t>(tensor.data);
    if (run > 1 && key0 + distribution::lengths::at(1) <= slice.keys.length &&
        (address / sizeof(T) | strides.batch | strides.head | strides.row) % run == 0)
        in_vectors(number<run>{});
    else
        in_vectors(number<1>{});
}

/// A tile of bias whose loads may still be under way. It keeps elements together or apart as the
/// loads deliver them, because rearranging them would wait for the loads.
template <class T, class Scores, index_t QueryDim>
class packed_bias {
    static constexpr bool in_pairs = sizeof(T) == 2 && Scores::map().run_length(1 - QueryDim) > 1;
    static constexpr index_t count = Scores::slot_count / (in_pairs ? 2 : 1);

public:
    template <register_tile Tile>
    CK_TILE_DEVICE void pack(const Tile& tile) {
        if constexpr (in_pairs) {
            const auto half = [&](index_t slot) -> std::uint32_t {
                return bit_cast<std::uint16_t>(tile.slots[slot]);
            };
            // nvcc sees that shifts give back the loaded word, but not that a `bit_cast` does.
            CK_TILE_UNROLL
            for (index_t i = 0; i < count; ++i) values_[i] = half(2 * i) | half(2 * i + 1) << 16;
        } else {
            values_ = tile.slots;
        }
    }

    CK_TILE_DEVICE auto unpack() const {
        return bit_cast<static_distributed_tensor<T, Scores>>(in_pairs ? opaque(values_) : values_);
    }

private:
    array<std::conditional_t<in_pairs, std::uint32_t, T>, count> values_;
};

} // namespace ck_tile::detail::fmha
