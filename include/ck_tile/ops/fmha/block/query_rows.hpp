// Moves a tile of a tensor like Q, with one address for each of a thread's rows. A window on packed
// heads finds that of every vector anew, which a short item of work cannot afford.
#pragma once

#include "ck_tile/core/tensor/load_store.hpp"
#include "ck_tile/ops/fmha/block/slice.hpp"

namespace ck_tile {
namespace detail::fmha {

/// The aligned rows of `slice` from `row0` on, as a thread of `Distribution` holds them.
template <class T, class Distribution>
class thread_rows {
    static constexpr index_t width =
        min(Distribution::map().run_length(1), widest_access_bytes / index_t{sizeof(T)});
    static constexpr index_t count = Distribution::map().slots.along(0).size();

public:
    static constexpr index_t bytes = width * sizeof(T);
    CK_TILE_HOST_DEVICE static constexpr auto plan() {
        return plan_accesses<2, Distribution::slot_count, width>(Distribution::map().slots, 1);
    }

    template <class Slice, class Tensor>
    CK_TILE_DEVICE thread_rows(const Slice& slice, const Tensor& tensor, index_t row0,
                               index_t columns) {
        const auto thread = Distribution::calculate_index();
        static_for<0, count>{}([&](auto i) {
            constexpr index_t step = Distribution::map().slots.along(0).coordinate(i, 0);
            const index_t row = row0 + thread[0] + step;
            // Without `opaque`, the compiler repeats this behind each vector's range check.
            offsets_[i] =
                opaque(tensor.strides.offset(slice.queries.batch, slice.head_of(row),
                                             slice.queries.first_row + slice.query_of(row)) +
                       thread[1]);
            ends_[i] = row < slice.rows() ? columns - thread[1] : 0;
        });
    }

    /// Of the vector that lies `at` from the thread's first element.
    CK_TILE_DEVICE bool contains(const multi_index<2>& at) const {
        return at[1] < ends_[number_of(at[0])];
    }
    CK_TILE_DEVICE long_index_t offset(const multi_index<2>& at) const {
        return offsets_[number_of(at[0])] + at[1];
    }

private:
    CK_TILE_DEVICE static index_t number_of(index_t step) {
        index_t found = 0;
        static_for<1, count>{}([&](auto i) {
            constexpr index_t own = Distribution::map().slots.along(0).coordinate(i, 0);
            if (step == own) found = i;
        });
        return found;
    }

    long_index_t offsets_[count];
    index_t ends_[count];
};

} // namespace detail::fmha

/// Fills `tile` from row `row0` on. Rows begin and end at multiples of 16 bytes.
template <register_tile Tile, bool PacksHeads>
CK_TILE_DEVICE void load_query_rows(Tile& tile, const FmhaSlice<PacksHeads>& slice,
                                    const FmhaInput& tensor, index_t row0, index_t columns) {
    using T = typename Tile::DataType;
    using Rows = detail::fmha::thread_rows<T, typename Tile::distribution>;
    const Rows rows(slice, tensor, row0, columns);
    detail::fill_vectors<Rows>(tile.slots.data, [&](const multi_index<2>& at, index_t) {
        return rows.contains(at) ? detail::load_bits<Rows::bytes, address_space_enum::global>(
                                       static_cast<const T*>(tensor.data) + rows.offset(at))
                                 : detail::bits<Rows::bytes>{};
    });
}

/// The reverse.
template <register_tile Tile, bool PacksHeads>
CK_TILE_DEVICE void store_query_rows(const Tile& tile, const FmhaSlice<PacksHeads>& slice,
                                     const FmhaOutput& tensor, index_t row0, index_t columns) {
    using T = typename Tile::DataType;
    using Rows = detail::fmha::thread_rows<T, typename Tile::distribution>;
    const Rows rows(slice, tensor, row0, columns);
    detail::visit_vectors<Rows>(tile.slots.data, [&](const multi_index<2>& at, auto bits) {
        if (rows.contains(at))
            detail::store_bits<Rows::bytes, address_space_enum::global>(
                static_cast<T*>(tensor.data) + rows.offset(at), bits);
    });
}

} // namespace ck_tile
