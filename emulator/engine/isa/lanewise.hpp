// The table of vector operations. An entry says what one lane computes; operand selection,
// modifiers, masking and packing are the same for all and live in vector.cpp.
#pragma once

#include "engine/decode/text.hpp"
#include "engine/isa/number.hpp"

#include <tuple>
#include <type_traits>
#include <unordered_map>

namespace ck_emu::engine {

// Types for an entry's signature, besides the plain numbers and `bool` (a lane's bit of a mask).
struct F16 {};  ///< Passed as a float; rounded from a float or a double.
struct BF16 {}; ///< Likewise.
struct Lane {}; ///< Passed as the lane's number.
struct F16x2 {
    float low, high;
};
struct BF16x2 {
    float low, high;
};
/// An operand of type T, for its constants and modifiers, that is passed as the integer `Bits`.
template <class T, class Bits>
struct BitsOf {
    using Typed = T;
    using Raw = Bits;
};
/// A result, and the lane's bit of a second result in scalar registers.
template <class T>
struct WithFlag {
    T value;
    bool flag;
};

inline constexpr unsigned max_sources = 4;

/// The rows of a kernel's operands. The high words of a 64-bit one are in the row that follows.
struct Rows {
    std::array<const u32*, max_sources> in;
    u32* out;
    u32* flag;
    unsigned lanes;
};

struct Operation {
    enum Property : u8 {
        transcendental = 1,
        keeps_other_half = 2, ///< Of a 16-bit result, on every target.
        byte_source = 4,      ///< op_sel bits 0-1 select a byte of the first source.
        byte_result = 8,      ///< op_sel bits 2-3 select the byte that the result replaces.
    };
    void (*kernel)(const Rows&) = nullptr;
    Type result = Type::none; ///< `none` if there is only the flag.
    bool has_flag = false;
    u8 properties = 0;
    u8 source_count = 0;
    std::array<Type, max_sources> sources{};

