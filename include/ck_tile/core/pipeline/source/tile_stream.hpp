// A thread's accesses to consecutive tiles of a source, at the cost of a few scalar instructions a
// step.
#pragma once

#include "ck_tile/core/arch/checks.hpp"
#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/pipeline/source/loader_config.hpp"
#include "ck_tile/core/pipeline/source/sources.hpp"

namespace ck_tile::detail {

/// The address from which offsets count, for a source in which it moves evenly.
template <class Source, loader_config Config, class Accesses>
class moving_origin {
public:
    CK_TILE_DEVICE void start(const Source& source, const tile_place& place, index_t margin) {
        constexpr index_t step = Config.along == 0 ? Config.rows : Config.columns;
        base_ =
            amd_wave_read_first_lane(reinterpret_cast<const char*>(source.origin(place)) - margin);
        step_bytes_ =
            source.stride(Config.along) * (step * index_t{sizeof(typename Source::element)});
    }

    CK_TILE_DEVICE global_buffer buffer(index_t /*piece*/) const { return global_buffer(base_); }
    CK_TILE_DEVICE void advance(index_t tiles) { base_ += tiles * step_bytes_; }

private:
    const char* base_;
    long_index_t step_bytes_;
};

/// What a walk needs to know of its pages.
struct page_directory {
    using word = std::uint32_t;

    const char* base;
    const std::int32_t* table;
    std::uint64_t page_bytes;
    word page_rows, page_count, row_bytes, last_entry;

    template <class Source>
    CK_TILE_DEVICE void start(const Source& source, const tile_place& place, index_t margin = 0) {
        constexpr word element_bytes = sizeof(typename Source::element);
        // Without a table, one page holds all the rows. An empty walk's table may have no entry.
        static const std::int32_t only_page = 0;
        const index_t end = min(source.rows, place.row_end);
        const bool has_table = source.table != nullptr && end > 0;
        const auto* const first =
            source.pool.origin({0, place.column, has_table ? 0 : place.inner, place.outer});
        base = amd_wave_read_first_lane(reinterpret_cast<const char*>(first) - margin);
        table = has_table ? source.table_of(place) : &only_page;
        page_rows = has_table ? source.pool.rows : 1U << 31;
        page_count = source.pool.inner_count;
        page_bytes = source.pool.inner_stride * element_bytes;
        row_bytes = static_cast<word>(source.pool.row_stride) * element_bytes;
        last_entry = max(end - 1, 0) / page_rows;
    }

    CK_TILE_DEVICE word page_at(word entry) const {
        return load_constant(reinterpret_cast<const std::int32_t*>(
            reinterpret_cast<const char*>(table) + word{4 * entry}));
    }
    CK_TILE_DEVICE const char* address(word page, word row) const {
        return base + page * page_bytes + std::uint64_t{row} * row_bytes;
    }
};

/// `moving_origin` for pages. No piece of a warp's accesses crosses a page, so each has a scalar
/// address, whose table entry is fetched a step before it is needed.
template <class Source, loader_config Config, class Accesses>
class paged_origins {
    using word = std::uint32_t;
    static constexpr index_t pieces = Accesses::count / Accesses::per_piece;

public:
    CK_TILE_DEVICE void start(const Source& source, const tile_place& place, index_t margin) {
        pages_.start(source, place, margin);
        const index_t first_lane = get_uniform_warp_id() * get_warp_size();
        static_for<0, pieces>{}([&](auto i) {
            const index_t row =
                place.row +
                (Accesses::position(first_lane, i * Accesses::per_piece)[0] & -page_granule);
            move(pieces_[i], row);
            if (row + page_granule <= place.row_begin) pieces_[i].page = pages_.page_count;
        });
    }

