// Joins the groups of kernels that this build has into one list.
#include "gemm/instances.hpp"
#include "gemm/instances/groups.hpp"

#include <algorithm>

namespace gemm_example {
namespace {

std::vector<ck_tile::GemmInstance> collected;

void collect(ck_tile::GemmInstances instances) {
    for (const ck_tile::GemmInstance& instance : instances)
        if (std::ranges::count(collected, instance.launch, &ck_tile::GemmInstance::launch) == 0)
            collected.push_back(instance);
}

} // namespace

ck_tile::GemmInstances prebuilt_instances() {
    if (collected.empty())
        for (const auto group : {GEMM_EXAMPLE_GROUPS}) group(collect);
    return collected;
}

} // namespace gemm_example
