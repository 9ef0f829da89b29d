// Fills the rows that lie outside every sequence. The attention calls leave them alone, and
// PyTorch's outputs start uninitialised.
#pragma once

#include "ck_tile/host/runtime.hpp"
#include "ck_tile/host/status.hpp"
#include "ck_tile/ops/fmha/api/arguments.hpp"

/// O gets 0 and LSE -inf, as a row without keys does. Without `cu_seqlens` nothing is launched.
ck_tile::status fill_unused_rows(const ck_tile::FmhaFwdArgs& args,
                                 ck_tile::runtime::stream_t stream);

/// The same with zeros in dQ, dK and dV.
ck_tile::status fill_unused_rows(const ck_tile::FmhaBwdArgs& args,
                                 ck_tile::runtime::stream_t stream);
