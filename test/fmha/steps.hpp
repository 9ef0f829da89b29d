// The 16 x 16 scores of products that are all 4, at a head dimension of 64 and the default scale.
#pragma once

#include <vector>

namespace fmha_test {

std::vector<float> default_scores();

/// Each variant adds the key's number, and hides the keys after the query.
std::vector<std::vector<float>> scores_of_variants();

} // namespace fmha_test
