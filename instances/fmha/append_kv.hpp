// The KV-cache append as an entry of the registry.
#pragma once

#include "ck_tile/ops/fmha/api/instance.hpp"

namespace prebuilt {

/// One serves every type and target. It comes with the forward kernels.
struct AppendKvInstance {
    ck_tile::status (*launch)(const ck_tile::FmhaAppendKvArgs&, ck_tile::runtime::stream_t);
};

} // namespace prebuilt
