// What LDS, global, buffer and scratch instructions share: once each lane's bytes are located,
// they are moved in the same way.
#pragma once

#include "engine/check/lds_race.hpp"
#include "engine/machine/wave.hpp"

namespace ck_emu::engine {

/// What a lane moves, and how it lies in registers.
struct Width {
    u8 bytes = 4;
    bool is_signed = false;
    enum Half : u8 { whole, low, high } half = whole;
    /// Elements are transposed between lanes, in one of the hardware's patterns.
    enum Transpose : u8 { none, lds_16, lds_8, lds_4, global_16, global_8 } transpose = none;

    unsigned registers() const { return (bytes + 3) / 4; }
    u8 halves() const { return half == whole ? 3 : half; }
};
/// Reads the end of a mnemonic, such as `dwordx2`, `u8` or `d16_hi_b16`.
std::optional<Width> parse_width(std::string_view suffix);

/// Where each lane's bytes are on the host. A lane with nothing to access points at zeros, or for
/// a write at a place that nothing reads.
struct Places {
    alignas(Row) std::array<u8*, max_lanes> at;
    /// Room for lanes of which only some words are in range.
    std::array<std::array<u32, 4>, max_lanes> partial;
    /// True only if the bytes of all the wave's lanes follow each other from `at[0]`.
    bool adjoin = false;

    static u8* nowhere(Touch touch);
    /// Points each of `lanes` at `address(lane)`, and the others nowhere.
    template <class F>
    void point(const Wave& wave, u64 lanes, Touch touch, F address) {
        if (lanes == wave.all_lanes)
            return generate(at, wave.lanes, [&](u64 i) { return pointer_to(address(i)); });
        const u64 elsewhere = address_of(nowhere(touch));
        generate(at, wave.lanes, [&](u64 i) {
            const u64 own = address(i);
            return pointer_to(bit(lanes, i) ? own : elsewhere);
        });
    }
};

/// Checks the accesses of `lanes` against the size of the LDS. Returns the lanes that are inside.
u64 lanes_inside_lds(const Wave& wave, const Row& address, u64 lanes, unsigned bytes);
/// Locates accesses to LDS, with all its checks and counters. Returns the lanes that are inside.
u64 locate_in_lds(Wave& wave, Touch touch, const Row& address, u64 lanes, unsigned bytes,
                  Places& places);

/// Fills `width.registers()` rows.
void gather(const Wave& wave, const Places& places, Width width, Row* to);
void scatter(const Wave& wave, const Places& places, Width width, const Row* from);
/// The transfer for a load from `places` to the registers from `first`.
Transfer& load_registers(Wave& wave, const Places& places, Width width, unsigned first);

struct Atomic {
    /// The new contents of memory.
    u64 (*combine)(u64 old, u64 data, u64 second);
    u8 bytes;
    bool has_second; ///< For a compare-and-swap, `second` is the value compared.
    bool on_floats;

    /// Applies the operation at one place, and returns what it found there.
    u64 update(Wave& wave, u8* at, u64 data, u64 second) const;
    /// Applies the operation for each lane in turn. `old` receives what they found.
    void apply(Wave& wave, const Places& places, const Row* data, const Row* second,
               Row* old) const;
};
/// Reads what follows `atomic_` or `ds_` in a mnemonic, less any `_rtn`.
std::optional<Atomic> parse_atomic(std::string_view name, bool in_lds);

} // namespace ck_emu::engine