    CK_TILE_DEVICE global_buffer buffer(index_t i) const {
        // Indexing the member itself can leave the whole object in scratch memory.
        const array<piece, pieces> all = pieces_;
        const piece& at = all[i];
        return global_buffer(pages_.address(at.page, at.row), at.page < pages_.page_count);
    }
    CK_TILE_DEVICE void advance(index_t tiles) {
        CK_TILE_UNROLL
        for (piece& each : pieces_.data) move(each, tiles * Config.rows);
    }

private:
    struct piece {
        word entry = 0, row = 0; ///< In the table, and in the page.
        word page = 0;
    };

    /// In a loop of equal steps, the division is made once. The last entry stands for later ones.
    CK_TILE_DEVICE void move(piece& at, word rows) const {
        const word page_rows = pages_.page_rows;
        at.row += rows % page_rows;
        const bool carries = at.row >= page_rows;
        at.row = min(at.row, at.row - page_rows);
        at.entry = min(at.entry + rows / page_rows + word{carries}, pages_.last_entry);
        at.page = pages_.page_at(at.entry);
    }

    page_directory pages_;
    array<piece, pieces> pieces_;
};

/// Each of a thread's `Accesses::count` accesses keeps one offset for the whole walk, and the
/// origin moves. `Accesses::position(thread, i)` is where access `i` lies in the tile,
/// `Accesses::bias(i)` is added to its offset, and `Accesses::per_piece` consecutive accesses share
/// an origin. A tile must span less than 2 GiB.
template <class Source, loader_config Config, class Accesses>
class tile_stream {
    static constexpr index_t count = Accesses::count, along = Config.along;
    static constexpr index_t step = along == 0 ? Config.rows : Config.columns;
    static_assert(is_dense<Source> || along == (is_paged<Source> ? 0 : 1),
                  "ck_tile: a walk goes down the rows of pages, and across the columns of gathered "
                  "or pre-shuffled rows");

public:
    CK_TILE_DEVICE tile_stream(const Source& source, const tile_place& place, index_t margin = 0) {
        const multi_index<2> left{min(source.rows, place.row_end) - place.row,
                                  min(source.columns, place.column_end) - place.column};
        check_block_has_warps<Config.warps>();
        origins_.start(source, place, margin);
        left_ = amd_wave_read_first_lane(left[along]);
        // A loop that starts several walks would otherwise hold every position in a register.
        const index_t thread = opaque(get_thread_id());
        CK_TILE_UNROLL
        for (index_t i = 0; i < count; ++i) {
            const multi_index<2> at = Accesses::position(thread, i);
            offsets_[i] = at[0] < left[0] && at[1] < left[1]
                              ? source.byte_offset(place, at) + Accesses::bias(i)
                              : global_buffer::outside;
        }
    }

    CK_TILE_DEVICE global_buffer buffer(index_t access) const {
        return origins_.buffer(access / Accesses::per_piece);
    }
    CK_TILE_DEVICE std::uint32_t offset(index_t access) const { return offsets_[access]; }

    /// Moves forward by `tiles`. An access that has left the matrix never comes back.
    CK_TILE_DEVICE void advance(index_t tiles = 1) {
        advance_unclipped(tiles);
        if (left_ < step) [[unlikely]]
            clip();
    }

    /// The two halves of `advance`, for a ring that knows when the end is near and tests once for
    /// all its streams. `clip` must come before a tile that is not whole is read.
    CK_TILE_DEVICE void advance_unclipped(index_t tiles = 1) {
        origins_.advance(tiles);
        left_ -= tiles * step;
    }
    CK_TILE_DEVICE void clip() {
        const index_t thread = opaque(get_thread_id());
        CK_TILE_UNROLL
        for (index_t i = 0; i < count; ++i)
            if (Accesses::position(thread, i)[along] >= left_) offsets_[i] = global_buffer::outside;
    }

private:
    std::conditional_t<is_paged<Source>, paged_origins<Source, Config, Accesses>,
                       moving_origin<Source, Config, Accesses>>
        origins_;
    index_t left_;
    std::uint32_t offsets_[count];
};

} // namespace ck_tile::detail
