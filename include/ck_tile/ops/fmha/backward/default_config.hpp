// Each target's choice of configuration and schedule for the backward pass.
#pragma once

#include "ck_tile/ops/fmha/backward/config.hpp"
#include "ck_tile/ops/fmha/block_lists.hpp"
#include "ck_tile/ops/fmha/problem.hpp"

namespace ck_tile {

/// Works out the configuration for a target, an element size and a set of features.
class FmhaBwdPlanner : FmhaBwdConfig {
public:
    constexpr FmhaBwdPlanner(target which, index_t dim, index_t dim_v, index_t bytes,
                             FmhaFeatures wanted, bool has_variant)
        : FmhaBwdConfig{dim, dim_v}, traits(traits_of(which)), element_bytes(bytes),
          features(wanted), is_heavy(wanted.bias || wanted.alibi || wanted.soft_cap ||
                                     wanted.unaligned || has_variant),
          only_caps(wanted.soft_cap && !wanted.bias && !wanted.alibi && !wanted.unaligned &&
                    !wanted.dropout && !has_variant),
          can_interleave(traits.matrix == matrix_unit::mfma && bytes == 2 && !wanted.bias &&
                         !wanted.alibi && !wanted.unaligned && !has_variant &&
                         min(dim, dim_v) >= 64 && dim % 32 == 0 && dim_v % 32 == 0) {
        if (traits.direct_load_bytes == 16 && !features.unaligned) method = load_method::direct;
        pad_head_dims();
        if (max(dim, dim_v) > 256)
            tune_for_wide_rows();
        else if (traits.matrix == matrix_unit::mfma)
            tune_for_mfma();
        else if (traits.matrix == matrix_unit::wgmma)
            tune_for_wgmma();
        else
            tune_for_short_waves();
        pad_head_dims();
    }
    constexpr FmhaBwdConfig config(fmha_bwd_schedule schedule) const {
        FmhaBwdPlanner plan = *this;
        if (is_interleaved(schedule)) plan.tune_interleaved();
        if (features.block_sparse && plan.tile_k > FmhaBlockLists::tile) {
            // A larger tile would visit the queries of several blocks of keys.
            plan.tile_k = FmhaBlockLists::tile;
            plan.warps = min(plan.warps, plan.tile_k / 16);
        }
        return plan;
    }

    /// Five products send dQ through atomics, whose bandwidth then bounds them. Two passes take
    /// seven and repeat the vector work.
    constexpr fmha_bwd_schedule fastest_schedule() const {
        using enum fmha_bwd_schedule;
        if (suits_copy_engine) return producer_consumer;
        if (column_warps > 1) return two_pass;
        // Targets without matrix instructions have no atomic addition of floats either.
        if (traits.matrix == matrix_unit::none) return two_pass;
        // Beside a long head, such work finds no registers in an interleaved loop.
        if (!can_interleave || (has_much_vector_work() && !prefers_five_products()))
            return multistage;
        return prefers_five_products() ? interleaved : interleaved_two_pass;
    }

private:
    target_traits traits;
    index_t element_bytes;
    FmhaFeatures features;
    bool is_heavy; ///< The kernel keeps more tiles of scores, or more addresses, in registers.
    bool only_caps;
    bool can_interleave;

    constexpr index_t columns() const { return head_dim + head_dim_v; }
    constexpr index_t padded(index_t length) const {
        length = integer_least_multiple(length, instruction_rows() * slices * column_warps);
        while (slices * column_warps > 1 && !is_power_of_two(length)) length += 16;
        return length;
    }
    constexpr void pad_head_dims() { head_dim = padded(head_dim), head_dim_v = padded(head_dim_v); }

    /// Whether LDS is large enough for the multistage schedule. This may count too many bytes.
    constexpr bool fits() const {
        const index_t dim = padded(head_dim), dim_v = padded(head_dim_v);
        const index_t held = (k_storage == operand_storage::lds ? dim : 0) +
                             (v_storage == operand_storage::lds ? dim_v : 0);
        const index_t stage = tile_q * (dim + dim_v) * element_bytes + max(1024, warps * 256);
        return tile_k * (held + 2 * tile_q) * element_bytes + stages * stage <= traits.lds_bytes;
    }

