// A thread's accesses to consecutive tiles of pages that may have any number of rows.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/pipeline/source/tile_stream.hpp"

namespace ck_tile::detail {

/// The counterpart of `global_buffer` for lanes whose addresses may be any distance apart.
struct lane_addresses {
    /// What a lane loads to its registers in place of an element that is missing.
    CK_TILE_DEVICE static const char* zeros() {
        alignas(widest_access_bytes) static const char bytes[widest_access_bytes] = {};
        return bytes;
    }

    template <index_t Bytes>
    CK_TILE_DEVICE static bits<Bytes> load(const char* address) {
        return load_bits<Bytes, address_space_enum::global>(address);
    }

    /// A direct load makes its own zeros.
    struct place {
        const char* address; ///< Not read unless the element `exists`.
        bool exists;
    };

    /// Memory delivers half a line no faster than a whole one. The rest of a short row's line is
    /// usually the next head's, which another block is about to read.
    template <index_t Bytes, index_t Count>
    CK_TILE_DEVICE static void load_to_lds(const place* from, void* lds, std::uint32_t skip_bytes) {
        const std::uint32_t destination = lds_address(lds) + skip_bytes + get_lane_id() * Bytes;
        CK_TILE_UNROLL
        for (index_t i = 0; i < Count; ++i)
            copy_to_lds<Bytes, true>(destination + i * Bytes * get_warp_size(), from[i].address,
                                     from[i].exists);
    }
};

/// Each lane looks up a row or two of the tile, a step before they are needed. An access then takes
/// its row's address from that lane, so the cost of a lookup is shared by all of the row's columns.
template <class T, loader_config Config, class Accesses>
class tile_stream<scattered_rows<T>, Config, Accesses> {
    using word = std::uint32_t;
    static constexpr index_t warp_size = get_warp_size<compiling_target>();
    static constexpr index_t lookups = integer_divide_ceil(+Config.rows, +warp_size);
    static constexpr word element_bytes = sizeof(T);
    static_assert(Config.along == 0, "ck_tile: a walk goes down the rows of pages");
    static_assert(Config.method == load_method::registers ||
                      traits_of(compiling_target).has_async_copy || !is_device_pass,
                  "ck_tile: this target's direct loads share one origin, which scattered rows "
                  "lack; use load_method::registers");

public:
    CK_TILE_DEVICE tile_stream(const scattered_rows<T>& source, const tile_place& place,
                               index_t /*margin*/ = 0)
        : thread_(own_thread()), row_(place.row), begin_(place.row_begin),
          end_(min(source.rows, place.row_end)),
          columns_(min(source.columns, place.column_end) - place.column) {
        check_block_has_warps<Config.warps>();
        pages_.start(source, place);
        look_up(row_);
        advance_to_looked_up();
    }

    CK_TILE_DEVICE static lane_addresses buffer(index_t /*access*/) { return {}; }

    CK_TILE_DEVICE auto offset(index_t access) const {
        const multi_index<2> at = Accesses::position(thread_, access);
        // The lanes of an access lie within `page_granule` rows, so all choose the same lookup.
        const array<std::uint64_t, lookups> all = addresses_;
        std::uint64_t row = all[0];
        CK_TILE_UNROLL
        for (index_t i = 1; i < lookups; ++i) row = at[0] >= i * warp_size ? all[i] : row;
        row = warp_shuffle(row, at[0] & (warp_size - 1));
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the address has come from another lane
        const char* const start = reinterpret_cast<const char*>(row);
        const bool exists = row != 0 && at[1] < columns_;
        if constexpr (Config.method == load_method::direct)
            return lane_addresses::place{start + at[1] * element_bytes, exists};
        else
            return exists ? start + at[1] * element_bytes : lane_addresses::zeros();
    }

    CK_TILE_DEVICE void advance(index_t tiles = 1) {
        row_ += tiles * Config.rows;
        if (tiles != 1) look_up(row_);
        advance_to_looked_up();
    }
    /// A row past the end has no address, so there is nothing to clip.
    CK_TILE_DEVICE void advance_unclipped(index_t tiles = 1) { advance(tiles); }
    CK_TILE_DEVICE static void clip() {}

private:
    /// A loop that starts several walks would hold every position in a register, unless this is
    /// hidden. A lone warp has few, and its walks over one table can then share their lookups.
    CK_TILE_DEVICE static index_t own_thread() {
        return Config.warps == 1 ? get_lane_id() : opaque(get_thread_id());
    }

    struct found_row {
        word page;
        index_t row; ///< In the page, or -1 if it is not to be read.
    };

    /// Only starts the loads. The last entry stands for later ones.
    CK_TILE_DEVICE void look_up(index_t first_row) {
        static_for<0, lookups>{}([&](auto i) {
            const index_t row = first_row + i * warp_size + (thread_ & (warp_size - 1));
            const word entry = static_cast<word>(row) / pages_.page_rows;
            next_[i] = {pages_.page_at(min(entry, pages_.last_entry)),
                        row >= begin_ && row < end_
                            ? static_cast<index_t>(row - entry * pages_.page_rows)
                            : -1};
        });
    }

    CK_TILE_DEVICE void advance_to_looked_up() {
        static_for<0, lookups>{}([&](auto i) {
            const found_row found = next_[i];
            addresses_[i] =
                found.page < pages_.page_count && found.row >= 0
                    ? reinterpret_cast<std::uint64_t>(pages_.address(found.page, found.row))
                    : 0;
        });
        look_up(row_ + Config.rows);
    }

    page_directory pages_;
    index_t thread_, row_, begin_, end_, columns_;
    array<found_row, lookups> next_;
    array<std::uint64_t, lookups> addresses_; ///< Of the current tile's rows. 0 if one is missing.
};

} // namespace ck_tile::detail
