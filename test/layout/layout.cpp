#include "ck_tile/core/arch/lds_banks.hpp"
#include "ck_tile/core/layout/access_plan.hpp"
#include "ck_tile/core/layout/conversion_plan.hpp"
#include "ck_tile/core/layout/encoding.hpp"
#include "layout/random_maps.hpp"
#include "layout/tables.hpp"
#include "support/lane_tables.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>
#include <random>
#include <set>

namespace layout_test {
namespace {

using namespace ck_tile;
using namespace ck_tile::detail;

int coordinate(const digit_map& map, int lane, int slot, int dim) {
    return map.lanes.coordinate(lane, dim) + map.slots.coordinate(slot, dim);
}

TEST(Atoms, MatchTheLaneTables) {
    for (const Atom& atom : atoms()) {
        std::vector<lane_tables::Cell> cells;
        for (const auto& [matrix, map] : {std::pair{'A', atom.a}, {'B', atom.b}, {'D', atom.c}}) {
            const int bits = matrix == 'D' ? 32 : 8 * atom.element_bytes;
            const int row_dim = matrix == 'B' ? 1 : 0; // Our B is [n, k].
            for (int lane = 0; lane < map.lanes.size(); ++lane)
                for (int slot = 0; slot < map.slots.size(); ++slot)
                    cells.push_back({matrix, coordinate(map, lane, slot, row_dim),
                                     coordinate(map, lane, slot, 1 - row_dim), lane,
                                     slot * bits / 32, slot * bits % 32});
        }
        const std::string_view target = traits_of(atom.target).name;
        const auto* table = std::ranges::find_if(lane_tables::all, [&](const auto& entry) {
            return entry.target == target && entry.instruction == atom.instruction;
        });
        ASSERT_NE(table, std::end(lane_tables::all)) << target << ' ' << atom.instruction;
        EXPECT_EQ(digest_of(cells), table->digest) << target << ' ' << atom.instruction;
    }
}

TEST(LaneTables, HaveTheRecordedDigests) {
    const char* const folder = std::getenv("CK_TILE_LANE_TABLES");
    if (folder == nullptr || *folder == '\0') GTEST_SKIP() << "CK_TILE_LANE_TABLES is not set";
    for (const auto& [target, instruction, digest] : lane_tables::all) {
        const auto path = std::filesystem::path(folder) / target / instruction += ".csv";
        std::ifstream file(path);
        std::string heading;
        ASSERT_TRUE(std::getline(file, heading)) << path;
        std::vector<lane_tables::Cell> cells;
        char comma = 0;
        for (lane_tables::Cell c{}; file >> c.matrix >> comma >> c.row >> comma >> c.column >>
                                    comma >> c.lane >> comma >> c.word >> comma >> c.shift;)
            cells.push_back(c);
        EXPECT_EQ(digest_of(cells), digest) << path;
    }
}

/// The lanes that a read serves together, as published and not as the library stores them.
std::vector<std::vector<int>> read_groups(target which, int bytes) {
    const int lanes = traits_of(which).warp_size, line_bytes = which == target::gfx950 ? 256 : 128;
    std::vector<std::vector<int>> fours, groups; // Of the first lane of each run of four.
    if (bytes == 16 && which == target::gfx950) {
        fours = {{0, 12, 20, 24}, {4, 8, 16, 28}};
    } else if (bytes == 16 && which != target::gfx1201) {
        fours = {{0, 20}, {4, 16}, {8, 28}, {12, 24}};
    } else {
        for (int lane = 0; lane < lanes; ++lane) {
            if (lane % (line_bytes / bytes) == 0) groups.emplace_back();
            groups.back().push_back(lane);
        }
    }
    for (int half = 0; half < lanes; half += 32) {
        for (const auto& firsts : fours) {
            groups.emplace_back();
            for (const int first : firsts)
                for (int i = 0; i < 4; ++i) groups.back().push_back(half + first + i);
        }
    }
    return groups;
}

int read_bytes(const LdsTile& tile) {
    return std::min(tile.reader.run_length(1) * tile.element_bytes, 16);
}

/// The most words that share a bank within a group, over all of a warp's reads.
int simulated_ways(const LdsTile& tile) {
    const int bytes = read_bytes(tile), banks = tile.target == target::gfx950 ? 64 : 32;
    std::size_t worst = 0;
    for (int slot = 0; slot < tile.reader.slots.size(); ++slot) {
        if (coordinate(tile.reader, 0, slot, 1) * tile.element_bytes % bytes != 0) continue;
        for (const auto& group : read_groups(tile.target, bytes)) {
            std::map<int, std::set<int>> words;
            for (const int lane : group) {
                const int first = tile.layout.offset(coordinate(tile.reader, lane, slot, 0),
                                                     coordinate(tile.reader, lane, slot, 1)) *
                                  tile.element_bytes / 4;
                for (int word = first; word < first + bytes / 4; ++word) {
                    words[word % banks].insert(word);
                    worst = std::max(worst, words[word % banks].size());
                }
            }
        }
    }
    return static_cast<int>(worst);
}

TEST(LdsLayouts, GemmOperandsAreReadWithoutConflicts) {
    for (LdsTile tile : lds_tiles()) {
        SCOPED_TRACE(testing::Message()
                     << traits_of(tile.target).name << ", " << tile.layout.columns << " columns of "
                     << tile.element_bytes << " bytes");
        EXPECT_EQ(read_bytes(tile), 16);
        EXPECT_EQ(simulated_ways(tile), 1);
        for (int offset = 0; offset < tile.layout.rows * tile.layout.columns; ++offset) {
            const auto element = tile.layout.element_at(offset);
            ASSERT_TRUE(element[0] < tile.layout.rows && element[1] < tile.layout.columns);
            ASSERT_EQ(tile.layout.offset(element[0], element[1]), offset);
        }
        tile.layout.swizzle = 0;
        EXPECT_GT(simulated_ways(tile), 1);
    }
}

// Rows of 64 bytes that are reached two apart all start in the same half of the banks.
TEST(LdsLayouts, NarrowRowsAreJoinedToReachAllBanks) {
    const lds_access every_other_row{.bytes = 16, .count = 3, .row = {2, 4, 8}};
    const lds_layout layout =
        search_lds_layout(48, 96, 2, 128, 16, array<lds_access, 1>{every_other_row});
    std::set<int> pieces;
    for (int row = 0; row < 16; row += 2) pieces.insert(layout.offset(row, 0) / 8 % 8);
    EXPECT_EQ(pieces.size(), 8U);
    for (int offset = 0; offset < 48 * 96; ++offset) {
        const auto element = layout.element_at(offset);
        ASSERT_TRUE(element[0] < 48 && element[1] < 96);
        ASSERT_EQ(layout.offset(element[0], element[1]), offset);
    }
}

TEST(LdsLayouts, SingleElementsAreWrittenOnceAndWithoutConflicts) {
    for (const int bytes : {1, 2, 4}) {
        for (const int dim : {0, 1}) {
            const lds_layout layout = make_lds_layout(64, 384 / bytes, bytes);
            const digit_map map =
                plan_element_writes(layout, bytes, 64, {16, layout.columns}, dim, 0);
            EXPECT_EQ(map.lanes.items[0], (digit{dim, 2, 1}));
            std::set<int> written;
            for (int group = 0; group < 2 * map.slots.size(); ++group) {
                std::set<int> words, banks;
                for (int lane = group % 2 * 32; lane < group % 2 * 32 + 32; ++lane) {
                    const int offset = layout.offset(coordinate(map, lane, group / 2, 0),
                                                     coordinate(map, lane, group / 2, 1));
                    written.insert(offset);
                    words.insert(offset * bytes / 4);
                    banks.insert(offset * bytes / 4 % 32);
                }
                ASSERT_EQ(words.size(), banks.size());
            }
            EXPECT_EQ(written.size(), 16U * layout.columns);
        }
    }
}

TEST(LdsLayouts, TheRankTestAgreesWithSimulation) {
    std::mt19937_64 random(1); // NOLINT(bugprone-random-generator-seed): the test must repeat
    for (LdsTile tile : lds_tiles()) {
        const lds_access access = make_lds_access(
            tile.reader.lanes, 16, bank_group_of(tile.target, lds_operation::read, 16));
        const std::uint64_t pieces = (tile.layout.panel - 1) & -(16 / tile.element_bytes);
        for (int attempt = 0; attempt < 20; ++attempt) {
            tile.layout.swizzle = random() & pieces * 0x0101010101;
            ASSERT_EQ(conflict_ways(tile.layout, tile.element_bytes, access), simulated_ways(tile));
        }
    }
}

/// Each thread's slots, as element numbers.
using Registers = std::vector<std::vector<int>>;

Registers registers_of(const digit_map& map) {
    Registers all(map.lanes.size() * map.warps.size());
    for (int thread = 0; thread < static_cast<int>(all.size()); ++thread)
        for (int slot = 0; slot < map.slots.size(); ++slot)
            all[thread].push_back(element_number(map, thread, slot));
    return all;
}

/// Whether each group of `size` threads holds in `from` all that it needs in `to`.
bool groups_suffice(const Registers& from, const Registers& to, std::size_t size) {
    std::vector<std::size_t> holder(1 << 16, from.size());
    for (std::size_t first = 0; first < from.size(); first += size) {
        for (std::size_t i = first; i < first + size; ++i)
            for (const int element : from[i]) holder[element] = first;
        for (std::size_t i = first; i < first + size; ++i)
            for (const int element : to[i])
                if (holder[element] != first) return false;
    }
    return true;
}

/// The slot of `now` that has the coordinates of `part`'s `slot`.
int slot_in(const digit_map& now, const digit_list& part, int slot) {
    int found = 0;
    for (int dim = 0; dim < now.rank; ++dim)
        found += now.slots.value_at(part.coordinate(slot, dim), dim);
    return found;
}

Registers take_step(const Registers& before, const digit_map& now, const conversion_step& step) {
    const int lanes = now.lanes.size(), count = step.rest.size();
    Registers after(before.size(), std::vector<int>(step.next.slots.size()));
    for (int slot = 0; slot < step.next.slots.size(); ++slot) {
        for (int thread = 0; thread < static_cast<int>(before.size()); ++thread) {
            int source = thread, from = slot_in(now, step.rest, slot % count);
            if (step.move == conversion_move::permute) {
                source = thread - thread % lanes;
                for (int bit = 0; bit < 6; ++bit)
                    if (step.sources[bit] != 0) source += thread / step.sources[bit] % 2 << bit;
            } else {
                from += thread / step.place % step.length * step.leaving;
                if (step.move != conversion_move::select)
                    source = (thread & ~step.place) + slot / count * step.place;
            }
            after[thread][slot] = before[source][from];
        }
    }
    return after;
}

TEST(ConversionPlans, AreTheCheapestWayAndArrive) {
    std::set<layout_conversion> ways;
    std::set<conversion_move> moves;
    for (int seed = 0; seed < 600; ++seed) {
        SCOPED_TRACE(seed);
        const int warp_size = seed % 2 == 0 ? 64 : 32;
        const auto [from, random] = random_pair(seed, warp_size);
        const digit_map to = seed % 100 == 99 ? from : random;
        Registers held = registers_of(from);
        const Registers wanted = registers_of(to);
        using enum layout_conversion;
        const layout_conversion way = plan_conversion(from, to);
        const layout_conversion possible = held == wanted                            ? none
                                           : groups_suffice(held, wanted, 1)         ? registers
                                           : groups_suffice(held, wanted, warp_size) ? lanes
                                                                                     : lds;
        // Only a factor of three can keep digits from nesting.
        ASSERT_TRUE(way == possible || (way == lds && from.element_count() % 3 == 0));
        ways.insert(way);
        if (way == lds) continue;

        digit_map now = from;
        for (conversion_step step; (step = plan_step(now, to)).move != conversion_move::done;
             now = step.next) {
            ASSERT_TRUE(way == lanes || step.move == conversion_move::select);
            moves.insert(step.move);
            held = take_step(held, now, step);
        }
        const conversion_step reorder{conversion_move::select, to, to.slots, 1, 1};
        ASSERT_EQ(take_step(held, now, reorder), wanted);
    }
    EXPECT_EQ(ways.size(), 4U);
    EXPECT_EQ(moves.size(), 4U);
}

TEST(ConversionPlans, RadicesThatDoNotNestGoThroughLds) {
    const digit_map lanes_first{1, make_digits(digit{0, 3, 32}), make_digits(digit{0, 32, 1}), {}};
    const digit_map slots_first{1, make_digits(digit{0, 3, 1}), make_digits(digit{0, 32, 3}), {}};
    EXPECT_EQ(plan_conversion(lanes_first, slots_first), layout_conversion::lds);
}

TEST(Encodings, RoundTripEveryMap) {
    for (int seed = 0; seed < 1000; ++seed) {
        const digit_map map = random_pair(seed, 64).to;
        const encoding_lists lists = lists_of(map);
        ASSERT_EQ(lists.fault(), encoding_fault::none) << seed;
        ASSERT_TRUE(lists.map() == map) << seed;
    }
}

TEST(Patterns, HoldEachElementOnce) {
    using enum tile_distribution_pattern;
    const int shapes[][3] = {{64, 64, 8}, {4, 256, 4},   {128, 96, 8},
                             {16, 16, 8}, {24, 1024, 2}, {1, 256, 1}};
    for (const auto pattern : {thread_raked, warp_raked, block_raked}) {
        for (const int warp_size : {32, 64}) {
            for (const auto& [rows, columns, vector] : shapes) {
                std::vector<int> held, expected(rows * columns);
                std::iota(expected.begin(), expected.end(), 0);
                for (const auto& slots : registers_of(
                         plan_pattern(warp_size, 256 / warp_size, rows, columns, vector, pattern)))
                    held.insert(held.end(), slots.begin(), slots.end());
                std::sort(held.begin(), held.end());
                EXPECT_EQ(held, expected) << rows << " x " << columns;
            }
        }
    }
}

} // namespace
} // namespace layout_test
