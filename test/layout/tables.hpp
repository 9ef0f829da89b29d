// What mappings.hip hands to the host tests, from headers that only a GPU compiler reads.
#pragma once

#include "ck_tile/core/arch/target.hpp"
#include "ck_tile/core/layout/lds_layout.hpp"

#include <span>

namespace layout_test {

struct Atom {
    ck_tile::target target;
    const char* instruction; ///< The name of its lane table.
    int element_bytes;
    ck_tile::detail::digit_map a, b, c;
};
std::span<const Atom> atoms();

/// The LDS tile that a loader makes for the A of a block GEMM, and how that GEMM reads it.
struct LdsTile {
    ck_tile::target target;
    int element_bytes;
    ck_tile::lds_layout layout;
    ck_tile::detail::digit_map reader;
};
std::span<const LdsTile> lds_tiles();

} // namespace layout_test
