// One printed instruction, split into mnemonic, operands and modifiers.
#pragma once

#include "engine/engine.hpp"
#include "engine/types.hpp"

namespace ck_emu::engine {

/// Places in the scalar file. SCC is kept after the registers so that it can be an operand.
namespace sreg {
inline constexpr unsigned flat_scratch = 102, vcc = 106, ttmp = 108, m0 = 124, exec = 126;
inline constexpr unsigned scc = 128, count = 144;
} // namespace sreg
/// Accumulation registers follow the 256 ordinary vector registers.
inline constexpr unsigned first_agpr = 256, vector_registers = 512;
/// The high words of flat addresses in LDS and in scratch. No host address has them.
inline constexpr u32 shared_aperture = 0x10000000, private_aperture = 0x20000000;

/// How an instruction reads an operand, which decides the bits of a constant.
enum class Type : u8 {
    none,
    u16,
    i16,
    f16,
    bf16,
    u32,
    i32,
    f32,
    f16x2,
    bf16x2,
    u64,
    i64,
    f64,
    mask, ///< One bit for each lane, in scalar registers.
    lane  ///< The lane's own number; never printed.
};
constexpr bool is_narrow(Type type) { return type >= Type::u16 && type <= Type::bf16; }
constexpr bool is_wide(Type type) { return type >= Type::u64 && type <= Type::f64; }

/// Thrown by a decoder that meets something it does not model.
struct Unsupported {
    std::string what;
};

struct Operand {
    enum class Kind : u8 { off, vector, scalar, integer, literal, real } kind = Kind::off;
    unsigned index = 0;
    unsigned count = 1;
    bool negate = false;
    bool absolute = false;
    bool sign_extend = false;
    bool high_half = false;
    i64 integer = 0;
    double real = 0;

    static Operand scalar(unsigned index, unsigned count = 1) {
        return {.kind = Kind::scalar, .index = index, .count = count};
    }
    static Operand constant(i64 value) { return {.kind = Kind::integer, .integer = value}; }

    bool is_off() const { return kind == Kind::off; }
    bool is_vector() const { return kind == Kind::vector; }
    bool is_scalar() const { return kind == Kind::scalar; }
    /// The value of a constant.
    u64 bits(Type type) const;
};

/// A decoder takes the modifiers that it understands; any that remain make the instruction
/// unsupported.
class Text {
public:
    Text(Arch arch, std::string_view line, u32 first_word);

    Arch arch;
    u32 word;             ///< The first word of the encoding, for fields that print in many ways.
    std::string mnemonic; ///< Without an encoding suffix such as `_e64`.
    std::vector<Operand> operands;

    const Operand& operand(std::size_t index) const;
    /// The register number of an operand that must be in vector registers.
    unsigned vector(std::size_t index) const;

    /// The value after `name:`, which is empty for a bare flag.
    std::optional<std::string_view> take(std::string_view name);
    bool take_flag(std::string_view name) { return take(name).has_value(); }
    std::optional<i64> take_number(std::string_view name);
    /// The numbers of `name:[a,b,...]`; empty if absent.
    std::vector<unsigned> take_list(std::string_view name);
    /// A list of zeros and ones, the first as bit 0.
    unsigned take_bits(std::string_view name, unsigned absent = 0);
    void take_all() { modifiers_.clear(); }
    void require_all_taken() const;

private:
    std::vector<std::string_view> modifiers_;
};

/// Removes `prefix` from `text` if it is there.
bool consume(std::string_view& text, std::string_view prefix);
/// Whether `word` is one of the space-separated `words`.
bool is_one_of(std::string_view word, std::string_view words);
/// The space-separated `spellings`, each with `suffix` in place of its `#`.
std::vector<std::string> expand_spellings(std::string_view spellings, std::string_view suffix);
std::string hex(u64 value);

} // namespace ck_emu::engine
