#include "engine/isa/access.hpp"

#include "engine/check/bank_conflict.hpp"
#include "engine/machine/workgroup.hpp"

#include <immintrin.h>

namespace ck_emu::engine {
namespace {

constexpr std::pair<std::string_view, Width> widths[] = {
    {"dword b32", {4}},
    {"dwordx2 b64", {8}},
    {"dwordx3 b96", {12}},
    {"dwordx4 b128", {16}},
    {"ubyte u8 byte b8", {1}},
    {"sbyte i8", {1, true}},
    {"ushort u16 short b16", {2}},
    {"sshort i16", {2, true}},
    {"ubyte_d16 u8_d16 d16_u8", {1, false, Width::low}},
    {"sbyte_d16 i8_d16 d16_i8", {1, true, Width::low}},
    {"short_d16 u16_d16 d16_b16", {2, false, Width::low}},
    {"ubyte_d16_hi u8_d16_hi d16_hi_u8 byte_d16_hi b8_d16_hi d16_hi_b8", {1, false, Width::high}},
    {"sbyte_d16_hi i8_d16_hi d16_hi_i8", {1, true, Width::high}},
    {"short_d16_hi u16_d16_hi b16_d16_hi d16_hi_b16", {2, false, Width::high}},
    {"b64_tr_b16", {8, false, Width::whole, Width::lds_16}},
    {"b64_tr_b8", {8, false, Width::whole, Width::lds_8}},
    {"b64_tr_b4", {8, false, Width::whole, Width::lds_4}},
    {"tr_b128", {16, false, Width::whole, Width::global_16}},
    {"tr_b64", {8, false, Width::whole, Width::global_8}}};

/// One element for each lane, widened to a word.
template <class Element>
void gather_elements(const Places& places, unsigned lanes, Row& to) {
    if (const u8* const first = places.at[0]; places.adjoin)
        return generate(to, lanes,
                        [&](std::size_t i) { return load<Element>(first + i * sizeof(Element)); });
    // The row is read as vectors, which would wait for stores of single words.
    for (std::size_t lane = 0; lane < lanes; lane += 4) {
        const auto at = [&](unsigned i) { return load<Element>(places.at[lane + i]); };
        store(&to[lane], _mm_setr_epi32(at(0), at(1), at(2), at(3)));
    }
}

template <class F>
void scatter_elements(const Wave& wave, const Places& places, F value) {
    constexpr std::size_t bytes = sizeof(value(0));
    const std::size_t count = wave.lanes / 32 * 32;
    if (u8* const first = places.at[0]; places.adjoin) {
#pragma omp simd
        for (std::size_t i = 0; i < count; ++i) store(first + i * bytes, value(i));
    } else if (wave.exec() == wave.all_lanes) {
        for (std::size_t i = 0; i < count; ++i) store(places.at[i], value(i));
    } else {
        for_each_lane(wave.exec(), [&](unsigned i) { store(places.at[i], value(i)); });
    }
}

/// Eight lanes at a time: each vector takes lanes i and i + 4, and a 4 x 4 transpose does the rest.
template <unsigned words>
void gather_wide(const Places& places, unsigned lanes, Row* to) {
    const auto run = [](const u8* at) {
        return words == 4 ? load<__m128i>(at) : _mm_cvtsi64_si128(load<i64>(at));
    };
    for (unsigned lane = 0; lane < lanes; lane += 8) {
        const auto two = [&](unsigned i) {
            return _mm256_set_m128i(run(places.at[lane + i + 4]), run(places.at[lane + i]));
        };
        const __m256i a = two(0), b = two(1), c = two(2), d = two(3);
        const __m256i low_ab = _mm256_unpacklo_epi32(a, b), low_cd = _mm256_unpacklo_epi32(c, d);
        store(&to[0][lane], _mm256_unpacklo_epi64(low_ab, low_cd));
        store(&to[1][lane], _mm256_unpackhi_epi64(low_ab, low_cd));
        if constexpr (words == 4) {
            const __m256i high_ab = _mm256_unpackhi_epi32(a, b),
                          high_cd = _mm256_unpackhi_epi32(c, d);
            store(&to[2][lane], _mm256_unpacklo_epi64(high_ab, high_cd));
            store(&to[3][lane], _mm256_unpackhi_epi64(high_ab, high_cd));
        }
    }
}

/// Each block of `block` lanes fetches a matrix of `count` rows, `count` elements to a lane; lane i
/// of the block receives column i.
template <class Element, unsigned count, unsigned block>
void gather_transposed(const Places& places, unsigned lanes, Row* to) {
    constexpr unsigned per_word = 4 / sizeof(Element);
    for (unsigned first = 0; first < lanes; first += block) {
        std::array<std::array<Element, block>, count> matrix;
        for (unsigned i = 0; i < block; ++i)
            std::memcpy(&matrix[i * count / block][i * count % block], places.at[first + i],
                        count * sizeof(Element));
        for (unsigned word = 0; word < count / per_word; ++word)
            for (unsigned i = 0; i < block; ++i) {
                u32 packed = 0;
                for (unsigned n = 0; n < per_word; ++n)
                    packed |= u32{matrix[word * per_word + n][i]} << (32 / per_word * n);
                to[word][first + i] = packed;
            }
    }
}

/// The same for 16 lanes of 16 nibbles: lane i receives nibble i of each lane in turn.
void gather_transposed_nibbles(const Places& places, unsigned lanes, Row* to) {
    for (unsigned lane = 0; lane < lanes; ++lane) {
        u64 column = 0;
        for (unsigned n = 0; n < 16; ++n)
            column |= field(load<u64>(places.at[lane / 16 * 16 + n]), lane % 16 * 4, 4) << 4 * n;
        to[0][lane] = static_cast<u32>(column);
        to[1][lane] = column >> 32;
    }
}

void check_transpose(const Wave& wave, const Places& places, Width width) {
    if (wave.exec() != wave.all_lanes && wave.exec() != 0)
        wave.report(FindingKind::hazard,
                    [] { return std::string("a transposing load needs all lanes active"); });
    u64 addresses = 0;
    for (unsigned lane = 0; lane < wave.lanes; ++lane) addresses |= address_of(places.at[lane]);
    if (width.transpose <= Width::lds_4 && addresses % 8 != 0)
        wave.report(FindingKind::hazard, [] {
            return std::string("a transposing read needs addresses aligned to 8 bytes");
        });
}

} // namespace

std::optional<Width> parse_width(std::string_view suffix) {
    for (const auto& [spellings, width] : widths)
        if (is_one_of(suffix, spellings)) return width;
    return std::nullopt;
}

u8* Places::nowhere(Touch touch) {
    alignas(16) static std::array<u8, 16> zeros{};
    alignas(16) thread_local std::array<u8, 16> sink;
    return touch == Touch::read ? zeros.data() : sink.data();
}

u64 lanes_inside_lds(const Wave& wave, const Row& address, u64 lanes, unsigned bytes) {
    const u64 size = wave.group.lds.size();
    u32 highest = 0;
    for (unsigned lane = 0; lane < wave.lanes; ++lane) highest = std::max(highest, address[lane]);
    if (u64{highest} + bytes <= size) return lanes;
    u64 outside = 0;
    for_each_lane(
        lanes, [&](unsigned lane) { outside |= u64{u64{address[lane]} + bytes > size} << lane; });
    if (outside != 0)
        wave.report(FindingKind::out_of_bounds, [&] {
            const unsigned lane = std::countr_zero(outside);
            return "lane " + std::to_string(lane) + " accesses " + std::to_string(bytes) +
                   " bytes at LDS address " + std::to_string(address[lane]) +
                   ", but the workgroup has " + std::to_string(size) + " bytes of LDS";
        });
    return lanes & ~outside;
}

u64 locate_in_lds(Wave& wave, Touch touch, const Row& address, u64 lanes, unsigned bytes,
                  Places& places) {
    Workgroup& group = wave.group;
    lanes = lanes_inside_lds(wave, address, lanes, bytes);
    group.races.access(wave, touch, address, lanes, bytes);
    if (wave.options.detailed_counters) {
        const unsigned conflict_cycles =
            bank_conflict_cycles(wave.arch, touch != Touch::read, address, lanes, bytes);
        group.counters.lds_conflict_cycles += conflict_cycles;
        if (group.listener) group.listener->accesses_lds(conflict_cycles);
    }
    const u64 base = address_of(group.lds.data());
    places.point(wave, lanes, touch, [&](u64 lane) { return base + address[lane]; });
    return lanes;
}

void gather(const Wave& wave, const Places& places, Width width, Row* to) {
    const unsigned lanes = wave.lanes;
    if (width.transpose != Width::none) check_transpose(wave, places, width);
    switch (width.transpose) {
    case Width::lds_16: return gather_transposed<u16, 4, 16>(places, lanes, to);
    case Width::lds_8: return gather_transposed<u8, 8, 16>(places, lanes, to);
    case Width::lds_4: return gather_transposed_nibbles(places, lanes, to);
    case Width::global_16: return gather_transposed<u16, 8, 8>(places, lanes, to);
    case Width::global_8: return gather_transposed<u8, 8, 8>(places, lanes, to);
    case Width::none: break;
    }
    if (width.bytes == 16) return gather_wide<4>(places, lanes, to);
    if (width.bytes == 8) return gather_wide<2>(places, lanes, to);
    if (width.bytes == 4) return gather_elements<u32>(places, lanes, *to);
    if (width.bytes == 12) {
        for (unsigned word = 0; word < width.registers(); ++word)
            for (unsigned lane = 0; lane < lanes; ++lane)
                to[word][lane] = load<u32>(places.at[lane] + 4 * word);
        return;
    }
    Row& row = *to;
    (width.bytes == 2 ? gather_elements<u16> : gather_elements<u8>)(places, lanes, row);
    const unsigned spare = width.is_signed ? 32 - 8 * width.bytes : 0,
                   shift = width.half == Width::high ? 16 : 0;
    const u32 kept = width.half == Width::low ? 0xffff : ~0U;
    generate(row, lanes, [&](unsigned i) {
        return (static_cast<u32>(static_cast<i32>(row[i] << spare) >> spare) & kept) << shift;
    });
}

void scatter(const Wave& wave, const Places& places, Width width, const Row* from) {
    const unsigned shift = width.half == Width::high ? 16 : 0;
    const auto each = [&](auto value) { scatter_elements(wave, places, value); };
    switch (width.bytes) {
    case 1: return each([=](std::size_t i) { return static_cast<u8>(from[0][i] >> shift); });
    case 2: return each([=](std::size_t i) { return static_cast<u16>(from[0][i] >> shift); });
    case 4: return each([=](std::size_t i) { return from[0][i]; });
    case 8: return each([=](std::size_t i) { return join(from[0][i], from[1][i]); });
    case 12:
        return each([=](std::size_t i) { return std::array{from[0][i], from[1][i], from[2][i]}; });
    default:
        return each([=](std::size_t i) {
            return std::array{from[0][i], from[1][i], from[2][i], from[3][i]};
        });
    }
}

Transfer& load_registers(Wave& wave, const Places& places, Width width, unsigned first) {
    Transfer& transfer = wave.in_flight.prepare_load(first, width.registers());
    gather(wave, places, width, transfer.data.data());
    // CDNA's registers have ECC, so a load to one half clears the other.
    if (width.half != Width::whole && !is_cdna(wave.arch))
        transfer.bits = width.half == Width::low ? 0xffff : 0xffff0000;
    return transfer;
}

} // namespace ck_emu::engine