    /// Two waves on each SIMD hide each other's softmax and LDS reads, where 256 registers suffice.
    constexpr void tune_for_mfma() {
        // The registers that 16 keys take: their gradients, and K, its transpose and V.
        const index_t held = columns() / 4 + (columns() + head_dim) * element_bytes / 16;
        const index_t most_held = is_heavy                                 ? 64
                                  : features.dropout || element_bytes == 2 ? 120
                                                                           : 160;
        k_storage = v_storage = operand_storage::registers;
        warps = held <= most_held ? 8 : 4;
        tile_k = 16 * warps;
        tile_q = 32;
        stages = method == load_method::direct ? 3 : 2;
        // Twice the keys halve the LDS reads and the atomics for each product.
        if (!is_heavy && !features.dropout && element_bytes == 2 && held <= 56) tile_k = 256;
        if (!fits() || (features.unaligned && columns() > 256)) tile_q = 16;
        // Direct loads must give every thread the same number of words.
        const index_t row_bytes = greatest_common_divisor(head_dim, head_dim_v) * element_bytes;
        if (tile_q * row_bytes % (4 * warps * traits.warp_size) != 0) {
            method = load_method::registers;
            stages = 2;
        }
        if (!fits()) --stages;
    }

    /// Whether the interleaved schedule of five products is the faster. It needs a head and a mask
    /// that allow many keys, and a dQ that the warps share evenly. Where the matrix unit is twice
    /// as fast, atomics hold it back so far that two passes win, unless vector work dominates.
    constexpr bool prefers_five_products() const {
        return head_dim % 64 == 0 && columns() <= 256 && !features.block_sparse &&
               (!traits.has_double_depth_mfma || has_much_vector_work());
    }
    constexpr bool has_much_vector_work() const { return features.dropout || features.soft_cap; }

    /// One warp on each SIMD. Two blocks share a compute unit where 256 registers suffice, and then
    /// fill each other's pauses, as no barrier keeps them in step.
    constexpr void tune_interleaved() {
        const bool is_deep = traits.has_double_depth_mfma;
        warps = 4, stages = 2;
        method = traits.direct_load_bytes == 16 ? load_method::direct : load_method::registers;
        k_storage = v_storage = operand_storage::registers;
        transpose_bytes = 8;
        tile_k = held_queries = 128;
        step_keys = is_deep || columns() <= 320 ? 32 : 16;
        query_blocks_per_cu = columns() <= 256 && !has_much_vector_work() ? 2 : 1;
        if (prefers_five_products()) {
            // More keys send fewer bytes of dQ for each product. With only 16 queries, lanes could
            // not share dropout's random numbers.
            tile_q = is_deep || features.dropout ? 32 : 16;
            if (is_deep || !features.dropout) tile_k = columns() <= 128 ? 256 : 192;
            return;
        }
        tile_q = is_deep || columns() <= 192 ? 32 : 16;
        // The larger instruction leaves the vector unit three quarters of the cycles, not half.
        if (is_deep) instruction = 32;
        if (is_deep) blocks_per_cu = query_blocks_per_cu;
        if (is_deep && columns() > (blocks_per_cu == 2 ? 192 : 384))
            k_storage = operand_storage::lds;
    }

    /// Two warpgroups take 64 keys each, and as many queries as the gradients leave registers for.
    constexpr void tune_for_wgmma() {
        warps = 8;
        tile_k = 128;
        tile_q = 32;
        if (element_bytes == 2) uses_warpgroups = true;
        pad_head_dims();
        // A soft cap alone keeps no tile of its own, as its slopes are folded into dP.
        const bool is_light = !is_heavy || (only_caps && uses_warpgroups);
        slices = columns() > (is_light ? 320 : 256) ? 2 : 1;
        if (element_bytes == 2) {
            if (columns() <= 256 && is_light) tile_q *= 2;
            if (columns() <= 128) tile_q *= 2;
            suits_copy_engine =
                method == load_method::direct && (slices == 1 || (is_light && !features.dropout));
            return;
        }
        form = mma_form::split_tf32;
        if (!fits() || features.unaligned) tile_q = 16;
        if (!fits()) warps = 4, tile_k = 64;
    }

