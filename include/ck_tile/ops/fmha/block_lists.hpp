// The argument of block-sparse attention, and the tables that a call makes of it. Plain C++.
#pragma once

#include "ck_tile/ops/fmha/parameters.hpp"

namespace ck_tile {

/// For each block of `block_q` queries, the blocks of `block_k` keys that it sees, as in PyTorch's
/// `BlockMask`. Blocks count from the start of their sequence. A list may be in any order, and a
/// block that it repeats is seen once. The call's own mask applies too.
struct FmhaBlockLists {
    /// A block's lengths are multiples of this.
    static constexpr index_t granule = 16;
    /// The kernels' tiles divide this, so blocks of its multiples waste no work.
    static constexpr index_t tile = 128;

    const std::int32_t* counts = nullptr;  ///< [batch, heads, query blocks]
    FmhaStrides count_strides{};           ///< `row` steps through the query blocks.
    const std::int32_t* indices = nullptr; ///< [batch, heads, query blocks, capacity]
    FmhaStrides index_strides{};
    index_t capacity = 0; ///< The room in each list. What lies past its count is not read.
    index_t block_q = 128, block_k = block_q;

    CK_TILE_HOST_DEVICE constexpr bool enabled() const { return counts != nullptr; }
    /// The longest run that divides both a tile and a block of this length.
    static constexpr index_t cell_of(index_t length) { return (length | tile) & -(length | tile); }
};

/// For each line of each head, a bit for each cell along it. Lines and cells are a power of two of
/// queries or keys long, and a bit is set if a kept block overlaps its cell.
struct FmhaBlockTable {
    /// Of 32 cells.
    struct Word {
        std::int32_t bits;
        std::int32_t later; ///< The first set bit after these, or the number of cells.
    };

    index_t line_shift = 0, cell_shift = 0;
    index_t lines = 0, cells = 0, words_per_line = 0;
    index_t batch_stride = 0, head_stride = 0; ///< In lines. 0 where the lists repeat.
    index_t first_word = 0;

    CK_TILE_HOST_DEVICE index_t line_of(index_t batch, index_t head, index_t position) const {
        return batch * batch_stride + head * head_stride + (position >> line_shift);
    }
    CK_TILE_HOST_DEVICE std::uint32_t word_of(index_t line, std::uint32_t cell) const {
        return first_word + line * words_per_line + cell / 32;
    }
};

/// They lie in the call's workspace.
struct FmhaBlockTables {
    static constexpr index_t tile_shift = 7;
    static_assert(1 << tile_shift == FmhaBlockLists::tile);

    index_t batches = 0, heads = 0;        ///< That have lists of their own.
    FmhaBlockTable::Word* words = nullptr; ///< Of all three tables.
    /// A line is some queries, and each cell lies within one block.
    FmhaBlockTable exact;
    /// A line is `FmhaBlockLists::tile` queries, or keys. Only the backward pass has the latter.
    FmhaBlockTable by_query, by_key;
    std::int32_t* faults = nullptr; ///< For each line of `exact`: whether its list was bad.

    CK_TILE_HOST_DEVICE constexpr index_t lines_in(const FmhaBlockTable& table) const {
        return batches * heads * table.lines;
    }
};

} // namespace ck_tile
