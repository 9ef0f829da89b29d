// From a condition on each lane to a mask of lanes.
#pragma once

#include "engine/types.hpp"

#include <immintrin.h>

namespace ck_emu::engine {

/// The lanes of a wave of `lanes` for which the top bit of `value(i)` is set.
template <class F>
[[gnu::always_inline]] inline u64 lanes_where(unsigned lanes, F&& value) {
    Row row;
    generate(row, lanes, value);
    const auto half = [&](unsigned first) {
        u64 mask = 0;
        for (unsigned i = first; i < first + 32; i += 8)
            mask |= static_cast<u64>(_mm256_movemask_ps(load<__m256>(&row[i]))) << i;
        return mask;
    };
    return lanes == 32 ? half(0) : half(0) | half(32);
}

} // namespace ck_emu::engine
