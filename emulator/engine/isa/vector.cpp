#include "engine/isa/vector.hpp"

#include <immintrin.h>

#include <algorithm>

namespace ck_emu::engine {
namespace {

u64 gather_flags(const Row& flags, unsigned lanes) {
    u64 mask = 0;
    for (unsigned i = 0; i < lanes; i += 8)
        mask |= static_cast<u64>(_mm256_movemask_ps(load<__m256>(&flags[i]))) << i;
    return mask;
}

/// The register that an operand names, once M0 is added where `s_set_gpr_idx_on` asks for it.
unsigned indexed(const Wave& wave, unsigned index, Type type, unsigned operand) {
    if (!bit(wave.indexed_operands, operand)) return index;
    index += wave.s[sreg::m0] & 0xff;
    if (index + (is_wide(type) ? 2 : 1) > vector_registers)
        wave.stop(FindingKind::out_of_bounds, "an indexed register does not exist");
    return index;
}

void modify(const Source& source, const Row& from, Row& to, unsigned lanes) {
    const u32 kept = ~source.cleared, flipped = source.flipped;
    const unsigned shift = source.part.shift, spare = 32 - source.part.width;
    const auto apply = [&](auto select) {
        generate(to, lanes, [&](unsigned i) { return (select(from[i]) & kept) ^ flipped; });
    };
    if (source.widens_f16)
        apply([&](u32 x) { return as_bits(from_f16(x >> shift)); });
    else if (source.part.is_signed)
        apply([&](u32 x) {
            return static_cast<u32>(static_cast<i32>(x >> shift << spare) >> spare);
        });
    else if (const unsigned low = source.low_shift, high = source.high_shift;
             low != 0 || high != 16)
        apply([&](u32 x) { return (x >> low & 0xffff) | x >> high << 16; });
    else
        apply([&](u32 x) { return x >> shift << spare >> spare; });
}

void flush(const Row& from, Row& to, unsigned lanes) {
    generate(to, lanes, [&](unsigned i) { return as_bits(flush_subnormal(as_float(from[i]))); });
}

} // namespace

void VectorOperation::prepare() {
    for (Source& source : sources) source.is_plain = source.in_vector && !source.is_modified();
    const Destination& to = destination;
    destination.is_plain = operation.result != Type::none && to.in_vector && to.part.width == 32 &&
                           !to.clamps && to.factor == 1;
    const auto is_plain_word = [](const Source& from) {
        return from.is_plain && !is_wide(from.type);
    };
    if (to.is_plain && !is_wide(operation.result) && !operation.has_flag &&
        operation.source_count <= shortcut.sources.size() &&
        std::all_of(sources.begin(), sources.begin() + operation.source_count, is_plain_word) &&
        (dpp == nullptr || dpp->writes_all_lanes()))
        shortcut = {operation.kernel,
                    dpp,
                    {sources[0].index, sources[1].index, sources[2].index},
                    to.index};
    if (dpp != nullptr) sources[0].is_plain = false;
}

bool VectorOperation::depends_on(const VectorOperation& earlier) const {
    for (const Source& source : sources)
        if (source.in_vector && source.index == earlier.destination.index) return true;
    return false;
}

void VectorOperation::compute(Wave& wave, Output& output, bool may_write) const {
    const unsigned lanes = wave.lanes;
    const bool flushes = wave.flushes_f32(), usual_mode = wave.in_usual_mode();
    std::array<std::array<Row, 2>, max_sources> copies;
    Rows rows;
    output.lanes = wave.exec();
    for (unsigned n = 0; n < operation.source_count; ++n) {
        const Source& source = sources[n];
        if (source.is_plain && usual_mode) {
            rows.in[n] = {wave.v[source.index].lane, wave.v[source.index].lane + max_lanes};
            continue;
        }
        if (source.type == Type::lane) continue;
        const unsigned top = is_wide(source.type) ? 1 : 0;
        std::array<Row, 2>& copy = copies[n];
        std::array<const Row*, 2> from = {&copy[0], &copy[1]};
        if (source.in_vector) {
            const Row* registers = &wave.v[indexed(wave, source.index, source.type, n)];
            for (unsigned word = 0; word <= top; ++word) {
                if (n == 0 && dpp)
                    output.lanes = dpp->apply(registers[word], copy[word], lanes, wave.exec());
                else
                    from[word] = &registers[word];
            }
        } else if (const u64 value = source.uniform.read(wave); source.type == Type::mask) {
            generate(copy[0], lanes, [&](unsigned i) { return lane_bits(value, i); });
        } else {
            generate(copy[0], lanes, [&](unsigned) { return static_cast<u32>(value); });
            if (top == 1)
                generate(copy[1], lanes, [&](unsigned) { return static_cast<u32>(value >> 32); });
        }
        if (source.is_modified()) {
            modify(source, *from[top], copy[top], lanes);
            from[top] = &copy[top];
        }
        if (flushes && source.type == Type::f32) {
            flush(*from[0], copy[0], lanes);
            from[0] = &copy[0];
        }
        rows.in[n] = {from[0]->lane, from[1]->lane};
    }
    output.written =
        may_write && destination.is_plain && usual_mode && output.lanes == wave.all_lanes;
    Row* to = output.written ? &wave.v[destination.index] : output.value.data();
    rows.out = {to->lane, to->lane + max_lanes};
    rows.flag = output.flag.lane;
    rows.lanes = lanes;
    operation.kernel(rows);
}

void VectorOperation::apply_output_modifiers(const Wave& wave, Output& output) const {
    Row& low = output.value[0];
    Row& high = output.value[1];
    const auto adjust = [&](auto value) -> decltype(value) {
        value *= destination.factor;
        return !destination.clamps ? value : value > 1 ? 1 : value > 0 ? value : 0;
    };
    if (operation.result == Type::f32) {
        generate(low, wave.lanes, [&](unsigned i) { return as_bits(adjust(as_float(low[i]))); });
    } else if (operation.result == Type::f16) {
        generate(low, wave.lanes, [&](unsigned i) { return to_f16(adjust(from_f16(low[i]))); });
    } else {
        for (unsigned i = 0; i < wave.lanes; ++i) {
            const auto bits =
                std::bit_cast<u64>(adjust(std::bit_cast<double>(join(low[i], high[i]))));
            low[i] = static_cast<u32>(bits);
            high[i] = bits >> 32;
        }
    }
}

void VectorOperation::commit(Wave& wave, Output& output) const {
    const unsigned lanes = wave.lanes;
    if (operation.has_flag) {
        const u64 mask = gather_flags(output.flag, lanes);
        if (flag_to_scc) wave.s[sreg::scc] = mask & 1;
        flag.write(wave, mask & output.lanes);
        if (flag_to_exec) wave.set_exec(mask & output.lanes);
    }
    if (output.written || operation.result == Type::none) return;

    const Destination& to = destination;
    Row& low = output.value[0];
    if (to.clamps || to.factor != 1) apply_output_modifiers(wave, output);
    if (operation.result == Type::f32 && wave.flushes_f32()) flush(low, low, lanes);
    if (!to.in_vector) return to.uniform.write(wave, low[0]);
    const unsigned shift = to.part.shift, spare = 32 - to.part.width;
    if (to.part.is_signed)
        generate(low, lanes, [&](unsigned i) {
            return static_cast<u32>(static_cast<i32>(low[i] << spare) >> spare) << shift;
        });
    else if (spare != 0)
        generate(low, lanes, [&](unsigned i) { return low[i] << spare >> spare << shift; });
    const unsigned index = indexed(wave, to.index, operation.result, 3);
    merge(wave.v[index], low, lanes, output.lanes, to.keeps_rest ? to.part.mask() : ~0U);
    if (is_wide(operation.result)) merge(wave.v[index + 1], output.value[1], lanes, output.lanes);
}

} // namespace ck_emu::engine
