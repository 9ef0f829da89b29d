// From the text of a vector instruction to one or two lane-wise operations.
#include "engine/isa/vector.hpp"

#include <utility>

namespace ck_emu::engine {

void Operations::insert(const char* spellings, const Operation& operation, u8 properties) {
    for (const std::string& spelling : expand_spellings(spellings, suffix))
        (by_spelling_[spelling] = operation).properties = properties;
}

const Operation* Operations::find(const std::string& spelling) const {
    const auto found = by_spelling_.find(spelling);
    return found == by_spelling_.end() ? nullptr : &found->second;
}

std::optional<u32> comparison_outcomes(std::string_view predicate) {
    // A predicate's place in this list is its set of outcomes.
    static constexpr std::string_view predicates[] = {"f",   "lt",  "eq",  "le",   "gt",  "lg ne",
                                                      "ge",  "o",   "u",   "nge",  "nlg", "ngt",
                                                      "nle", "neq", "nlt", "t tru"};
    for (u32 outcomes = 0; outcomes < std::size(predicates); ++outcomes)
        if (is_one_of(predicate, predicates[outcomes])) return outcomes;
    return std::nullopt;
}

namespace {

const Operations& operations() {
    // Never destroyed: queued work may still run as the program exits.
    static const Operations& table = *[] {
        auto* all = new Operations;
        add_integer_operations(*all);
        add_float_operations(*all);
        add_conversions(*all);
        return all;
    }();
    return table;
}

class Single final : public Instruction {
public:
    void execute(Wave& wave) const override { only.execute(wave); }
    VectorOperation only;
};

/// Two operations that both read before either writes: the halves of a packed or a dual
/// instruction.
class Paired final : public Instruction {
public:
    void execute(Wave& wave) const override {
        if (independent && parts[0].shortcut.try_execute(wave)) return parts[1].execute(wave);
        VectorOperation::Output output;
        parts[0].compute(wave, output, independent);
        parts[1].execute(wave);
        if (!output.written) parts[0].commit(wave, output);
    }
    bool independent = false;
    std::array<VectorOperation, 2> parts;
};

bool is_float(Type type) { return type == Type::f16 || type == Type::f32 || type == Type::f64; }
Part half_part(bool high) { return {static_cast<u8>(high ? 16 : 0), 16}; }
Part byte_part(unsigned byte) { return {static_cast<u8>(8 * byte), 8}; }

/// `BYTE_1`, `WORD_0` or `DWORD`.
Part sdwa_part(std::string_view selector) {
    if (consume(selector, "BYTE_")) return byte_part(selector[0] - '0');
    return consume(selector, "WORD_") ? half_part(selector == "1") : Part{};
}

/// Reads an instruction's modifiers once, then builds its operations.
class Builder {
public:
    explicit Builder(Text& text) : text_(text) {}

    /// Finds the operation for a spelling, in the form that the target and the modifiers ask for.
    bool select(std::string spelling) {
        if (spelling.starts_with("v_cmp")) {
            to_exec_ = spelling[5] == 'x';
            const std::size_t first = spelling.find('_', 2), last = spelling.rfind('_');
            constant_ = comparison_outcomes(spelling.substr(first + 1, last - first - 1));
            spelling = "v_cmp" + spelling.substr(constant_ ? last : first);
        }
        const Operation* found = text_.arch == Arch::gfx942 ? operations().find(spelling + "/fnuz")
                                 : text_.arch == Arch::gfx1100
                                     ? operations().find(spelling + "/gfx11")
                                     : nullptr;
        if (found == nullptr) found = operations().find(spelling);
        if (found == nullptr) return false;
        clamps_ = text_.take_flag("clamp");
        if (clamps_ && !is_float(found->result)) {
            found = operations().find(spelling + "/clamp");
            if (found == nullptr) throw Unsupported{"'clamp' in " + text_.mnemonic};
            clamps_ = false;
        }
        operation_ = *found;
        op_sel_ = text_.take_list("op_sel");
        op_sel_hi_ = text_.take_bits("op_sel_hi", is_mix() ? 0 : 7);
        neg_lo_ = text_.take_bits("neg_lo");
        neg_hi_ = text_.take_bits("neg_hi");
        if (spelling.starts_with("v_bitop3")) constant_ = text_.take_number("bitop3").value_or(0);
        if (spelling.find("_iu") != std::string::npos) constant_ = std::exchange(neg_lo_, 0);
        return true;
    }

    void build(VectorOperation& into, Instruction& instruction) {
        std::vector<Operand> operands = start(into, instruction);
        if (operation_.result != Type::none) choose_result_part(into.destination, instruction);
        for (unsigned n = 0; n < operands.size(); ++n) {
            Source& source = into.sources[n];
            choose_source_part(source, operands[n], n);
            bind(source, operands[n], instruction);
        }
        if (const auto factor = text_.take_number("mul"))
            into.destination.factor = static_cast<float>(*factor);
        if (text_.take_flag("div")) into.destination.factor = 0.5F;
        if (into.destination.factor != 1 && !is_float(operation_.result))
            throw Unsupported{"an output factor in " + text_.mnemonic};
        into.dpp = Dpp::take(text_);
        instruction.traits.dpp = instruction.traits.reads_other_lanes = into.dpp != nullptr;
        finish(into, instruction);
    }

