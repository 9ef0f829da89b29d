#include "estimate/operation.hpp"

#include <charconv>

namespace ck_emu::estimate {
namespace {

using Kind = Operation::Kind;
using Names = std::initializer_list<std::string_view>;

bool has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

bool starts_with_any(std::string_view text, Names prefixes) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

/// The number that follows `label`, in decimal or after `0x`.
std::optional<unsigned> number_after(std::string_view text, std::string_view label) {
    const std::size_t at = text.find(label);
    if (at == text.npos) return std::nullopt;
    text.remove_prefix(at + label.size());
    const bool is_hex = text.starts_with("0x");
    unsigned number = 0;
    std::from_chars(text.begin() + (is_hex ? 2 : 0), text.end(), number, is_hex ? 16 : 10);
    return number;
}

Kind vector_kind(std::string_view name) {
    if (starts_with_any(name, {"v_exp", "v_log", "v_rcp", "v_rsq", "v_sqrt", "v_sin", "v_cos"}))
        return Kind::transcendental;
    // This is published for packed fp32, and assumed for the others.
    if (starts_with_any(name, {"v_pk_", "v_dot", "v_cvt_pk_fp8_f32", "v_cvt_pk_bf8_f32"}))
        return Kind::packed;
    if (starts_with_any(name, {"v_mul_lo_u32", "v_mul_hi_u32 ", "v_mul_hi_i32 ", "v_mad_u64_u32",
                               "v_mad_i64_i32"}))
        return Kind::multiply;
    return Kind::vector;
}

void classify_lds(Operation& operation, std::string_view name) {
    const unsigned each = has(name, "b128")                          ? 4
                          : has(name, "b96")                         ? 3
                          : name.ends_with("64") || has(name, "b64") ? 2
                                                                     : 1;
    const unsigned words = each * (starts_with_any(name, {"ds_read2", "ds_write2"}) ? 2 : 1);
    const bool reads = name.starts_with("ds_read");
    operation.kind = Kind::lds;
    if (reads || has(name, "_rtn") || has(name, "permute") || has(name, "swizzle"))
        operation.words_in = words;
    if (!reads) operation.words_out = words;
}

void classify_memory(Operation& operation, std::string_view name, std::string_view text) {
    const unsigned words = name.ends_with("f64") ? 2 : number_after(name, "x").value_or(1);
    operation.kind = has(name, "atomic") ? Kind::atomic
                     : has(name, "load") ? Kind::load
                                         : Kind::store; // A cache's write-back is an empty store.
    // The x of `max` and `xor` is followed by no number.
    (operation.kind == Kind::load ? operation.words_in : operation.words_out) = std::max(words, 1U);
    operation.to_lds = has(text, "lds");
    operation.in_scratch = name.starts_with("scratch_");
}

void classify_scalar(Operation& operation, std::string_view name, std::string_view text) {
    if (name == "s_waitcnt") {
        operation.kind = Kind::wait;
        operation.memory_count = number_after(text, "vmcnt(").value_or(most_memory_operations);
        operation.lds_count = number_after(text, "lgkmcnt(").value_or(most_lds_operations);
    } else if (name == "s_barrier") {
        operation.kind = Kind::barrier;
    } else if (name == "s_nop" || name == "s_sleep") {
        // A wait state is one issue slot, and a sleep counts in units of 64 cycles.
        const unsigned count = number_after(text, " ").value_or(0);
        operation.kind = Kind::nop;
        operation.cycles = name == "s_nop" ? 4 * (count % 16 + 1) : 4 + 64 * (count % 128);
    } else if (name == "s_setprio") {
        operation.kind = Kind::set_priority;
        operation.priority = number_after(text, " ").value_or(0) % 4;
    } else if (starts_with_any(name, {"s_branch", "s_cbranch", "s_setpc", "s_swappc", "s_call"})) {
        operation.kind = Kind::branch;
    } else if (starts_with_any(name, {"s_load", "s_store", "s_buffer", "s_atomic", "s_mem"})) {
        operation.kind = Kind::scalar_memory;
    }
}

} // namespace

Operation classify(const Program& program, std::uint64_t pc) {
    const Program::Description instruction = program.describe(pc);
    const std::string_view text = instruction.text, name = text.substr(0, text.find(' '));
    Operation operation{.pc = pc, .bytes = instruction.bytes};
    if (instruction.matrix_cycles != 0) {
        operation.kind = Kind::matrix;
        operation.cycles = instruction.matrix_cycles;
        operation.uses_vector = name.ends_with("_f32");
    } else if (name.starts_with("v_")) {
        operation.kind = vector_kind(text);
    } else if (name.starts_with("ds_")) {
        classify_lds(operation, name);
    } else if (name.starts_with("s_")) {
        classify_scalar(operation, name, text);
    } else {
        classify_memory(operation, name, text);
    }
    return operation;
}

} // namespace ck_emu::estimate
