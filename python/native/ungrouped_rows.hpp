// The rows after a grouped product's last group, which the library leaves alone.
#pragma once

#include "ck_tile/host/runtime.hpp"
#include "ck_tile/host/status.hpp"
#include "ck_tile/ops/gemm/api/arguments.hpp"

namespace ck_tile::python {

/// Fills them with zeros, in a dense 16-bit C whose groups lie along M.
status clear_ungrouped_rows(const GemmArgs& args, runtime::stream_t stream);

} // namespace ck_tile::python
