// Short names for the lists of prebuilt kernels.
#pragma once

#include "ck_tile/ops/gemm.hpp"
#include "prebuilt.hpp"

namespace prebuilt {

using ck_tile::bf16_t, ck_tile::half_t, ck_tile::tf32_t;
using ck_tile::gemm_grouping, ck_tile::gemm_pipeline, ck_tile::gemm_tile_class, ck_tile::GemmConfig;
using R = ck_tile::tensor_layout::gemm::RowMajor;
using C = ck_tile::tensor_layout::gemm::ColumnMajor;
using P = ck_tile::tensor_layout::gemm::Preshuffled;

inline constexpr GemmConfig large{gemm_tile_class::large}, medium{gemm_tile_class::medium},
    skinny{gemm_tile_class::skinny}, unaligned{gemm_tile_class::unaligned},
    widened{.widens_first = true};

/// Without `Configs`, the library's own choice.
template <class Input, class Output, class A, class B, GemmConfig... Configs>
void add() {
    using Problem = ck_tile::GemmProblem<Input, Output, A, B>;
    if constexpr (sizeof...(Configs) == 0)
        add(ck_tile::gemm_instances<Problem>());
    else
        add(ck_tile::gemm_instances_to_tune<Problem, Configs...>());
}

template <gemm_grouping Along, class Input, class Output, class A, class B, GemmConfig... Configs>
void add_grouped() {
    add(ck_tile::gemm_instances<
        ck_tile::GroupedGemmProblem<Along, ck_tile::GemmProblem<Input, Output, A, B>>,
        Configs...>());
}

/// The large default, and the other pipelines that the target has. Each is compiled once.
template <class Input, class Output, class A, class B>
void add_pipelines() {
    using enum gemm_pipeline;
    add<Input, Output, A, B, large, GemmConfig{.pipeline = compute}, GemmConfig{.pipeline = async},
        GemmConfig{.pipeline = ping_pong}, GemmConfig{gemm_tile_class::skinny, memory}>();
}

/// The large, the unaligned and the widened default for the layouts in which an operand is not
/// K-contiguous.
template <class Input, class Output>
void add_other_layouts() {
    add<Input, Output, R, R, large, unaligned, widened>();
    add<Input, Output, C, C, large, unaligned, widened>();
    add<Input, Output, C, R, large, unaligned, widened>();
}

/// One default pipeline for each layout.
template <class Input, class Output>
void add_layouts() {
    add<Input, Output, R, C, large, unaligned, widened>();
    add_other_layouts<Input, Output>();
}

} // namespace prebuilt
