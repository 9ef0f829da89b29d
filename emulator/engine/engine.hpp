// The execution engine: runs one launch of AMD machine code on the CPU.
// Device addresses are host addresses.
#pragma once

#include "engine/chip.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ck_emu {

enum class FindingKind {
    missing_wait,
    lds_race,
    global_race,
    out_of_bounds,
    hazard,
    unportable,
    deadlock,
    unsupported
};
inline constexpr std::array<std::string_view, 8> finding_names = {
    "missing-wait", "lds-race",   "global-race", "out-of-bounds",
    "hazard",       "unportable", "deadlock",    "unsupported"};
constexpr std::string_view name(FindingKind kind) {
    return finding_names[static_cast<std::size_t>(kind)];
}

/// Lockstep is for waves alone: they take turns of a few instructions.
enum class Order { forward, reverse, seeded, lockstep };

struct Options {
    /// Global accesses outside every allocation, deadlocks and unknown instructions always stop the
    /// launch, as the emulator could not go on.
    struct Checks {
        bool missing_wait = true;
        bool lds_race = true;
        bool global_race = true;
        bool out_of_bounds = true; ///< Off: LDS reads out of range give 0 and writes vanish.
        bool hazard = true;
        bool unportable = true;
    } checks;
    /// Also look for hazards on the paths of a kernel that no wave takes.
    bool all_paths = false;
    Order wave_order = Order::forward;
    Order workgroup_order = Order::forward;
    std::uint64_t seed = 0;
    /// The wave of each workgroup (modulo its wave count) that runs whenever it can.
    std::optional<unsigned> wave_ahead;
    /// The wave of each workgroup (modulo its wave count) that runs only when no other can.
    std::optional<unsigned> wave_behind;
    /// Where a load's data reaches its registers or LDS: at its issue, or at the wait for it.
    enum class Landing { wait, issue } landing = Landing::wait;
    /// A wave that executes more instructions than this is reported as a deadlock.
    std::uint64_t instruction_limit = 200'000'000;
    /// Host threads; 0 is one for each core.
    unsigned threads = 0;
    /// Also count `lds_conflict_cycles` and `load_cover_cycles`, which costs time.
    bool detailed_counters = false;
};

/// The bytes [begin, end).
struct Range {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
};

/// Hears what one workgroup executes, on the thread that runs it.
class Listener {
public:
    virtual ~Listener() = default;
    /// The accesses that follow are this instruction's.
    virtual void executes(unsigned wave, std::uint64_t pc) = 0;
    /// Called only with `detailed_counters`.
    virtual void accesses_lds(unsigned conflict_cycles) = 0;
    /// Each of `lanes` accesses `bytes` at its place.
    virtual void accesses_global(std::span<std::uint8_t* const> places, std::uint64_t lanes,
                                 unsigned bytes) = 0;
    /// Every wave has ended.
    virtual void ends() = 0;
};

/// What the engine asks of the runtime. Called from several threads at once.
class Host {
public:
    virtual ~Host() = default;
    /// The device-accessible block (allocation, loaded code object, registered host memory,
    /// hostcall buffer) that holds `address`. Answers are cached during a launch.
    virtual std::optional<Range> find_allocation(std::uint64_t address) = 0;
    /// "file:line" of the instruction at `pc`, or nothing without debug information.
    virtual std::string source_line(std::uint64_t pc) = 0;
    /// A wave ran `s_sendmsg MSG_INTERRUPT` or `s_sleep`: serve any pending hostcall packets.
    virtual void service_hostcalls() = 0;
    /// The first address of the block through which they pass; 0 if there is none.
    virtual std::uint64_t hostcall_buffer() = 0;
    /// The listener for the workgroup with this number, x counting fastest; null for none.
    virtual std::unique_ptr<Listener> listen(std::uint64_t workgroup) = 0;
};

/// The machine code of one loaded code object. It is decoded as execution reaches it and kept, so
/// hold one Program for as long as the code object is loaded. Thread-safe.
class Program {
public:
    /// `code` is the executable segment, at its loaded address.
    Program(const Chip& chip, Range code);
    ~Program();
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;

    struct Description {
        std::string text; ///< As LLVM prints it.
        unsigned bytes;
        unsigned matrix_cycles; ///< 0 for any but a matrix instruction.
    };
    /// `pc` must be the address of an instruction that a wave has executed.
    Description describe(std::uint64_t pc) const;

    class Code;
    Code& code() const { return *code_; }

private:
    std::unique_ptr<Code> code_;
};

/// The kernel descriptor, as LLVM's AMDGPU usage guide lays it out.
struct Descriptor {
    std::uint32_t lds_bytes, scratch_bytes, kernarg_bytes, reserved0;
    std::int64_t entry_offset;
    std::uint32_t reserved1[5];
    std::uint32_t rsrc3, rsrc1, rsrc2;
    std::uint16_t properties, preload;
    std::uint32_t reserved2;
};
static_assert(sizeof(Descriptor) == 64);

struct Launch {
    const Program* program = nullptr;
    std::string kernel;           ///< The name that findings give.
    std::uint64_t descriptor = 0; ///< Address of the 64-byte kernel descriptor.
    std::string arguments;        ///< The kernarg segment: explicit and hidden arguments.
    std::array<std::uint32_t, 3> grid{1, 1, 1};  ///< In workgroups.
    std::array<std::uint32_t, 3> block{1, 1, 1}; ///< In work-items.
    std::uint32_t dynamic_lds_bytes = 0;
    /// Scratch per lane, added to the descriptor's when it says that the stack is dynamic.
    std::uint32_t dynamic_stack_bytes = 16384;
};

struct Counters {
    unsigned scratch_bytes = 0;
    unsigned lds_bytes = 0;
    /// Waves per SIMD that the registers, the LDS and the workgroup size allow.
    unsigned occupancy = 0;

    std::uint64_t matrix_flops = 0;
    std::uint64_t matrix_cycles = 0;
    std::uint64_t lds_conflict_cycles = 0;
    std::uint64_t global_bytes = 0;
    std::uint64_t atomic_bytes = 0;
    std::uint64_t load_cover_cycles = 0;
    /// The most wave instructions that one workgroup executed.
    std::uint64_t busiest_workgroup = 0;
    /// Wave instructions executed, in the order of `instruction_classes`.
    std::array<std::uint64_t, 8> instructions{};
};
inline constexpr std::array<std::string_view, 8> instruction_classes = {
    "matrix", "valu", "salu", "lds", "vmem", "wait", "barrier", "nop"};

struct Finding {
    FindingKind kind = FindingKind::unsupported;
    std::string message;
    std::string kernel;
    std::array<std::uint32_t, 3> workgroup{};
    unsigned wave = 0;
    std::uint64_t pc = 0;
    std::string instruction;
    std::string source_line;
};
/// "KIND: message" and indented lines that say where; no prefix and no final newline.
std::string to_string(const Finding& finding);

struct Result {
    enum class Status {
        completed, ///< Every wave ended, with or without findings.
        trapped,   ///< A wave ran `s_trap`, as a failed `assert` does.
        // A finding of this kind made it impossible to go on.
        out_of_bounds,
        deadlock,
        unsupported
    } status = Status::completed;
    /// At most one for each kind and instruction.
    std::vector<Finding> findings;
    Counters counters;
    /// False if the launch read so irregularly that the search for global races missed some reads.
    bool all_reads_checked = true;
};

/// Runs the launch to its end. Prints nothing.
Result run(const Launch& launch, const Options& options, Host& host);

} // namespace ck_emu
