// Which lanes of an LDS instruction compete for banks. The AMD groups are published measurements;
// where none exists, those of the nearest target stand in.
#pragma once

#include "ck_tile/core/arch/target.hpp"
#include "ck_tile/core/layout/lds_layout.hpp"

namespace ck_tile::detail {

enum class lds_operation { read, write };

CK_TILE_HOST_DEVICE constexpr bank_group bank_group_of(target which, lds_operation operation,
                                                       index_t bytes) {
    const bool reads = operation == lds_operation::read;
    const index_t line_bytes = reads ? 4 * traits_of(which).lds_banks : 128;
    if (reads && bytes == 16) {
        const lds_read_lanes lanes = traits_of(which).wide_read_lanes;
        if (lanes == lds_read_lanes::four_quads) return {line_bytes, 4, {1, 2, 12, 20}};
        if (lanes == lds_read_lanes::two_quads) return {line_bytes, 3, {1, 2, 20}};
    }
    // Otherwise, as many consecutive lanes as fill a line.
    bank_group group{line_bytes};
    for (index_t lane = 1; lane * max(bytes, 4) < line_bytes; lane *= 2)
        group.generators[group.count++] = lane;
    return group;
}

} // namespace ck_tile::detail
