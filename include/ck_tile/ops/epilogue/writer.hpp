// The last step of a GEMM: scales, bias, activation and the user's functor, then the one rounding.
#pragma once

#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/arch/unaligned.hpp"
#include "ck_tile/core/container/array.hpp"
#include "ck_tile/core/pipeline/source/sources.hpp"
#include "ck_tile/ops/epilogue/activation.hpp"
#include "ck_tile/ops/epilogue/sigmoid.hpp"

namespace ck_tile {

/// The element types of an epilogue functor's extra inputs, as its member `Inputs`.
template <class... Types>
struct EpilogueInputs {
    static constexpr index_t size = sizeof...(Types);
};

/// The functor that changes nothing.
struct PassThrough {
    using Inputs = EpilogueInputs<>;
    CK_TILE_HOST_DEVICE float operator()(float value) const { return value; }
};

namespace detail {

/// A value for each element of C. Strides count elements, and 0 repeats.
struct EpilogueTensor {
    const void* data = nullptr;
    long_index_t row_stride = 0, column_stride = 0, batch_stride = 0;
};

/// Stores those `values` of a row that come before its end.
template <class T, index_t Width>
CK_TILE_DEVICE void store_in_row(T* first, long_index_t stride, index_t columns_left,
                                 const T (&values)[Width]) {
    if (stride == 1 && columns_left >= Width) return store_run(first, values);
    CK_TILE_UNROLL
    for (index_t i = 0; i < Width; ++i)
        if (i < columns_left)
            store_bits<sizeof(T), address_space_enum::global>(first + i * stride,
                                                              bit_cast<bits<sizeof(T)>>(values[i]));
}

template <index_t Width>
CK_TILE_DEVICE void activate(gemm_activation activation, float (&values)[Width]) {
    if (activation == gemm_activation::relu) {
        CK_TILE_UNROLL
        for (float& x : values) x = x < 0 ? 0 : x;
    } else if (activation != gemm_activation::none) {
        const auto gate = SigmoidGate::gelu_or_silu(activation == gemm_activation::gelu);
        CK_TILE_UNROLL
        for (float& x : values) x = gate(x);
    }
}

/// Activates runs of sums and stores them in a matrix of any alignment. On AMD, a loop that may
/// load, as `EpilogueWriter` does, waits for each run's store. A loop round this does not.
template <class Output>
struct ActivatingWriter {
    matrix_batch<Output> c;
    gemm_activation activation;

    /// Integer sums hold the bits of floats.
    template <class Sum, index_t Width>
    CK_TILE_DEVICE void operator()(index_t row, index_t column, const Sum (&sums)[Width]) const {
        if (row >= c.rows || column >= c.columns) return;
        float values[Width];
        CK_TILE_UNROLL
        for (index_t i = 0; i < Width; ++i) values[i] = bit_cast<float>(sums[i]);
        activate(activation, values);
        Output rounded[Width];
        convert_elements(rounded, values);
        store_in_row(c.data + row * c.row_stride + column, 1, c.columns - column, rounded);
    }
};

/// Finishes runs of a row of C and stores them. Addresses are 64-bit and nothing need be aligned.
/// Every option is a branch that all lanes take alike, so one kernel serves them all.
template <class Output, class Functor = PassThrough>
struct EpilogueWriter {
    EpilogueTensor c;
    index_t m = 0, n = 0;
    bool c_is_float = false; ///< Rather than `Output`.
    /// Integer sums are not converted: C takes them as they are, or they hold floats already.
    bool takes_bits = false;

    bool is_plain = true; ///< Ignores everything below.
    /// Bits 0 to 3 say whether there are `a_scale`, `b_scale`, an old C and `bias`.
    std::uint32_t present = 0;
    float alpha = 1, beta = 0;
    EpilogueTensor a_scale = {}, b_scale = {}, bias = {};
    bool bias_is_float = true; ///< Rather than `Output`.
    gemm_activation activation = gemm_activation::none;
    array<EpilogueTensor, Functor::Inputs::size> inputs = {};
    array<char, sizeof(Functor)> functor = {}; ///< Its bytes: it may have no default constructor.

