// Writing tiles from LDS to global memory with the copy engine.
#pragma once

#include "ck_tile/core/pipeline/source/tile_loader.hpp"

namespace ck_tile {

/// Stores or adds `Rows` x `Columns` tiles; what falls outside the matrix is dropped. Write the
/// tile to `view(lds)`, call `publish_lds_writes()` and synchronise the writers; then one thread
/// calls `store` or `add`, and `wait_bulk_store_reads()` before the LDS is written again or the
/// block ends.
template <class T, index_t Rows, index_t Columns>
struct bulk_storer {
    using source = bulk_source; ///< Made by `make_tile_source<bulk_storer>`.
    using element = T;
    static constexpr load_method method = load_method::bulk;
    static constexpr index_t lds_bytes = Rows * Columns * sizeof(T);
    static constexpr index_t box_rows = Rows;
    static constexpr index_t box_columns = make_lds_layout(Rows, Columns, sizeof(T)).panel;

    CK_TILE_DEVICE static auto view(char* lds) {
        return make_lds_view<T, make_lds_layout(Rows, Columns, sizeof(T))>(lds);
    }
    CK_TILE_DEVICE static void store(const source& matrix, const tile_place& place,
                                     const char* lds) {
        issue<false>(matrix, place, lds);
    }
    /// Atomically, element by element.
    CK_TILE_DEVICE static void add(const source& matrix, const tile_place& place, const char* lds) {
        issue<true>(matrix, place, lds);
    }

private:
    template <bool Adds>
    CK_TILE_DEVICE static void issue(const source& matrix, const tile_place& place,
                                     const char* lds) {
        CK_TILE_UNROLL
        for (index_t column = 0; column < Columns; column += box_columns)
            detail::bulk_store<Adds>(matrix.map,
                                     {place.column + column, place.row,
                                      place.inner * matrix.inner_step,
                                      place.outer * matrix.outer_step},
                                     lds + column * Rows * sizeof(T));
        detail::commit_bulk_stores();
    }
};

} // namespace ck_tile
