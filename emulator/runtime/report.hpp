// All that the emulator says: findings and summaries on standard error, records for the launcher.
#pragma once

#include "estimate/estimate.hpp"
#include "loader/metadata.hpp"
#include "runtime/settings.hpp"

namespace ck_emu {

void report_start();
/// Advice that leaves the exit status alone.
void report_note(const std::string& text);
/// Fails the run as a finding does, where AMD's runtime would abort the process.
void report_failure(const std::string& text);
/// A finding for something that the runtime lacks.
void report_unsupported(const std::string& what);
void report_launch(const Launch& launch, const Kernel& kernel, const Result& result,
                   const std::optional<estimate::Estimate>& estimate, const Settings& settings);
/// The findings of this process so far.
unsigned long finding_count();

} // namespace ck_emu
