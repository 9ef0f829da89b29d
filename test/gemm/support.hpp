// What the GEMM device tests share. They run over whichever set of instances was built.
#pragma once

#include "gemm/harness.hpp"
#include "prebuilt.hpp"

#include <gtest/gtest.h>

namespace gemm_example {

using ck_tile::gemm_tile_class, ck_tile::GemmInstance, ck_tile::GemmInstances;

inline GemmInstances all_instances() { return prebuilt::instances<GemmInstance>(); }

/// Those without scales.
inline std::vector<GemmInstance>
instances_here(GemmInstances all = all_instances(),
               ck_tile::gemm_grouping grouping = ck_tile::gemm_grouping::none) {
    std::vector<GemmInstance> here;
    for (const GemmInstance& instance : all)
        if (instance.where == current_target() && instance.grouping == grouping &&
            !instance.b_scaling.is_present() && !instance.a_scaling.is_present())
            here.push_back(instance);
    return here;
}

/// The scales that an instance takes, in its shortest blocks and with any zero points.
inline Scaling scaling_for(const ck_tile::GemmScaling& taken) {
    Scaling scaling{taken.type, taken.block_mn, std::abs(taken.block_k)};
    if (taken.has_zero_points) scaling.zero_points = taken.zero_point_type;
    return scaling;
}

/// A problem that only `instance` may run.
inline Case case_for(const GemmInstance& instance, long_index_t m, long_index_t n, long_index_t k) {
    Case problem{.m = m,
                 .n = n,
                 .k = k,
                 .input = instance.input,
                 .output = instance.output,
                 .a = {.layout = instance.a_layout},
                 .b = {.layout = instance.b_layout},
                 .config = instance.name().text,
                 .b_input = instance.b_input == instance.input ? std::nullopt
                                                               : std::optional(instance.b_input),
                 .a_scaling = scaling_for(instance.a_scaling),
                 .b_scaling = scaling_for(instance.b_scaling),
                 .rounds_weights =
                     instance.b_scaling.is_present() && !instance.a_scaling.is_present()};
    if (instance.b_layout == gemm_layout::repacked && instance.b_input == data_type::fp4)
        problem.b_scaling.checkpoint = ck_tile::checkpoint_format::mxfp4;
    else if (instance.b_layout == gemm_layout::repacked)
        problem.b_scaling = {data_type::fp16, 1,  32,
                             data_type::int8, {}, ck_tile::checkpoint_format::awq};
    return problem;
}

/// Whether this build has a kernel for the types, layouts and alignment.
inline bool is_served(const Case& problem) {
    return gemm_plan(outline(problem), all_instances()).outcome.ok();
}

inline testing::AssertionResult passes(Harness& run, const Case& problem,
                                       GemmInstances instances = all_instances()) {
    const ck_tile::status outcome = run.launch(instances);
    const std::string failure = outcome.ok() ? run.verify().failure : outcome.message();
    if (failure.empty()) return testing::AssertionSuccess();
    return testing::AssertionFailure() << describe(problem) << ": " << failure;
}

inline testing::AssertionResult passes(const Case& problem,
                                       GemmInstances instances = all_instances()) {
    Harness run(problem);
    return passes(run, problem, instances);
}

} // namespace gemm_example
