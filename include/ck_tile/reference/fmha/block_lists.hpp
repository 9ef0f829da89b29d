// The mask of block-sparse attention. Give it to `Attention::is_visible`.
#pragma once

#include "ck_tile/reference/fmha/attention.hpp"

#include <algorithm>

namespace ck_tile::reference {

/// A block of `rows` queries sees the blocks of `columns` keys that its list names.
struct BlockLists {
    int rows = 0, columns = 0;
    int batches = 1, heads = 1; ///< 1 where all share their lists.
    int row_blocks = 0;
    std::vector<std::vector<int>> lists; ///< [batches][heads][row_blocks]

    const std::vector<int>& of(int batch, int head, int row_block) const {
        return lists[(batch % batches * heads + head % heads) * row_blocks + row_block];
    }
    bool operator()(ScorePosition at) const {
        const std::vector<int>& list = of(at.batch, at.head, at.row / rows);
        return std::find(list.begin(), list.end(), at.column / columns) != list.end();
    }
};

} // namespace ck_tile::reference
