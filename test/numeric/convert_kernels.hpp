#pragma once

/// How the device is asked to convert.
enum class Path { scalar, packed, packed_moderate };

/// Seven elements: whole instructions and a remainder, for pairs and for fours.
inline constexpr int elements_per_thread = 7;
inline constexpr int threads_per_block = 64;

/// Converts `blocks * threads_per_block * elements_per_thread` elements in device memory.
template <class To, class From>
void convert_on_device(Path path, To* out, const From* in, int blocks);
