#include "engine/isa/vector.hpp"

#include "engine/lanes_where.hpp"

#include <algorithm>

namespace ck_emu::engine {
namespace {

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

/// Gives each lane a source that is not in vector registers.
[[gnu::always_inline]] inline void spread(const Wave& wave, const Source& source,
                                          std::array<Row, 2>& to, unsigned lanes) {
    const u64 value = source.uniform.read(wave);
    if (source.type == Type::mask)
        return generate(to[0], lanes, [&](unsigned i) { return lane_bits(value, i); });
    generate(to[0], lanes, [&](unsigned) { return static_cast<u32>(value); });
    if (is_wide(source.type))
        generate(to[1], lanes, [&](unsigned) { return static_cast<u32>(value >> 32); });
}

} // namespace

void VectorOperation::prepare() {
    for (Source& source : sources) source.is_plain = !source.is_modified();
    const Destination& to = destination;
    destination.is_plain = operation.result != Type::none && to.in_vector && to.part.width == 32 &&
                           !to.clamps && to.factor == 1;
    shortcut = find_shortcut();
    if (dpp != nullptr) sources[0].is_plain = false;
}

Shortcut VectorOperation::find_shortcut() const {
    Shortcut found{.kernel = operation.kernel, .dpp = dpp, .result = destination.index};
    if (!destination.is_plain || operation.has_flag ||
        operation.source_count > found.sources.size() ||
        (dpp != nullptr &&
         (!dpp->writes_all_lanes() || !sources[0].in_vector || is_wide(sources[0].type))))
        return {};
    for (unsigned n = 0; n < operation.source_count; ++n) {
        const Source& source = sources[n];
        if (!source.is_plain || source.type == Type::mask) return {};
        found.sources[n] =
            source.in_vector ? source.index : Wave::first_spare_row + found.uniform_count;
        if (source.in_vector) continue;
        for (unsigned word = 0; word < (is_wide(source.type) ? 2 : 1); ++word) {
            if (found.uniform_count == found.uniforms.size()) return {};
            found.uniforms[found.uniform_count++] = source.uniform.word(word);
        }
    }
    return found;
}

bool VectorOperation::depends_on(const VectorOperation& earlier) const {
    for (const Source& source : sources)
        if (source.in_vector && source.index == earlier.destination.index) return true;
    return false;
}

const Row* VectorOperation::fetch(const Wave& wave, unsigned n, std::array<Row, 2>& copy,
                                  u64& lanes) const {
    const Source& source = sources[n];
    const unsigned top = is_wide(source.type) ? 1 : 0;
    const Row* from = copy.data();
    if (source.type == Type::lane) return from;
    if (source.in_vector)
        from = &wave.v[indexed(wave, source.index, source.type, n)];
    else
        spread(wave, source, copy, wave.lanes);
    if (source.in_vector && n == 0 && dpp != nullptr) {
        for (unsigned word = 0; word <= top; ++word)
            lanes = dpp->apply(from[word], copy[word], wave.lanes, wave.exec());
        from = copy.data();
    }
    if (source.is_modified()) {
        if (top == 1) copy[0] = from[0];
        modify(source, from[top], copy[top], wave.lanes);
        from = copy.data();
    }
    if (wave.flushes_f32() && source.type == Type::f32) {
        flush(*from, copy[0], wave.lanes);
        from = copy.data();
    }
    return from;
}

void VectorOperation::compute(Wave& wave, Output& output, bool may_write) const {
    const bool usual_mode = wave.in_usual_mode();
    std::array<std::array<Row, 2>, max_sources> copies;
    Rows rows;
    rows.lanes = wave.lanes;
    output.lanes = wave.exec();
    for (unsigned n = 0, count = operation.source_count; n < count; ++n) {
        const Source& source = sources[n];
        if (!source.is_plain || !usual_mode) {
            rows.in[n] = fetch(wave, n, copies[n], output.lanes)->lane;
        } else if (source.in_vector) {
            rows.in[n] = wave.v[source.index].lane;
        } else {
            spread(wave, source, copies[n], wave.lanes);
            rows.in[n] = copies[n][0].lane;
        }
    }
    output.written =
        may_write && destination.is_plain && usual_mode && output.lanes == wave.all_lanes;
    rows.out = output.written ? wave.v[destination.index].lane : output.value[0].lane;
    rows.flag = output.flag.lane;
    operation.kernel(rows);
}

[[gnu::flatten]] void VectorOperation::execute_in_full(Wave& wave) const {
    Output output;
    compute(wave, output, true);
    if (!output.written || operation.has_flag) commit(wave, output);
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
    if (operation.has_flag) {
        const u64 mask = lanes_where(wave.lanes, [&](unsigned i) { return output.flag[i]; });
        if (flag_to_scc) wave.s[sreg::scc] = mask & 1;
        flag.write(wave, mask & output.lanes);
        if (flag_to_exec) wave.set_exec(mask & output.lanes);
    }
    if (!output.written && operation.result != Type::none) write_result(wave, output);
}

void VectorOperation::write_result(Wave& wave, Output& output) const {
    const unsigned lanes = wave.lanes;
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
