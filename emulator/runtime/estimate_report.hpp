// The estimate's part of the report and of the summary.
#pragma once

#include "estimate/estimate.hpp"
#include "runtime/json.hpp"

namespace ck_emu {

/// Writes its fields into the open object.
void write_estimate(llvm::json::OStream& json, const estimate::Estimate& estimate);
void print_estimate(const estimate::Estimate& estimate);

} // namespace ck_emu
