// The atomic operations, which are the same in every kind of memory.
#include "engine/isa/access.hpp"
#include "engine/isa/number.hpp"

namespace ck_emu::engine {
namespace {

/// `F` takes (old, data) or (old, data, second), as T.
template <class T, class F>
constexpr Atomic as(F /*combine*/, bool on_floats = std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, u32, u64>;
    constexpr bool has_second = std::is_invocable_v<F, T, T, T>;
    const auto erased = [](u64 old, u64 data, [[maybe_unused]] u64 second) -> u64 {
        const auto value = [](u64 bits) { return std::bit_cast<T>(static_cast<Bits>(bits)); };
        if constexpr (has_second)
            return std::bit_cast<Bits>(T(F{}(value(old), value(data), value(second))));
        else
            return std::bit_cast<Bits>(T(F{}(value(old), value(data))));
    };
    return {erased, sizeof(T), has_second, on_floats};
}

constexpr auto add = [](auto old, auto x) { return old + x; };
constexpr auto subtract = [](auto old, auto x) { return old - x; };
constexpr auto subtract_from = [](auto old, auto x) { return x - old; };
constexpr auto integer_min = [](auto old, auto x) { return x < old ? x : old; };
constexpr auto integer_max = [](auto old, auto x) { return x > old ? x : old; };
constexpr auto float_min = [](auto old, auto x) { return min_number(old, x); };
constexpr auto float_max = [](auto old, auto x) { return max_number(old, x); };
constexpr auto bit_and = [](auto old, auto x) { return old & x; };
constexpr auto bit_or = [](auto old, auto x) { return old | x; };
constexpr auto bit_xor = [](auto old, auto x) { return old ^ x; };
constexpr auto exchange = [](auto, auto x) { return x; };
constexpr auto increment = [](auto old, auto limit) { return old >= limit ? 0 : old + 1; };
constexpr auto decrement = [](auto old, auto limit) {
    return old == 0 || old > limit ? limit : old - 1;
};
constexpr auto compare_swap = [](auto old, auto x, auto expected) {
    return old == expected ? x : old;
};
constexpr auto compare_first = [](auto old, auto expected, auto x) {
    return old == expected ? x : old;
};
constexpr auto mask_or = [](auto old, auto mask, auto x) { return (old & ~mask) | x; };

constexpr Atomic flushing_add = as<float>(
    [](float old, float x) { return flush_subnormal(flush_subnormal(old) + flush_subnormal(x)); });

constexpr std::pair<std::string_view, Atomic> atomics[] = {
    {"add add_u32", as<u32>(add)},
    {"add_x2 add_u64", as<u64>(add)},
    {"sub sub_u32", as<u32>(subtract)},
    {"sub_x2 sub_u64", as<u64>(subtract)},
    {"rsub_u32", as<u32>(subtract_from)},
    {"rsub_u64", as<u64>(subtract_from)},
    {"smin min_i32", as<i32>(integer_min)},
    {"smin_x2 min_i64", as<i64>(integer_min)},
    {"umin min_u32", as<u32>(integer_min)},
    {"umin_x2 min_u64", as<u64>(integer_min)},
    {"smax max_i32", as<i32>(integer_max)},
    {"smax_x2 max_i64", as<i64>(integer_max)},
    {"umax max_u32", as<u32>(integer_max)},
    {"umax_x2 max_u64", as<u64>(integer_max)},
    {"and and_b32", as<u32>(bit_and)},
    {"and_x2 and_b64", as<u64>(bit_and)},
    {"or or_b32", as<u32>(bit_or)},
    {"or_x2 or_b64", as<u64>(bit_or)},
    {"xor xor_b32", as<u32>(bit_xor)},
    {"xor_x2 xor_b64", as<u64>(bit_xor)},
    {"inc inc_u32", as<u32>(increment)},
    {"inc_x2 inc_u64", as<u64>(increment)},
    {"dec dec_u32", as<u32>(decrement)},
    {"dec_x2 dec_u64", as<u64>(decrement)},
    {"swap swap_b32 wrxchg_b32 storexchg_b32", as<u32>(exchange)},
    {"swap_x2 swap_b64 wrxchg_b64 storexchg_b64", as<u64>(exchange)},
    {"cmpswap cmpswap_b32 cmpstore_b32", as<u32>(compare_swap)},
    {"cmpswap_x2 cmpswap_b64 cmpstore_b64", as<u64>(compare_swap)},
    {"cmpst_b32", as<u32>(compare_first)},
    {"cmpst_b64", as<u64>(compare_first)},
    {"mskor_b32", as<u32>(mask_or)},
    {"mskor_b64", as<u64>(mask_or)},
    {"csub csub_u32 sub_clamp_u32", as<u32>([](u32 old, u32 x) { return old >= x ? old - x : 0; })},
    {"cond_sub_u32", as<u32>([](u32 old, u32 x) { return old >= x ? old - x : old; })},
    {"add_f32", as<float>(add)},
    {"add_f64", as<double>(add)},
    {"fmin min_f32 min_num_f32", as<float>(float_min)},
    {"fmin_x2 min_f64 min_num_f64", as<double>(float_min)},
    {"fmax max_f32 max_num_f32", as<float>(float_max)},
    {"fmax_x2 max_f64 max_num_f64", as<double>(float_max)},
    {"pk_add_f16", as<u32>(
                       [](u32 old, u32 x) {
                           return to_f16(from_f16(old) + from_f16(x)) |
                                  to_f16(from_f16(old >> 16) + from_f16(x >> 16)) << 16;
                       },
                       true)},
    {"pk_add_bf16", as<u32>(
                        [](u32 old, u32 x) {
                            return to_bf16(from_bf16(old) + from_bf16(x)) |
                                   to_bf16(from_bf16(old >> 16) + from_bf16(x >> 16)) << 16;
                        },
                        true)}};

[[noreturn, gnu::noinline]] void stop_misaligned(const Wave& wave) {
    wave.stop(FindingKind::unsupported, "an atomic's address is not a multiple of its size");
}

/// What an atomic instruction's updates did, which tells a spin-wait from work.
struct Effects {
    bool changed = false, left_alone = false;

