// Attention: forward, backward and the KV cache, with the steps that they are built from.
#pragma once

#include "ck_tile/ops/fmha/api/append_kv.hpp"
#include "ck_tile/ops/fmha/api/bwd_instances.hpp"
#include "ck_tile/ops/fmha/api/fwd_instances.hpp"
