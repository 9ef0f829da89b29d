// The transport in which the copy engine moves whole boxes of a matrix.
#pragma once

#include "ck_tile/core/arch/nvidia/bulk_copy.hpp"
#include "ck_tile/core/arch/nvidia/warp_roles.hpp"
#include "ck_tile/core/pipeline/source/loader_config.hpp"
#include "ck_tile/core/pipeline/source/sources.hpp"
#include "ck_tile/core/tensor/lds_view.hpp"

namespace ck_tile {

/// Matrices as the copy engine sees them. `make_tile_source` builds one on the host.
struct bulk_source {
    tensor_map map;
    index_t rows, columns;
    /// 0 where the stride is 0: the engine takes no such stride, so the index is multiplied
    /// instead.
    index_t inner_step, outer_step;
};

/// Drives the copy engine, which rounds `tf32_t` elements on the way. One thread makes the
/// requests.
template <target Target, class Element, loader_config Config>
class bulk_loader {
    using T = storage_t<Element>;
    static_assert(traits_of(Target).has_bulk_copy && Config.alignment >= 16 && !Config.transpose,
                  "ck_tile: bulk copies need a copy engine and 16-byte alignment, and do not "
                  "transpose; use load_method::registers");
    static constexpr index_t step = Config.along == 0 ? Config.rows : Config.columns;

public:
    using source = bulk_source;
    using element = Element;
    static constexpr loader_config config = Config;
    static constexpr load_method method = load_method::bulk;
    static constexpr index_t lds_bytes = Config.rows * Config.columns * sizeof(T);
    /// What one instruction moves.
    static constexpr index_t box_rows = Config.rows / Config.multicast;
    static constexpr index_t box_columns =
        make_lds_layout(Config.rows, Config.columns, sizeof(T)).panel;
    static_assert(box_rows <= 256, "ck_tile: the copy engine moves at most 256 rows at a time");

    /// `matrix` must be a kernel argument.
    CK_TILE_DEVICE bulk_loader(const source& matrix, const tile_place& place)
        : map_(matrix.map), at_{place.column, place.row, place.inner * matrix.inner_step,
                                place.outer * matrix.outer_step},
          end_(Config.along == 0 ? min(matrix.rows, place.row_end)
                                 : min(matrix.columns, place.column_end)) {}

    CK_TILE_DEVICE static auto view(char* lds) {
        return make_lds_view<T, make_lds_layout(Config.rows, Config.columns, sizeof(T))>(lds);
    }

    CK_TILE_DEVICE bool is_exhausted() const { return at_[1 - Config.along] >= end_; }

    /// `lds_bytes` will land on `landed`. With multicast, each block fetches a slice for all.
    CK_TILE_DEVICE void request(char* lds, phase_barrier& landed) const {
        const index_t row = Config.multicast > 1 ? get_cluster_rank() * box_rows : 0;
        CK_TILE_UNROLL
        for (index_t column = 0; column < Config.columns; column += box_columns)
            detail::bulk_load<Config.is_read_once>(
                lds + (column * Config.rows + row * box_columns) * sizeof(T), map_,
                {at_[0] + column, at_[1] + row, at_[2], at_[3]}, landed,
                Config.multicast > 1 ? (1 << Config.multicast) - 1 : 0);
    }
    /// Unlike the other loaders, this one may also move back.
    CK_TILE_DEVICE void advance(index_t tiles = 1) { at_[1 - Config.along] += tiles * step; }

private:
    const tensor_map& map_;
    index_t at_[4];
    index_t end_;
};

namespace detail {

/// The same for pages, in boxes of `page_granule` rows. It delivers the whole of a box that has
/// begun, and zeros for those past the end.
template <target Target, class Element, loader_config Config>
class paged_bulk_loader {
    static_assert(Config.along == 0 && Config.rows % page_granule == 0,
                  "ck_tile: a walk goes down the rows of pages, a multiple of 16 at a time");

public:
    using dense = bulk_loader<Target, Element, Config>;
    using source = paged_rows<const storage_t<Element>, bulk_source>;
    using element = Element;
    static constexpr loader_config config = Config;
    static constexpr load_method method = load_method::bulk;
    static constexpr index_t lds_bytes = dense::lds_bytes;
    static constexpr index_t box_rows = page_granule, box_columns = dense::box_columns;

    /// `pages` must be a kernel argument.
    CK_TILE_DEVICE paged_bulk_loader(const source& pages, const tile_place& place)
        : pages_(pages), place_(place) {
        place_.row_end = min(pages.rows, place.row_end);
        advance(0);
    }

    CK_TILE_DEVICE static auto view(char* lds) { return dense::view(lds); }
    CK_TILE_DEVICE bool is_exhausted() const { return place_.row >= place_.row_end; }

    CK_TILE_DEVICE void request(char* lds, phase_barrier& landed) const {
        if (pages_.table == nullptr) return dense(pages_.pool, place_).request(lds, landed);
        box next = first_;
        CK_TILE_NO_UNROLL
        for (index_t row = 0; row < Config.rows; row += box_rows) {
            const box now = next;
            const bool ends_page = now.row + box_rows == pages_.pool.rows;
            next = look_up(place_.row + row + box_rows, now.entry + (ends_page ? 1 : 0),
                           ends_page ? 0 : now.row + box_rows);
            CK_TILE_UNROLL
            for (index_t column = 0; column < Config.columns; column += box_columns)
                if (is_own(row / box_rows + column / box_columns))
                    bulk_load<Config.is_read_once>(
                        lds +
                            (column * Config.rows + row * box_columns) * sizeof(storage_t<Element>),
                        pages_.pool.map,
                        {place_.column + column, now.row, now.page,
                         place_.outer * pages_.pool.outer_step},
                        landed, Config.multicast > 1 ? (1 << Config.multicast) - 1 : 0);
        }
    }
    /// The next tile's first page is looked up here, before the ring waits for a free stage.
    CK_TILE_DEVICE void advance(index_t tiles = 1) {
        const std::uint32_t row = place_.row += tiles * Config.rows;
        if (pages_.table != nullptr)
            first_ = look_up(row, row / pages_.pool.rows, row % pages_.pool.rows);
    }

private:
    struct box {
        index_t entry, row, page; ///< In the table, in the page, and in the pool.
    };

    /// With multicast, the blocks fetch a box each in turn.
    CK_TILE_DEVICE static bool is_own(index_t number) {
        return Config.multicast == 1 || number % Config.multicast == get_cluster_rank();
    }

    CK_TILE_DEVICE box look_up(index_t row, index_t entry, index_t row_in_page) const {
        const bool is_read = row + box_rows > place_.row_begin && row < place_.row_end;
        return {entry, row_in_page, is_read ? load_constant(pages_.table_of(place_) + entry) : -1};
    }

    const source& pages_;
    tile_place place_;
    box first_{};
};

} // namespace detail
} // namespace ck_tile
