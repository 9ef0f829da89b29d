// Branches, waits, barriers, messages and hardware registers.
#include "engine/machine/workgroup.hpp"

namespace ck_emu::engine {
namespace {

u32 immediate(const Text& text) { return text.word & 0xffff; }
u64 following(const Wave& wave) { return wave.current->pc + wave.current->bytes; }

Decoded with_flow(Flow flow, Decoded instruction) {
    instruction->flow = flow;
    return instruction;
}

bool always(const Wave&) { return true; }

template <bool (*condition)(const Wave&), bool expected>
Decoded branch(Text& text) {
    const i64 offset = 4 * sign_extend(text.word, 16);
    Decoded instruction = make_instruction(Category::salu, [=](Wave& wave) {
        wave.jump(following(wave) + (condition(wave) == expected ? offset : 0));
    });
    instruction->target_offset = offset;
    return with_flow(condition == always ? Flow::jump : Flow::branch, std::move(instruction));
}
bool scc_set(const Wave& wave) { return wave.s[sreg::scc] != 0; }
bool vcc_set(const Wave& wave) { return wave.vcc() != 0; }
bool exec_set(const Wave& wave) { return wave.exec() != 0; }

/// Saves the address of the next instruction, jumps, or both.
Decoded call(Text& text) {
    const bool saves = text.mnemonic != "s_setpc_b64", jumps = text.mnemonic != "s_getpc_b64";
    const bool relative = text.mnemonic == "s_call_b64";
    const Operand link = saves ? text.operand(0) : Operand{};
    const Operand target = relative ? Operand::constant(4 * sign_extend(text.word, 16))
                           : jumps  ? text.operand(saves ? 1 : 0)
                                    : Operand{};
    Decoded instruction =
        make_instruction(Category::salu, [=, link = Uniform(link, Type::u64),
                                          target = Uniform(target, Type::u64)](Wave& wave) {
            const u64 destination = target.read(wave) + (relative ? following(wave) : 0);
            link.write(wave, following(wave));
            if (jumps) wave.jump(destination);
        });
    instruction->note(link, Use::write);
    instruction->note(target, Use::read);
    instruction->flow = !jumps ? Flow::onward : saves ? Flow::call : Flow::jump;
    instruction->traits.reads_pc = !jumps;
    if (relative) instruction->target_offset = target.integer;
    return instruction;
}

/// How many operations may remain in flight.
struct Counts {
    static constexpr unsigned any = 63;
    unsigned memory = any, lds = any, scalar = any, stores = any;
};

Counts wait_counts(const Text& text) {
    const u32 n = immediate(text);
    const auto bits = [&](unsigned first, unsigned count) {
        return static_cast<unsigned>(field(n, first, count));
    };
    const std::string& name = text.mnemonic;
    if (name == "s_waitcnt" && text.arch >= Arch::gfx1100)
        return {bits(10, 6), bits(4, 6), bits(4, 6)};
    if (name == "s_waitcnt") {
        // On CDNA this counter stops at 15, so a wait for 15 is no wait.
        const unsigned shared = !is_cdna(text.arch) ? bits(8, 6)
                                : bits(8, 4) == 15  ? Counts::any
                                                    : bits(8, 4);
        return {bits(0, 4) | bits(14, 2) << 4, shared, shared};
    }
    if (name == "s_wait_loadcnt" || name == "s_waitcnt_vmcnt") return {.memory = n};
    if (name == "s_waitcnt_lgkmcnt") return {.lds = n, .scalar = n};
    if (name == "s_wait_dscnt") return {.lds = n};
    if (name == "s_wait_kmcnt") return {.scalar = n};
    if (name == "s_wait_loadcnt_dscnt") return {.memory = bits(8, 6), .lds = bits(0, 6)};
    if (name == "s_wait_storecnt" || name == "s_waitcnt_vscnt") return {.stores = n};
    if (name == "s_wait_storecnt_dscnt") return {.lds = bits(0, 6), .stores = bits(8, 6)};
    if (name == "s_wait_idle") return {0, 0, 0, 0};
    return {};
}

Decoded wait(Text& text) {
    if (!text.operands.empty() && text.operand(0).is_scalar())
        throw Unsupported{"a wait count in a register"};
    return make_instruction(Category::wait, [counts = wait_counts(text)](Wave& wave) {
        wave.in_flight.wait(Queue::memory, counts.memory);
        wave.in_flight.wait(Queue::unordered_memory, counts.memory);
        wave.in_flight.wait(Queue::stores, counts.stores);
        wave.in_flight.wait(Queue::lds, counts.lds);
        wave.in_flight.wait(Queue::scalar, counts.scalar);
    });
}

Decoded barrier(Text& text) {
    const bool signals = text.mnemonic != "s_barrier_wait",
               waits = text.mnemonic != "s_barrier_signal";
    if (signals != waits &&
        (text.operand(0).is_scalar() || static_cast<i16>(text.operand(0).integer) != -1))
        throw Unsupported{"any barrier but the workgroup's (-1)"};
    return make_instruction(Category::barrier, [=](Wave& wave) {
        if (signals) wave.group.signal_barrier(wave);
        if (waits) wave.group.wait_at_barrier(wave);
    });
}

Decoded end_program(Text&) {
    return with_flow(Flow::end,
                     make_instruction(Category::salu, [](Wave& wave) { wave.group.end(wave); }));
}

Decoded trap(Text& text) {
    constexpr u32 debugger_trap = 3; // Without a debugger it is ignored.
    if (immediate(text) == debugger_trap) return make_instruction(Category::salu, [](Wave&) {});
    return with_flow(Flow::end, make_instruction(Category::salu, [](Wave& wave) {
                         wave.group.dispatch.halt(Result::Status::trapped);
                         throw Stop{};
                     }));
}

Decoded sleep(Text&) {
    return make_instruction(Category::nop, [](Wave& wave) {
        wave.group.dispatch.host.service_hostcalls();
        wave.polled = true;
        wave.yield();
    });
}

Decoded send_message(Text& text) {
    constexpr u32 interrupt = 1, release_registers = 3;
    const u32 message = immediate(text) & 0xff;
    if (message != interrupt && message != release_registers) throw Unsupported{"this message"};
    return make_instruction(Category::salu, [=](Wave& wave) {
        if (message == interrupt) wave.group.dispatch.host.service_hostcalls();
    });
}

/// The emulator's only time is its count of instructions.
u64 clock(const Wave& wave) { return wave.group.instructions(); }

Decoded read_clock(Text& text) {
    constexpr u32 get_doorbell = 128, get_realtime = 131;
    const u32 message = text.mnemonic.starts_with("s_sendmsg") ? text.word & 0xff : get_realtime;
    if (message != get_doorbell && message != get_realtime) throw Unsupported{"this message"};
    return make_instruction(Category::salu,
                            [=, to = Uniform(text.operand(0), Type::u64)](Wave& wave) {
                                to.write(wave, message == get_realtime ? clock(wave) : 0);
                            });
}

struct HardwareField {
    static constexpr unsigned mode = 1;
    explicit HardwareField(const Text& text)
        : id(field(text.word, 0, 6)), first(field(text.word, 6, 5)),
          count(field(text.word, 11, 5) + 1) {}
    unsigned id, first, count;
};

Decoded get_register(Text& text) {
    const HardwareField hardware(text);
    const bool rdna = !is_cdna(text.arch), is_clock = rdna && hardware.id == 29;
    // Every wave is on unit 0 of chiplet 0, and the clock's high word stays 0.
    const bool is_zero = rdna ? hardware.id == 23 || hardware.id == 24 || hardware.id == 30
                              : hardware.id == 4 || hardware.id == 20;
    if (hardware.id != HardwareField::mode && !is_clock && !is_zero)
        throw Unsupported{"this hardware register"};
    Decoded instruction =
        make_instruction(Category::salu, [=, to = Uniform(text.operand(0), Type::u32)](Wave& wave) {
            to.write(wave, field(is_zero    ? 0
                                 : is_clock ? clock(wave)
                                            : wave.mode,
                                 hardware.first, hardware.count));
        });
    instruction->note(text.operand(0), Use::write);
    return instruction;
}

Decoded change_mode(unsigned first, unsigned count, const Operand& operand) {
    const u32 mask = low_bits(count) << first;
    Decoded instruction =
        make_instruction(Category::salu, [=, value = Uniform(operand, Type::u32)](Wave& wave) {
            wave.set_mode((wave.mode & ~mask) | (value.read(wave) << first & mask));
        });
    instruction->note(operand, Use::read);
    return instruction;
}

template <Category category>
Decoded no_effect(Text&) {
    return make_instruction(category, [](Wave&) {});
}

Decoded set_register(Text& text) {
    const HardwareField hardware(text);
    // The base of flat scratch: the emulator supplies it.
    if (!is_cdna(text.arch) && (hardware.id == 20 || hardware.id == 21))
        return no_effect<Category::salu>(text);
    if (hardware.id != HardwareField::mode) throw Unsupported{"this hardware register"};
    return change_mode(hardware.first, hardware.count, text.operand(text.operands.size() - 1));
}

Decoded set_mode(Text& text) {
    return change_mode(text.mnemonic == "s_round_mode" ? 0 : 4, 4,
                       Operand::constant(immediate(text)));
}

/// Sets the mode's skip bit to the bit of the first operand that the second names.
Decoded set_vector_skip(Text& text) {
    Decoded instruction =
        make_instruction(Category::salu, [bits = Uniform(text.operand(0), Type::u32),
                                          index = Uniform(text.operand(1), Type::u32)](Wave& wave) {
            wave.mode &= ~Wave::vector_skip;
            if (bit(bits.read(wave), index.read(wave) % 32)) wave.mode |= Wave::vector_skip;
        });
    for (const Operand& operand : text.operands) instruction->note(operand, Use::read);
    return instruction;
}

Decoded index_registers(Text& text) {
    const bool on = text.mnemonic == "s_set_gpr_idx_on";
    if (text.mnemonic == "s_set_gpr_idx_off")
        return make_instruction(Category::salu, [](Wave& wave) { wave.indexed_operands = 0; });
    const u32 operands = field(text.word, 8, 4);
    Decoded instruction = make_instruction(
        Category::salu, [=, index = Uniform(text.operand(0), Type::u32)](Wave& wave) {
            if (on) wave.indexed_operands = operands;
            wave.s[sreg::m0] = (wave.s[sreg::m0] & 0xffff0f00) | (index.read(wave) & 0xff) |
                               wave.indexed_operands << 12;
        });
    instruction->note(text.operand(0), Use::read);
    return instruction;
}

Decoded nop(Text& text) {
    Decoded instruction = no_effect<Category::nop>(text);
    instruction->wait_states = field(text.word, 0, 4) + 1;
    return instruction;
}

constexpr std::pair<std::string_view, Decoded (*)(Text&)> decoders[] = {
    {"s_waitcnt s_waitcnt_vmcnt s_waitcnt_lgkmcnt s_waitcnt_vscnt s_waitcnt_expcnt s_wait_loadcnt "
     "s_wait_storecnt s_wait_dscnt s_wait_kmcnt s_wait_loadcnt_dscnt s_wait_storecnt_dscnt "
     "s_wait_idle s_wait_expcnt s_wait_samplecnt s_wait_bvhcnt",
     wait},
    {"s_nop", nop},
    {"s_delay_alu s_wait_alu s_waitcnt_depctr s_clause s_inst_prefetch "
     "s_set_inst_prefetch_distance",
     no_effect<Category::nop>},
    {"s_branch", branch<always, true>},
    {"s_cbranch_scc0", branch<scc_set, false>},
    {"s_cbranch_scc1", branch<scc_set, true>},
    {"s_cbranch_vccz", branch<vcc_set, false>},
    {"s_cbranch_vccnz", branch<vcc_set, true>},
    {"s_cbranch_execz", branch<exec_set, false>},
    {"s_cbranch_execnz", branch<exec_set, true>},
    {"s_getpc_b64 s_setpc_b64 s_swappc_b64 s_call_b64", call},
    {"s_barrier s_barrier_signal s_barrier_wait", barrier},
    {"s_endpgm", end_program},
    {"s_trap", trap},
    {"s_sleep s_sleep_var", sleep},
    {"s_sendmsg", send_message},
    {"s_memtime s_memrealtime s_sendmsg_rtn_b32 s_sendmsg_rtn_b64", read_clock},
    {"s_getreg_b32", get_register},
    {"s_setreg_b32 s_setreg_imm32_b32", set_register},
    {"s_round_mode s_denorm_mode", set_mode},
    {"s_setvskip", set_vector_skip},
    {"s_set_gpr_idx_on s_set_gpr_idx_off s_set_gpr_idx_idx", index_registers},
    {"s_setprio s_wakeup s_icache_inv s_dcache_inv s_dcache_inv_vol s_dcache_wb s_dcache_wb_vol "
     "s_gl1_inv s_incperflevel s_decperflevel s_ttracedata s_ttracedata_imm s_prefetch_data "
     "s_prefetch_data_pc_rel s_prefetch_inst s_prefetch_inst_pc_rel s_buffer_prefetch_data",
     no_effect<Category::salu>}};

} // namespace

Decoded decode_control(Text& text) {
    for (const auto& [spellings, decoder] : decoders) {
        if (!is_one_of(text.mnemonic, spellings)) continue;
        text.take_all(); // These instructions' fields are read from the encoding.
        return decoder(text);
    }
    return nullptr;
}

} // namespace ck_emu::engine
