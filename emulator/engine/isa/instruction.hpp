// A decoded instruction: what it does, and what the checks need to know about it.
#pragma once

#include "engine/decode/text.hpp"

#include <atomic>
#include <span>

namespace ck_emu::engine {

class Wave;

/// In the order of `instruction_classes`.
enum class Category : u8 { matrix, valu, salu, lds, vmem, wait, barrier, nop };
constexpr bool is_vector(Category category) {
    return category <= Category::vmem && category != Category::salu;
}

/// Registers that an instruction names. Vector registers are numbered after the scalar file.
struct Use {
    enum Role : u8 { read, accumulator, store_data, write, load_target };
    u16 first;
    u8 count;
    Role role : 4;
    u8 halves : 4; ///< Bit 0 for the low 16 bits, bit 1 for the high ones.

    bool is_vector() const { return first >= sreg::count; }
    bool is_read() const { return role < write; }
    bool overlaps(unsigned other_first, unsigned other_count) const {
        return first < other_first + other_count && other_first < first + count;
    }
};

/// Properties that the checks name.
struct Traits {
    bool transcendental : 1 = false;
    bool partial_write : 1 = false;
    bool dpp : 1 = false;
    bool lane_swap : 1 = false;
    bool reads_other_lanes : 1 = false;
    bool loads_to_lds : 1 = false;
    bool holds_store_data : 1 = false; ///< A wide store, which reads its data a cycle late.
    bool f32_matrix : 1 = false;
    bool compare_and_swap : 1 = false;
    bool packed_f32 : 1 = false;
    bool reads_pc : 1 = false;
    bool float_atomic : 1 = false;
    bool returns_old_value : 1 = false;
    bool device_scope : 1 = false; ///< The access is coherent across the device, as an atomic is.
};

/// Where execution can go after an instruction.
enum class Flow : u8 {
    onward,
    branch, ///< To its target or onward.
    jump,
    call, ///< To its target, and onward when that returns.
    end
};

class Instruction {
public:
    virtual ~Instruction() = default;
    virtual void execute(Wave& wave) const = 0;

    std::span<const Use> uses() const { return {uses_.data(), use_count_}; }
    /// Records the use of an operand, if it is a register.
    void note(const Operand& operand, Use::Role role, u8 halves = 3);

    const Instruction* next = nullptr; ///< Null at the end of a block.
    u64 tag = 0;                       ///< Stands for the instruction in the hash of a path.
    /// The hashes of paths to this instruction that are known to be free of hazards.
    mutable std::array<std::atomic<u64>, 2> safe_paths{};
    Category category = Category::salu;
    Traits traits;
    u8 wait_states = 1;
    u8 passes = 0; ///< Of a matrix instruction; four cycles each.
    u8 bytes = 0;
    Flow flow = Flow::onward; ///< Any other ends a block.

private:
    u8 use_count_ = 0;
    std::array<Use, 10> uses_{};

public:
    u64 pc = 0;
    /// The target's distance from the next instruction, unless the target is in registers.
    std::optional<i32> target_offset;
    /// Those that `safe_paths` had no room for. A short loop's first turns each have their own.
    mutable std::array<std::atomic<u64>, 4> older_safe_paths{};
    /// A kernel starts here, and none of its paths has a hazard.
    mutable std::atomic<bool> starts_safe_kernel = false;
};

using Decoded = std::unique_ptr<Instruction>;

/// Decodes one printed instruction, or throws Unsupported.
Decoded decode(Arch arch, std::string_view line, u32 first_word);

// One decoder for each family. It returns null for a mnemonic that is not its own.
Decoded decode_scalar(Text& text);
Decoded decode_control(Text& text);
Decoded decode_vector(Text& text);
Decoded decode_dual(Text& first, Text& second);
Decoded decode_cross_lane(Text& text);
Decoded decode_six_bit_conversion(Text& text);
Decoded decode_matrix(Text& text);
Decoded decode_memory(Text& text);
Decoded decode_scalar_memory(Text& text);
Decoded decode_cache_control(Text& text);
Decoded decode_lds(Text& text);

/// An instruction whose effect is a function of the wave.
template <class F>
Decoded make_instruction(Category category, F effect) {
    struct Simple final : Instruction {
        explicit Simple(F f) : effect(std::move(f)) {}
        void execute(Wave& wave) const override { effect(wave); }
        F effect;
    };
    Decoded instruction = std::make_unique<Simple>(std::move(effect));
    instruction->category = category;
    return instruction;
}

} // namespace ck_emu::engine
