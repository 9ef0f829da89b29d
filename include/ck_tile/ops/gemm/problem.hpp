// What must be known at compile time about a GEMM.
#pragma once

#include "ck_tile/ops/epilogue/writer.hpp"
#include "ck_tile/ops/gemm/quantized.hpp"

namespace ck_tile {

/// A and B hold `InputType`, which may be a `GemmInputs`, and C `OutputType`; the same kernels also
/// write an fp32 C. `FunctorType` is the last step of the epilogue: `float operator()(float value,
/// Inputs... extras) const`.
template <class InputType, class OutputType = storage_t<gemm_a_t<InputType>>,
          class ALayout = tensor_layout::gemm::RowMajor,
          class BLayout = tensor_layout::gemm::ColumnMajor,
          class CLayout = tensor_layout::gemm::RowMajor, class FunctorType = PassThrough>
struct GemmProblem {
    using Input = InputType;
    using Output = OutputType;
    using Functor = FunctorType;
    static constexpr gemm_grouping grouping = gemm_grouping::none;
    static_assert(std::is_same_v<Output, float> || detail::is_small_float<Output> ||
                      (std::is_same_v<Output, int32_t> && std::is_same_v<Input, int8_t>),
                  "ck_tile: a GEMM's output must be a floating-point type, or int32_t from int8_t");

private:
    using A = gemm_a_t<Input>;
    using B = gemm_b_t<Input>;
    static_assert(is_quantized_v<Input> || std::is_same_v<A, B> ||
                      (detail::is_small_float<A> && detail::is_small_float<B> &&
                       (is_8bit_float_v<A> || is_8bit_float_v<B>)),
                  "ck_tile: if A and B differ, one must be an 8-bit float and the other an 8 or "
                  "16-bit float");
    static constexpr bool is_transposed =
        CLayout::value == gemm_layout::column_major && !has_panels(BLayout::value);
    template <class Layout>
    using Flipped =
        std::conditional_t<Layout::value == gemm_layout::row_major,
                           tensor_layout::gemm::ColumnMajor, tensor_layout::gemm::RowMajor>;

public:
    /// The kernel computes a column-major C as its transpose, B' A'.
    using KernelInput = std::conditional_t<is_transposed, GemmInputs<B, A>, GemmInputs<A, B>>;
    using KernelALayout = std::conditional_t<is_transposed, Flipped<BLayout>, ALayout>;
    using KernelBLayout = std::conditional_t<is_transposed, Flipped<ALayout>, BLayout>;
    /// The problem of the kernel that computes the transpose of this kernel's result, for A and B
    /// of one type. It is this one if both are K-contiguous or neither is.
    using Transposed = std::conditional_t<
        KernelALayout::value != KernelBLayout::value, GemmProblem,
        GemmProblem<Input, Output, Flipped<KernelBLayout>, Flipped<KernelALayout>,
                    tensor_layout::gemm::RowMajor, Functor>>;
};

/// A `GemmProblem` whose batches are groups along M or K.
template <gemm_grouping Grouping, class Problem>
struct GroupedGemmProblem : Problem {
    static constexpr gemm_grouping grouping = Grouping;
    static_assert(Grouping != gemm_grouping::k ||
                      (Problem::KernelALayout::value == gemm_layout::column_major &&
                       Problem::KernelBLayout::value == gemm_layout::row_major),
                  "ck_tile: groups along K take a column-major A and a row-major B");
};

} // namespace ck_tile
