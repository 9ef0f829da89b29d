// What a lane computes for the integer and bitwise vector instructions.
#include "engine/isa/bits.hpp"
#include "engine/isa/lanewise.hpp"

namespace ck_emu::engine {
namespace {

constexpr auto lesser = [](auto a, auto b) { return b < a ? b : a; };
constexpr auto larger = [](auto a, auto b) { return b > a ? b : a; };

template <class T>
void add_ordering(Operations& t, const char* suffix) {
    t.suffix = suffix;
    t.add<bool(T, T, u32)>("v_cmp_#", compare);
    if constexpr (sizeof(T) < 8) {
        t.add<T(T, T)>("v_min_#", lesser);
        t.add<T(T, T)>("v_max_#", larger);
        t.add<T(T, T, T)>("v_min3_#", [](T a, T b, T c) { return lesser(lesser(a, b), c); });
        t.add<T(T, T, T)>("v_max3_#", [](T a, T b, T c) { return larger(larger(a, b), c); });
        t.add<T(T, T, T)>("v_med3_#", [](T a, T b, T c) {
            return larger(lesser(a, b), lesser(larger(a, b), c));
        });
        t.add<T(T, T)>("v_add_#/clamp v_add_nc_#/clamp",
                       [](i64 a, i64 b) { return saturate<T>(a + b); });
        t.add<T(T, T)>("v_sub_#/clamp v_sub_nc_#/clamp",
                       [](i64 a, i64 b) { return saturate<T>(a - b); });
    }
    if constexpr (sizeof(T) == 4) {
        t.add<T(T, T, T)>("v_minmax_#", [](T a, T b, T c) { return larger(lesser(a, b), c); });
        t.add<T(T, T, T)>("v_maxmin_#", [](T a, T b, T c) { return lesser(larger(a, b), c); });
    }
}

/// `U` and `I` are the unsigned and signed types of the width that `suffix` names.
template <class U, class I>
void add_shifts(Operations& t, const char* suffix) {
    using Count = std::conditional_t<sizeof(U) == 2, u16, u32>;
    constexpr u32 mask = 8 * sizeof(U) - 1;
    t.suffix = suffix;
    t.add<U(Count, U)>("v_lshlrev_b#", [](u32 n, U a) {
        if constexpr (sizeof(U) < 8) {
            return a << (n & mask);
        } else {
            // Many addresses come from this, and in halves it needs no shuffles between the rows.
            const u32 low = a, high = a >> 32, shifted = low << n % 32;
            const u32 carried = high << n % 32 | low >> 1 >> (31 - n % 32);
            return join(n % 64 >= 32 ? 0 : shifted, n % 64 >= 32 ? shifted : carried);
        }
    });
    t.add<U(Count, U)>("v_lshrrev_b#", [](u32 n, U a) { return a >> (n & mask); });
    t.add<I(Count, I)>("v_ashrrev_i#", [](u32 n, I a) { return a >> (n & mask); });
}

template <class U>
void add_wrapping(Operations& t, const char* suffix) {
    t.suffix = suffix;
    t.add<U(U)>("v_mov_b# v_accvgpr_mov_b# v_accvgpr_read_b# v_accvgpr_write_b#",
                [](u32 a) { return a; });
    t.add<U(U, U, bool)>("v_cndmask_b#", [](u32 a, u32 b, bool second) { return second ? b : a; });
    t.add<U(U, U)>("v_add_u# v_add_nc_u#", [](u32 a, u32 b) { return a + b; });
    t.add<U(U, U)>("v_sub_u# v_sub_nc_u#", [](u32 a, u32 b) { return a - b; });
    t.add<U(U, U)>(
        "v_add_i# v_add_nc_i#", [](u32 a, u32 b) { return a + b; }, Operation::keeps_other_half);
    t.add<U(U, U)>(
        "v_sub_i# v_sub_nc_i#", [](u32 a, u32 b) { return a - b; }, Operation::keeps_other_half);
    t.add<U(U, U)>("v_subrev_u# v_subrev_nc_u#", [](u32 a, u32 b) { return b - a; });
    t.add<U(U, U)>("v_subrev_u#/clamp v_subrev_nc_u#/clamp",
                   [](u32 a, u32 b) { return b > a ? b - a : 0; });
    t.add<U(U, U)>("v_mul_lo_u#", [](u32 a, u32 b) { return a * b; });
    t.add<U(U)>("v_not_b#", [](u32 a) { return ~a; });
    t.add<U(U, U)>("v_and_b#", [](u32 a, u32 b) { return a & b; });
    t.add<U(U, U)>("v_or_b#", [](u32 a, u32 b) { return a | b; });
    t.add<U(U, U)>("v_xor_b#", [](u32 a, u32 b) { return a ^ b; });
    t.add<U(U, U, U, u32)>("v_bitop3_b#", [](u32 a, u32 b, u32 c, u32 truth_table) {
        const auto choose = [](u32 which, u32 zero, u32 one) {
            return zero ^ ((zero ^ one) & which);
        };
        const auto entry = [&](unsigned i) { return 0U - (truth_table >> i & 1); };
        const auto by_c = [&](unsigned i) { return choose(c, entry(i), entry(i + 1)); };
        return choose(a, choose(b, by_c(0), by_c(2)), choose(b, by_c(4), by_c(6)));
    });
}

WithFlag<u32> add_with_carry(u32 a, u32 b, bool carry) {
    const u32 sum = a + b + carry;
    return {sum, carry ? sum <= a : sum < a};
}
WithFlag<u32> subtract_with_borrow(u32 a, u32 b, bool borrow) {
    return {a - b - borrow, borrow ? a <= b : a < b};
}

void add_carries(Operations& t) {
    using R = WithFlag<u32>;
    t.add<R(u32, u32)>("v_add_co_u32", [](u32 a, u32 b) { return add_with_carry(a, b, false); });
    t.add<R(u32, u32)>("v_sub_co_u32",
                       [](u32 a, u32 b) { return subtract_with_borrow(a, b, false); });
    t.add<R(u32, u32)>("v_subrev_co_u32",
                       [](u32 a, u32 b) { return subtract_with_borrow(b, a, false); });
    t.add<R(u32, u32, bool)>("v_addc_co_u32 v_add_co_ci_u32",
                             [](u32 a, u32 b, bool c) { return add_with_carry(a, b, c); });
    t.add<R(u32, u32, bool)>("v_subb_co_u32 v_sub_co_ci_u32",
                             [](u32 a, u32 b, bool c) { return subtract_with_borrow(a, b, c); });
    t.add<R(u32, u32, bool)>("v_subbrev_co_u32 v_subrev_co_ci_u32",
                             [](u32 a, u32 b, bool c) { return subtract_with_borrow(b, a, c); });
    t.add<WithFlag<u64>(u32, u32, u64)>("v_mad_u64_u32 v_mad_co_u64_u32", [](u64 a, u64 b, u64 c) {
        return WithFlag<u64>{a * b + c, a * b + c < c};
    });
    // The flag is bit 64 of the exact result: its sign.
    t.add<WithFlag<u64>(i32, i32, i64)>("v_mad_i64_i32 v_mad_co_i64_i32", [](i64 a, i64 b, i64 c) {
        const u64 sum = static_cast<u64>(a * b) + c;
        return WithFlag<u64>{sum, (a * b < 0) == (c < 0) ? c < 0 : static_cast<i64>(sum) < 0};
    });
}

u32 u24(u32 a) { return a & 0xffffff; }
i32 i24(u32 a) { return static_cast<i32>(a << 8) >> 8; }

void add_products(Operations& t) {
    t.add<u32(u32, u32)>("v_mul_hi_u32", [](u64 a, u64 b) { return a * b >> 32; });
    t.add<u32(i32, i32)>("v_mul_hi_i32", [](i64 a, i64 b) { return a * b >> 32; });
    t.add<u32(u32, u32)>("v_mul_u32_u24", [](u32 a, u32 b) { return u24(a) * u24(b); });
    t.add<u32(u32, u32)>("v_mul_i32_i24", [](u32 a, u32 b) { return i64{i24(a)} * i24(b); });
    t.add<u32(u32, u32)>("v_mul_hi_u32_u24",
                         [](u32 a, u32 b) { return u64{u24(a)} * u24(b) >> 32; });
    t.add<u32(u32, u32)>("v_mul_hi_i32_i24",
                         [](u32 a, u32 b) { return i64{i24(a)} * i24(b) >> 32; });
    t.add<u32(u32, u32, u32)>("v_mad_u32_u24",
                              [](u32 a, u32 b, u32 c) { return u24(a) * u24(b) + c; });
    t.add<u32(u32, u32, u32)>("v_mad_i32_i24",
                              [](u32 a, u32 b, u32 c) { return i64{i24(a)} * i24(b) + c; });
    t.add<u16(u16, u16, u16)>("v_mad_u16 v_mad_i16 v_mad_legacy_u16 v_mad_legacy_i16",
                              [](u32 a, u32 b, u32 c) { return a * b + c; });
    t.add<u32(u16, u16, u32)>("v_mad_u32_u16", [](u32 a, u32 b, u32 c) { return a * b + c; });
    t.add<u32(i16, i16, u32)>("v_mad_i32_i16", [](i32 a, i32 b, u32 c) { return a * b + c; });
}

template <unsigned bits>
i64 dot(u32 a, bool a_signed, u32 b, bool b_signed) {
    const auto element = [](u32 word, bool is_signed, unsigned i) -> i32 {
        return is_signed ? extract_field<i32>(word, i, bits) : extract_field<u32>(word, i, bits);
    };
    std::conditional_t<bits == 16, i64, i32> sum = 0;
    for (unsigned i = 0; i < 32; i += bits)
        sum += static_cast<decltype(sum)>(element(a, a_signed, i)) * element(b, b_signed, i);
    return sum;
}

template <unsigned bits>
void add_dots(Operations& t) {
    const std::string count = std::to_string(32 / bits), width = std::to_string(bits);
    t.suffix = count + "_u32_u" + width;
    t.add<u32(u32, u32, u32)>(
        "v_dot#", [](u32 a, u32 b, u32 c) { return dot<bits>(a, false, b, false) + c; });
    t.add<u32(u32, u32, u32)>("v_dot#/clamp", [](u32 a, u32 b, u32 c) {
        return saturate<u32>(dot<bits>(a, false, b, false) + c);
    });
    t.suffix = "_i32_i" + width;
    const std::string plain = "v_dot" + count + "#", mixed = "v_dot" + count + "_i32_iu" + width;
    t.add<u32(u32, u32, u32)>((plain + " v_dot" + count + "c#").c_str(),
                              [](u32 a, u32 b, u32 c) { return dot<bits>(a, true, b, true) + c; });
    t.add<i32(u32, u32, i32)>((plain + "/clamp").c_str(), [](u32 a, u32 b, i32 c) {
        return saturate<i32>(dot<bits>(a, true, b, true) + c);
    });
    if constexpr (bits < 16) {
        t.add<u32(u32, u32, u32, u32)>(mixed.c_str(), [](u32 a, u32 b, u32 c, u32 signs) {
            return dot<bits>(a, (signs & 1) != 0, b, (signs & 2) != 0) + c;
        });
        t.add<i32(u32, u32, i32, u32)>(
            (mixed + "/clamp").c_str(), [](u32 a, u32 b, i32 c, u32 signs) {
                return saturate<i32>(dot<bits>(a, (signs & 1) != 0, b, (signs & 2) != 0) + c);
            });
    }
}

template <unsigned bits>
u32 sum_of_differences(u32 a, u32 b, bool skip_zeros = false) {
    u32 sum = 0;
    for (unsigned i = 0; i < 32; i += bits) {
        const u32 x = extract_field(a, i, bits), y = extract_field(b, i, bits);
        sum += skip_zeros && y == 0 ? 0 : larger(x, y) - lesser(x, y);
    }
    return sum;
}

/// Selectors 0-7 take a byte, 8-11 the sign of a half, 12 gives zeros and the rest ones.
u32 permute_byte(u32 high, u32 low, u32 selector) {
    const u32 byte = (selector < 4 ? low : high) >> (selector % 4 * 8);
    const u32 sign = 0U - ((selector < 10 ? low : high) >> (selector % 2 * 16 + 15) & 1);
    return (selector < 8 ? byte : selector < 12 ? sign : selector == 12 ? 0 : 0xff) & 0xff;
}

void add_bit_fields(Operations& t) {
    using Ternary = u32(u32, u32, u32);
    t.add<u64(u64)>("v_mov_b64", [](u64 a) { return a; });
    t.add<u32(u32, u32)>("v_xnor_b32", [](u32 a, u32 b) { return ~(a ^ b); });
    t.add<Ternary>("v_add3_u32", [](u32 a, u32 b, u32 c) { return a + b + c; });
    t.add<Ternary>("v_or3_b32", [](u32 a, u32 b, u32 c) { return a | b | c; });
    t.add<Ternary>("v_xor3_b32", [](u32 a, u32 b, u32 c) { return a ^ b ^ c; });
    t.add<Ternary>("v_xad_u32", [](u32 a, u32 b, u32 c) { return (a ^ b) + c; });
    t.add<Ternary>("v_and_or_b32", [](u32 a, u32 b, u32 c) { return (a & b) | c; });
    t.add<Ternary>("v_lshl_or_b32", [](u32 a, u32 n, u32 c) { return a << n % 32 | c; });
    t.add<Ternary>("v_lshl_add_u32", [](u32 a, u32 n, u32 c) { return (a << n % 32) + c; });
    t.add<Ternary>("v_add_lshl_u32", [](u32 a, u32 b, u32 n) { return (a + b) << n % 32; });
    // Most addresses come from this, and in halves it needs no shuffles between the two rows.
    t.add<u64(u64, u32, u64)>("v_lshl_add_u64", [](u64 a, u32 n, u64 c) {
        const u32 a_low = a, a_high = a >> 32, c_low = c, c_high = c >> 32;
        const u32 low = (a_low << n % 8) + c_low;
        return join(low, (a_high << n % 8 | a_low >> 24 >> (8 - n % 8)) + c_high + (low < c_low));
    });
    t.add<Ternary>("v_bfe_u32",
                   [](u32 a, u32 at, u32 n) { return extract_field(a, at % 32, n % 32); });
    t.add<Ternary>("v_bfe_i32",
                   [](i32 a, u32 at, u32 n) { return extract_field(a, at % 32, n % 32); });
    t.add<Ternary>("v_bfi_b32", [](u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); });
    t.add<u32(u32, u32)>("v_bfm_b32",
                         [](u32 n, u32 at) { return ((1U << n % 32) - 1) << at % 32; });
    t.add<Ternary>("v_alignbit_b32", [](u32 a, u32 b, u32 n) { return join(b, a) >> n % 32; });
    t.add<Ternary>("v_alignbyte_b32", [](u32 a, u32 b, u32 n) { return join(b, a) >> n % 4 * 8; });
    t.add<Ternary>("v_perm_b32", [](u32 a, u32 b, u32 selectors) {
        const auto byte = [&](unsigned at) {
            return permute_byte(a, b, selectors >> at & 0xff) << at;
        };
        return byte(0) | byte(8) | byte(16) | byte(24);
    });
    t.add<u32(u32)>("v_bfrev_b32", [](u32 a) { return reverse_bits(a); });
    t.add<u32(u32)>("v_ffbh_u32 v_clz_i32_u32", [](u32 a) { return first_one_from_top(a); });
    t.add<u32(u32)>("v_ffbl_b32 v_ctz_i32_b32", [](u32 a) { return first_one_from_bottom(a); });
    t.add<u32(i32)>("v_ffbh_i32 v_cls_i32", [](i32 a) { return first_unlike_sign(a); });
    t.add<u32(u32, u32)>("v_bcnt_u32_b32", [](u32 a, u32 b) { return std::popcount(a) + b; });
    t.add<u32(u32, u32, Lane)>("v_mbcnt_lo_u32_b32", [](u32 mask, u32 b, u32 lane) {
        return std::popcount(mask & static_cast<u32>(low_bits(lane))) + b;
    });
    t.add<u32(u32, u32, Lane)>("v_mbcnt_hi_u32_b32", [](u32 mask, u32 b, u32 lane) {
        return std::popcount(mask & static_cast<u32>(low_bits(lane) >> 32)) + b;
    });
    t.add<Ternary>("v_sad_u8", [](u32 a, u32 b, u32 c) { return sum_of_differences<8>(a, b) + c; });
    t.add<Ternary>("v_sad_hi_u8",
                   [](u32 a, u32 b, u32 c) { return (sum_of_differences<8>(a, b) << 16) + c; });
    t.add<Ternary>("v_msad_u8",
                   [](u32 a, u32 b, u32 c) { return sum_of_differences<8>(a, b, true) + c; });
    t.add<Ternary>("v_sad_u16",
                   [](u32 a, u32 b, u32 c) { return sum_of_differences<16>(a, b) + c; });
    t.add<Ternary>("v_sad_u32",
                   [](u32 a, u32 b, u32 c) { return sum_of_differences<32>(a, b) + c; });
    t.add<Ternary>("v_lerp_u8", [](u32 a, u32 b, u32 round) {
        return (a & b) + ((a ^ b) >> 1 & 0x7f7f7f7f) + ((a ^ b) & round & 0x01010101);
    });
    t.add<u32(u32)>("v_prng_b32", [](u32 a) { return next_random(a); });
}

} // namespace

void add_integer_operations(Operations& table) {
    add_ordering<u16>(table, "u16");
    add_ordering<i16>(table, "i16");
    add_ordering<u32>(table, "u32");
    add_ordering<i32>(table, "i32");
    add_ordering<u64>(table, "u64");
    add_ordering<i64>(table, "i64");
    add_shifts<u16, i16>(table, "16");
    add_shifts<u32, i32>(table, "32");
    add_shifts<u64, i64>(table, "64");
    add_wrapping<u16>(table, "16");
    add_wrapping<u32>(table, "32");
    add_carries(table);
    add_products(table);
    add_dots<16>(table);
    add_dots<8>(table);
    add_dots<4>(table);
    add_bit_fields(table);
}

} // namespace ck_emu::engine
