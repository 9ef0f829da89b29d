// Builds a `ragged_work` on the device and reads it back, for ragged.cpp.
#pragma once

#include "ck_tile/core/pipeline/work/ragged_list.hpp"
#include "ck_tile/host/status.hpp"

namespace ragged {

struct Sequence {
    int tiles, steps, most_pieces, results;
};

struct Item {
    int sequence, number, pieces, first_partial;
};

/// All pointers are to device memory.
struct Batch {
    const Sequence* sequences;
    int count;
    ck_tile::ragged_limits limits;
    ck_tile::ragged_header* list;
    Item* items;   ///< [limits.most_items + 1]: what persistent blocks find at each position.
    Item* results; ///< [limits.most_partials + 1]
};

ck_tile::status run(const Batch& batch);

} // namespace ragged
