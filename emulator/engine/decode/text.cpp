#include "engine/decode/text.hpp"

#include "engine/isa/number.hpp"

#include <charconv>

namespace ck_emu::engine {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Reads a decimal or hexadecimal number from the front of `text`.
i64 consume_number(std::string_view& text) {
    const bool negative = consume(text, "-");
    const int base = consume(text, "0x") ? 16 : 10;
    u64 value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
    if (error != std::errc{}) throw Unsupported{"the number '" + std::string(text) + "'"};
    text.remove_prefix(end - text.begin());
    return static_cast<i64>(negative ? 0 - value : value);
}

bool unwrap(std::string_view& text, std::string_view open, char close) {
    if (!text.ends_with(close) || !consume(text, open)) return false;
    text.remove_suffix(1);
    return true;
}

/// `7`, `7.h` or `[4:7]`, after the letters of a register file.
bool parse_range(std::string_view text, Operand& operand) {
    if (unwrap(text, "[", ']')) {
        operand.index = consume_number(text);
        consume(text, ":");
        operand.count = consume_number(text) - operand.index + 1;
        return true;
    }
    if (text.empty() || !is_digit(text[0])) return false;
    operand.index = consume_number(text);
    operand.high_half = text == ".h";
    return true;
}

std::optional<Operand> parse_value(std::string_view text) {
    using Kind = Operand::Kind;
    static const std::pair<std::string_view, Operand> named[] = {
        {"off", {}},
        {"null", Operand::constant(0)},
        {"vcc", Operand::scalar(sreg::vcc, 2)},
        {"vcc_lo", Operand::scalar(sreg::vcc)},
        {"vcc_hi", Operand::scalar(sreg::vcc + 1)},
        {"exec", Operand::scalar(sreg::exec, 2)},
        {"exec_lo", Operand::scalar(sreg::exec)},
        {"exec_hi", Operand::scalar(sreg::exec + 1)},
        {"m0", Operand::scalar(sreg::m0)},
        {"src_scc", Operand::scalar(sreg::scc)},
        {"flat_scratch", Operand::scalar(sreg::flat_scratch, 2)},
        {"flat_scratch_lo", Operand::scalar(sreg::flat_scratch)},
        {"flat_scratch_hi", Operand::scalar(sreg::flat_scratch + 1)},
        {"src_shared_base", Operand::constant(join(0, shared_aperture))},
        {"src_shared_limit", Operand::constant(join(~0U, shared_aperture))},
        {"src_private_base", Operand::constant(join(0, private_aperture))},
        {"src_private_limit", Operand::constant(join(~0U, private_aperture))}};
    static constexpr struct {
        std::string_view letters;
        Kind kind;
        unsigned first, end;
    } files[] = {{"v", Kind::vector, 0, first_agpr},
                 {"s", Kind::scalar, 0, sreg::vcc + 2},
                 {"a", Kind::vector, first_agpr, vector_registers},
                 {"ttmp", Kind::scalar, sreg::ttmp, sreg::m0}};

    Operand operand;
    for (const auto& file : files) {
        std::string_view rest = text;
        if (!consume(rest, file.letters) || !parse_range(rest, operand)) continue;
        operand.kind = file.kind;
        operand.index += file.first;
        if (operand.index + operand.count > file.end)
            throw Unsupported{"the register " + std::string(text)};
        return operand;
    }
    for (const auto& [name, value] : named)
        if (text == name) return value;
    const bool literal = unwrap(text, "lit(", ')') || text.starts_with("0x");
    if (text.empty() || !(is_digit(text[0]) || text[0] == '-')) return std::nullopt;
    if (text.find('.') != std::string_view::npos) {
        operand.kind = Kind::real;
        std::from_chars(text.begin(), text.end(), operand.real);
    } else {
        operand.kind = literal ? Kind::literal : Kind::integer;
        operand.integer = consume_number(text);
    }
    return operand;
}

std::optional<Operand> parse_operand(std::string_view text) {
    const bool negate =
        unwrap(text, "neg(", ')') || (text.size() > 1 && !is_digit(text[1]) && consume(text, "-"));
    const bool absolute = unwrap(text, "|", '|') || unwrap(text, "abs(", ')');
    const bool sign_extend = unwrap(text, "sext(", ')');
    std::optional<Operand> operand = parse_value(text);
    if (operand) {
        operand->negate = negate;
        operand->absolute = absolute;
        operand->sign_extend = sign_extend;
    }
    return operand;
}

/// The next word, which ends at a space or comma outside brackets.
std::string_view next_token(std::string_view& line) {
    line.remove_prefix(std::min(line.find_first_not_of(" ,\t"), line.size()));
    std::size_t end = 0;
    for (int depth = 0; end < line.size(); ++end) {
        const char c = line[end];
        depth += (c == '(' || c == '[') - (c == ')' || c == ']');
        if (depth == 0 && (c == ' ' || c == ',')) break;
    }
    const std::string_view token = line.substr(0, end);
    line.remove_prefix(end);
    return token;
}

} // namespace

