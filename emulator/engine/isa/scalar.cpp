// The scalar unit's integer instructions.
#include "engine/isa/bits.hpp"
#include "engine/isa/lanewise.hpp"
#include "engine/machine/wave.hpp"

namespace ck_emu::engine {
namespace {

/// Where an operation's operands are.
enum class Form : u8 {
    plain,     ///< d = f(a, b)
    sets_scc,  ///< The same, and SCC = (d != 0).
    in_place,  ///< d = f(a, d)
    test,      ///< Both operands are sources.
    save_exec, ///< d = EXEC, then EXEC = f(a, EXEC), and SCC = (EXEC != 0).
    write_exec ///< d = EXEC = f(a, EXEC), and SCC likewise.
};

struct ScalarOperation {
    u64 (*function)(u64 a, u64 b, u32& scc);
    Type type;
    Form form;
};

class ScalarOperations {
public:
    /// `function` takes (a), (a, b) or (a, b, scc), as T. `#` in a spelling stands for `suffix`.
    template <class T, class F>
    void add(const char* spellings, F /*function*/, Form form = Form::plain) {
        const auto erased = [](u64 a, u64 b, u32& scc) -> u64 {
            using Bits = std::make_unsigned_t<T>;
            if constexpr (std::is_invocable_v<F, T>)
                return static_cast<Bits>(F{}(static_cast<T>(a)));
            else if constexpr (std::is_invocable_v<F, T, T>)
                return static_cast<Bits>(F{}(static_cast<T>(a), static_cast<T>(b)));
            else
                return static_cast<Bits>(F{}(static_cast<T>(a), static_cast<T>(b), scc));
        };
        insert(spellings, {erased, lanewise::type_of<T>(), form});
    }
    [[gnu::noinline]] void insert(const char* spellings, ScalarOperation operation) {
        for (const std::string& spelling : expand_spellings(spellings, suffix))
            by_spelling[spelling] = operation;
    }

