// How a tile lies in LDS, and the search for a swizzle that avoids bank conflicts.
#pragma once

#include "ck_tile/core/layout/digits.hpp"

namespace ck_tile {

/// A matrix cut into panels of `panel` columns that lie one after another, each row by row. Within
/// a panel's row, the column is XORed with a linear function of the row's bits.
struct lds_layout {
    index_t rows;
    index_t columns;
    index_t panel; ///< A power of two that divides `columns`.
    /// Byte `b` is what bit `b` of the row XORs into the column.
    std::uint64_t swizzle = 0;
    /// So many rows of a panel count as one, so the swizzle can exchange them too. It is a power of
    /// two that divides `rows`, and the bits of a row within such a group XOR nothing.
    index_t joined_rows = 1;

    /// What `row` XORs into its columns.
    CK_TILE_HOST_DEVICE constexpr index_t flip(index_t row) const {
        index_t sum = 0;
        CK_TILE_UNROLL
        for (index_t bit = 0; bit < 8; ++bit)
            sum ^= (row >> bit & 1) * static_cast<index_t>(swizzle >> 8 * bit & 0xff);
        return sum;
    }

    /// The start of the panel row that holds an element.
    CK_TILE_HOST_DEVICE constexpr index_t line(index_t row, index_t column) const {
        return (column & -panel) * rows + (row & -joined_rows) * panel;
    }
    /// The element's place in that panel row.
    CK_TILE_HOST_DEVICE constexpr index_t place(index_t row, index_t column) const {
        return ((row & (joined_rows - 1)) * panel + (column & (panel - 1))) ^ flip(row);
    }
    /// In elements from the start of the tile.
    CK_TILE_HOST_DEVICE constexpr index_t offset(index_t row, index_t column) const {
        return line(row, column) + place(row, column);
    }

    /// The inverse of `offset`: a row and a column.
    CK_TILE_HOST_DEVICE constexpr multi_index<2> element_at(std::uint32_t offset) const {
        // clang learns `rows` so late that it would have made a remainder into a select.
        const std::uint32_t line = offset / panel;
        const std::uint32_t row = is_power_of_two(rows) ? line & (rows - 1) : line % rows;
        if (joined_rows > 1)
            return make_multi_index(row ^ flip(row) / panel,
                                    line / rows * panel + (offset ^ flip(row)) % panel);
        return make_multi_index(row, line / rows * panel + (offset % panel ^ flip(row)));
    }