    bool is(Property property) const { return (properties & property) != 0; }
};

namespace lanewise {

template <class T>
struct ValueOf {
    using type = T;
};
template <class T>
struct ValueOf<WithFlag<T>> {
    using type = T;
};

template <class T>
constexpr Type type_of() {
    using std::is_same_v;
    if constexpr (requires { typename T::Typed; }) return type_of<typename T::Typed>();
    if (is_same_v<T, bool>) return Type::mask;
    if (is_same_v<T, Lane>) return Type::lane;
    if (is_same_v<T, F16>) return Type::f16;
    if (is_same_v<T, BF16>) return Type::bf16;
    if (is_same_v<T, F16x2>) return Type::f16x2;
    if (is_same_v<T, BF16x2>) return Type::bf16x2;
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Type::f32 : Type::f64;
    if (std::is_signed_v<T>)
        return sizeof(T) == 2 ? Type::i16 : sizeof(T) == 4 ? Type::i32 : Type::i64;
    return sizeof(T) == 2 ? Type::u16 : sizeof(T) == 4 ? Type::u32 : Type::u64;
}

template <class T>
[[gnu::always_inline]] inline auto read(const u32* row, unsigned lane) {
    constexpr Type type = type_of<T>();
    if constexpr (requires { typename T::Raw; })
        return read<typename T::Raw>(row, lane);
    else if constexpr (type == Type::lane)
        return lane;
    else if constexpr (type == Type::f16)
        return from_f16(row[lane]);
    else if constexpr (type == Type::bf16)
        return from_bf16(row[lane]);
    else if constexpr (type == Type::f16x2)
        return T{from_f16(row[lane]), from_f16(row[lane] >> 16)};
    else if constexpr (type == Type::bf16x2)
        return T{from_bf16(row[lane]), from_bf16(row[lane] >> 16)};
    else if constexpr (type == Type::f32)
        return as_float(row[lane]);
    else if constexpr (is_wide(type))
        return std::bit_cast<T>(join(row[lane], (row + max_lanes)[lane]));
    else
        return static_cast<T>(row[lane]);
}

template <class T, class V>
[[gnu::always_inline]] inline void write(const Rows& rows, unsigned lane, V value) {
    constexpr Type type = type_of<T>();
    if constexpr (!std::is_same_v<T, typename ValueOf<T>::type>) {
        write<typename ValueOf<T>::type>(rows, lane, value.value);
        write<bool>(rows, lane, value.flag);
    } else if constexpr (type == Type::mask) {
        rows.flag[lane] = value ? ~0U : 0;
    } else if constexpr ((type == Type::f16 || type == Type::bf16) && std::is_same_v<V, double>) {
        write<T>(rows, lane, round_to_odd(value));
    } else if constexpr (type == Type::f16) {
        rows.out[lane] = to_f16(static_cast<float>(value));
    } else if constexpr (type == Type::bf16) {
        rows.out[lane] = to_bf16(value);
    } else if constexpr (type == Type::f32) {
        rows.out[lane] = as_bits(static_cast<float>(value));
    } else if constexpr (is_wide(type)) {
        const auto bits = std::bit_cast<u64>(static_cast<T>(value));
        rows.out[lane] = static_cast<u32>(bits);
        (rows.out + max_lanes)[lane] = bits >> 32;
    } else {
        rows.out[lane] = static_cast<std::make_unsigned_t<T>>(value);
    }
}

template <class F, class R, class... A, std::size_t... index>
[[gnu::always_inline]] inline void run(const Rows& shared, std::index_sequence<index...>) {
    const Rows rows = shared;
    const unsigned lanes = rows.lanes / 32 * 32;
#pragma omp simd simdlen(8)
    for (unsigned lane = 0; lane < lanes; ++lane)
        write<R>(rows, lane, F{}(read<A>(rows.in[index], lane)...));
}

template <class F, class R, class... A>
[[gnu::flatten]] void kernel(const Rows& rows) {
    run<F, R, A...>(rows, std::index_sequence_for<A...>{});
}

template <class F, class R, class... A>
constexpr Operation describe(R (* /*signature*/)(A...)) {
    using Value = typename ValueOf<R>::type;
    constexpr bool only_flag = std::is_same_v<R, bool>;
    return {.kernel = kernel<F, R, A...>,
            .result = only_flag ? Type::none : type_of<Value>(),
            .has_flag = only_flag || !std::is_same_v<R, Value>,
            .source_count = sizeof...(A),
            .sources = {type_of<A>()...}};
}

} // namespace lanewise

class Operations {
public:
    /// `spellings` are space-separated, with `#` for the current suffix. One that ends in `/clamp`
    /// is the saturating form of an integer operation, one in `/fnuz` is gfx942's form and one in
    /// `/gfx11` that family's.
    template <class Signature, class F>
    void add(const char* spellings, F /*lane_function*/, u8 properties = 0) {
        static constexpr Operation operation =
            lanewise::describe<F>(static_cast<Signature*>(nullptr));
        insert(spellings, operation, properties);
    }
    const Operation* find(const std::string& spelling) const;

    std::string suffix;

private:
    void insert(const char* spellings, const Operation& operation, u8 properties);

    std::unordered_map<std::string, Operation> by_spelling_;
};

void add_integer_operations(Operations& table);
void add_float_operations(Operations& table);
void add_conversions(Operations& table);

/// A comparison takes, as a last source, the set of these outcomes for which it is true.
enum Outcome : u8 { less = 1, equal = 2, greater = 4, unordered = 8 };
inline constexpr auto compare = [](auto a, auto b, u32 outcomes) {
    return (outcomes & (a < b ? less : a == b ? equal : a > b ? greater : unordered)) != 0;
};
/// The outcomes for `lt`, `nge` and so on.
std::optional<u32> comparison_outcomes(std::string_view predicate);

template <class T>
T saturate(i64 value) {
    const i64 high = low_bits(std::numeric_limits<T>::digits),
              low = std::is_signed_v<T> ? -high - 1 : 0;
    return static_cast<T>(value < low ? low : value > high ? high : value);
}

} // namespace ck_emu::engine