    std::string suffix;
    std::unordered_map<std::string, ScalarOperation> by_spelling;
};

template <class U>
void add_bitwise(ScalarOperations& t) {
    using I = std::make_signed_t<U>;
    constexpr unsigned bits = 8 * sizeof(U);
    constexpr Form scc = Form::sets_scc;
    t.suffix = std::to_string(bits);
    t.add<U>("s_mov_b#", [](U a) { return a; });
    t.add<U>("s_cmov_b#", [](U a, U d, u32& c) { return c ? a : d; }, Form::in_place);
    t.add<U>("s_cselect_b#", [](U a, U b, u32& c) { return c ? a : b; });
    t.add<U>("s_not_b#", [](U a) { return ~a; }, scc);
    t.add<U>("s_and_b#", [](U a, U b) { return a & b; }, scc);
    t.add<U>("s_or_b#", [](U a, U b) { return a | b; }, scc);
    t.add<U>("s_xor_b#", [](U a, U b) { return a ^ b; }, scc);
    t.add<U>("s_nand_b#", [](U a, U b) { return ~(a & b); }, scc);
    t.add<U>("s_nor_b#", [](U a, U b) { return ~(a | b); }, scc);
    t.add<U>("s_xnor_b#", [](U a, U b) { return ~(a ^ b); }, scc);
    t.add<U>("s_andn1_b# s_and_not0_b#", [](U a, U b) { return ~a & b; }, scc);
    t.add<U>("s_andn2_b# s_and_not1_b#", [](U a, U b) { return a & ~b; }, scc);
    t.add<U>("s_orn1_b# s_or_not0_b#", [](U a, U b) { return ~a | b; }, scc);
    t.add<U>("s_orn2_b# s_or_not1_b#", [](U a, U b) { return a | ~b; }, scc);
    t.add<U>("s_lshl_b#", [](U a, U n) { return a << n % bits; }, scc);
    t.add<U>("s_lshr_b#", [](U a, U n) { return a >> n % bits; }, scc);
    t.add<I>("s_ashr_i#", [](I a, U n) { return a >> n % bits; }, scc);
    t.add<U>("s_bfm_b#", [](U n, U at) { return low_bits(n % bits) << at % bits; });
    t.add<U>("s_bfe_u#", [](U a, U b) { return extract_field(a, b % bits, field(b, 16, 7)); }, scc);
    t.add<I>("s_bfe_i#", [](I a, U b) { return extract_field(a, b % bits, field(b, 16, 7)); }, scc);
    t.add<U>("s_brev_b#", [](U a) { return reverse_bits(a); });
    t.add<U>("s_bcnt0_i32_b#", [](U a) { return std::popcount(~a); }, scc);
    t.add<U>("s_bcnt1_i32_b#", [](U a) { return std::popcount(a); }, scc);
    t.add<U>("s_ff0_i32_b#", [](U a) { return first_one_from_bottom(~a); });
    t.add<U>("s_ff1_i32_b# s_ctz_i32_b#", [](U a) { return first_one_from_bottom(a); });
    t.add<U>("s_flbit_i32_b# s_clz_i32_u#", [](U a) { return first_one_from_top(a); });
    t.add<I>(bits == 32 ? "s_flbit_i32 s_cls_i32" : "s_flbit_i32_i64 s_cls_i32_i64",
             [](I a) { return first_unlike_sign(a); });
    t.add<U>("s_bitset0_b#", [](U n, U d) { return d & ~(U{1} << n % bits); }, Form::in_place);
    t.add<U>("s_bitset1_b#", [](U n, U d) { return d | U{1} << n % bits; }, Form::in_place);
    t.add<U>("s_bitcmp0_b#", [](U a, U n, u32& c) { return c = !bit(a, n % bits); }, Form::test);
    t.add<U>("s_bitcmp1_b#", [](U a, U n, u32& c) { return c = bit(a, n % bits); }, Form::test);
    t.add<U>(
        "s_wqm_b#",
        [](U a) { return ((a | a >> 1 | a >> 2 | a >> 3) & U(0x1111111111111111)) * 15; }, scc);
}

template <class T>
void add_comparisons(ScalarOperations& t, const char* suffix) {
    t.suffix = suffix;
    t.add<T>("s_cmp_eq_# s_cmpk_eq_#", [](T a, T b, u32& c) { return c = a == b; }, Form::test);
    t.add<T>("s_cmp_lg_# s_cmpk_lg_#", [](T a, T b, u32& c) { return c = a != b; }, Form::test);
    if constexpr (sizeof(T) == 4) {
        t.add<T>("s_cmp_lt_# s_cmpk_lt_#", [](T a, T b, u32& c) { return c = a < b; }, Form::test);
        t.add<T>("s_cmp_le_# s_cmpk_le_#", [](T a, T b, u32& c) { return c = a <= b; }, Form::test);
        t.add<T>("s_cmp_gt_# s_cmpk_gt_#", [](T a, T b, u32& c) { return c = a > b; }, Form::test);
        t.add<T>("s_cmp_ge_# s_cmpk_ge_#", [](T a, T b, u32& c) { return c = a >= b; }, Form::test);
        t.add<T>("s_min_#", [](T a, T b, u32& c) { return (c = a < b) ? a : b; });
        t.add<T>("s_max_#", [](T a, T b, u32& c) { return (c = a > b) ? a : b; });
    }
}

/// The low word of an exact result; SCC says whether anything was lost.
u64 with_carry(u64 exact, u32& scc) {
    scc = exact >> 32 != 0;
    return exact;
}
i64 with_overflow(i64 exact, u32& scc) {
    scc = exact != static_cast<i32>(exact);
    return exact;
}

void add_arithmetic(ScalarOperations& t) {
    constexpr auto add_signed = [](i64 a, i64 b, u32& c) { return with_overflow(a + b, c); };
    constexpr auto multiply = [](u64 a, u64 b) { return a * b; };
    t.add<u32>("s_add_u32 s_add_co_u32", [](u64 a, u64 b, u32& c) { return with_carry(a + b, c); });
    t.add<u32>("s_sub_u32 s_sub_co_u32", [](u64 a, u64 b, u32& c) { return with_carry(a - b, c); });
    t.add<u32>("s_addc_u32 s_add_co_ci_u32",
               [](u64 a, u64 b, u32& c) { return with_carry(a + b + c, c); });
    t.add<u32>("s_subb_u32 s_sub_co_ci_u32",
               [](u64 a, u64 b, u32& c) { return with_carry(a - b - c, c); });
    t.add<i32>("s_add_i32 s_add_co_i32", add_signed);
    t.add<i32>("s_addk_i32 s_addk_co_i32", add_signed, Form::in_place);
    t.add<i32>("s_sub_i32 s_sub_co_i32",
               [](i64 a, i64 b, u32& c) { return with_overflow(a - b, c); });
    t.add<u32>("s_lshl1_add_u32", [](u64 a, u64 b, u32& c) { return with_carry((a << 1) + b, c); });
    t.add<u32>("s_lshl2_add_u32", [](u64 a, u64 b, u32& c) { return with_carry((a << 2) + b, c); });
    t.add<u32>("s_lshl3_add_u32", [](u64 a, u64 b, u32& c) { return with_carry((a << 3) + b, c); });
    t.add<u32>("s_lshl4_add_u32", [](u64 a, u64 b, u32& c) { return with_carry((a << 4) + b, c); });
    t.add<u64>("s_add_nc_u64", [](u64 a, u64 b) { return a + b; });
    t.add<u64>("s_sub_nc_u64", [](u64 a, u64 b) { return a - b; });
    t.add<u64>("s_mul_u64", multiply);
    t.add<u32>("s_mul_i32", multiply);
    t.add<i32>("s_mulk_i32", multiply, Form::in_place);
    t.add<u32>("s_mul_hi_u32", [](u64 a, u64 b) { return a * b >> 32; });
    t.add<i32>("s_mul_hi_i32", [](i64 a, i64 b) { return a * b >> 32; });
    t.add<i32>("s_abs_i32", [](i64 a) { return a < 0 ? -a : a; }, Form::sets_scc);
    t.add<u32>(
        "s_absdiff_i32", [](u32 a, u32 b) { return bit(a - b, 31) ? b - a : a - b; },
        Form::sets_scc);
    t.add<i32>("s_movk_i32", [](i32 a) { return a; });
    t.add<i32>("s_cmovk_i32", [](i32 a, i32 d, u32& c) { return c ? a : d; }, Form::in_place);
    t.add<u32>("s_sext_i32_i8", [](u32 a) { return sign_extend(a, 8); });
    t.add<u32>("s_sext_i32_i16", [](u32 a) { return sign_extend(a, 16); });
    t.add<u32>("s_pack_ll_b32_b16", [](u32 a, u32 b) { return (a & 0xffff) | b << 16; });
    t.add<u32>("s_pack_lh_b32_b16", [](u32 a, u32 b) { return (a & 0xffff) | (b & 0xffff0000); });
    t.add<u32>("s_pack_hl_b32_b16", [](u32 a, u32 b) { return a >> 16 | b << 16; });
    t.add<u32>("s_pack_hh_b32_b16", [](u32 a, u32 b) { return a >> 16 | (b & 0xffff0000); });
    t.add<u64>("s_bitreplicate_b64_b32", [](u64 a) {
        u64 result = 0;
        for (unsigned i = 0; i < 32; ++i) result |= field(a, i, 1) * 3 << 2 * i;
        return result;
    });
}

const ScalarOperations& scalar_operations() {
    // Never destroyed: queued work may still run as the program exits.
    static const ScalarOperations& table = *[] {
        auto* all = new ScalarOperations;
        add_bitwise<u32>(*all);
        add_bitwise<u64>(*all);
        add_comparisons<u32>(*all, "u32");
        add_comparisons<i32>(*all, "i32");
        add_comparisons<u64>(*all, "u64");
        add_arithmetic(*all);
        return all;
    }();
    return table;
}

class Scalar final : public Instruction {
public:
    Scalar(const Text& text, ScalarOperation operation)
        : function_(operation.function), form_(operation.form) {
        const bool uses_exec = form_ == Form::save_exec || form_ == Form::write_exec;
        const std::size_t first = form_ == Form::test ? 0 : 1;
        const Operand a = text.operand(first);
        const Operand b = uses_exec ? Operand::scalar(sreg::exec, text.operand(0).count)
                          : form_ == Form::in_place          ? text.operand(0)
                          : first + 1 < text.operands.size() ? text.operand(first + 1)
                                                             : Operand{};
        a_ = {a, operation.type};
        b_ = {b, operation.type};
        note(a, Use::read);
        note(b, Use::read);
        if (form_ == Form::test) return;
        result_ = {text.operand(0), operation.type};
        note(text.operand(0), Use::write);
    }