    /// The swizzle repeats after this many rows.
    CK_TILE_HOST_DEVICE constexpr index_t period() const {
        index_t result = 1;
        for (std::uint64_t rest = swizzle; rest != 0; rest >>= 8) result *= 2;
        return max(result, joined_rows);
    }
    /// The longest aligned run of a row that stays together.
    CK_TILE_HOST_DEVICE constexpr index_t run_length() const {
        index_t bits = panel;
        for (std::uint64_t rest = swizzle; rest != 0; rest >>= 8) bits |= rest & 0xff;
        return largest_power_of_two_factor(bits);
    }
};

/// The usual layout: panels of up to 128 bytes, whose 16-byte pieces are XORed with the number of
/// the `line_bytes`-wide bank line. With 128-byte lines it is the one that TMA and wgmma require.
CK_TILE_HOST_DEVICE constexpr lds_layout
make_lds_layout(index_t rows, index_t columns, index_t element_bytes, index_t line_bytes = 128) {
    lds_layout layout{rows, columns,
                      min(largest_power_of_two_factor(columns), 128 / element_bytes)};
    index_t bit = 0;
    while ((layout.panel * element_bytes << bit) < line_bytes) ++bit;
    for (index_t piece = 16 / element_bytes; piece < layout.panel; piece *= 2, ++bit)
        layout.swizzle |= static_cast<std::uint64_t>(piece) << 8 * bit;
    return layout;
}

namespace detail {

/// The lanes that one LDS instruction serves in the same cycle: all XORs of `generators`.
struct bank_group {
    index_t line_bytes = 128;
    index_t count = 0;
    index_t generators[6] = {};
};

/// One LDS instruction, as the steps through the tile that its bank group takes.
struct lds_access {
    index_t bytes = 0; ///< Per lane. 0 stands for no access.
    index_t line_bytes = 128;
    index_t count = 0;
    index_t row[6] = {}, column[6] = {};
};

CK_TILE_HOST_DEVICE constexpr lds_access make_lds_access(const digit_list& lanes, index_t bytes,
                                                         const bank_group& group) {
    lds_access access{bytes, group.line_bytes, group.count};
    for (index_t i = 0; i < group.count; ++i) {
        access.row[i] = lanes.coordinate(group.generators[i], 0);
        access.column[i] = lanes.coordinate(group.generators[i], 1);
    }
    return access;
}

/// The dimension of the space over GF(2) that `vectors` span.
CK_TILE_HOST_DEVICE constexpr index_t binary_rank(index_t* vectors, index_t count) {
    index_t rank = 0;
    for (index_t i = 0; i < count; ++i) {
        if (vectors[i] == 0) continue;
        ++rank;
        for (index_t j = i + 1; j < count; ++j)
            if (vectors[j] & vectors[i] & -vectors[i]) vectors[j] ^= vectors[i];
    }
    return rank;
}

/// How many different words of an access share a bank: 1 means no conflict. Offsets are linear over
/// GF(2), so this is a difference of ranks and needs no walk over the lanes.
CK_TILE_HOST_DEVICE constexpr index_t conflict_ways(const lds_layout& layout, index_t element_bytes,
                                                    const lds_access& access) {
    index_t words[6] = {}, banks[6] = {};
    for (index_t i = 0; i < access.count; ++i) {
        words[i] = layout.offset(access.row[i], access.column[i]) * element_bytes & ~3;
        banks[i] = words[i] % access.line_bytes;
    }
    return 1 << (binary_rank(words, access.count) - binary_rank(banks, access.count));
}

/// The layout with the fewest conflicts over `accesses` among the usual one and a short fixed
/// sequence of other swizzles, which keep runs of `run_bytes` together. Rows are joined only if
/// that removes more conflicts.
template <index_t Count>
CK_TILE_HOST_DEVICE constexpr lds_layout
search_lds_layout(index_t rows, index_t columns, index_t element_bytes, index_t line_bytes,
                  index_t run_bytes, const array<lds_access, Count>& accesses) {
    const auto conflicts = [&](const lds_layout& layout, index_t give_up) {
        index_t sum = 0;
        for (index_t i = 0; i < Count && sum < give_up; ++i)
            sum += conflict_ways(layout, element_bytes, accesses[i]) - 1;
        return sum;
    };
    // Only row bits that differ within a bank group need a say in the swizzle.
    index_t row_bits = 0;
    for (const lds_access& access : accesses) {
        run_bytes = max(run_bytes, access.bytes);
        for (index_t i = 0; i < access.count; ++i) row_bits |= access.row[i];
    }
    lds_layout best = make_lds_layout(rows, columns, element_bytes, line_bytes), candidate = best;
    index_t fewest = conflicts(best, 1 << 20);
    const auto search = [&](index_t joined_rows) {
        candidate.joined_rows = joined_rows;
        const index_t column_bits =
            (joined_rows * best.panel - 1) & -max(max(run_bytes, 4) / element_bytes, 1);
        std::uint64_t allowed = 0, state = 1;
        for (index_t bit = 0; bit < 8; ++bit)
            if ((row_bits & -joined_rows) >> bit & 1)
                allowed |= static_cast<std::uint64_t>(column_bits) << 8 * bit;
        for (index_t attempt = 0; attempt < 48 && fewest > 0 && allowed != 0; ++attempt) {
            state = state * 6364136223846793005ULL + 1442695040888963407ULL; // Knuth's generator
            candidate.swizzle = (state ^ state >> 37) & allowed;
            if (const index_t found = conflicts(candidate, fewest); found < fewest) {
                fewest = found;
                best = candidate;
            }
        }
    };
    search(1);
    // Within a panel that is narrower than the banks, a swizzle reaches only some of them.
    const index_t rows_in_line = line_bytes / (best.panel * element_bytes);
    if (const index_t joined = greatest_common_divisor(rows, rows_in_line); joined > 1)
        search(joined);
    return best;
}

/// An order in which a warp writes the first `lengths` of a tile's rows and columns, an element a
/// lane. Lanes run along `dim` as far as the banks allow. The slots reach along `slowest` last.
CK_TILE_HOST_DEVICE constexpr digit_map
plan_element_writes(const lds_layout& layout, index_t element_bytes, index_t warp_size,
                    multi_index<2> lengths, index_t dim, index_t slowest) {
    digit_list left;
    for (index_t i = 0, along = dim; i < 2; ++i, along = 1 - dim) {
        const index_t low = greatest_common_divisor(lengths[along], 64);
        left.push(make_digits(digit{along, low, 1}).split())
            .push({along, lengths[along] / low, low});
    }
    digit_map map;
    lds_access access{element_bytes};
    // Every target serves writes of up to a word in groups of 32 lanes.
    for (index_t pass = 0; pass < 2; ++pass) {
        const bool avoids_conflicts = pass == 0;
        for (digit& each : left) {
            if (each.length != 2 || map.lanes.size() == (avoids_conflicts ? 32 : warp_size))
                continue;
            if (avoids_conflicts) {
                access.count = map.lanes.count + 1;
                access.row[map.lanes.count] = each.dim == 0 ? each.stride : 0;
                access.column[map.lanes.count] = each.dim == 1 ? each.stride : 0;
                if (conflict_ways(layout, element_bytes, access) > 1) continue;
            }
            map.lanes.push(each);
            each.length = 1;
        }
    }
    map.slots = left.along(1 - slowest).merged().push(left.along(slowest).merged());
    return map;
}

} // namespace detail
} // namespace ck_tile
