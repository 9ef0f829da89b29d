// The state of one wave, and the loop that runs it.
#pragma once

#include "engine/check/hazard.hpp"
#include "engine/machine/in_flight.hpp"

namespace ck_emu::engine {

class Workgroup;

/// Unwinds a worker when the launch cannot go on.
struct Stop {};

class Wave final {
public:
    Wave(Workgroup& group, unsigned index);
    /// A wave is so large that `malloc` would give its pages back to the system after each launch.
    static void* operator new(std::size_t bytes);
    static void operator delete(void* wave);

    /// Executes up to `budget` instructions, or fewer if the wave blocks, sleeps or ends.
    void run(u64 budget);
    /// Ends the current call of `run` after this instruction.
    void yield() { turn_ends_at_ = 0; }
    void jump(u64 pc);
    /// Checks that the emulator models the rounding and overflow that `value` selects.
    void set_mode(u32 value);

    u64 exec() const { return join(s[sreg::exec], s[sreg::exec + 1]) & all_lanes; }
    u64 vcc() const { return join(s[sreg::vcc], s[sreg::vcc + 1]) & all_lanes; }
    void set_exec(u64 mask) {
        // It is read as one word, which would wait for two stores of its halves.
        store(&s[sreg::exec], lanes == 64 ? mask : join(mask, s[sreg::exec + 1]));
    }
    bool flushes_f32() const { return field(mode, 4, 2) == 0; }
    /// Whether vector instructions take their registers as they are.
    bool in_usual_mode() const { return !flushes_f32() && indexed_operands == 0; }

    /// Records a finding at the current instruction. `message` is called only for a new one.
    template <class F>
    void report(FindingKind kind, F&& message) const {
        if (wants(kind)) record(kind, message());
    }
    [[noreturn]] void stop(FindingKind kind, const std::string& message) const;
    /// The text and source line of an instruction, for a message.
    std::string describe(const Instruction& instruction) const;

    Workgroup& group;
    const Options& options;
    const Arch arch;
    const unsigned index;
    const unsigned lanes;
    const u64 all_lanes;

    enum class State : u8 { ready, at_barrier, ended } state = State::ended;
    const Instruction* current = nullptr;
    const Instruction* next = nullptr;
    /// CDNA's mode bit under which vector instructions are not issued, and change no counter.
    static constexpr u32 vector_skip = 1U << 28;
    u32 mode = 0;
    /// While set, which VALU operands (bits 0-2 the sources, bit 3 the result) M0 offsets.
    u32 indexed_operands = 0;
    u64 executed = 0;
    u64 matrix_cycles = 0;
    u64 awaited_barrier = 0; ///< The count of barriers after which this wave may go on.
    /// Since `executed` was `watched_from`: whether it slept or read memory as a spin-wait does,
    /// and whether it did work that a spin-wait does not.
    bool polled = false, progressed = false;
    u64 watched_from = 0;
    u64 last_change = 0; ///< The value of `executed` when an atomic last changed memory.

    std::array<u32, sreg::count> s{};
    Path path;
    InFlight in_flight;
    std::vector<u8> scratch; ///< Lane after lane.
    /// The registers are padded, so that the widest operand stays inside even in corrupt code. Then
    /// come rows in which an instruction may lay out its operands.
    static constexpr unsigned first_spare_row = vector_registers + 16, spare_rows = 4;
    std::array<Row, first_spare_row + spare_rows> v;

private:
    bool wants(FindingKind kind) const;
    void record(FindingKind kind, const std::string& message) const;

    u64 turn_ends_at_ = 0;
};

/// An operand that is the same in all lanes: scalar registers or a constant.
class Uniform {
public:
    Uniform() = default;
    Uniform(const Operand& operand, Type type) {
        if (operand.is_vector()) throw Unsupported{"a vector register as this operand"};
        if (operand.is_scalar()) {
            index_ = operand.index;
            count_ = operand.count;
        } else {
            constant_ = operand.bits(type);
        }
    }
    u64 read(const Wave& wave) const {
        if (count_ == 0) return constant_;
        return count_ == 1 ? wave.s[index_] : join(wave.s[index_], wave.s[index_ + 1]);
    }
    /// One of its words, in less room.
    struct Word {
        u32 constant;
        std::optional<u8> index;
        u32 read(const Wave& wave) const { return index ? wave.s[*index] : constant; }
    };
    Word word(unsigned which) const {
        if (which < count_) return {0, index_ + which};
        return {static_cast<u32>(constant_ >> 32 * which), std::nullopt};
    }
    /// Writing to `null` has no effect.
    void write(Wave& wave, u64 value) const {
        if (count_ == 1) wave.s[index_] = static_cast<u32>(value);
        if (count_ > 1) store(&wave.s[index_], value);
    }

private:
    u64 constant_ = 0;
    u8 index_ = 0, count_ = 0;
};

/// The name of a register numbered as in a Use.
std::string register_name(unsigned number);

} // namespace ck_emu::engine