    /// One half of a packed instruction: the halves of a register, or two registers.
    void build_half(VectorOperation& into, Instruction& instruction, bool high) {
        std::vector<Operand> operands = start(into, instruction);
        const bool narrow = is_narrow(operation_.result),
                   is_move = text_.mnemonic == "v_pk_mov_b32";
        if (narrow) {
            into.destination.part = half_part(high);
            into.destination.keeps_rest = true;
        } else {
            into.destination.index += high;
        }
        if (is_move) operands = {text_.operand(1 + high)};
        for (unsigned n = 0; n < operands.size(); ++n) {
            Operand& operand = operands[n];
            const bool upper = is_move ? op_sel(high) : high ? bit(op_sel_hi_, n) : op_sel(n);
            operand.negate = bit(high ? neg_hi_ : neg_lo_, n);
            if (narrow) {
                into.sources[n].part = half_part(upper);
            } else if (operand.count == 2) {
                operand.index += upper;
                operand.count = 1;
            } else if (upper) {
                operand = Operand::constant(static_cast<i64>(operand.bits(Type::u32) >> 32));
                operand.negate = bit(high ? neg_hi_ : neg_lo_, n);
            }
            bind(into.sources[n], operand, instruction);
        }
        finish(into, instruction);
    }

private:
    bool is_mix() const { return text_.mnemonic.starts_with("v_fma_mix"); }
    bool is_scalar_unit() const { return text_.mnemonic.starts_with("s_"); }
    bool op_sel(unsigned n) const { return n < op_sel_.size() && op_sel_[n] != 0; }

    /// Binds the results, and returns the sources, with those that the text leaves out.
    std::vector<Operand> start(VectorOperation& into, Instruction& instruction) {
        into.operation = operation_;
        instruction.category = is_scalar_unit() ? Category::salu : Category::valu;
        instruction.traits.transcendental = operation_.is(Operation::transcendental);
        std::size_t next = 0;
        if (operation_.result != Type::none) {
            const Operand& result = text_.operand(next++);
            into.destination.in_vector = result.is_vector();
            into.destination.index = result.index;
            into.destination.clamps = clamps_;
            if (!result.is_vector()) into.destination.uniform = {result, Type::u32};
        }
        into.flag_to_exec = to_exec_;
        into.flag_to_scc = is_scalar_unit();
        if (operation_.has_flag && !is_scalar_unit() && (!to_exec_ || is_cdna(text_.arch))) {
            into.flag = {text_.operand(next), Type::mask};
            instruction.note(text_.operand(next++), Use::write);
        }
        std::vector<Operand> operands(text_.operands.begin() + static_cast<std::ptrdiff_t>(next),
                                      text_.operands.end());
        if (constant_) operands.push_back(Operand::constant(*constant_));
        if (operands.size() + 1 == operation_.source_count) {
            const Type last = operation_.sources[operands.size()];
            operands.push_back(last == Type::mask
                                   ? Operand::scalar(sreg::vcc, wave_size(text_.arch) / 32)
                               : last == Type::lane ? Operand{}
                                                    : text_.operand(0));
            accumulates_ = last != Type::mask && last != Type::lane;
        }
        if (operands.size() != operation_.source_count && text_.mnemonic != "v_pk_mov_b32")
            throw Unsupported{"these operands"};
        for (unsigned n = 0; n < operation_.source_count; ++n)
            into.sources[n].type = operation_.sources[n];
        return operands;
    }

    void choose_result_part(Destination& to, Instruction& instruction) {
        if (const auto selector = text_.take("dst_sel")) {
            const std::string_view unused = text_.take("dst_unused").value_or("");
            to.part = sdwa_part(*selector);
            to.part.is_signed = unused == "UNUSED_SEXT";
            to.keeps_rest = unused == "UNUSED_PRESERVE";
            instruction.traits.partial_write = to.part.width != 32;
        } else if (operation_.is(Operation::byte_result)) {
            to.part = byte_part(text_.take_number("byte_sel").value_or(op_sel(2) + 2 * op_sel(3)));
            to.keeps_rest = true;
            instruction.traits.partial_write = to.part.shift != 0;
        } else if (is_narrow(operation_.result) && to.in_vector) {
            // The last entry of op_sel is the result's.
            result_high_ =
                is_mix() ? text_.mnemonic == "v_fma_mixhi_f16"
                         : text_.operand(0).high_half || (!op_sel_.empty() && op_sel_.back() != 0);
            // On CDNA the older 16-bit instructions, which have at most two sources, clear the high
            // half.
            to.keeps_rest = !is_cdna(text_.arch) || operation_.source_count > 2 ||
                            operation_.is(Operation::keeps_other_half);
            if (to.keeps_rest) to.part = half_part(result_high_);
            instruction.traits.partial_write = result_high_ && !is_mix();
        }
    }

