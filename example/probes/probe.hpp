// What a probe is. Each is a class template on the target with an `assumption` in words, `applies`,
// and a `run` for one warp, which compares what the hardware does with what is assumed.
#pragma once

#include "ck_tile/core.hpp"

namespace probes {

using namespace ck_tile;

/// Words in global memory, of which word i holds i + 1 at first.
inline constexpr index_t memory_words = 1024;
inline constexpr index_t lds_bytes = 8192;

/// One lane's comparisons, and the first that failed.
struct Outcome {
    index_t comparisons = 0, failures = 0;
    float found = 0, assumed = 0;

    CK_TILE_DEVICE void expect(float value, float assumption, float slack = 0) {
        ++comparisons;
        if (__builtin_fabsf(value - assumption) <= slack) return;
        if (failures++ == 0) found = value, assumed = assumption;
    }
    CK_TILE_DEVICE void expect(std::uint32_t value, index_t assumption) {
        expect(static_cast<float>(value), static_cast<float>(assumption));
    }
};

} // namespace probes
