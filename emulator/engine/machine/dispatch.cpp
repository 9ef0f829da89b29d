#include "engine/machine/dispatch.hpp"

#include "engine/decode/code.hpp"
#include "engine/machine/workgroup.hpp"

#include <algorithm>

namespace ck_emu::engine {
namespace {

/// Bits of the descriptor's `properties`. The first seven ask for user SGPRs, in this order.
enum Property : u8 {
    scratch_descriptor,
    dispatch_pointer,
    queue_pointer,
    kernarg_pointer,
    dispatch_id,
    flat_scratch_init,
    scratch_size,
    wave32 = 10,
    dynamic_stack = 11
};

/// An unrolled loop repeats one mistake many times.
constexpr std::size_t max_findings_of_a_kind = 8;
/// The hardware's limit for a wave is 8 MiB.
constexpr u32 max_scratch_bytes = 256 * 1024;
/// With preloaded arguments, execution starts after a prologue that would load them.
constexpr u64 preload_prologue_bytes = 256;

u32 saturating_add(u32 a, u32 b) { return std::min<u64>(u64{a} + b, ~0U); }

} // namespace

Dispatch::Dispatch(const Launch& launch, const Options& options, Host& host)
    : launch(launch), options(options), host(host), code(launch.program->code()), arch(code.arch()),
      descriptor(load<Descriptor>(pointer_to(launch.descriptor))),
      work_items(launch.block[0] * launch.block[1] * launch.block[2]),
      waves(divide_up(work_items, wave_size(arch))),
      lds_bytes(saturating_add(descriptor.lds_bytes, launch.dynamic_lds_bytes)),
      scratch_bytes(saturating_add(
          descriptor.scratch_bytes,
          bit(descriptor.properties, dynamic_stack) ? launch.dynamic_stack_bytes : 0)),
      constants_(2 + divide_up(launch.arguments.size(), sizeof(Line))) {
    std::ranges::copy(launch.arguments, kernarg());
    // hsa_kernel_dispatch_packet_t
    store<u16>(packet() + 2, 3);
    for (unsigned axis = 0; axis < 3; ++axis) {
        store<u16>(packet() + 4 + 2 * axis, launch.block[axis]);
        store<u32>(packet() + 12 + 4 * axis, launch.block[axis] * launch.grid[axis]);
    }
    store(packet() + 24, scratch_bytes);
    store(packet() + 28, lds_bytes);
    store(packet() + 32, launch.descriptor);
    store(packet() + 40, address_of(kernarg()));
}

std::optional<std::string> Dispatch::obstacle() const {
    if (!is_cdna(arch) && !bit(descriptor.properties, wave32))
        return "the emulator does not model waves of 64 on " + std::string(code.chip().name);
    if (work_items == 0 || work_items > 1024) return "a workgroup must have 1 to 1024 work-items";
    if (lds_bytes > lds_capacity(arch)) return "the kernel needs more LDS than the target has";
    if (scratch_bytes > max_scratch_bytes)
        return "the kernel needs more scratch than the target has";
    const u64 preloaded = field(descriptor.preload, 0, 7), first = field(descriptor.preload, 7, 9);
    if (preloaded > 32 || (first + preloaded + 16) * 4 > constants_.size() * sizeof(Line))
        return "the kernel descriptor preloads arguments that the kernel does not have";
    return std::nullopt;
}

unsigned Dispatch::vector_registers_allocated() const {
    return (field(descriptor.rsrc1, 0, 6) + 1) * 8;
}

void Dispatch::set_scalar_registers(Wave& wave) const {
    wave.s.fill(~0U);
    wave.s[sreg::scc] = wave.s[sreg::exec + 1] = 0;
    unsigned next = 0;
    const auto push = [&](u32 value) { wave.s[next++] = value; };
    const auto push_if = [&](Property property, u64 pair) {
        if (!bit(descriptor.properties, property)) return;
        push(static_cast<u32>(pair));
        push(pair >> 32);
    };
    // Each wave has its own scratch, which starts at 0. Bit 23 of the last word (ADD_TID) is how
    // buffer instructions know this descriptor.
    push_if(scratch_descriptor, 0);
    push_if(scratch_descriptor, join(~0U, 1U << 23));
    push_if(dispatch_pointer, address_of(packet()));
    push_if(queue_pointer, 0);
    push_if(kernarg_pointer, address_of(kernarg()));
    push_if(dispatch_id, 0);
    push_if(flat_scratch_init, 0);
    if (bit(descriptor.properties, scratch_size)) push(scratch_bytes);
    for (unsigned i = 0; i < field(descriptor.preload, 0, 7); ++i)
        push(load<u32>(kernarg() + 4 * (field(descriptor.preload, 7, 9) + i)));

    const std::array<u32, 3>& id = wave.group.id;
    if (arch == Arch::gfx1201) {
        wave.s[sreg::ttmp + 9] = id[0];
        wave.s[sreg::ttmp + 7] = id[1] | id[2] << 16;
        wave.s[sreg::ttmp + 8] = wave.index << 25;
        return;
    }
    next = field(descriptor.rsrc2, 1, 5);
    for (unsigned axis = 0; axis < 3; ++axis)
        if (bit(descriptor.rsrc2, 7 + axis)) push(id[axis]);
    if (bit(descriptor.rsrc2, 10)) push(waves | wave.index << 20 | u32{wave.index == 0} << 31);
    if (bit(descriptor.rsrc2, 0)) push(0); // The wave's scratch offset.
}

void Dispatch::start(Wave& wave) const {
    set_scalar_registers(wave);
    // Fresh registers hold NaNs.
    const unsigned total = vector_registers_allocated();
    const unsigned plain = std::min<unsigned>(
        total, is_cdna(arch) ? (field(descriptor.rsrc3, 0, 6) + 1) * 4 : first_agpr);
    std::memset(&wave.v[0], 0xff, plain * sizeof(Row));
    std::memset(&wave.v[first_agpr], 0xff, std::min(total - plain, first_agpr) * sizeof(Row));

    const unsigned first = wave.index * wave.lanes,
                   active = std::min(wave.lanes, work_items - first);
    const unsigned axes = field(descriptor.rsrc2, 11, 2) + 1;
    u32 x = first % launch.block[0], y = first / launch.block[0] % launch.block[1];
    u32 z = first / launch.block[0] / launch.block[1];
    const bool only_x = axes == 1 && x + active <= launch.block[0];
    if (only_x)
        generate(wave.v[0], wave.lanes, [=](unsigned i) { return i < active ? x + i : ~0U; });
    for (unsigned lane = 0; lane < active && !only_x; ++lane) {
        if (arch == Arch::gfx1030) {
            wave.v[0][lane] = x;
            if (axes > 1) wave.v[1][lane] = y;
            if (axes > 2) wave.v[2][lane] = z;
        } else {
            wave.v[0][lane] = x | (axes > 1 ? y << 10 : 0) | (axes > 2 ? z << 20 : 0);
        }
        if (++x < launch.block[0]) continue;
        x = 0;
        if (++y < launch.block[1]) continue;
        y = 0;
        ++z;
    }
    wave.set_exec(low_bits(active));

    wave.state = Wave::State::ready;
    wave.current = nullptr;
    wave.executed = wave.matrix_cycles = wave.awaited_barrier = 0;
    wave.watched_from = wave.last_change = 0;
    wave.polled = wave.progressed = false;
    wave.indexed_operands = 0;
    wave.path = {};
    const u32 rsrc1 = descriptor.rsrc1;
    wave.set_mode(field(rsrc1, 12, 8) | field(rsrc1, 21, 1) << 8 | field(rsrc1, 23, 1) << 9 |
                  field(rsrc1, 26, 1) << 23);
    wave.jump(entry());
}

u64 Dispatch::entry() const {
    return launch.descriptor + descriptor.entry_offset +
           (field(descriptor.preload, 0, 7) != 0 ? preload_prologue_bytes : 0);
}

Counters Dispatch::resources() const {
    const unsigned groups = code.chip().compute_unit().resident_workgroups(
        waves, vector_registers_allocated(), lds_bytes);
    Counters counters;
    counters.scratch_bytes = descriptor.scratch_bytes;
    counters.lds_bytes = lds_bytes;
    counters.occupancy = divide_up(groups * waves, ComputeUnit::simds);
    return counters;
}

std::optional<Range> Dispatch::find_allocation(u64 address) const {
    if (!is_argument(address)) return host.find_allocation(address);
    return Range{address_of(packet()), address_of(packet()) + constants_.size() * sizeof(Line)};
}

std::array<u32, 3> Dispatch::workgroup_id(u64 number) const {
    const std::array<u32, 3>& grid = launch.grid;
    return {static_cast<u32>(number % grid[0]), static_cast<u32>(number / grid[0] % grid[1]),
            static_cast<u32>(number / grid[0] / grid[1])};
}

std::string Dispatch::describe(const Instruction& instruction) const {
    const std::string line = host.source_line(instruction.pc);
    return "`" + code.text(instruction.pc) + "`" + (line.empty() ? "" : " (" + line + ")");
}

bool Dispatch::is_known(FindingKind kind, u64 pc) const {
    return std::ranges::any_of(findings_,
                               [&](const Finding& f) { return f.kind == kind && f.pc == pc; });
}

bool Dispatch::wants(FindingKind kind, u64 pc) {
    const Options::Checks& on = options.checks;
    const std::array enabled = {on.missing_wait, on.lds_race,   on.global_race, on.out_of_bounds,
                                on.hazard,       on.unportable, true,           true};
    if (!enabled[static_cast<unsigned>(kind)]) return false;
    const std::scoped_lock lock(mutex_);
    const std::size_t count = std::ranges::count(findings_, kind, &Finding::kind);
    return count < max_findings_of_a_kind && !is_known(kind, pc);
}

void Dispatch::record(FindingKind kind, const std::string& message, std::array<u32, 3> workgroup,
                      unsigned wave, const Instruction* instruction) {
    Finding finding{kind, message, launch.kernel, workgroup, wave, 0, {}, {}};
    if (instruction != nullptr) {
        finding.pc = instruction->pc;
        finding.instruction = code.text(finding.pc);
        finding.source_line = host.source_line(finding.pc);
    }
    const std::scoped_lock lock(mutex_);
    if (!is_known(kind, finding.pc)) findings_.push_back(std::move(finding));
}

bool Dispatch::halt(Result::Status reason) {
    Result::Status expected = Result::Status::completed;
    return status_.compare_exchange_strong(expected, reason);
}

} // namespace ck_emu::engine
