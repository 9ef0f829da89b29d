#include "engine/check/bank_conflict.hpp"

#include <algorithm>

namespace ck_emu::engine {
namespace {

struct Service {
    unsigned banks;
    /// The groups of lanes 0-31, which lanes 32-63 repeat, unless one group has all 64.
    std::array<u64, 4> groups;
};

constexpr std::array<u64, 4> runs_of_32 = {0xffffffff};
constexpr std::array<u64, 4> runs_of_16 = {0xffff, 0xffff0000};
constexpr std::array<u64, 4> runs_of_8 = {0xff, 0xff00, 0xff0000, 0xff000000};
constexpr std::array<u64, 4> paired_quads = {0x00f0000f, 0x000f00f0, 0xf0000f00, 0x0f00f000};

/// Where no measurement is published, gfx90a is taken to be like gfx942, gfx1030 like gfx1100, and
/// all writes like gfx942's.
Service service(Arch arch, bool is_write, unsigned bytes) {
    if (arch == Arch::gfx950 && !is_write) {
        if (bytes <= 4) return {64, {~u64{0}}};
        return bytes == 8 ? Service{64, runs_of_32} : Service{64, {0x0ff0f00f, 0xf00f0ff0}};
    }
    if (bytes <= 8) return {32, bytes <= 4 ? runs_of_32 : runs_of_16};
    return {32, is_write || arch == Arch::gfx1201 ? runs_of_8 : paired_quads};
}

unsigned extra_cycles(unsigned banks, const Row& address, u64 lanes, unsigned bytes) {
    // Most groups use no bank twice.
    u64 used = 0, reused = 0;
    for_each_lane(lanes, [&](unsigned lane) {
        const unsigned first = address[lane] / 4,
                       count = (address[lane] + bytes - 1) / 4 - first + 1;
        const u64 own = banks == 64 ? std::rotl(low_bits(count), first % 64)
                                    : std::rotl<u32>(low_bits(count), first % 32);
        reused |= used & own;
        used |= own;
    });
    if (reused == 0) return 0;

    std::array<u8, 64> depth{};
    std::array<std::array<u32, max_lanes>, 64> words;
    unsigned deepest = 1;
    for_each_lane(lanes, [&](unsigned lane) {
        for (u32 word = address[lane] / 4; word <= (address[lane] + bytes - 1) / 4; ++word) {
            const unsigned bank = word & (banks - 1);
            const auto end = words[bank].begin() + depth[bank];
            if (std::find(words[bank].begin(), end, word) != end) continue; // A broadcast.
            *end = word;
            deepest = std::max<unsigned>(deepest, ++depth[bank]);
        }
    });
    return deepest - 1;
}

} // namespace

unsigned bank_conflict_cycles(Arch arch, bool is_write, const Row& address, u64 lanes,
                              unsigned bytes) {
    const auto [banks, groups] = service(arch, is_write, bytes);
    unsigned cycles = 0;
    for (const u64 group : groups) {
        if (group == 0) break;
        cycles += extra_cycles(banks, address, lanes & group, bytes);
        if (group >> 32 == 0) cycles += extra_cycles(banks, address, lanes & group << 32, bytes);
    }
    return cycles;
}

} // namespace ck_emu::engine
