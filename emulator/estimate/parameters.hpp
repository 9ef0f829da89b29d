// The numbers that the cycle model rests on. parameters.cpp gives each one's value and source.
#pragma once

#include "engine/engine.hpp"

#include <span>

namespace ck_emu::estimate {

/// Cycles are the shader clock's, and a rate is one compute unit's bytes a cycle.
struct Parameters {
    double matrix_blocks_vector, transcendental_cycles, multiply_cycles, packed_delay;
    double branch_cycles, wait_cycles, barrier_cycles, start_cycles, oldest_first;
    double lds_rate, lds_latency, lds_queue, lds_write_word_cycles;
    double scalar_latency, first_level_latency, cache_latency, memory_latency, atomic_latency;
    double memory_queue, in_flight_bytes, cache_bytes;
    double cache_rate, memory_rate, atomic_rate, atomic_whole_requests;
};

struct Parameter {
    /// `low` and `high` are the ends of the plausible range. A published figure has none.
    struct Values {
        double usual, low = usual, high = usual;
    };
    std::string_view name;
    double Parameters::* member;
    Values gfx942, gfx950;

    const Values& on(Arch arch) const { return arch == Arch::gfx950 ? gfx950 : gfx942; }
};
std::span<const Parameter> parameter_table();

/// The targets on which the model was compared with published measurements.
constexpr bool supports(Arch arch) { return arch == Arch::gfx942 || arch == Arch::gfx950; }

/// A user's choice for one parameter.
struct Override {
    const Parameter* parameter;
    /// Which of the parameter's own values; null for `number`.
    double Parameter::Values::* named;
    double number;
};
/// Reads `NAME=NUMBER`, `NAME=low` or `NAME=high`. Throws std::invalid_argument, saying what was
/// expected.
Override parse_override(std::string_view text);

/// What the flags ask of the model.
struct Request {
    bool wanted = false;
    bool sweep = false; ///< Also estimate with each parameter at the ends of its range.
    std::vector<Override> overrides;
};

/// Of two overrides of one parameter, the later counts.
Parameters parameters_for(Arch arch, std::span<const Override> overrides);

} // namespace ck_emu::estimate
