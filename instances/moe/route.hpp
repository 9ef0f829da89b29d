// The prebuilt router, for callers that are plain C++.
#pragma once

#include "ck_tile/ops/moe/api/arguments.hpp"

namespace prebuilt {

/// `ck_tile::moe_route`.
ck_tile::status route_tokens(const ck_tile::MoeRouteArgs& args,
                             ck_tile::runtime::stream_t stream = nullptr);

} // namespace prebuilt
