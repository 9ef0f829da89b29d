// The kernels of the block-sparse tests: the plain ones, and some with every score step.
#include "ck_tile/ops/fmha.hpp"
#include "prebuilt.hpp"

using namespace ck_tile;

namespace {

template <FmhaFeatures Features>
void add() {
    using Problem = FmhaProblem<bf16_t, 64, 64, Features>;
    prebuilt::add(fmha_fwd_instances<Problem>());
    prebuilt::add(fmha_bwd_instances<Problem>());
}

const prebuilt::Registration registration([] {
    add<FmhaFeatures{.block_sparse = true}>();
    add<FmhaFeatures{.bias = true, .soft_cap = true, .dropout = true, .block_sparse = true}>();
});

} // namespace
