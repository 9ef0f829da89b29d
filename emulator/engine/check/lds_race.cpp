#include "engine/check/lds_race.hpp"

#include "engine/machine/workgroup.hpp"

namespace ck_emu::engine {
namespace {

using Stamps = u8 __attribute__((vector_size(16)));
using Words = u64 __attribute__((vector_size(16)));

/// The stamps of one lane's bytes; the rest are zero, which is older than any interval.
template <unsigned bytes>
Stamps load_stamps(const u8* from) {
    if constexpr (bytes == 16) return load<Stamps>(from);
    u64 low = 0, high = 0;
    std::memcpy(&low, from, std::min(bytes, 8U));
    if constexpr (bytes == 12) high = load<u32>(from + 8);
    return std::bit_cast<Stamps>(Words{low, high});
}

const char* verb(Touch touch) { return touch == Touch::read ? "read" : "written"; }

} // namespace

LdsRaces::LdsRaces(const Dispatch& dispatch)
    : enabled_(dispatch.options.checks.lds_race || dispatch.options.checks.missing_wait),
      waves_(dispatch.waves), readers_(enabled_ ? dispatch.lds_bytes : 0),
      writers_(readers_.size()) {}

u8 LdsRaces::stamp(const Wave& wave) const { return first_stamp_ + wave.index; }

void LdsRaces::begin_interval() {
    ++intervals_;
    if (several() + 1 + waves_ < in_flight) {
        first_stamp_ = several() + 1;
        return;
    }
    first_stamp_ = 1;
    readers_.assign(readers_.size(), 0);
    atomics_.clear();
    for (u8& writer : writers_) writer = writer == in_flight ? in_flight : 0;
}

template <unsigned bytes>
void LdsRaces::plain_access(const Wave& wave, Touch touch, const Row& address, u64 lanes) {
    const Stamps own = Stamps{} + stamp(wave), first = Stamps{} + first_stamp_;
    const Stamps many = Stamps{} + several();
    u8* const readers = readers_.data();
    u8* const writers = writers_.data();
    const auto foreign = [&](const u8* at) {
        const Stamps found = load_stamps<bytes>(at);
        return std::bit_cast<Stamps>((found >= first) & (found != own));
    };
    Stamps conflicts{};
    if (touch == Touch::read) {
        for_each_lane(lanes, [&](unsigned lane) {
            const u32 at = address[lane];
            conflicts |= foreign(writers + at);
            const Stamps reader = own ^ (foreign(readers + at) & (own ^ many));
            std::memcpy(readers + at, &reader, bytes);
        });
    } else {
        for_each_lane(lanes, [&](unsigned lane) {
            conflicts |= foreign(writers + address[lane]) | foreign(readers + address[lane]);
        });
    }
    if (const auto words = std::bit_cast<Words>(conflicts); (words[0] | words[1]) != 0)
        for_each_lane(lanes, [&](unsigned lane) { diagnose(wave, touch, address[lane], bytes); });
    if (touch == Touch::read) return;
    for_each_lane(lanes, [&](unsigned lane) { std::memcpy(writers + address[lane], &own, bytes); });
    if (!atomics_.empty())
        for_each_lane(lanes,
                      [&](unsigned lane) { std::memset(&atomics_[address[lane]], 0, bytes); });
    if (!sources_.empty())
        for_each_lane(lanes, [&](unsigned lane) { forget_sources(address[lane], bytes); });
}

void LdsRaces::forget_sources(u32 address, unsigned bytes) {
    for (u32 word = address / 4; word < divide_up(address + bytes, 4); ++word) sources_[word] = 0;
}

bool LdsRaces::holds_copy(const Wave& wave, u32 at) const {
    return !holders_.empty() && sources_[at / 4] != 0 && bit(holders_[at / 4], wave.index);
}

void LdsRaces::atomic_access(const Wave& wave, u32 address, unsigned bytes) {
    atomics_.resize(writers_.size());
    diagnose(wave, Touch::atomic, address, bytes);
    if (!sources_.empty()) forget_sources(address, bytes);
    for (u32 at = address; at < address + bytes; ++at) {
        // A plain write by this wave, earlier in the interval, still races with others' atomics.
        if (writers_[at] < first_stamp_)
            atomics_[at] = first_stamp_ + wave.current->traits.compare_and_swap;
        writers_[at] = is_foreign(writers_[at], stamp(wave)) ? several() : stamp(wave);
    }
}

void LdsRaces::access(const Wave& wave, Touch touch, const Row& address, u64 lanes,
                      unsigned bytes) {
    if (!enabled_) return;
    if (touch == Touch::atomic)
        return for_each_lane(lanes,
                             [&](unsigned lane) { atomic_access(wave, address[lane], bytes); });
    switch (bytes) {
    case 1: return plain_access<1>(wave, touch, address, lanes);
    case 2: return plain_access<2>(wave, touch, address, lanes);
    case 4: return plain_access<4>(wave, touch, address, lanes);
    case 8: return plain_access<8>(wave, touch, address, lanes);
    case 12: return plain_access<12>(wave, touch, address, lanes);
    default: return plain_access<16>(wave, touch, address, lanes);
    }
}

void LdsRaces::mark(Transfer& transfer) {
    transfer.marked = true;
    transfer.for_each_lds_run(
        [&](u32 address, u32 bytes) { std::memset(&writers_[address], in_flight, bytes); });
}

void LdsRaces::begin_load(const Wave& wave, Transfer& transfer, const u8* const* from) {
    if (!enabled_) return;
    const u8 own = stamp(wave);
    transfer.interval = intervals_;
    sources_.resize(divide_up(writers_.size(), 4));
    u8 conflicts = 0;
    transfer.for_each_lds_run([&](u32 address, u32 bytes) {
        const u8* readers = &readers_[address];
        const u8* writers = &writers_[address];
        for (std::size_t i = 0; i < bytes; ++i)
            conflicts |= static_cast<u8>(is_foreign(readers[i], own)) |
                         static_cast<u8>(is_foreign(writers[i], own));
    });
    if (conflicts != 0 || !holders_.empty()) begin_contended_load(wave, transfer, from);
    using Sources = u32 __attribute__((vector_size(16)));
    u32* const sources = sources_.data() + transfer.lds_address / 4;
    const auto keep_sources = [&](auto bytes, unsigned step) {
        for_each_lane(transfer.lanes, [&](unsigned lane) {
            const Sources words = Sources{0, 4, 8, 12} + static_cast<u32>(address_of(from[lane]));
            std::memcpy(sources + lane * step, &words, bytes);
        });
    };
    if (transfer.lane_bytes == 4)
        keep_sources(std::integral_constant<unsigned, 4>{}, 1);
    else if (transfer.lane_bytes == 16)
        keep_sources(std::integral_constant<unsigned, 16>{}, 4);
    else
        keep_sources(transfer.lane_bytes, transfer.stride / 4);
    mark(transfer);
}

void LdsRaces::begin_contended_load(const Wave& wave, const Transfer& transfer,
                                    const u8* const* from) {
    for_each_lane(transfer.lanes, [&](unsigned lane) {
        for (unsigned byte = 0; byte < transfer.lane_bytes; byte += 4) {
            const u32 at = transfer.lds_address + lane * transfer.stride + byte;
            const u8 writer = writers_[at];
            if (!is_foreign(writer, stamp(wave)) ||
                sources_[at / 4] != static_cast<u32>(address_of(from[lane]) + byte)) {
                if (!holders_.empty()) holders_[at / 4] = 0;
                diagnose(wave, Touch::write, at, 4);
                continue;
            }
            holders_.resize(sources_.size());
            holders_[at / 4] |= shared_load;
            if (writer < several()) holders_[at / 4] |= u64{1} << (writer - first_stamp_);
        }
    });
}

void LdsRaces::mark_unfinished_writes(const Wave& wave) {
    if (!enabled_) return;
    wave.in_flight.for_each([&](Transfer& transfer) {
        if (transfer.kind == Transfer::Kind::lds_write && !transfer.marked) mark(transfer);
    });
}

void LdsRaces::complete(const Wave& wave, const Transfer& transfer) {
    transfer.for_each_lds_run(
        [&](u32 address, u32 bytes) { std::memset(&writers_[address], stamp(wave), bytes); });
    bool shared = false;
    if (!holders_.empty() && transfer.kind == Transfer::Kind::to_lds)
        transfer.for_each_lds_run([&](u32 address, u32 bytes) {
            for (u32 at = address; at < address + bytes; at += 4) {
                u64& holders = holders_[at / 4];
                if (holders == 0) continue;
                shared = true;
                holders |= u64{1} << wave.index;
                if (std::popcount(holders & ~shared_load) > 1)
                    std::memset(&writers_[at], several(), 4);
            }
        });
    // Other loads to these bytes may still be in flight.
    const auto mark_loads = [&](const Wave& owner) {
        owner.in_flight.for_each([&](Transfer& other) {
            if (other.kind == Transfer::Kind::to_lds) mark(other);
        });
    };
    if (shared)
        for (const auto& owner : wave.group.waves) mark_loads(*owner);
    else if (bit(overlapping_loads_, wave.index))
        mark_loads(wave);
}

void LdsRaces::diagnose(const Wave& wave, Touch touch, u32 address, unsigned bytes) {
    const u8 own = stamp(wave);
    bool in_flight_seen = false;
    for (u32 at = address; at < address + bytes; ++at) {
        if (writers_[at] == in_flight) {
            if (!in_flight_seen) diagnose_in_flight(wave, touch, at);
            in_flight_seen = true;
            continue;
        }
        const u8 atomic = atomics_.empty() ? 0 : atomics_[at];
        // A compare-and-swap loop starts with an atomic load, which is an ordinary read in machine
        // code.
        const bool compatible = touch == Touch::atomic
                                    ? atomic >= first_stamp_
                                    : touch == Touch::read && atomic > first_stamp_;
        const bool may_be_read = touch == Touch::read || wave.current->traits.compare_and_swap;
        const bool written = is_foreign(writers_[at], own) && !compatible &&
                             !(touch == Touch::read && holds_copy(wave, at));
        if (!written && (may_be_read || !is_foreign(readers_[at], own))) continue;
        const u8 other = written ? writers_[at] : readers_[at];
        return wave.report(FindingKind::lds_race, [&] {
            return "LDS byte " + std::to_string(at) + " is " + verb(touch) + " here and " +
                   (written ? "written" : "read") + " by " +
                   (other == several() ? "other waves"
                                       : "wave " + std::to_string(other - first_stamp_)) +
                   ", with no barrier between them";
        });
    }
}

void LdsRaces::diagnose_in_flight(const Wave& wave, Touch touch, u32 at) {
    for (const auto& owner : wave.group.waves)
        owner->in_flight.for_each([&](const Transfer& transfer) {
            bool covers = false;
            if (transfer.marked)
                transfer.for_each_lds_run(
                    [&](u32 address, u32 bytes) { covers |= at - address < bytes; });
            if (covers) judge_in_flight(wave, touch, at, *owner, transfer);
        });
}

void LdsRaces::judge_in_flight(const Wave& wave, Touch touch, u32 at, const Wave& owner,
                               const Transfer& transfer) {
    // A wave's LDS operations are in order with each other, and so are its loads.
    const bool own = &owner == &wave, is_load = transfer.kind == Transfer::Kind::to_lds;
    if (own && !is_load) return;
    if (!own && is_load && touch == Touch::read && holds_copy(wave, at)) return;
    if (own && wave.current->traits.loads_to_lds) {
        overlapping_loads_ |= u64{1} << wave.index;
        return;
    }
    // With no barrier since the issue, no wait would have made the access safe.
    const bool unordered = !own && is_load && transfer.interval == intervals_;
    wave.report(unordered ? FindingKind::lds_race : FindingKind::missing_wait, [&] {
        const std::string start = "LDS byte " + std::to_string(at) + " is " + verb(touch);
        const std::string who = "wave " + std::to_string(owner.index);
        const std::string what = wave.describe(*transfer.instruction);
        if (own) return start + " before a wait covers " + what;
        if (unordered)
            return start + " here and written by " + who + " in " + what +
                   ", with no barrier between them";
        return start + ", but " + who + " did not wait before the barrier for " + what;
    });
}

} // namespace ck_emu::engine
