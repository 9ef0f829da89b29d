// A user's own score function and mask, with members, for both passes.
#pragma once

namespace fmha_test {

struct VariantSettings {
    float curve; ///< A score s becomes s + curve * s^2 + key / 100.
    int stripe;  ///< A query sees stripes of this many keys, alternately, and never key 7.
};

} // namespace fmha_test
