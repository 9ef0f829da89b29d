// Vector instructions that move values between lanes or registers.
#include "engine/machine/wave.hpp"

#include <algorithm>

namespace ck_emu::engine {
namespace {

/// The first operand is written, and the rest are read.
Decoded with_lane_uses(Decoded instruction, const Text& text) {
    for (std::size_t i = 0; i < text.operands.size(); ++i)
        instruction->note(text.operands[i], i == 0 ? Use::write : Use::read);
    instruction->traits.reads_other_lanes = true;
    return instruction;
}

Decoded read_lane(Text& text) {
    const Uniform to(text.operand(0), Type::u32);
    const unsigned from = text.vector(1);
    const bool first_active = text.operands.size() == 2;
    const Uniform lane = first_active ? Uniform{} : Uniform(text.operand(2), Type::u32);
    return with_lane_uses(
        make_instruction(Category::valu,
                         [=](Wave& wave) {
                             const u64 chosen =
                                 first_active ? std::countr_zero(wave.exec()) : lane.read(wave);
                             to.write(wave, wave.v[from][chosen & (wave.lanes - 1)]);
                         }),
        text);
}

Decoded write_lane(Text& text) {
    const unsigned to = text.vector(0);
    const Uniform value(text.operand(1), Type::u32), lane(text.operand(2), Type::u32);
    return with_lane_uses(make_instruction(Category::valu,
                                           [=](Wave& wave) {
                                               wave.v[to][lane.read(wave) & (wave.lanes - 1)] =
                                                   value.read(wave);
                                           }),
                          text);
}

/// `v_permlane16` reads its own row of 16, and `v_permlanex16` the other.
Decoded permute_rows(Text& text) {
    const unsigned to = text.vector(0), from = text.vector(1);
    const unsigned other_row = text.mnemonic.starts_with("v_permlanex") ? 16 : 0;
    const bool per_lane = text.mnemonic.ends_with("_var_b32");
    const unsigned selectors = per_lane ? text.vector(2) : 0;
    const Uniform low = per_lane ? Uniform{} : Uniform(text.operand(2), Type::u32);
    const Uniform high = per_lane ? Uniform{} : Uniform(text.operand(3), Type::u32);
    const unsigned flags = text.take_bits("op_sel");
    const bool reads_inactive = bit(flags, 0), zero_if_inactive = bit(flags, 1);
    return with_lane_uses(
        make_instruction(Category::valu,
                         [=](Wave& wave) {
                             const u64 exec = wave.exec(),
                                       pattern = join(low.read(wave), high.read(wave));
                             const Row source = wave.v[from];
                             for_each_lane(exec, [&](unsigned lane) {
                                 const unsigned column = per_lane
                                                             ? wave.v[selectors][lane] % 16
                                                             : field(pattern, lane % 16 * 4, 4);
                                 const unsigned picked = ((lane & ~15U) ^ other_row) + column;
                                 if (reads_inactive || bit(exec, picked))
                                     wave.v[to][lane] = source[picked];
                                 else if (zero_if_inactive)
                                     wave.v[to][lane] = 0;
                             });
                         }),
        text);
}

/// The odd blocks of lanes of the first register trade places with the even blocks of the second.
Decoded swap_blocks(Text& text) {
    const unsigned first = text.vector(0), second = text.vector(1);
    const unsigned block = text.mnemonic == "v_permlane16_swap_b32" ? 16 : 32;
    // These two matter only where a lane's partner is inactive, which is not modelled.
    text.take("fi");
    text.take("bound_ctrl");
    Decoded instruction = with_lane_uses(
        make_instruction(Category::valu,
                         [=](Wave& wave) {
                             const u64 exec = wave.exec(),
                                       even_blocks = block == 16 ? 0x0000ffff0000ffff : 0xffffffff;
                             if (((exec ^ exec >> block) & even_blocks) != 0)
                                 wave.stop(
                                     FindingKind::unsupported,
                                     "the emulator does not model a swap with an inactive lane");
                             Row a = wave.v[first], b = wave.v[second];
                             for (unsigned even = 0; even < max_lanes; even += 2 * block)
                                 std::swap_ranges(&b[even], &b[even + block], &a[even + block]);
                             merge(wave.v[first], a, wave.lanes, exec);
                             merge(wave.v[second], b, wave.lanes, exec);
                         }),
        text);
    instruction->note(text.operand(0), Use::read);
    instruction->note(text.operand(1), Use::write);
    instruction->traits.lane_swap = true;
    return instruction;
}

Decoded swap_registers(Text& text) {
    const unsigned first = text.vector(0), second = text.vector(1);
    const u32 bits = text.mnemonic == "v_swap_b16" ? 0xffff : ~0U;
    const unsigned first_shift = text.operand(0).high_half ? 16 : 0;
    const unsigned second_shift = text.operand(1).high_half ? 16 : 0;
    Decoded instruction = make_instruction(Category::valu, [=](Wave& wave) {
        for_each_lane(wave.exec(), [&](unsigned lane) {
            const u32 difference =
                (wave.v[first][lane] >> first_shift ^ wave.v[second][lane] >> second_shift) & bits;
            wave.v[first][lane] ^= difference << first_shift;
            wave.v[second][lane] ^= difference << second_shift;
        });
    });
    for (const Operand& operand : text.operands)
        for (const Use::Role role : {Use::read, Use::write}) instruction->note(operand, role);
    return instruction;
}

/// A move whose source (`s`), destination (`d`) or both are offset by M0.
Decoded move_relative(Text& text) {
    const bool offsets_source = text.mnemonic != "v_movreld_b32",
               offsets_result = text.mnemonic != "v_movrels_b32";
    const unsigned to = text.vector(0);
    const Operand& source = text.operand(1);
    const bool in_vector = source.is_vector();
    const unsigned from = source.index;
    const Uniform uniform = in_vector ? Uniform{} : Uniform(source, Type::u32);
    Decoded instruction = make_instruction(Category::valu, [=](Wave& wave) {
        const u64 offset = wave.s[sreg::m0];
        // As in hardware, a read past the registers gives the first and a write has no effect.
        const u64 read = from + (offsets_source ? offset : 0),
                  written = to + (offsets_result ? offset : 0);
        Row value = wave.v[read < first_agpr ? read : 0];
        if (!in_vector) generate(value, wave.lanes, [&](unsigned) { return uniform.read(wave); });
        if (written < first_agpr) merge(wave.v[written], value, wave.lanes, wave.exec());
    });
    if (!offsets_source) instruction->note(source, Use::read);
    if (!offsets_result) instruction->note(text.operand(0), Use::write);
    return instruction;
}

Decoded idle_valu(Text&) {
    return make_instruction(Category::valu, [](Wave&) {});
}

} // namespace

Decoded decode_cross_lane(Text& text) {
    static constexpr std::pair<std::string_view, Decoded (*)(Text&)> table[] = {
        {"v_readlane_b32 v_readfirstlane_b32", read_lane},
        {"v_writelane_b32", write_lane},
        {"v_permlane16_b32 v_permlanex16_b32 v_permlane16_var_b32 v_permlanex16_var_b32",
         permute_rows},
        {"v_permlane16_swap_b32 v_permlane32_swap_b32", swap_blocks},
        {"v_swap_b32 v_swap_b16", swap_registers},
        {"v_movrels_b32 v_movreld_b32 v_movrelsd_b32", move_relative},
        // A wave of 32 has no other half to trade with.
        {"v_nop v_permlane64_b32", idle_valu}};
    for (const auto& [spellings, decoder] : table)
        if (is_one_of(text.mnemonic, spellings)) return decoder(text);
    return nullptr;
}

} // namespace ck_emu::engine
