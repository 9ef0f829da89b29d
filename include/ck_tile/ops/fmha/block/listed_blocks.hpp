// The mask of block-sparse attention, as a variant. Its lists have first been turned into tables in
// which one look-up finds the next block that is kept, however many are hidden before it.
#pragma once

#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/ops/fmha/block/variant.hpp"
#include "ck_tile/ops/fmha/block_lists.hpp"

namespace ck_tile {

/// The variant of a problem with `block_sparse`.
struct FmhaListedBlocks : FmhaBlockTables {
    /// The word that a walk read last. Most of its steps then read nothing.
    struct Cursor {
        std::uint32_t number = ~0U;
        FmhaBlockTable::Word word{};
    };

    /// Whether a kernel's tile lies within one block, and so is hidden whole or not at all.
    CK_TILE_DEVICE bool holds_tiles() const {
        return exact.line_shift + exact.cell_shift == 2 * tile_shift;
    }

    CK_TILE_DEVICE bool is_visible(FmhaPosition at) const {
        const std::uint32_t cell = at.key >> exact.cell_shift;
        const auto& word = words[exact.word_of(exact.line_of(at.batch, at.head, at.query), cell)];
        return (load_constant(&word.bits) >> cell % 32 & 1) != 0;
    }
    CK_TILE_DEVICE fmha_visibility visibility(FmhaRegion in) const {
        using enum fmha_visibility;
        if ((in.first_query ^ in.last_query) >> exact.line_shift != 0 ||
            (in.first_key ^ in.last_key) >> exact.cell_shift != 0)
            return some;
        return is_visible({in.batch, in.head, in.first_query, in.first_key}) ? all : none;
    }

    /// The first query (`Along` is 0) or key (1) from `from` on that the tile of keys or queries at
    /// `fixed` may see. If there is none, the result is at least the longest length.
    template <index_t Along>
    CK_TILE_DEVICE index_t first_visible(Cursor& cursor, index_t batch, index_t head, index_t fixed,
                                         index_t from) const {
        const FmhaBlockTable& table = Along == 0 ? by_key : by_query;
        const std::uint32_t cell = from >> table.cell_shift;
        const std::uint32_t number = table.word_of(table.line_of(batch, head, fixed), cell);
        if (__builtin_expect(number != cursor.number, 0))
            cursor = {number,
                      {load_constant(&words[number].bits), load_constant(&words[number].later)}};
        const std::uint32_t rest = static_cast<std::uint32_t>(cursor.word.bits) >> cell % 32;
        const index_t found =
            rest != 0 ? static_cast<index_t>(cell) + lowest_bit(rest) : cursor.word.later;
        return max(found << table.cell_shift, from);
    }

    template <index_t Along>
    CK_TILE_DEVICE bool starts_cell(index_t position) const {
        return (position & ((1 << (Along == 0 ? exact.line_shift : exact.cell_shift)) - 1)) == 0;
    }

    CK_TILE_DEVICE static index_t lowest_bit(std::uint32_t bits) {
        return static_cast<index_t>(__ffs(static_cast<int>(bits))) - 1;
    }
};

} // namespace ck_tile
