// The cache policy of a memory instruction.
#pragma once

#include "engine/check/lds_race.hpp"

namespace ck_emu::engine {

/// Takes the policy's modifiers from a vector or scalar memory instruction, and sets the traits
/// `device_scope` and `returns_old_value`. Returns whether the access bypasses any cache, as one
/// that polls must.
bool take_cache_policy(Text& text, Touch touch, Traits& traits);

} // namespace ck_emu::engine
