// Narrows the search for global races to the few bytes that could be in one.
#pragma once

#include "engine/check/element_set.hpp"

namespace ck_emu::engine {

using Accesses = std::vector<const GlobalAccess*>;

/// The bytes of an allocation that several workgroups touch, with a write and a plain access among
/// them. Most launches have none. Each workgroup's accesses must be next to each other.
std::optional<ElementSet> find_contested_bytes(Range range, AccessSummary summary,
                                               const Accesses& all);

} // namespace ck_emu::engine
