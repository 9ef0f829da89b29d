// The kernels that turn a call's `FmhaBlockLists` into its `FmhaBlockTables`.
#pragma once

#include "ck_tile/ops/fmha/block/listed_blocks.hpp"

namespace ck_tile::detail::fmha {

/// Launch a thread for each of the `count` words of `table`, whose lines are queries. Each goes
/// through the whole lists of its line, so their order and their repeats do not matter.
template <target Target>
struct FmhaMarkBlocksKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 64;

    /// `shape` has the batches and heads that have lists of their own. `faults` may be null.
    CK_TILE_DEVICE void operator()(const FmhaBlockLists& lists, const FmhaShape& shape,
                                   FmhaBlockTable::Word* words, const FmhaBlockTable& table,
                                   std::int32_t* faults, index_t count) const {
        const index_t thread = get_block_id() * kBlockSize + get_thread_id();
        if (thread >= count) return;
        const index_t line = thread / table.words_per_line, word = thread % table.words_per_line;
        const index_t matrix = line / table.lines, row0 = line % table.lines << table.line_shift;
        const index_t batch = matrix / shape.heads, head = matrix % shape.heads;
        const index_t key_blocks = integer_divide_ceil(shape.seqlen_k, lists.block_k);
        const index_t block_cells = lists.block_k >> table.cell_shift;

        std::uint32_t bits = 0;
        index_t later = table.cells;
        bool is_bad = false;
        const auto mark = [&](index_t block) {
            if (block < 0 || block >= key_blocks) {
                is_bad = true;
                return;
            }
            // Counted from this word's first cell.
            const index_t first = block * block_cells - 32 * word, end = first + block_cells;
            bits |= bits_below(end) & ~bits_below(first);
            if (end > 32) later = min(later, 32 * word + max(first, 32));
        };
        const index_t row_end = min(row0 + (1 << table.line_shift), shape.seqlen_q);
        CK_TILE_NO_UNROLL
        for (index_t list = row0 / lists.block_q; list * lists.block_q < row_end; ++list) {
            const index_t length = lists.counts[lists.count_strides.offset(batch, head, list)];
            const std::int32_t* const indices =
                lists.indices + lists.index_strides.offset(batch, head, list);
            is_bad |= length < 0 || length > lists.capacity;
            CK_TILE_NO_UNROLL
            for (index_t first = 0; first < min(length, lists.capacity); first += together) {
                index_t blocks[together];
                CK_TILE_UNROLL
                for (index_t i = 0; i < together; ++i)
                    blocks[i] = indices[min(first + i, min(length, lists.capacity) - 1)];
                CK_TILE_UNROLL
                for (const index_t block : blocks) mark(block);
            }
        }
        words[table.first_word + thread] = {static_cast<std::int32_t>(bits), later};
        if (faults != nullptr && word == 0) faults[line] = is_bad ? 1 : 0;
    }

private:
    static constexpr index_t together = 8; ///< Loads that are in flight at once.

    CK_TILE_DEVICE static std::uint32_t bits_below(index_t place) {
        return place >= 32 ? ~0U : (1U << max(place, 0)) - 1;
    }
};

/// Launch a thread for each of the `count` lines of `by_key`.
template <target Target>
struct FmhaTransposeBlocksKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 64;
    static constexpr bool kWaitsOnDevice = true;

    CK_TILE_DEVICE void operator()(const FmhaBlockTables& tables, index_t count) const {
        const FmhaBlockTable &from = tables.exact, &to = tables.by_key;
        const index_t line = get_block_id() * kBlockSize + get_thread_id();
        if (line >= count) return;
        // The keys of a line are up to eight cells, all in one word.
        const index_t spread = to.line_shift - from.cell_shift, cell = line % to.lines << spread;
        const std::uint32_t wanted = ((1U << (1 << spread)) - 1) << cell % 32;
        const auto* const column = tables.words + from.word_of(line / to.lines * from.lines, cell);
        index_t later = to.cells;
        CK_TILE_NO_UNROLL
        for (index_t word = to.words_per_line - 1; word >= 0; --word) {
            std::uint32_t bits = 0;
            CK_TILE_UNROLL
            for (index_t i = 0; i < 32; ++i) {
                const index_t row = min(32 * word + i, from.lines - 1);
                bits |= (column[row * from.words_per_line].bits & wanted) != 0 ? 1U << row % 32 : 0;
            }
            tables.words[to.word_of(line, 32 * word)] = {static_cast<std::int32_t>(bits), later};
            if (bits != 0) later = 32 * word + FmhaListedBlocks::lowest_bit(bits);
        }
    }
};

} // namespace ck_tile::detail::fmha
