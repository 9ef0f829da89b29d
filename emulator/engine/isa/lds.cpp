// The `ds_` instructions: LDS accesses, and the lane permutations that share their unit.
#include "engine/isa/access.hpp"

namespace ck_emu::engine {
namespace {

/// One address register with one offset, or with two for the paired forms.
struct Addressing {
    unsigned base = 0, count = 1;
    std::array<u32, 2> offsets{};

    Row row(const Wave& wave, unsigned which) const {
        Row address;
        const u32 offset = offsets[which];
        generate(address, wave.lanes,
                 [&, &from = wave.v[base]](unsigned i) { return from[i] + offset; });
        return address;
    }
};

/// `scale` is the unit of a paired form's offsets, or 0.
Addressing take_addressing(Text& text, unsigned operand, unsigned scale = 0) {
    const auto offset = [&](const char* name) {
        return static_cast<u32>(text.take_number(name).value_or(0));
    };
    if (scale == 0) return {text.vector(operand), 1, {offset("offset")}};
    return {text.vector(operand), 2, {offset("offset0") * scale, offset("offset1") * scale}};
}

Decoded with_lds_uses(Decoded instruction, const Text& text, bool has_result, u8 halves = 3) {
    for (std::size_t i = 0; i < text.operands.size(); ++i) {
        const bool is_address = i == (has_result ? 1 : 0);
        instruction->note(text.operands[i], has_result && i == 0 ? Use::load_target : Use::read,
                          is_address ? 3 : halves);
    }
    return instruction;
}

Decoded read(Text& text, Width width, unsigned scale) {
    const unsigned first = text.vector(0);
    const Addressing addressing = take_addressing(text, 1, scale);
    return with_lds_uses(
        make_instruction(Category::lds,
                         [=](Wave& wave) {
                             Places places;
                             locate_in_lds(wave, Touch::read, addressing.row(wave, 0), wave.exec(),
                                           width.bytes, places);
                             Transfer& transfer = load_registers(wave, places, width, first);
                             if (addressing.count == 2) {
                                 locate_in_lds(wave, Touch::read, addressing.row(wave, 1),
                                               wave.exec(), width.bytes, places);
                                 gather(wave, places, width, &transfer.data[transfer.count]);
                                 transfer.count *= 2;
                             }
                             wave.in_flight.issue(Queue::lds, &transfer);
                         }),
        text, true, width.halves());
}

Decoded write(Text& text, Width width, unsigned scale) {
    const Addressing addressing = take_addressing(text, 0, scale);
    const std::array data = {text.vector(1), text.vector(addressing.count)};
    return with_lds_uses(make_instruction(Category::lds,
                                          [=](Wave& wave) {
                                              Transfer& transfer =
                                                  wave.in_flight.prepare(Transfer::Kind::lds_write);
                                              transfer.count = addressing.count;
                                              transfer.lane_bytes = width.bytes;
                                              for (unsigned i = 0; i < addressing.count; ++i) {
                                                  Places places;
                                                  transfer.data[i] = addressing.row(wave, i);
                                                  transfer.lanes &= locate_in_lds(
                                                      wave, Touch::write, transfer.data[i],
                                                      wave.exec(), width.bytes, places);
                                                  scatter(wave, places, width, &wave.v[data[i]]);
                                              }
                                              wave.progressed = true;
                                              wave.in_flight.issue(Queue::lds, &transfer);
                                          }),
                         text, false, width.halves());
}

Decoded update(Text& text, Atomic atomic, bool returns) {
    const unsigned first = text.vector(0), data = text.vector(returns + 1);
    const unsigned second = atomic.has_second ? text.vector(returns + 2) : data;
    const Addressing addressing = take_addressing(text, returns);
    Decoded instruction = make_instruction(Category::lds, [=](Wave& wave) {
        Places places;
        locate_in_lds(wave, Touch::atomic, addressing.row(wave, 0), wave.exec(), atomic.bytes,
                      places);
        std::array<Row, 2> unused;
        Transfer* transfer =
            returns ? &wave.in_flight.prepare_load(first, atomic.bytes / 4) : nullptr;
        atomic.apply(wave, places, &wave.v[data], &wave.v[second],
                     returns ? transfer->data.data() : unused.data());
        wave.in_flight.issue(Queue::lds, transfer);
    });
    instruction->traits.compare_and_swap = atomic.has_second;
    return with_lds_uses(std::move(instruction), text, returns);
}

/// `move(wave, exec, result)` fills a row that starts as zeros.
template <class F>
Decoded permutation(const Text& text, F move) {
    Decoded instruction =
        with_lds_uses(make_instruction(Category::lds,
                                       [=, to = text.vector(0)](Wave& wave) {
                                           Transfer& transfer = wave.in_flight.prepare_load(to, 1);
                                           transfer.data[0] = {};
                                           move(wave, wave.exec(), transfer.data[0]);
                                           wave.in_flight.issue(Queue::lds, &transfer);
                                       }),
                      text, true);
    instruction->traits.reads_other_lanes = true;
    return instruction;
}

/// `ds_bpermute` pulls from the lane addressed, and `ds_permute` pushes to it.
Decoded permute(Text& text) {
    const bool pulls = text.mnemonic == "ds_bpermute_b32";
    const Addressing addressing = take_addressing(text, 1);
    return permutation(text, [=, data = text.vector(2)](const Wave& wave, u64 exec, Row& result) {
        const Row address = addressing.row(wave, 0);
        for_each_lane(exec, [&](unsigned lane) {
            const unsigned other = address[lane] / 4 & (wave.lanes - 1);
            if (!pulls)
                result[other] = wave.v[data][lane];
            else if (bit(exec, other))
                result[lane] = wave.v[data][other];
        });
    });
}

unsigned swizzle_source(u32 pattern, unsigned lane) {
    const unsigned half = lane & 32, i = lane % 32, low = pattern % 32;
    if (pattern >= 0xe000) throw Unsupported{"the FFT mode of ds_swizzle_b32"};
    if (pattern >= 0xc000) {
        const unsigned step = field(pattern, 5, 5),
                       rotated = bit(pattern, 10) ? i - step : i + step;
        return half | (i & low) | (rotated & ~low & 31);
    }
    if (pattern >= 0x8000) return (lane & ~3U) | field(pattern, lane % 4 * 2, 2);
    return half | (((i & low) | field(pattern, 5, 5)) ^ field(pattern, 10, 5));
}

Decoded swizzle(Text& text) {
    text.take("offset");
    std::array<u8, max_lanes> sources{};
    for (unsigned lane = 0; lane < max_lanes; ++lane)
        sources[lane] = swizzle_source(text.word & 0xffff, lane);
    return permutation(text, [=, data = text.vector(1)](const Wave& wave, u64 exec, Row& result) {
        for_each_lane(exec, [&](unsigned lane) {
            if (bit(exec, sources[lane])) result[lane] = wave.v[data][sources[lane]];
        });
    });
}

} // namespace

Decoded decode_lds(Text& text) {
    std::string_view name = text.mnemonic;
    if (!consume(name, "ds_")) return nullptr;
    if (name == "bpermute_b32" || name == "permute_b32") return permute(text);
    if (name == "swizzle_b32") return swizzle(text);
    const bool reads = consume(name, "read") || consume(name, "load");
    if (reads || consume(name, "write") || consume(name, "store_")) {
        consume(name, "_");
        const unsigned stride = consume(name, "2st64_") || consume(name, "2addr_stride64_") ? 64
                                : consume(name, "2_") || consume(name, "2addr_")            ? 1
                                                                                            : 0;
        const std::optional<Width> width = parse_width(name);
        if (!width) return nullptr;
        return (reads ? read : write)(text, *width, stride * width->bytes);
    }
    std::string operation(name);
    const std::size_t rtn = operation.find("_rtn");
    if (rtn != std::string::npos) operation.erase(rtn, 4);
    const std::optional<Atomic> atomic = parse_atomic(operation, true);
    return atomic ? update(text, *atomic, rtn != std::string::npos) : nullptr;
}

} // namespace ck_emu::engine
