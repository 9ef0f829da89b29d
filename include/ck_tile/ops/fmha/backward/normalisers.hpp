// The kernel that finds each head's huge rows, which are rare, and their references.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/fmha/backward/key_sweep.hpp"
#include "ck_tile/ops/fmha/block/softmax.hpp"

namespace ck_tile {

/// Launch `parts` blocks for each head of each sequence. All of them look through its LSE, and they
/// share the tiles that need work.
template <target Target, class Problem, FmhaBwdConfig Config>
class FmhaBwdNormalisersKernel {
    using Sweep = FmhaBwdKeySweep<Target, Problem, Config.holding_queries(), Config.tile_q>;
    using Products = typename Sweep::Products;
    using Softmax = typename Sweep::Softmax;
    using Rows = typename Sweep::Rows;
    using T = typename Problem::element_type;
    using Variant = typename Problem::variant_type;

public:
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Products::threads;
    static constexpr index_t kLdsBytes = Sweep::lds_bytes;
    static constexpr bool kWaitsOnDevice = true;

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& parameters, index_t parts,
                                   const Variant& given) const {
        const FmhaBwdParameters& call = first_argument_in_place(parameters);
        const auto& variant = later_argument_in_place<FmhaBwdParameters, index_t>(given);
        const index_t number = get_block_id() / parts, part = get_block_id() % parts;
        const auto slice = call.slice(number);
        char* const lds = get_block_lds<kLdsBytes>();
        const FmhaBlocks rows = find_huge_rows(call, slice, lds);
        if (part == 0 && get_thread_id() == 0) call.workspace.huge_rows[number] = rows;
        if constexpr (traits_of(Target).has_bulk_copy)
            if (get_block_id() == 0 && get_thread_id() == 0) *call.taken_items() = 0;
        CK_TILE_NO_UNROLL
        for (index_t row0 = rows.first + part * tile; row0 < rows.end; row0 += parts * tile)
            find_references(call, variant, slice, row0, lds);
    }

private:
    static constexpr index_t tile = Sweep::block_rows;
    static_assert(tile % Config.tile_q == 0);
    static constexpr float coarse_size = 0x1p18F;

    CK_TILE_DEVICE static FmhaBlocks find_huge_rows(const FmhaBwdParameters& call,
                                                    const FmhaSlice<>& slice, char* lds) {
        constexpr index_t batch = 8; // Loads that are in flight together.
        const auto join = [](FmhaBlocks a, FmhaBlocks b) {
            return FmhaBlocks{min(a.first, b.first), max(a.end, b.end)};
        };
        const float* const lse = slice.row_value(call.lse);
        FmhaBlocks found{slice.rows(), 0};
        CK_TILE_NO_UNROLL
        for (index_t first = get_thread_id(); first < slice.rows(); first += batch * kBlockSize) {
            CK_TILE_UNROLL
            for (index_t i = 0; i < batch; ++i) {
                const index_t row = min(first + i * kBlockSize, slice.rows() - 1);
                if (SoftmaxRowTerms::is_huge<T>(lse[row])) found = join(found, {row, row + 1});
            }
        }
        found = block_all_reduce<Config.warps>(found, join, lds);
        return {found.first / tile * tile, integer_least_multiple(found.end, tile)};
    }

    /// Finds the references of the queries from `row0` on, and new offsets for the huge ones, from
    /// the very scores that the other kernels will compute.
    CK_TILE_DEVICE static void find_references(const FmhaBwdParameters& call,
                                               const Variant& variant, const FmhaSlice<>& slice,
                                               index_t row0, char* lds) {
        const typename Sweep::Prescales prescales(call, slice);
        Softmax softmax(call.scores, call.mask, {}, slice, variant, prescales.score_unit());
        OnlineSoftmax<typename Products::scores, float> online(softmax.unit());
        Rows no_output{};
        Sweep{call, variant, slice, row0, lds}.for_each_score(
            prescales, softmax,
            [&](auto& s, const auto& /*k*/, const auto& /*v*/) { online.update(s, no_output); });

        const auto totals = online.finish(no_output);
        const Rows references = online.references();
        const auto thread = Products::scores::calculate_index();
        float* const stored = call.workspace.references_of(slice, Config.tile_q);
        index_t slot = 0;
        for_each_element(totals, [&](const SoftmaxDenominator& total, const auto& at) {
            const index_t row = row0 + thread[0] + at[0];
            const float reference = references.slots[slot++];
            if (thread[1] != 0 || Products::column_warp() != 0 ||
                row >= integer_least_multiple(slice.rows(), Config.tile_q))
                return;
            const float lse = row < slice.rows() ? *slice.row_value(call.lse, row) : 0;
            const float own_bits = fast_log2(total.sum);
            const float missing_bits = (lse - total.base) * log2e_v<> - own_bits;
            bool is_huge = SoftmaxRowTerms::is_huge<T>(lse);
            float rounding = is_huge ? rounding_of(__builtin_fabsf(lse)) : 0x1p-10F;
            if (total.sum > 0 && __builtin_fabsf(missing_bits) > rounding) {
                // A score whose terms cancel is rounded as coarsely as its partial sums are.
                const float partial = size_of_terms(call, variant, slice, row) / 4;
                is_huge |= partial >= coarse_size;
                rounding = max(rounding, rounding_of(partial));
            }
            stored[row] = is_huge && total.sum > 0 ? reference : 0;
            if (!is_huge) return;
            // If the total is the LSE but for rounding, the call has all the keys and the total is
            // the normaliser.
            call.workspace.offset(slice, Config.tile_q, row) =
                total.sum == 0 ? -numeric<float>::infinity()
                               : -own_bits - (missing_bits <= rounding ? 0 : missing_bits);
        });
    }

    /// How far, in bits, a sum of this size may lie from the forward pass's, which adds its terms
    /// in another order. Once that alone can move an exponent by 1, mistaking all the keys for a
    /// part is the worse error, so more is allowed.
    CK_TILE_DEVICE static float rounding_of(float size) {
        return size * (size < coarse_size ? 0x1p-21F : 0x1p-17F);
    }

    /// The sum of the sizes of a score's terms. The row's first key stands for all of them.
    CK_TILE_DEVICE static float size_of_terms(const FmhaBwdParameters& call, const Variant& variant,
                                              const FmhaSlice<>& slice, index_t row) {
        const FmhaBlocks keys = BlockMask(call.mask, slice, variant).template key_blocks<1>(row, 1);
        if (keys.size() <= 0) return 0;
        const T* const q =
            static_cast<const T*>(call.q.data) +
            call.q.strides.offset(slice.queries.batch, slice.head, slice.queries.first_row + row);
        const T* const k =
            slice.template first_key<const T>(call.k) + keys.first * call.k.strides.row;
        float sum = 0;
        CK_TILE_NO_UNROLL
        for (index_t i = 0; i < call.shape.head_dim; ++i)
            sum += __builtin_fabsf(type_convert<float>(q[i]) * type_convert<float>(k[i]));
        return sum * __builtin_fabsf(call.scores.scale);
    }
};

} // namespace ck_tile