    /// No warp can hold the gradients of such rows, so several share them. A block then has few
    /// keys, for which the atomics of five products would cost more than two passes.
    constexpr void tune_for_wide_rows() {
        const bool is_mfma = traits.matrix == matrix_unit::mfma,
                   is_nvidia = traits.matrix == matrix_unit::wgmma;
        k_storage = v_storage = operand_storage::registers;
        if (is_nvidia && element_bytes == 4) {
            // Split in two, these would take twice the registers.
            form = mma_form::split_tf32;
            k_storage = v_storage = operand_storage::global;
        }
        if (!is_mfma && !is_nvidia && (traits.matrix == matrix_unit::none || element_bytes == 4))
            form = mma_form::fma_shuffle;
        const bool is_light = element_bytes == 2 && !is_heavy && !features.dropout;
        warps = is_mfma || is_nvidia ? 8 : 16;
        const bool is_lean =
            element_bytes == 2 && form == mma_form::automatic && !traits.wmma_repeats_operands;
        column_warps = is_mfma || (is_nvidia && is_light) ? 4 : is_lean ? 8 : warps;
        tile_k = 16 * warps / column_warps * (traits.has_double_depth_mfma && is_light ? 2 : 1);
        tile_q = 16;
        hoists_addresses = form == mma_form::split_tf32;
        transpose_bytes = is_mfma || (element_bytes == 4 && !is_nvidia) ? 8 : 4;
        const index_t stage = tile_q * (padded(head_dim) + padded(head_dim_v)) * element_bytes;
        const index_t others = warps * 256 * 2 + column_warps * tile_k * tile_q * 4;
        stages = method == load_method::direct
                     ? min((traits.lds_bytes - others) / stage, element_bytes == 2 ? 3 : 2)
                     : 1;
        step_values_skip_lds = stage + others > traits.lds_bytes;
    }

    /// The 256 registers of a wave of 32 hold the gradients of 16 keys, and little else.
    constexpr void tune_for_short_waves() {
        const bool multiplies_by_fma = traits.matrix == matrix_unit::none || element_bytes == 4;
        if (multiplies_by_fma) form = mma_form::fma_shuffle;
        hoists_addresses = columns() <= 64;
        transpose_bytes = multiplies_by_fma ? 16 : columns() <= 128 ? 8 : 4;
        // Single elements need no registers in which to be transposed.
        const bool is_short_of_registers =
            features.dropout || (features.block_sparse && traits.wmma_repeats_operands);
        if (!multiplies_by_fma && !is_heavy && columns() > (is_short_of_registers ? 128 : 256))
            transpose_bytes = 2;
        tile_k = 64;
        tile_q = columns() <= 128 && !is_heavy && !multiplies_by_fma ? 32 : 16;
        while (columns() > (is_heavy ? 128 : 256) * slices) slices *= 2;
        if (features.unaligned && columns() > 256) slices *= 2;
        if (!fits()) stages = 1;
        if (!fits()) v_storage = operand_storage::global;
        if (!fits() || (features.unaligned && columns() > 128)) {
            // With LDS to spare, more warps share the loads and so need fewer registers for them.
            k_storage = v_storage = operand_storage::global;
            warps = features.unaligned && element_bytes == 2 ? 16 : 8;
            tile_k = 16 * warps;
        }
    }
};

template <class Problem>
constexpr FmhaBwdPlanner fmha_bwd_planner(target which) {
    return {which,
            Problem::head_dim,
            Problem::head_dim_v,
            sizeof(typename Problem::element_type),
            Problem::features,
            !Problem::features.block_sparse &&
                !std::is_same_v<typename Problem::variant_type, FmhaStandardVariant>};
}

/// The default configuration of `Problem` on `which`. The interleaved schedules have one of their
/// own, and the others share one.
template <class Problem>
constexpr FmhaBwdConfig
fmha_bwd_default_config(target which, fmha_bwd_schedule schedule = fmha_bwd_schedule::multistage) {
    return fmha_bwd_planner<Problem>(which).config(schedule);
}

/// The schedule of calls that need not be deterministic.
template <class Problem>
constexpr fmha_bwd_schedule fmha_bwd_fastest_schedule(target which) {
    return fmha_bwd_planner<Problem>(which).fastest_schedule();
}

} // namespace ck_tile