    /// `column` must be a multiple of `Width`. Elements outside C are dropped.
    template <class Accumulator, index_t Width>
    CK_TILE_DEVICE void operator()(index_t batch, index_t row, index_t column,
                                   const Accumulator (&sums)[Width]) const {
        if (row >= m || column >= n) return;
        const place at{batch, row, column, n - column};
        float values[Width];
        CK_TILE_UNROLL
        for (index_t i = 0; i < Width; ++i) {
            values[i] = static_cast<float>(sums[i]);
            if constexpr (std::is_integral_v<Accumulator>)
                if (takes_bits) values[i] = bit_cast<float>(sums[i]);
        }
        if (!is_plain) {
            apply_linear(at, values);
            activate(activation, values);
            apply_functor(at, values, typename Functor::Inputs{},
                          make_index_sequence<Functor::Inputs::size>{});
        }
        if constexpr (sizeof(Output) < sizeof(float)) {
            if (!c_is_float) {
                Output rounded[Width];
                convert_elements(rounded, values);
                return store(at, rounded);
            }
        }
        store(at, values);
    }

private:
    static constexpr address_space_enum global = address_space_enum::global;

    struct place {
        index_t batch, row, column, columns_left;
    };

    template <class T>
    CK_TILE_DEVICE static T* address(const EpilogueTensor& tensor, const place& at) {
        return static_cast<T*>(const_cast<void*>(tensor.data)) + at.batch * tensor.batch_stride +
               at.row * tensor.row_stride + at.column * tensor.column_stride;
    }

    /// Past the last column it repeats that one, so that all the loads can be in flight together.
    template <class T, index_t Width>
    CK_TILE_DEVICE static array<T, Width> load(const EpilogueTensor& tensor, const place& at) {
        array<T, Width> values;
        const T* element = address<T>(tensor, at);
        CK_TILE_UNROLL
        for (index_t i = 0; i < Width; ++i) {
            values[i] = bit_cast<T>(detail::load_bits<sizeof(T), global>(element));
            element += i + 1 < at.columns_left ? tensor.column_stride : 0;
        }
        return values;
    }

    template <class T, index_t Width>
    CK_TILE_DEVICE void store(const place& at, const T (&values)[Width]) const {
        store_in_row(address<T>(c, at), c.column_stride, at.columns_left, values);
    }

    /// The four optional inputs share one copy of the code, which keeps kernels quick to compile.
    template <index_t Width>
    CK_TILE_DEVICE void apply_linear(const place& at, float (&values)[Width]) const {
        CK_TILE_UNROLL
        for (float& value : values) value *= alpha;
        CK_TILE_NO_UNROLL
        for (std::uint32_t left = present; left != 0; left &= left - 1) {
            const std::uint32_t term = left & -left;
            const bool is_scale = term < 4, is_old_c = term == 4;
            const auto pick = [&](auto member) {
                const auto scale = term == 1 ? a_scale.*member : b_scale.*member;
                const auto addend = is_old_c ? c.*member : bias.*member;
                return is_scale ? scale : addend;
            };
            const EpilogueTensor tensor{
                pick(&EpilogueTensor::data), pick(&EpilogueTensor::row_stride),
                pick(&EpilogueTensor::column_stride), pick(&EpilogueTensor::batch_stride)};

            array<float, Width> terms;
            if (sizeof(Output) == sizeof(float) || is_scale ||
                (is_old_c ? c_is_float : bias_is_float))
                terms = load<float, Width>(tensor, at);
            else
                convert_elements(terms.data, load<Output, Width>(tensor, at).data);
            const float weight = is_old_c ? beta : 1;
            CK_TILE_UNROLL
            for (index_t i = 0; i < Width; ++i)
                values[i] = is_scale ? values[i] * terms[i] : values[i] + weight * terms[i];
        }
    }

    template <index_t Width, class... Types, index_t... Positions>
    CK_TILE_DEVICE void apply_functor([[maybe_unused]] const place& at, float (&values)[Width],
                                      EpilogueInputs<Types...>, sequence<Positions...>) const {
        if constexpr (!std::is_same_v<Functor, PassThrough>) {
            const auto function = bit_cast<Functor>(functor);
            [&](const array<Types, Width>&... extras) {
                CK_TILE_UNROLL
                for (index_t i = 0; i < Width; ++i) values[i] = function(values[i], extras[i]...);
            }(load<Types, Width>(inputs[Positions], at)...);
        }
    }
};

} // namespace detail
} // namespace ck_tile
