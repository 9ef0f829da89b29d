#include "engine/isa/address.hpp"

#include "engine/lanes_where.hpp"
#include "engine/machine/workgroup.hpp"

#include <utility>

namespace ck_emu::engine {
namespace {

[[noreturn]] void stop_outside(Wave& wave, std::optional<unsigned> lane, u64 address,
                               unsigned bytes) {
    std::string message = (lane ? "lane " + std::to_string(*lane) : "the wave") + " accesses " +
                          std::to_string(bytes) + " bytes at " + hex(address) + ", ";
    // Name a neighbour, if there is one within a page.
    constexpr u64 reach = 4096;
    for (u64 distance = 0; distance < reach; distance += distance < 16 ? 1 : 16)
        for (const u64 near : {address - distance, address + distance}) {
            const Range range = wave.group.allocation(near);
            if (range.begin == range.end) continue;
            wave.stop(FindingKind::out_of_bounds,
                      message + "which is offset " +
                          std::to_string(static_cast<i64>(address - range.begin)) +
                          " of an allocation of " + std::to_string(range.end - range.begin) +
                          " bytes");
        }
    wave.stop(FindingKind::out_of_bounds, message + "outside every allocation");
}

constexpr Row zero_row{};

/// The addresses `base + join(low[lane], high[lane])`. In halves, twice as many fit in a vector.
struct Addresses {
    u64 base;
    const Row& low;
    const Row& high = zero_row;

    u64 of(unsigned lane) const { return base + join(low[lane], high[lane]); }

    [[gnu::noinline]] void point(Places& places, const Wave& wave, u64 lanes, Touch touch) const {
        places.point(wave, lanes, touch, [*this](u64 lane) { return of(lane); });
    }

