#include "engine/isa/address.hpp"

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

/// Checks places in global memory, which usually all lie in one allocation.
void require_all_allocated(Wave& wave, const Places& places, u64 lanes, unsigned bytes) {
    if (lanes == 0) return;
    if (wave.group.listener) wave.group.listener->accesses_global(places.at, lanes, bytes);
    const Range range = wave.group.allocation(address_of(places.at[std::countr_zero(lanes)]));
    if (lanes == wave.all_lanes) {
        u64 outside = 0; // Its sign says whether any distance to an end is negative.
        for (unsigned lane = 0, count = wave.lanes; lane < count; ++lane) {
            const u64 address = address_of(places.at[lane]);
            outside |= (address - range.begin) | (range.end - bytes - address);
        }
        if (!bit(outside, 63)) return;
    }
    for_each_lane(lanes, [&](unsigned lane) {
        const u64 address = address_of(places.at[lane]);
        if (address < range.begin || address >= range.end || range.end - address < bytes)
            require_allocated(wave, lane, address, bytes);
    });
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

void send_nowhere(Places& places, u64 lanes, Touch touch) {
    if (lanes == 0) return;
    u8* nowhere = Places::nowhere(touch);
    for_each_lane(lanes, [&](unsigned lane) { places.at[lane] = nowhere; });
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
    for_each_lane(wave.exec(), [&](unsigned lane) {
        if (index[lane] >= buffer.size) return;
        const u64 distance = u64{index[lane]} * buffer.stride + offset[lane];
        if (distance >> 32 != 0)
            wave.stop(FindingKind::unsupported,
                      "the emulator does not model a record that lies 4 GiB or more into a buffer");
        places.at[lane] = pointer_to(start + distance);
        lanes |= u64{1} << lane;
    });
    send_nowhere(places, wave.all_lanes & ~lanes, touch);
    require_all_allocated(wave, places, lanes, bytes);
    return {u64{bytes} * std::popcount(lanes), lanes};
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

Address::Found locate_in_buffer(const Address& operands, Wave& wave, Touch touch, unsigned bytes,
                                const Row* data, Places& places) {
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
        send_nowhere(places, wave.all_lanes & ~lanes, touch);
        for_each_lane(lanes, [&](unsigned lane) {
            places.at[lane] = place_in_scratch(wave, lane, start / count + offset[lane], bytes);
        });
        return {};
    }

    u32 highest = 0;
    for (unsigned lane = 0; lane < count; ++lane) {
        places.at[lane] = pointer_to(start + offset[lane]);
        highest = std::max(highest, offset[lane]);
    }
    send_nowhere(places, wave.all_lanes & ~lanes, touch);
    u64 partial_bytes = 0;
    if (highest + scalar_offset + bytes > buffer.size) {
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
            require_allocated(wave, lane, address_of(at), inside);
            wave.group.global_log.access(wave, touch, address_of(at), inside);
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
    require_all_allocated(wave, places, lanes, bytes);
    return {partial_bytes + u64{bytes} * std::popcount(lanes), lanes};
}

/// Takes the lanes whose flat addresses are in LDS or in scratch out of `lanes`, and locates them.
bool locate_in_apertures(Wave& wave, Touch touch, unsigned bytes, u64& lanes, Places& places) {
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

void require_allocated(Wave& wave, std::optional<unsigned> lane, u64 address, unsigned bytes,
                       unsigned granule) {
    const Range range = wave.group.allocation(address);
    if (range.begin == range.end || address + bytes > round_up(range.end, granule))
        stop_outside(wave, lane, address, bytes);
}

Address::Found Address::locate(Wave& wave, Touch touch, unsigned bytes, const Row* data,
                               Places& places) const {
    if (space == Space::buffer) return locate_in_buffer(*this, wave, touch, bytes, data, places);
    const u64 base = scalar.read(wave) + offset;
    const Row& low = wave.v[vector];
    const Row& high = wave.v[vector + (vector_words == 2)];
    const u32 low_used = vector_words > 0 ? ~0U : 0, high_used = vector_words > 1 ? ~0U : 0;
    for (unsigned lane = 0, count = wave.lanes; lane < count; ++lane)
        places.at[lane] = pointer_to(base + join(low[lane] & low_used, high[lane] & high_used));
    u64 lanes = wave.exec();
    send_nowhere(places, wave.all_lanes & ~lanes, touch);
    if (space == Space::scratch) {
        for_each_lane(lanes, [&](unsigned lane) {
            places.at[lane] =
                place_in_scratch(wave, lane, static_cast<u32>(address_of(places.at[lane])), bytes);
        });
        return {};
    }
    const bool only_lds =
        space == Space::flat && locate_in_apertures(wave, touch, bytes, lanes, places);
    require_all_allocated(wave, places, lanes, bytes);
    return {u64{bytes} * std::popcount(lanes), lanes, only_lds};
}

} // namespace ck_emu::engine
