// Short names for the lists of kernels for 4-bit weights.
#pragma once

#include "four_bit/repacker.hpp"
#include "gemm/shorthand.hpp"

namespace prebuilt {

using ck_tile::Int4Weights, ck_tile::Mxfp4Weights;

template <class T, class Weights, GemmConfig... Configs>
void add_plain() {
    add(ck_tile::gemm_instances<ck_tile::FourBitGemmProblem<T, Weights>, Configs...>());
}

template <class T, class Weights, GemmConfig... Configs>
void add_experts() {
    using Problem =
        ck_tile::GroupedGemmProblem<gemm_grouping::m, ck_tile::FourBitGemmProblem<T, Weights>>;
    add(ck_tile::gemm_instances<Problem, Configs...>());
}

template <class Kernel = ck_tile::detail::GemmRepackKernel<>>
void add_repacker() {
    const Repacker repacker{&ck_tile::gemm_repack<Kernel>};
    add<Repacker>({&repacker, 1});
}

} // namespace prebuilt
