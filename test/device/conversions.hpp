#pragma once

namespace tile_test {

/// The seeds of `layout_test::random_pair` that are compiled.
extern const int first_conversion_seed, conversion_seed_count;

constexpr int conversion_element_bytes(int seed) { return 1 << seed % 3; }

/// Reads each thread's slots from `in`, converts the layout and writes its slots to `out`.
void convert_random_pair(int seed, int warps, const void* in, void* out);

} // namespace tile_test