u64 Operand::bits(Type type) const {
    if (kind == Kind::real) {
        const auto single = static_cast<float>(real);
        if (type == Type::f16 || type == Type::f16x2) return to_f16(single);
        if (type == Type::bf16 || type == Type::bf16x2) return std::bit_cast<u32>(single) >> 16;
        return is_wide(type) ? std::bit_cast<u64>(real) : std::bit_cast<u32>(single);
    }
    // A literal has 32 bits: the high ones of a double, the low ones of an integer.
    if (kind == Kind::literal && integer >> 32 == 0) {
        if (type == Type::f64) return static_cast<u64>(integer) << 32;
        if (type == Type::i64) return engine::sign_extend(integer, 32);
    }
    return integer;
}

Text::Text(Arch arch, std::string_view line, u32 first_word) : arch(arch), word(first_word) {
    std::string_view name = next_token(line);
    for (const std::string_view suffix : {"_dpp", "_sdwa", "_e32", "_e64"})
        if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
    mnemonic = consume(name, "v_dual_") ? "v_" + std::string(name) : std::string(name);
    for (auto token = next_token(line); !token.empty(); token = next_token(line)) {
        if (const std::optional<Operand> parsed = parse_operand(token))
            operands.push_back(*parsed);
        else
            modifiers_.push_back(token);
    }
}

const Operand& Text::operand(std::size_t index) const {
    if (index >= operands.size()) throw Unsupported{"these operands"};
    return operands[index];
}

unsigned Text::vector(std::size_t index) const {
    if (!operand(index).is_vector()) throw Unsupported{"these operands"};
    return operands[index].index;
}

std::optional<std::string_view> Text::take(std::string_view name) {
    for (auto it = modifiers_.begin(); it != modifiers_.end(); ++it) {
        std::string_view value = *it;
        if (consume(value, name) && (value.empty() || consume(value, ":"))) {
            modifiers_.erase(it);
            return value;
        }
    }
    return std::nullopt;
}

std::optional<i64> Text::take_number(std::string_view name) {
    std::optional<std::string_view> value = take(name);
    if (!value) return std::nullopt;
    return consume_number(*value);
}

std::vector<unsigned> Text::take_list(std::string_view name) {
    std::vector<unsigned> numbers;
    std::string_view rest = take(name).value_or("");
    while (consume(rest, "[") || consume(rest, ",")) numbers.push_back(consume_number(rest));
    return numbers;
}

unsigned Text::take_bits(std::string_view name, unsigned absent) {
    const std::vector<unsigned> list = take_list(name);
    unsigned bits = 0;
    for (std::size_t i = 0; i < list.size(); ++i) bits |= list[i] << i;
    return list.empty() ? absent : bits;
}

void Text::require_all_taken() const {
    if (!modifiers_.empty())
        throw Unsupported{"'" + std::string(modifiers_[0]) + "' in " + mnemonic};
}

bool consume(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
}

bool is_one_of(std::string_view word, std::string_view words) {
    for (std::size_t at = words.find(word); at != words.npos; at = words.find(word, at + 1)) {
        const std::size_t end = at + word.size();
        if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' '))
            return true;
    }
    return false;
}

std::vector<std::string> expand_spellings(std::string_view spellings, std::string_view suffix) {
    std::vector<std::string> result;
    for (auto token = next_token(spellings); !token.empty(); token = next_token(spellings)) {
        std::string& spelling = result.emplace_back(token);
        if (const std::size_t at = spelling.find('#'); at != std::string::npos)
            spelling.replace(at, 1, suffix);
    }
    return result;
}

std::string hex(u64 value) {
    std::array<char, 16> digits{};
    return "0x" +
           std::string(digits.begin(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr);
}

} // namespace ck_emu::engine
