// The experts' first product, over gathered tokens, with the activation that joins gates and ups.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/epilogue/epilogue.hpp"
#include "ck_tile/ops/epilogue/sigmoid.hpp"
#include "ck_tile/ops/gemm/kernel/items.hpp"
#include "ck_tile/ops/gemm/pipeline/pipeline.hpp"
#include "ck_tile/ops/moe/activation.hpp"

namespace ck_tile {

/// Where gate i and up i lie among an expert's rows of weights, or among its biases.
struct gate_up_order {
    std::uint32_t step, up; ///< From one gate to the next, and from a gate to its up.

    /// The place of number `i` in the order gate 0, up 0, gate 1...
    CK_TILE_DEVICE std::uint32_t operator[](std::uint32_t i) const {
        return i / 2 * step + i % 2 * up;
    }
};

/// A source that puts each gate's row beside its up's, so that one lane gets both results. A
/// place's `inner` is the expert. One expert's dense rows must span less than 2 GiB.
template <class T>
struct gate_up_rows {
    using element = T;

    const T* data;
    index_t rows, columns;
    gate_up_order order;

    CK_TILE_DEVICE const T* origin(const tile_place& place) const {
        return data + (place.inner * long_index_t{rows} + order[place.row]) * columns +
               place.column;
    }
    CK_TILE_DEVICE std::uint32_t byte_offset(const tile_place& /*place*/,
                                             const multi_index<2>& at) const {
        return (order[at[0]] * columns + at[1]) * index_t{sizeof(T)};
    }
    CK_TILE_DEVICE static long_index_t stride(index_t /*dimension*/) { return 1; }
};

/// A `moe_activation` with its limit, which is infinite if nothing is clamped.
struct MoeGate {
    moe_activation activation;
    float limit;

    /// Joins each gate with the up that follows it. One branch serves all the pairs, so that their
    /// instructions overlap.
    template <class T, index_t Width>
    CK_TILE_DEVICE array<T, Width / 2> join(const float (&values)[Width]) const {
        float gates[Width / 2], ups[Width / 2];
        CK_TILE_UNROLL
        for (index_t i = 0; i < Width / 2; ++i) {
            // Unlike fminf, these keep a NaN.
            const float gate = values[2 * i], up = values[2 * i + 1];
            gates[i] = gate > limit ? limit : gate;
            ups[i] = fabsf(up) > limit ? copysignf(limit, up) : up;
        }
        if (activation == moe_activation::gelu) {
            CK_TILE_UNROLL
            for (index_t i = 0; i < Width / 2; ++i) gates[i] = gelu(gates[i]) * ups[i];
        } else {
            const bool is_gpt_oss = activation == moe_activation::gpt_oss;
            const SigmoidGate sigmoid =
                is_gpt_oss ? SigmoidGate(1.702F)
                           : SigmoidGate::gelu_or_silu(activation == moe_activation::gelu_tanh);
            CK_TILE_UNROLL
            for (index_t i = 0; i < Width / 2; ++i)
                gates[i] = sigmoid(gates[i]) * (ups[i] + (is_gpt_oss ? 1 : -0.0F));
        }
        array<T, Width / 2> joined;
        convert_elements(joined.data, gates);
        return joined;
    }

private:
    CK_TILE_DEVICE static float gelu(float gate) {
        // Below this GELU is 0 in fp32, and an infinite gate would meet a zero factor.
        constexpr float lowest = -16, root_half = 0.70710678F;
        gate = gate < lowest ? lowest : gate;
        return 0.5F * gate * erfcf(-root_half * gate);
    }
};

/// `Config` has its defaults filled in, and is not for `producer_consumer`.
template <target Target, class T, GemmConfig Config>
struct MoeGateUpKernel {
    using Dense = GemmPolicy<Target, T, gemm_layout::row_major, gemm_layout::column_major, Config>;
    struct Policy : WithoutCopyEngine<Dense> {
        template <class Gemm, load_method Method>
        using ALoader =
            OperandLoader<Gemm, OperandLoaderConfig{.operand = gemm_operand::a, .method = Method},
                          gathered_rows<const T>>;
        template <class Gemm, load_method Method>
        using BLoader =
            OperandLoader<Gemm, OperandLoaderConfig{.operand = gemm_operand::b, .method = Method},
                          gate_up_rows<T>>;
    };
    using Pipeline = typename decltype(select_gemm_pipeline<Policy>())::type;
    using Epilogue = CShuffleEpilogue<Target, typename Pipeline::c_tile, Pipeline::kScratchBytes>;
    static_assert(Epilogue::kLdsBytes <= Pipeline::kScratchBytes);

    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Pipeline::kBlockSize, kLdsBytes = Pipeline::kLdsBytes;
    static constexpr bool kWaitsOnDevice = true;

    struct Arguments {
        gathered_rows<const T> x;
        gate_up_rows<T> w1;
        GemmItems<gemm_grouping::m, Config.tile.m, Config.tile.n, Config.tile.k> items;
        const float* row_weights; ///< Null unless they apply to this product.
        const T* bias;            ///< May be null.
        MoeGate gate;
        T* activations;
    };

    CK_TILE_DEVICE void operator()(const Arguments& first) const {
        const Arguments& args = first_argument_in_place(first);
        const GemmWork work = args.items.place(args.items[get_block_id()]);
        if (work.batch < 0) return;
        char* const lds = get_block_lds<kLdsBytes>();
        const auto sums = Pipeline(lds)(args.x, args.w1, work);
        // Read through `args`, each of these would be loaded again after every store.
        const long_index_t columns = args.w1.rows;
        const Writer writer{args.row_weights != nullptr ? args.row_weights + work.row : nullptr,
                            args.bias != nullptr
                                ? args.bias + work.batch * columns + args.w1.order[work.column]
                                : nullptr,
                            args.w1.order,
                            args.gate,
                            args.activations + (work.row * columns + work.column) / 2,
                            work.row_end - work.row,
                            args.w1.rows - work.column,
                            args.w1.rows / 2};
        Epilogue{}(sums, writer, lds);
    }

private:
    /// All of it starts at the tile's corner.
    struct Writer {
        const float* row_weights;
        const T* bias;
        gate_up_order order;
        MoeGate gate;
        T* activations;
        index_t rows, columns, stride;

        template <index_t Width>
        CK_TILE_DEVICE void operator()(index_t row, index_t column,
                                       const float (&sums)[Width]) const {
            if (row >= rows || column >= columns) return;
            float values[Width];
            CK_TILE_UNROLL
            for (index_t i = 0; i < Width; ++i) values[i] = sums[i];
            if (row_weights != nullptr) {
                CK_TILE_UNROLL
                for (float& value : values) value *= row_weights[row];
            }
            if (bias != nullptr) {
                CK_TILE_UNROLL
                for (index_t i = 0; i < Width; ++i)
                    values[i] += type_convert<float>(bias[order[column] + order[i]]);
            }
            T* const place = activations + long_index_t{row} * stride + (column >> 1);
            make_buffer_view<address_space_enum::global>(place, Width / 2)
                .set(0, true, gate.template join<T>(values));
        }
    };
};

} // namespace ck_tile