    void tell(Wave& wave) const {
        wave.polled |= left_alone;
        wave.progressed |= changed;
        if (changed) wave.last_change = wave.executed;
    }
};

template <class Bits>
[[gnu::always_inline]] inline u64 update_as(const Wave& wave, u8* at, Atomic atomic, u64 data,
                                            u64 second, Effects& effects) {
    if (address_of(at) % sizeof(Bits) != 0) stop_misaligned(wave);
    std::atomic_ref<Bits> memory(*reinterpret_cast<Bits*>(at));
    Bits old = memory.load(), combined = 0;
    do combined = atomic.combine(old, data, second);
    while (combined != old && !memory.compare_exchange_weak(old, combined));
    effects.changed |= combined != old;
    effects.left_alone |= combined == old;
    return old;
}

template <class Bits>
void apply_as(Wave& wave, Atomic atomic, const Places& places, const Row* data, const Row* second,
              Row* old) {
    constexpr bool wide = sizeof(Bits) == 8;
    const u8* nowhere = Places::nowhere(Touch::atomic);
    // The CPU cannot overlap the cache misses of atomics by itself.
    for_each_lane(wave.exec(), [&](unsigned lane) { __builtin_prefetch(places.at[lane]); });
    Effects effects;
    for_each_lane(wave.exec(), [&](unsigned lane) {
        const auto read = [&](const Row* rows) {
            return join(rows[0][lane], wide ? rows[1][lane] : 0);
        };
        u8* at = places.at[lane];
        const u64 found =
            at == nowhere ? 0
                          : update_as<Bits>(wave, at, atomic, read(data), read(second), effects);
        old[0][lane] = static_cast<u32>(found);
        if (wide) old[1][lane] = found >> 32;
    });
    effects.tell(wave);
}

} // namespace

std::optional<Atomic> parse_atomic(std::string_view name, bool in_lds) {
    if (name == "add_f32" && !in_lds) return flushing_add;
    for (const auto& [spellings, atomic] : atomics)
        if (is_one_of(name, spellings)) return atomic;
    return std::nullopt;
}

u64 Atomic::update(Wave& wave, u8* at, u64 data, u64 second) const {
    Effects effects;
    const u64 found = bytes == 8 ? update_as<u64>(wave, at, *this, data, second, effects)
                                 : update_as<u32>(wave, at, *this, data, second, effects);
    effects.tell(wave);
    return found;
}

void Atomic::apply(Wave& wave, const Places& places, const Row* data, const Row* second,
                   Row* old) const {
    (bytes == 8 ? apply_as<u64> : apply_as<u32>)(wave, *this, places, data,
                                                 has_second ? second : data, old);
}

} // namespace ck_emu::engine
