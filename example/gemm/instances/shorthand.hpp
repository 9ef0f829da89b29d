// Short names for the lists of prebuilt kernels.
#pragma once

#include "gemm/instances/groups.hpp"

#include "ck_tile/ops/gemm.hpp"

namespace gemm_example {

using ck_tile::bf16_t, ck_tile::half_t, ck_tile::tf32_t;
using ck_tile::gemm_pipeline, ck_tile::gemm_tile_class, ck_tile::GemmConfig;
using R = ck_tile::tensor_layout::gemm::RowMajor;
using C = ck_tile::tensor_layout::gemm::ColumnMajor;
using P = ck_tile::tensor_layout::gemm::Preshuffled;

inline constexpr GemmConfig large{gemm_tile_class::large}, medium{gemm_tile_class::medium},
    skinny{gemm_tile_class::skinny}, unaligned{gemm_tile_class::unaligned};

/// Without `Configs`, the library's own choice.
template <class Input, class Output, class A, class B, GemmConfig... Configs>
void add(Collect collect) {
    collect(ck_tile::gemm_instances<ck_tile::GemmProblem<Input, Output, A, B>, Configs...>());
}

/// Every pipeline that the target has. One of them is its default, and is compiled once.
template <class Input, class Output, class A, class B>
void add_pipelines(Collect collect) {
    using enum gemm_pipeline;
    add<Input, Output, A, B, large, GemmConfig{.pipeline = compute}, GemmConfig{.pipeline = async},
        GemmConfig{.pipeline = ping_pong}, GemmConfig{gemm_tile_class::skinny, memory}>(collect);
}

/// The large and the unaligned default for the layouts in which an operand is not K-contiguous.
template <class Input, class Output>
void add_other_layouts(Collect collect) {
    add<Input, Output, R, R, large, unaligned>(collect);
    add<Input, Output, C, C, large, unaligned>(collect);
    add<Input, Output, C, R, large, unaligned>(collect);
}

/// One default pipeline for each layout.
template <class Input, class Output>
void add_layouts(Collect collect) {
    add<Input, Output, R, C, large, unaligned>(collect);
    add_other_layouts<Input, Output>(collect);
}

} // namespace gemm_example