    void execute(Wave& wave) const override {
        const u64 b = b_.read(wave), value = function_(a_.read(wave), b, wave.s[sreg::scc]);
        if (form_ == Form::sets_scc || form_ >= Form::save_exec) wave.s[sreg::scc] = value != 0;
        if (form_ >= Form::save_exec) b_.write(wave, value);
        result_.write(wave, form_ == Form::save_exec ? b : value);
    }

private:
    decltype(ScalarOperation::function) function_;
    Form form_;
    Uniform a_, b_, result_;
};

/// A move whose source (`s_movrels`) or destination (`s_movreld`) is offset by M0.
Decoded move_scalar_relative(const Text& text) {
    const bool offsets_source = text.mnemonic.starts_with("s_movrels");
    const Operand base = text.operand(offsets_source ? 1 : 0),
                  fixed = text.operand(offsets_source ? 0 : 1);
    const Uniform other(fixed, fixed.count == 2 || base.count == 2 ? Type::u64 : Type::u32);
    Decoded instruction = make_instruction(Category::salu, [=](Wave& wave) {
        const u64 index = u64{base.index} + wave.s[sreg::m0];
        if (index + base.count > sreg::vcc)
            wave.stop(FindingKind::out_of_bounds, "an indexed register does not exist");
        const Uniform moving(Operand::scalar(index, base.count), Type::u32);
        if (offsets_source)
            other.write(wave, moving.read(wave));
        else
            moving.write(wave, other.read(wave));
    });
    instruction->note(fixed, offsets_source ? Use::write : Use::read);
    return instruction;
}

} // namespace

Decoded decode_scalar(Text& text) {
    if (is_one_of(text.mnemonic, "s_movrels_b32 s_movrels_b64 s_movreld_b32 s_movreld_b64"))
        return move_scalar_relative(text);
    std::string spelling = text.mnemonic;
    std::optional<Form> form;
    for (const auto& [infix, exec_form] :
         {std::pair{"_saveexec", Form::save_exec}, {"_wrexec", Form::write_exec}})
        if (const std::size_t at = spelling.find(infix); at != std::string::npos) {
            spelling.erase(at, std::strlen(infix));
            form = exec_form;
        }
    const auto found = scalar_operations().by_spelling.find(spelling);
    if (found == scalar_operations().by_spelling.end()) return nullptr;
    ScalarOperation operation = found->second;
    operation.form = form.value_or(operation.form);
    if (const bool has_16_bit_constant = text.word >> 28 == 0xb && field(text.word, 23, 5) < 0x1d;
        has_16_bit_constant)
        text.operands = {text.operand(0),
                         Operand::constant(operation.type == Type::i32 ? sign_extend(text.word, 16)
                                                                       : text.word & 0xffff)};
    return std::make_unique<Scalar>(text, operation);
}

} // namespace ck_emu::engine