    /// Those of `lanes` that lie in `range` near the first of them, which must.
    LanePattern pattern_in(Range range, u64 lanes, unsigned count, u32 bytes,
                           std::array<i32, max_lanes>& offsets) const {
        const u64 first = of(std::countr_zero(lanes));
        const u64 below = std::min(first - range.begin, LanePattern::reach),
                  above = std::min(range.end - bytes - first, LanePattern::reach),
                  lowest = first - below - base;
        const u32 span = below + above, lowest_low = lowest, lowest_high = lowest >> 32,
                  first_low = first - base;
        lanes &= lanes_where(count, [&](unsigned i) {
            const u32 borrow = low[i] < lowest_low;
            return (low[i] - lowest_low <= span ? ~0U : 0) &
                   (high[i] - borrow == lowest_high ? ~0U : 0);
        });
        if (const Row& from = low; lanes == low_bits(count))
            generate(offsets, count, [&](unsigned i) { return from[i] - first_low; });
        else
            generate(offsets, count,
                     [&](unsigned i) { return (from[i] - first_low) & lane_bits(lanes, i); });
        return {lanes, bytes, {offsets.data(), count}};
    }
};

/// Locates, checks and logs the usual access in one pass: all lanes are in one allocation, and
/// their addresses have the same high half. Does nothing, and returns false, for any other.
bool access_whole_wave(Wave& wave, Touch touch, const Addresses& addresses, u32 bytes,
                       Places& places) {
    const u64 first = addresses.of(0);
    if (wave.exec() != wave.all_lanes || first >> 32 == shared_aperture ||
        first >> 32 == private_aperture)
        return false;
    Workgroup& group = wave.group;
    const Range range = group.allocation(first);
    if (range.begin == range.end || range.end - first < bytes) return false;
    const Row &low = addresses.low, &high = addresses.high;
    const u32 first_low = low[0], first_high = high[0];
    const u32 below = std::min({first - range.begin, u64{first_low}, LanePattern::reach}),
              above = std::min({range.end - bytes - first, u64{~first_low}, LanePattern::reach});

    const unsigned count = wave.lanes;
    alignas(Row) std::array<i32, max_lanes> offsets;
    u32 farthest = 0, high_changes = 0, gaps = 0;
#pragma omp simd simdlen(8) reduction(max : farthest) reduction(| : high_changes, gaps)
    for (std::size_t i = 0; i < count / 32 * 32; ++i) {
        const u32 offset = offsets[i] = low[i] - first_low;
        farthest = std::max(farthest, offset + below);
        high_changes |= high[i] ^ first_high;
        gaps |= offset ^ static_cast<u32>(i) * bytes;
    }
    if (farthest > below + above || high_changes != 0) return false;

    generate(places.at, count, [&](std::size_t i) { return pointer_to(first + offsets[i]); });
    places.adjoin = gaps == 0;
    // The next wave mostly goes on from here.
    if (places.adjoin) prefetch(first + count * bytes, count * bytes);
    if (group.listener) group.listener->accesses_global(places.at, wave.all_lanes, bytes);
    group.global_log.access(wave, touch, range, first,
                            {wave.all_lanes, bytes, {offsets.data(), places.adjoin ? 0 : count}});
    return true;
}

/// Checks and logs the accesses of `lanes` to global memory, an allocation at a time.
void access_global(Wave& wave, Touch touch, const Addresses& addresses, u64 lanes, unsigned bytes,
                   const Places& places) {
    Workgroup& group = wave.group;
    if (lanes != 0 && group.listener) group.listener->accesses_global(places.at, lanes, bytes);
    while (lanes != 0) {
        const unsigned lane = std::countr_zero(lanes);
        const u64 address = addresses.of(lane);
        const Range range = require_allocated(wave, lane, address, bytes);
        if (std::has_single_bit(lanes))
            return group.global_log.access(wave, touch, range, address, {1, bytes, {}});
        alignas(Row) std::array<i32, max_lanes> offsets;
        const LanePattern pattern = addresses.pattern_in(range, lanes, wave.lanes, bytes, offsets);
        group.global_log.access(wave, touch, range, address, pattern);
        lanes &= ~pattern.lanes;
    }
}

u8* place_in_scratch(Wave& wave, unsigned lane, u32 offset, unsigned bytes) {
    const u64 size = wave.group.dispatch.scratch_bytes;
    if (u64{offset} + bytes > size)
        wave.stop(FindingKind::out_of_bounds,
                  "lane " + std::to_string(lane) + " accesses " + std::to_string(bytes) +
                      " bytes at scratch offset " + std::to_string(offset) + ", but it has " +
                      std::to_string(size) + " bytes of scratch");
    return &wave.scratch[lane * size + offset];
}

/// A buffer descriptor with no swizzle. It is raw, or for an indexed access made of records.
struct Buffer {
    Buffer(const Wave& wave, unsigned first, bool indexed) {
        const u32* words = &wave.s[first];
        const bool cdna = is_cdna(wave.arch);
        base = join(words[0], words[1] & 0xffff);
        size = words[2];
        stride = indexed ? field(words[1], 16, 14) : 0;
        is_scratch = bit(words[3], 23);
        if (is_scratch && !indexed) return;
        constexpr unsigned by_index = 1, unchecked = 2, raw = 3; // RDNA's kinds of range check.
        const unsigned check = !cdna ? field(words[3], 28, 2) : stride != 0 ? by_index : raw;
        // On CDNA the swizzle bit leaves an access with no index linear.
        const bool swizzled = (bit(words[1], 31) && (indexed || !cdna)) ||
                              (bit(words[1], 30) && indexed && wave.arch >= Arch::gfx1100);
        if (is_scratch || swizzled || (stride != 0 ? check != by_index : check < unchecked))
            wave.stop(FindingKind::unsupported,
                      "the emulator models only linear buffers that check either the offset or the "
                      "index, and this descriptor's second and fourth words are " +
                          hex(words[1]) + " and " + hex(words[3]));
        if (check == unchecked && size != 0) size = ~u64{0};
        if (cdna && field(words[3], 15, 4) == 0) size = 0; // No format: the buffer is unbound.
    }
    u64 base;
    u64 size; ///< In records if there is a stride, else in bytes.
    u32 stride;
    bool is_scratch;
};

/// Only the index is range-checked, so an access may run past its record, and past the last.
Address::Found locate_records(Wave& wave, const Buffer& buffer, u64 start, const Row& index,
                              const Row& offset, Touch touch, unsigned bytes, Places& places) {
    u64 lanes = 0;
    Row distances{};
    for_each_lane(wave.exec(), [&](unsigned lane) {
        if (index[lane] >= buffer.size) return;
        const u64 distance = u64{index[lane]} * buffer.stride + offset[lane];
        if (distance >> 32 != 0)
            wave.stop(FindingKind::unsupported,
                      "the emulator does not model a record that lies 4 GiB or more into a buffer");
        distances[lane] = distance;
        lanes |= u64{1} << lane;
    });
    const Addresses addresses{start, distances};
    addresses.point(places, wave, lanes, touch);
    access_global(wave, touch, addresses, lanes, bytes, places);
    return {u64{bytes} * std::popcount(lanes)};
}

/// The range check, for one lane that is not wholly inside. Returns how many of its bytes are.
unsigned bytes_in_range(const Wave& wave, const Buffer& buffer, unsigned lane, u64 offset,
                        u64 scalar_offset, unsigned bytes, unsigned unit) {
    const auto inside = [&](u64 start) {
        return start < buffer.size ? std::min<u64>(buffer.size - start, bytes) : 0;
    };
    const unsigned partly = inside(offset + scalar_offset), wholly = partly / unit * unit;
    const auto report = [&](const char* rule) {
        wave.report(FindingKind::unportable, [&] {
            return "lane " + std::to_string(lane) + " accesses " + std::to_string(bytes) +
                   " bytes at offset " + std::to_string(offset) + " + " +
                   std::to_string(scalar_offset) + " of a buffer of " +
                   std::to_string(buffer.size) + " bytes, and " + rule;
        });
    };
    if (partly != wholly)
        report("the result rests on how a word that straddles the end is treated");
    else if (is_cdna(wave.arch) && inside(offset) / unit * unit != wholly)
        report("the result rests on whether the range check counts the scalar offset");
    return wholly;
}

[[gnu::noinline]] Address::Found locate_in_buffer(const Address& operands, Wave& wave, Touch touch,
                                                  unsigned bytes, const Row* data, Places& places) {
    const Buffer buffer(wave, operands.descriptor, operands.indexed);
    const u64 scalar_offset = static_cast<u32>(operands.scalar.read(wave)),
              start = buffer.base + scalar_offset;
    const unsigned count = wave.lanes;
    const unsigned index_words = operands.indexed ? 1 : 0;
    const u32 immediate = operands.offset, used = operands.vector_words > index_words ? ~0U : 0;
    Row offset; // This sum wraps at 32 bits.
    generate(offset, count, [&, &from = wave.v[operands.vector + index_words]](unsigned i) {
        return (from[i] & used) + immediate;
    });
    if (buffer.stride != 0)
        return locate_records(wave, buffer, start, wave.v[operands.vector], offset, touch, bytes,
                              places);
    u64 lanes = wave.exec();
    if (buffer.is_scratch) {
        // The scalar parts count the bytes of the whole wave.
        places.at.fill(Places::nowhere(touch));
        for_each_lane(lanes, [&](unsigned lane) {
            places.at[lane] = place_in_scratch(wave, lane, start / count + offset[lane], bytes);
        });
        return {};
    }

    const Addresses addresses{start, offset};
    u32 highest = 0;
    for (unsigned lane = 0; lane < count; ++lane) highest = std::max(highest, offset[lane]);
    const bool all_inside = highest + scalar_offset + bytes <= buffer.size;
    if (all_inside && access_whole_wave(wave, touch, addresses, bytes, places))
        return {u64{bytes} * count};
    addresses.point(places, wave, lanes, touch);
    u64 partial_bytes = 0;
    if (!all_inside) {
        u8* const nowhere = Places::nowhere(touch);
        for_each_lane(lanes, [&](unsigned lane) {
            if (offset[lane] + scalar_offset + bytes <= buffer.size) return;
            lanes &= ~(u64{1} << lane);
            u8* const at = std::exchange(places.at[lane], nowhere);
            if (offset[lane] >= buffer.size) return;
            const unsigned unit = touch == Touch::atomic ? bytes : std::min(bytes, 4U);
            const unsigned inside =
                bytes_in_range(wave, buffer, lane, offset[lane], scalar_offset, bytes, unit);
            if (inside == 0) return;
            const Range range = require_allocated(wave, lane, address_of(at), inside);
            wave.group.global_log.access(wave, touch, range, address_of(at), {1, inside, {}});
            partial_bytes += inside;
            if (touch == Touch::write) {
                for (unsigned word = 0; word < inside / 4; ++word)
                    store(at + 4 * word, data[word][lane]);
            } else {
                places.partial[lane] = {};
                places.at[lane] = static_cast<u8*>(std::memcpy(&places.partial[lane], at, inside));
            }
        });
    }
    access_global(wave, touch, addresses, lanes, bytes, places);
    return {partial_bytes + u64{bytes} * std::popcount(lanes)};
}

/// Takes the lanes whose flat addresses are in LDS or in scratch out of `lanes`, and locates them.
[[gnu::noinline]] bool locate_in_apertures(Wave& wave, Touch touch, unsigned bytes, u64& lanes,
                                           Places& places) {
    Row in_lds{};
    u64 lds_lanes = 0;
    for_each_lane(lanes, [&](unsigned lane) {
        const u64 address = address_of(places.at[lane]);
        if (address >> 32 == shared_aperture) {
            in_lds[lane] = static_cast<u32>(address);
            lds_lanes |= u64{1} << lane;
        } else if (address >> 32 == private_aperture) {
            places.at[lane] = place_in_scratch(wave, lane, static_cast<u32>(address), bytes);
        } else {
            return;
        }
        lanes &= ~(u64{1} << lane);
    });
    if (lds_lanes == 0) return false;
    Places lds;
    locate_in_lds(wave, touch, in_lds, lds_lanes, bytes, lds);
    for_each_lane(lds_lanes, [&](unsigned lane) { places.at[lane] = lds.at[lane]; });
    return lds_lanes == wave.exec();
}

} // namespace

Range require_allocated(Wave& wave, std::optional<unsigned> lane, u64 address, unsigned bytes,
                        unsigned granule) {
    const Range range = wave.group.allocation(address);
    if (range.begin == range.end || address + bytes > ((range.end + granule - 1) & -u64{granule}))
        stop_outside(wave, lane, address, bytes);
    return range;
}

Address::Found Address::locate(Wave& wave, Touch touch, unsigned bytes, const Row* data,
                               Places& places) const {
    if (space == Space::buffer) return locate_in_buffer(*this, wave, touch, bytes, data, places);
    const Addresses addresses{scalar.read(wave) + offset,
                              vector_words > 0 ? wave.v[vector] : zero_row,
                              vector_words > 1 ? wave.v[vector + 1] : zero_row};
    if (space != Space::scratch && access_whole_wave(wave, touch, addresses, bytes, places))
        return {u64{bytes} * wave.lanes};
    u64 lanes = wave.exec();
    addresses.point(places, wave, lanes, touch);
    if (space == Space::scratch) {
        for_each_lane(lanes, [&](unsigned lane) {
            places.at[lane] =
                place_in_scratch(wave, lane, static_cast<u32>(address_of(places.at[lane])), bytes);
        });
        return {};
    }
    const bool only_lds =
        space == Space::flat && locate_in_apertures(wave, touch, bytes, lanes, places);
    access_global(wave, touch, addresses, lanes, bytes, places);
    return {u64{bytes} * std::popcount(lanes), only_lds};
}

} // namespace ck_emu::engine
