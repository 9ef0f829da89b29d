// The options of a run: one table serves the command line, --help and ck_emu_set_option().
#pragma once

#include "engine/engine.hpp"
#include "estimate/parameters.hpp"

#include <span>

namespace ck_emu {

/// When the work on a stream runs.
enum class StreamOrder {
    late,  ///< When something waits for it; of unordered work, the newest first.
    issue, ///< In the call that submits it.
    seeded ///< When something waits for it; unordered work is shuffled.
};

struct Settings {
    const Chip* chip = nullptr;
    Options engine;
    StreamOrder stream_order = StreamOrder::late;
    unsigned compute_units = 0; ///< 0: as many as the chip has.
    std::string report;
    bool summary = false;
    estimate::Request estimate;
};

struct Flag {
    std::string_view name;
    std::string_view value; ///< What --help calls the value; empty if the flag takes none.
    std::string_view help;
    /// Throws std::invalid_argument, saying what was expected.
    void (*apply)(Settings&, std::string_view value);
};

std::span<const Flag> flags();
/// Both throw std::invalid_argument with a message that names the flag.
const Flag& find_flag(std::string_view name);
void apply_flag(Settings& settings, std::string_view name, std::string_view value);
/// Throws std::invalid_argument if the flags of the estimate do not go with the others.
void check_estimate(const Settings& settings);

/// The launcher hands its flags to the library in this variable, as lines of `name=value`.
inline constexpr const char* settings_variable = "CK_EMU_SETTINGS";
/// Names the file to which every emulated process appends lines: a Record letter, then its text.
inline constexpr const char* journal_variable = "CK_EMU_JOURNAL";
enum class Record : char { started = 'S', finding = 'F', launch = 'L' };

} // namespace ck_emu
