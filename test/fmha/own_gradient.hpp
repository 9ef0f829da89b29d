#pragma once

namespace fmha_test {

inline constexpr int gradient_rows = 40, gradient_keys = 12;

/// Writes dBias for P = 1/4, a shift of -1 and dP = 100 * row + key, as a user's kernel that holds
/// keys would. It visits rows 16 to 31 alone.
void write_own_d_bias(float* d_bias);

} // namespace fmha_test
