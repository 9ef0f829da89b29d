// The arguments of a GEMM call. Plain C++: a caller needs no GPU compiler.
#pragma once

#include "ck_tile/host/data_type.hpp"
#include "ck_tile/host/workspace.hpp"
#include "ck_tile/ops/epilogue/activation.hpp"
#include "ck_tile/ops/gemm/config.hpp"

#include <span>

namespace ck_tile {

/// As a `batch_stride`: each matrix starts where the last one's rows or columns end.
inline constexpr long_index_t gemm_dense_batches = -1;

/// One number for each block of A or B, indexed [batch][row of A or column of B][k], in device
/// memory. Blocks at the edges may be partial. Strides count elements.
struct GemmScales {
    const void* data = nullptr;
    data_type type = data_type::fp32;
    index_t block_mn = 0, block_k = 0;        ///< Both are 0 for an operand that has none.
    long_index_t mn_stride = 0, k_stride = 0; ///< If both are 0, it is dense and K is contiguous.
    long_index_t batch_stride = gemm_dense_batches; ///< 0 shares them among all batches.

    [[nodiscard]] bool is_present() const { return block_mn != 0 || block_k != 0; }
};

/// A, B or C in device memory. Strides count elements, which for 4-bit types are bytes.
template <class Void>
struct GemmMatrix {
    Void* data = nullptr;
    data_type type = data_type::fp32;
    gemm_layout layout = gemm_layout::row_major;
    long_index_t stride = 0; ///< Between rows if row major, else between columns. 0 is dense.
    long_index_t batch_stride = gemm_dense_batches; ///< 0 shares one input among all batches.
    /// With these, a value of A or B stands for (value - zero point) * scale. Only int4 has zero
    /// points, and without any its zero is 8.
    GemmScales scales = {}, zero_points = {};
    /// Of a repacked B: its rows were sorted by group, so the call sorts a copy of A to match.
    bool is_reordered = false;
};
using GemmInput = GemmMatrix<const void>;
using GemmOutput = GemmMatrix<void>;

/// An extra input with a value for each element of C. A stride of 0 repeats along that dimension.
struct GemmTensor {
    const void* data = nullptr;
    data_type type = data_type::fp32;
    long_index_t row_stride = 0;
    long_index_t column_stride = 0;
    long_index_t batch_stride = 0;

    template <class T>
    static GemmTensor per_tensor(const T* value) {
        return {value, data_type_of<T>};
    }
    template <class T>
    static GemmTensor per_row(const T* values) {
        return {values, data_type_of<T>, 1};
    }
    template <class T>
    static GemmTensor per_column(const T* values) {
        return {values, data_type_of<T>, 0, 1};
    }
    template <class T>
    static GemmTensor per_element(const T* values, long_index_t row_stride,
                                  long_index_t column_stride = 1) {
        return {values, data_type_of<T>, row_stride, column_stride};
    }
};

namespace detail {
/// Its address identifies `Functor`.
template <class Functor>
inline char gemm_functor_identity = 0;
} // namespace detail

/// A copy of the user's epilogue functor and its extra inputs. `make_gemm_functor` fills it.
struct GemmFunctorArgs {
    static constexpr index_t max_bytes = 64, max_inputs = 4;

    const void* identity = nullptr;
    alignas(16) unsigned char state[max_bytes] = {};
    GemmTensor inputs[max_inputs] = {};
};

/// Passes `functor` to a GEMM whose `GemmProblem` names its type, with one `GemmTensor` for each of
/// `Functor::Inputs`.
template <class Functor, class... Tensors>
GemmFunctorArgs make_gemm_functor(const Functor& functor, const Tensors&... inputs) {
    static_assert(std::is_trivially_copyable_v<Functor> &&
                      sizeof(Functor) <= GemmFunctorArgs::max_bytes,
                  "ck_tile: an epilogue functor must be trivially copyable and at most 64 bytes");
    static_assert(sizeof...(inputs) == Functor::Inputs::size,
                  "ck_tile: pass one GemmTensor for each of the functor's Inputs");
    static_assert(sizeof...(inputs) <= GemmFunctorArgs::max_inputs,
                  "ck_tile: an epilogue functor takes at most four extra inputs");
    GemmFunctorArgs args{.identity = &detail::gemm_functor_identity<Functor>,
                         .inputs = {inputs...}};
    __builtin_memcpy(args.state, &functor, sizeof functor);
    return args;
}

/// C = functor(activation(alpha * a_scale * b_scale * (A B) + beta * C + bias), inputs...), in fp32
/// and rounded once. Every instance has the steps inside the functor; each is off by default.
struct GemmEpilogueArgs {
    float alpha = 1;
    float beta = 0;          ///< C is not read when this is 0.
    GemmTensor a_scale = {}; ///< fp32: usually per tensor or per row.
    GemmTensor b_scale = {}; ///< fp32: usually per tensor or per column.
    GemmTensor bias = {};    ///< fp32, or the type of C.
    gemm_activation activation = gemm_activation::none;
    GemmFunctorArgs functor = {};

    /// Whether C is just the product.
    [[nodiscard]] bool is_plain() const {
        return alpha == 1 && beta == 0 && !a_scale.data && !b_scale.data && !bias.data &&
               activation == gemm_activation::none && !functor.identity;
    }
};

using GemmWorkspace = device_workspace; ///< For partial sums, and copies of A and B.

/// Divides M or K among the batches. Batch i has the range that ends at `ends[i]` and begins at the
/// end before it, or at 0. `ends` is in device memory.
struct GemmGroups {
    gemm_grouping along = gemm_grouping::none;
    const std::int32_t* ends = nullptr;
};

/// A measured choice for one problem, used in place of the cost model.
struct GemmTuningEntry {
    target where;
    long_index_t m, n, k, batch;
    index_t split_k;
    char config[144]; ///< An instance's name, which spells the types and layouts.

    [[nodiscard]] bool selects(const auto& instance) const {
        return where == instance.where && __builtin_strcmp(config, instance.name().text) == 0;
    }
};

/// The largest `m`, `n`, `k` and `batch`.
inline constexpr long_index_t gemm_max_size = long_index_t{1} << 30;

/// The largest `k` for int8. One more product of -128 and -128 would overflow the int32 sum.
inline constexpr long_index_t gemm_max_int8_k = (1 << 17) - 1;

/// C[m, n] = epilogue(A[m, k] B[k, n]), `batch` times.
struct GemmArgs {
    long_index_t m = 0, n = 0, k = 0;
    long_index_t batch = 1;
    GemmInput a = {}, b = {};
    GemmOutput c = {};
    GemmEpilogueArgs epilogue = {};

    /// Blocks that share each tile's K. 0 lets the library choose as many as `workspace` can hold.
    index_t split_k = 0;
    GemmWorkspace workspace = {};

    gemm_pipeline pipeline =
        gemm_pipeline::automatic; ///< Considers only this pipeline's instances.
    const char* config = nullptr; ///< Considers only the instance so named.
    bool persistent = false; ///< Launches no more blocks than run at once; each takes many tiles.
    std::span<const GemmTuningEntry> tuning = {};
    /// Demands that the tiles of a last round that is not full share their K among all blocks.
    bool stream_k = false;
    GemmGroups groups = {};
};

} // namespace ck_tile
