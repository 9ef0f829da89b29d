// Block-sparse attention is the usual kernels with the variant `FmhaListedBlocks`. This lays out
// that variant's tables, which end a call's workspace. Plain C++.
#pragma once

#include "ck_tile/ops/fmha/api/extents.hpp"

namespace ck_tile::detail::fmha {

class BlockTableLayout {
public:
    explicit BlockTableLayout(const FmhaFwdArgs& args) {
        if (!args.blocks.enabled()) return;
        const FmhaShape& shape = args.shape;
        const extents size = list_extents(args);
        tables_.batches = static_cast<index_t>(size.batch);
        tables_.heads = static_cast<index_t>(size.heads);
        const index_t rows = __builtin_ctz(FmhaBlockLists::cell_of(args.blocks.block_q));
        const index_t keys = __builtin_ctz(FmhaBlockLists::cell_of(args.blocks.block_k));
        tables_.exact = add_table(shape.seqlen_q, rows, shape.seqlen_k, keys);
        tables_.by_query =
            rows == tile ? tables_.exact : add_table(shape.seqlen_q, tile, shape.seqlen_k, keys);
    }
    explicit BlockTableLayout(const FmhaBwdArgs& args) : BlockTableLayout(args.forward) {
        const FmhaShape& shape = args.forward.shape;
        if (args.forward.blocks.enabled())
            tables_.by_key =
                add_table(shape.seqlen_k, tile, shape.seqlen_q, tables_.exact.line_shift);
    }

    /// A multiple of 16, and 0 without lists.
    [[nodiscard]] std::size_t bytes() const {
        return integer_least_multiple(words_ * sizeof(FmhaBlockTable::Word) +
                                          tables_.lines_in(tables_.exact) * sizeof(std::int32_t),
                                      std::size_t{16});
    }

    [[nodiscard]] FmhaBlockTables ending_at(char* end) const {
        FmhaBlockTables tables = tables_;
        tables.words = reinterpret_cast<FmhaBlockTable::Word*>(end - bytes());
        tables.faults = reinterpret_cast<std::int32_t*>(tables.words + words_);
        return tables;
    }

private:
    static constexpr index_t tile = FmhaBlockTables::tile_shift;

    FmhaBlockTable add_table(index_t across, index_t line_shift, index_t along,
                             index_t cell_shift) {
        const index_t lines = integer_divide_ceil(across, 1 << line_shift);
        const index_t cells = integer_divide_ceil(along, 1 << cell_shift);
        // Even a line without cells has a word, whose thread checks the line's list.
        const FmhaBlockTable table{.line_shift = line_shift,
                                   .cell_shift = cell_shift,
                                   .lines = lines,
                                   .cells = cells,
                                   .words_per_line = max(integer_divide_ceil(cells, 32), 1),
                                   .batch_stride = tables_.batches > 1 ? tables_.heads * lines : 0,
                                   .head_stride = tables_.heads > 1 ? lines : 0,
                                   .first_word = words_};
        words_ += tables_.lines_in(table) * table.words_per_line;
        return table;
    }

    FmhaBlockTables tables_;
    index_t words_ = 0;
};

} // namespace ck_tile::detail::fmha
