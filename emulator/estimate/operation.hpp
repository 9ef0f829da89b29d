// An instruction as the cycle model sees it: which unit it needs, and for what.
#pragma once

#include "engine/engine.hpp"

namespace ck_emu::estimate {

/// A wave can have this many operations under each counter, so a wait for as many is no wait.
inline constexpr unsigned most_memory_operations = 63, most_lds_operations = 15;

struct Operation {
    enum class Kind : std::uint8_t {
        matrix,
        vector,
        transcendental,
        multiply,
        packed, ///< Vector work that cannot run beside a matrix instruction.
        scalar,
        scalar_memory,
        branch,
        lds,
        load,
        store,
        atomic,
        wait,
        barrier,
        nop,
        set_priority
    } kind = Kind::scalar;

    std::uint64_t pc = 0;
    unsigned bytes = 0;       ///< Of its encoding.
    unsigned cycles = 0;      ///< Of a matrix instruction or a nop.
    bool uses_vector = false; ///< An fp32 matrix instruction leaves the vector unit no cycle.
    bool to_lds = false, in_scratch = false;
    unsigned words_in = 0, words_out = 0; ///< What each lane receives from memory, and sends.
    unsigned priority = 0;
    /// How many operations a wait leaves in flight.
    unsigned memory_count = most_memory_operations, lds_count = most_lds_operations;
};

Operation classify(const Program& program, std::uint64_t pc);

} // namespace ck_emu::estimate
