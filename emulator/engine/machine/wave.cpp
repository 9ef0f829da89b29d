#include "engine/machine/wave.hpp"

#include "engine/decode/code.hpp"
#include "engine/machine/workgroup.hpp"
#include "engine/spares.hpp"

namespace ck_emu::engine {
namespace {

constexpr std::align_val_t wave_alignment{alignof(Wave)};

Spares& spare_waves() {
    static auto& spares = *new Spares(256);
    return spares;
}

} // namespace

void* Wave::operator new(std::size_t bytes) {
    void* const spare = spare_waves().take();
    return spare != nullptr ? spare : ::operator new(bytes, wave_alignment);
}

void Wave::operator delete(void* wave) {
    if (!spare_waves().keep(wave)) ::operator delete(wave, wave_alignment);
}

Wave::Wave(Workgroup& group, unsigned index)
    : group(group), options(group.dispatch.options), arch(group.dispatch.arch), index(index),
      lanes(wave_size(arch)), all_lanes(low_bits(lanes)), in_flight(*this),
      scratch(std::size_t{group.dispatch.scratch_bytes} * lanes, 0xff) {}

void Wave::run(u64 budget) {
    const bool check_waits = options.checks.missing_wait, check_hazards = options.checks.hazard;
    Listener* const listener = group.listener.get();
    auto& mix = group.counters.instructions;
    for (turn_ends_at_ = executed + budget; executed < turn_ends_at_; ++executed) {
        if (next == nullptr) jump(current->pc + current->bytes);
        const Instruction& instruction = *next;
        current = &instruction;
        next = instruction.next;
        // An unrolled loop's decoded instructions overflow the cache.
        if (next != nullptr) prefetch(address_of(next), 192);
        if ((mode & vector_skip) != 0 && is_vector(instruction.category)) [[unlikely]]
            continue;
        ++mix[static_cast<unsigned>(instruction.category)];
        if (check_waits) in_flight.check(instruction);
        if (check_hazards)
            path.extend(arch, instruction, [&](const Hazard& hazard) {
                report(FindingKind::hazard, [&] { return hazard.message(group.dispatch); });
            });
        if (listener != nullptr) [[unlikely]]
            listener->executes(index, instruction.pc);
        instruction.execute(*this);
    }
}

void Wave::jump(u64 pc) {
    next = group.dispatch.code.at(pc);
    if (next == nullptr)
        stop(FindingKind::out_of_bounds,
             "execution continues at " + hex(pc) + ", outside the code");
}

void Wave::set_mode(u32 value) {
    if (field(value, 0, 4) != 0)
        stop(FindingKind::unsupported, "the emulator models no rounding mode but nearest-even");
    if (bit(value, 23))
        stop(FindingKind::unsupported, "the emulator does not model the mode bit FP16_OVFL");
    mode = value;
}

bool Wave::wants(FindingKind kind) const { return group.dispatch.wants(kind, current->pc); }

void Wave::record(FindingKind kind, const std::string& message) const {
    group.dispatch.record(kind, message, group.id, index, current);
}

void Wave::stop(FindingKind kind, const std::string& message) const {
    const Result::Status reason = kind == FindingKind::out_of_bounds ? Result::Status::out_of_bounds
                                  : kind == FindingKind::deadlock    ? Result::Status::deadlock
                                                                     : Result::Status::unsupported;
    if (group.dispatch.halt(reason)) record(kind, message);
    throw Stop{};
}

std::string Wave::describe(const Instruction& instruction) const {
    return group.dispatch.describe(instruction);
}

std::string register_name(unsigned number) {
    if (number >= sreg::count + first_agpr)
        return "a" + std::to_string(number - sreg::count - first_agpr);
    if (number >= sreg::count) return "v" + std::to_string(number - sreg::count);
    if (number == sreg::m0) return "m0";
    if (number / 2 == sreg::vcc / 2) return "vcc";
    return "s" + std::to_string(number);
}

} // namespace ck_emu::engine