    void choose_source_part(Source& source, Operand& operand, unsigned n) {
        const bool is_tied = accumulates_ && n + 1 == operation_.source_count;
        if (const auto selector = text_.take("src" + std::to_string(n) + "_sel")) {
            source.part = sdwa_part(*selector);
            source.part.is_signed = operand.sign_extend;
        } else if (operation_.is(Operation::byte_source)) {
            if (n == 0)
                source.part =
                    byte_part(text_.take_number("byte_sel").value_or(op_sel(0) + 2 * op_sel(1)));
        } else if (is_mix()) {
            source.widens_f16 = bit(op_sel_hi_, n);
            if (source.widens_f16) source.part = half_part(op_sel(n));
        } else if (is_narrow(source.type)) {
            source.part = half_part(is_tied ? result_high_ : operand.high_half || op_sel(n));
        } else if (text_.mnemonic.starts_with("v_dot2_") && !is_narrow(operation_.result)) {
            operand.negate |= n == 2 && bit(neg_lo_, n);
            if (n == 2) return;
            source.low_shift = op_sel(n) ? 16 : 0;
            source.high_shift = bit(op_sel_hi_, n) ? 16 : 0;
            source.flipped = (bit(neg_lo_, n) ? 0x8000 : 0) | (bit(neg_hi_, n) ? 0x80000000 : 0);
        } else if (operand.high_half || (op_sel(n) && !operation_.is(Operation::byte_result) &&
                                         n + 1 < op_sel_.size())) {
            source.part = half_part(true);
        }
    }

    static void bind(Source& source, const Operand& operand, Instruction& instruction) {
        const bool pair = source.type == Type::f16x2 || source.type == Type::bf16x2;
        const u32 sign = pair ? 0x80008000 : is_narrow(source.type) ? 0x8000 : 0x80000000;
        if (operand.absolute) source.cleared = sign;
        if (operand.negate) source.flipped = sign;
        source.in_vector = operand.is_vector();
        source.index = operand.index;
        if (!source.in_vector)
            source.uniform = {operand, source.widens_f16 ? Type::f16 : source.type};
        instruction.note(operand, Use::read, source.part.halves());
    }

    void finish(VectorOperation& into, Instruction& instruction) const {
        into.prepare();
        if (operation_.result == Type::none) return;
        const Destination& to = into.destination;
        Operand result = text_.operand(0);
        result.index = to.index;
        result.count = is_wide(operation_.result) ? 2 : 1;
        instruction.note(result, Use::write, to.keeps_rest ? to.part.halves() : 3);
    }

    Text& text_;
    Operation operation_;
    std::optional<u32> constant_; ///< A last source that the mnemonic or a modifier gives.
    std::vector<unsigned> op_sel_;
    unsigned op_sel_hi_ = 0, neg_lo_ = 0, neg_hi_ = 0;
    bool to_exec_ = false, clamps_ = false, accumulates_ = false, result_high_ = false;
};

Decoded finish_pair(std::unique_ptr<Paired> pair) {
    pair->independent = !pair->parts[1].depends_on(pair->parts[0]);
    return pair;
}

} // namespace

Decoded decode_vector(Text& text) {
    std::string_view name = text.mnemonic;
    const bool packed = consume(name, "v_pk_");
    // The scalar floating-point instructions of gfx115x and gfx12 compute what one lane would.
    const bool is_float_name = name.find("_f16") != name.npos || name.find("_f32") != name.npos;
    if (!packed && !consume(name, "v_s_") && !consume(name, "v_") &&
        !(is_float_name && consume(name, "s_")))
        return nullptr;
    Builder builder(text);
    if (!builder.select("v_" + std::string(name))) return nullptr;
    if (!packed) {
        auto single = std::make_unique<Single>();
        builder.build(single->only, *single);
        return single;
    }
    auto pair = std::make_unique<Paired>();
    for (const bool high : {false, true}) builder.build_half(pair->parts[high], *pair, high);
    pair->traits.packed_f32 = name.ends_with("_f32");
    return finish_pair(std::move(pair));
}

Decoded decode_dual(Text& first, Text& second) {
    auto pair = std::make_unique<Paired>();
    for (const bool is_second : {false, true}) {
        Text& text = is_second ? second : first;
        Builder builder(text);
        if (!builder.select(text.mnemonic)) throw Unsupported{"the dual form of " + text.mnemonic};
        builder.build(pair->parts[is_second], *pair);
    }
    return finish_pair(std::move(pair));
}

} // namespace ck_emu::engine
