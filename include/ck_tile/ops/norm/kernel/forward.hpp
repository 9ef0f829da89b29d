// The row kernel: add a residual, normalise and quantise, each if it is asked for.
#pragma once

#include "ck_tile/ops/norm/block/quantize_rows.hpp"
#include "ck_tile/ops/norm/block/statistics.hpp"

namespace ck_tile {

template <target Target, class T, row_shape Shape>
struct NormFwdKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Shape.max_warps * Shape.warp_size;
    /// 64 registers a lane, but a streamed row's loops need more.
    static constexpr index_t kBlocksPerCu = (Shape.is_resident ? 32 : 16) / Shape.max_warps;
    static constexpr index_t kLdsBytes = sizeof(row_scratch);

    CK_TILE_DEVICE void operator()(const NormFwdParameters& p) const {
        using Row = row_tile<T, Shape>;
        using floats = typename Row::floats;
        const NormProblem& problem = p.problem;
        const QuantizedMatrix& out = p.quantized;
        auto& scratch = *reinterpret_cast<row_scratch*>(get_block_lds<kLdsBytes>());

        const index_t block = p.first_block + get_block_id(), warp = get_warp_id();
        const bool is_alone = problem.row_warps == 1;
        const Row first{problem.m, problem.n,
                        (is_alone ? block * norm_lone_warps + warp : block) * Row::rows,
                        is_alone ? 0 : warp * Row::columns};

        // A streamed row is read and computed again in every pass. Only the last pass writes, as an
        // output may lie on an input.
        floats held;
        if constexpr (Shape.is_resident) held = read(p, first, true);
        const bool normalises = problem.kind != norm_kind::none;
        row_statistics<Row> statistics;
        const auto reread = [&](const Row& at) { return read(p, at, false); };
        if (normalises && !Shape.is_resident) {
            statistics.measure(problem, first, held, reread, scratch);
        } else if (normalises) {
            const column_weights weight(first, p.weight), bias(first, p.bias);
            statistics.measure(problem, first, held, reread, scratch);
            held = finish(p, first, statistics.normalised(first, held), weight, bias, true);
        }
        const auto result = [&](const Row& at, bool writes) {
            if constexpr (!Shape.is_resident) {
                held = read(p, at, writes);
                if (normalises)
                    held = finish(p, at, statistics.normalised(at, held), {at, p.weight},
                                  {at, p.bias}, writes);
            }
            return held;
        };

        const bool quantizes = out.format.type != quant_type::none;
        array<float, 1> largest{};
        if (quantizes && out.format.scaling == quant_scaling::per_token) {
            first.along_row(problem.row_warps, [&](const Row& at) {
                largest[0] = largest_of_thread<Row>(result(at, false), largest[0]);
            });
            Row::all_reduce(largest, larger_magnitude{}, problem.row_warps, scratch.second);
        }
        first.along_row(problem.row_warps, [&](const Row& at) {
            const floats values = result(at, true);
            if (quantizes) quantize_rows(at, values, largest[0], out, p.scale);
        });
    }

private:
    /// x, or its sum with the residual, which is rounded as if it had been stored.
    template <class Row>
    CK_TILE_DEVICE static auto read(const NormFwdParameters& p, const Row& at, bool writes) {
        if (p.residual.data == nullptr) return Row::widen(at.load(p.x));
        const auto residual = at.load(p.residual), x = at.load(p.x);
        const auto sum =
            Row::narrow(tile_elementwise_in(add_values{}, Row::widen(x), Row::widen(residual)));
        if (writes && p.sum.data != nullptr) at.store(p.sum, sum);
        return Row::widen(sum);
    }

    /// y, likewise rounded, so that a fused quantiser gives the bits of a separate one.
    template <class Row>
    CK_TILE_DEVICE static auto
    finish(const NormFwdParameters& p, const Row& at, typename Row::floats values,
           const column_weights<Row>& weight, const column_weights<Row>& bias, bool writes) {
        weight.multiply(values);
        bias.add(values);
        const auto y = Row::narrow(values);
        if (writes && p.y.data != nullptr) at.store(p.y, y);
        return Row::widen(y);
    }
};

} // namespace ck_tile
