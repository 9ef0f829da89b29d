// Lengths, slots and page tables lie in device memory, where no call can check them beforehand.
// The other kernels only keep inside their tensors. This one runs last, and fills the results of a
// sequence that they could not serve whole with NaN, so that none looks plausible.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/core/pipeline/work/ragged_work.hpp"
#include "ck_tile/core/tensor/reduce.hpp"
#include "ck_tile/ops/fmha/block/mask.hpp"
#include "ck_tile/ops/fmha/problem.hpp"

namespace ck_tile::detail::fmha {

struct PoisonedTensor {
    enum class Form { like_queries, like_keys, like_scores };

    FmhaOutput tensor; ///< May be absent.
    Form form = Form::like_queries;
    index_t columns = 0;
    index_t element_bytes = 0;
    std::uint8_t nan = 0xff; ///< An element whose bytes are all this is NaN.
};

struct FmhaPoisonParams {
    FmhaShape shape;
    FmhaMask mask;
    FmhaLengths queries, keys;
    FmhaKvCache cache;
    PoisonedTensor results[4];
    /// Of the call's work, if it has any. Sequences that share rows can overflow one.
    array<ragged_work, 4> lists;
    FmhaBlockTables blocks{}; ///< Of a block-sparse call.
};

/// Launch a block for each sequence: of `kBlockSize` if there are tables to check, or of any warps.
template <target Target>
struct FmhaPoisonKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 256, kLdsBytes = 64;
    static constexpr bool kWaitsItself = true;

    CK_TILE_DEVICE void operator()(const FmhaPoisonParams& params) const {
        const index_t batch = get_block_id();
        // Where there is a list, its kernel has waited for the lengths and tables already.
        if (!params.lists[0].exists()) wait_for_previous_kernel();
        index_t end = can_be_served(params, batch) ? batch : batch + 1;
        CK_TILE_UNROLL
        for (const ragged_work& list :
             params.lists.data) // Sequences then share rows, so one block fills them all.
            if (list.exists() && list.has_overflowed())
                end = batch == 0 ? params.shape.batch : batch;
        if (end > batch || batch == 0) wait_for_previous_kernel();
        CK_TILE_NO_UNROLL
        for (index_t sequence = batch; sequence < end; ++sequence) {
            CK_TILE_NO_UNROLL
            for (const PoisonedTensor& result : params.results)
                if (result.tensor.data != nullptr) poison(params, sequence, result);
        }
    }

private:
    CK_TILE_DEVICE static bool can_be_served(const FmhaPoisonParams& params, index_t batch) {
        const FmhaShape& shape = params.shape;
        const FmhaKvCache& cache = params.cache;

        if (!params.queries.fits(batch, shape.seqlen_q)) return false;
        if (params.blocks.faults != nullptr && has_bad_list(params.blocks, batch)) return false;
        const index_t slot = cache.slot(batch);
        if (slot < 0) return true;
        if (!params.keys.fits(batch, shape.seqlen_k)) return false;
        if (!cache.has_slot(slot)) return params.keys.sequence(batch, shape.seqlen_k).length == 0;
        if (!cache.paged()) return true;

        const auto slice = FmhaSlice<>::locate(shape, params.queries, params.keys, batch, 0, cache);
        const FmhaBlocks seen = BlockMask(params.mask, slice, FmhaStandardVariant{}).seen_keys();
        const std::int32_t* const pages = cache.pages_of(slice.keys);
        const index_t end = integer_divide_ceil(seen.end, cache.page_size);
        // Small pages make long tables, so many loads are in flight together.
        constexpr index_t loads = 16;
        float missing = 0;
        CK_TILE_NO_UNROLL
        for (index_t i = seen.first / cache.page_size + get_thread_id(); i < end;
             i += loads * kBlockSize) {
            CK_TILE_UNROLL
            for (index_t j = 0; j < loads; ++j)
                missing += cache.has_page(pages[min(i + j * kBlockSize, end - 1)]) ? 0.0F : 1.0F;
        }
        constexpr index_t warps = kBlockSize / get_warp_size<Target>();
        return block_all_reduce<warps>(missing, plus{}, get_block_lds<kLdsBytes>()) == 0;
    }

    CK_TILE_DEVICE static bool has_bad_list(const FmhaBlockTables& tables, index_t batch) {
        const std::int32_t* const faults = tables.faults + tables.exact.line_of(batch, 0, 0);
        float bad = 0;
        CK_TILE_NO_UNROLL
        for (index_t i = get_thread_id(); i < tables.heads * tables.exact.lines; i += kBlockSize)
            bad += static_cast<float>(faults[i]);
        constexpr index_t warps = kBlockSize / get_warp_size<Target>();
        return block_all_reduce<warps>(bad, plus{}, get_block_lds<kLdsBytes>()) > 0;
    }

    /// Sequences that lie end to end have rows beyond the stated maximum too.
    CK_TILE_DEVICE static FmhaSequence whole(const FmhaLengths& lengths, index_t batch,
                                             index_t longest) {
        return lengths.sequence(batch,
                                lengths.cu_seqlens != nullptr ? lengths.total_rows : longest);
    }

    CK_TILE_DEVICE static void poison(const FmhaPoisonParams& params, index_t batch,
                                      const PoisonedTensor& result) {
        using enum PoisonedTensor::Form;
        const FmhaShape& shape = params.shape;
        const bool has_keys = result.form == like_keys;
        FmhaSequence rows = has_keys ? whole(params.keys, batch, shape.seqlen_k)
                                     : whole(params.queries, batch, shape.seqlen_q);
        index_t columns = result.columns;
        if (result.form == like_scores) {
            rows = {batch, 0, min(rows.length, shape.seqlen_q)};
            columns = params.keys.sequence(batch, shape.seqlen_k).length;
        }
        auto* const bytes = static_cast<std::uint8_t*>(result.tensor.data);
        for (index_t head = 0; head < (has_keys ? shape.heads_k : shape.heads); ++head) {
            for (index_t row = get_warp_id(); row < rows.length;
                 row += get_block_size() / get_warp_size()) {
                const long_index_t first =
                    result.tensor.strides.offset(rows.batch, head, rows.first_row + row);
                CK_TILE_NO_UNROLL
                for (index_t i = get_lane_id(); i < columns * result.element_bytes;
                     i += get_warp_size())
                    bytes[first * result.element_bytes + i] = result.nan;
            }
        }
    }
};

} // namespace ck_tile::detail::fmha
