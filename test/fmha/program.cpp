// What tells the attention test programs apart.
#include "fmha/harness/program.hpp"

namespace fmha_test {
extern const char* const precision = FMHA_PRECISION;
extern const fmha_example::Pass pass = fmha_example::Pass::FMHA_PASS;
} // namespace fmha_test
