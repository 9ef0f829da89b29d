// What the host knows of a `ragged_work`: its limits, and the memory that its list takes. Plain
// C++.
#pragma once

#include "ck_tile/core/container/number.hpp"

#include <cstddef>

namespace ck_tile {

/// What a list must keep within, whatever the lengths in device memory are.
struct ragged_limits {
    index_t resident_blocks = 1; ///< How many items run at once. Pieces are cut to keep them busy.
    index_t most_items = 0;      ///< The grid, if each block takes one item.
    index_t most_partials = 0;   ///< The room for partial results, in `ragged_size::results`' unit.
    /// Half of the resident blocks can use all of the memory's bandwidth. They then need not end
    /// together, and fewer pieces save their starts and ends.
    bool is_memory_bound = false;
};

/// A place in the list. Each `first` counts over the places before it.
struct ragged_entry {
    index_t sequence, pieces;
    index_t first_item;
    index_t first_result;  ///< Only sequences that are cut have results to join.
    index_t first_partial; ///< From here on, the sequence has room for `pieces` times its results.
};

/// The start of a list in device memory. An entry for each sequence follows it.
struct ragged_header {
    index_t items; ///< -1 if the sequences do not fit the limits even uncut.
    index_t results;
    index_t taken; ///< By `ragged_work::take`.
};

/// The workspace that a list of `sequences` takes: a multiple of 16.
constexpr std::size_t ragged_list_bytes(index_t sequences) {
    return integer_least_multiple(sizeof(ragged_header) + sequences * sizeof(ragged_entry),
                                  std::size_t{16});
}

/// The block that builds a list has at most this many threads, and sorts as many sequences at once.
inline constexpr index_t ragged_most_threads = 1024;

/// The threads that such a block should have.
constexpr index_t ragged_threads(index_t sequences) {
    return integer_least_multiple(min(max(sequences, 1), +ragged_most_threads), 64);
}

} // namespace ck_tile
