// The copy engine's loader of tiles whose length is chosen at the launch.
#pragma once

#include "ck_tile/core/pipeline/source/bulk_loader.hpp"

namespace ck_tile {

/// `make_tile_source` builds one on the host.
struct flexible_bulk_source {
    bulk_source whole;
    tensor_map edge;   ///< For a walk across: the box of the last tile, if that has fewer rows.
    index_t length;    ///< Of a tile, at right angles to the walk. A multiple of 8.
    bool is_read_once; ///< As in `loader_config`.
};

/// Loads the first `source.length` rows of the tiles of `Dense`, a `bulk_loader`, or their first
/// columns if it walks down. Past the matrix's edge on that side it leaves the LDS as it was,
/// because the copy engine fills a row with zeros several times more slowly than it loads one.
template <class Dense>
class flexible_bulk_loader {
    using T = storage_t<typename Dense::element>;
    static constexpr bool walks_across = Dense::config.along == 1;
    static constexpr index_t step = walks_across ? Dense::config.columns : Dense::config.rows;
    static_assert(Dense::config.multicast == 1 && (!walks_across || Dense::box_columns == step),
                  "ck_tile: a flexible tile's step is at most 128 bytes, and its cluster is open");

public:
    using dense = Dense;
    using source = flexible_bulk_source;
    using element = typename Dense::element;
    static constexpr load_method method = load_method::bulk;

    /// What a tile of `length` takes in LDS.
    CK_TILE_HOST_DEVICE static constexpr index_t bytes_of(index_t length) {
        constexpr index_t unit = walks_across ? 1 : Dense::box_columns;
        return (length + unit - 1 & -unit) * step * index_t{sizeof(T)};
    }

    /// `matrix` must be a kernel argument. `sharers` is 1, or the blocks of the cluster if all want
    /// the same tiles. They then take turns to fetch one for all.
    CK_TILE_DEVICE flexible_bulk_loader(const source& matrix, const tile_place& place,
                                        index_t sharers = 1)
        : at_{place.column, place.row, place.inner * matrix.whole.inner_step,
              place.outer * matrix.whole.outer_step},
          length_(max(min(walks_across ? matrix.whole.rows - place.row
                                       : matrix.whole.columns - place.column,
                          matrix.length),
                      0)),
          map_(walks_across && length_ < matrix.length ? matrix.edge : matrix.whole.map),
          is_read_once_(matrix.is_read_once), sharers_(sharers),
          turn_(sharers > 1 ? get_cluster_rank() : 0) {}

    CK_TILE_DEVICE static void prefetch_source(const source& matrix) {
        prefetch(matrix.whole.map);
        if constexpr (walks_across) prefetch(matrix.edge);
    }

    /// What lands on the barrier for each tile.
    CK_TILE_DEVICE index_t bytes() const { return bytes_of(length_); }

    CK_TILE_DEVICE void request(char* lds, phase_barrier& landed) const {
        if (turn_ != 0) return;
        const std::uint16_t blocks = sharers_ > 1 ? (1 << sharers_) - 1 : 0;
        CK_TILE_UNROLL
        for (index_t column = 0; column < Dense::config.columns; column += Dense::box_columns) {
            if (column >= length_) continue;
            char* const box = lds + column * step * sizeof(T);
            const index_t at[] = {at_[0] + column, at_[1], at_[2], at_[3]};
            // A hint that asks for the usual policy is slower than none.
            if (is_read_once_)
                detail::bulk_load_once(box, map_, at, landed, blocks);
            else
                detail::bulk_load<false>(box, map_, at, landed, blocks);
        }
    }
    CK_TILE_DEVICE void advance() {
        at_[walks_across ? 0 : 1] += step;
        turn_ = (turn_ == 0 ? sharers_ : turn_) - 1;
    }

private:
    index_t at_[4];
    index_t length_;
    const tensor_map& map_;
    bool is_read_once_;
    index_t sharers_;
    index_t turn_; ///< The steps until this block fetches.
};

} // namespace ck_tile
