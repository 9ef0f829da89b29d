// The small kernels that turn the backward pass's sums into gradients.
#pragma once

#include "ck_tile/ops/fmha/backward/d_q_sums.hpp"
#include "ck_tile/ops/fmha/backward/prescales.hpp"

namespace ck_tile {

/// A block turns `kTiles` tiles of sums into dQ.
template <target Target, class Problem, FmhaBwdConfig Config>
struct FmhaBwdFinishKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Config.warps * get_warp_size<Target>();
    /// On AMD every warp runs the scalar code that locates a tile, so a block takes several.
    static constexpr index_t kTiles =
        traits_of(Target).has_buffers() ? max(64 / Config.tile_q, 1) : 1;
    static constexpr index_t kTileBytes =
        Config.tile_q * Config.head_dim / Config.slices * sizeof(typename Problem::element_type);
    /// Tiles take two buffers in turn, so that the barrier of one frees the other's.
    static constexpr index_t kLdsBytes = min(+kTiles, 2) * kTileBytes;
    static constexpr bool kWaitsOnDevice = true;

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& call, const FmhaBwdWork& work) const {
        // Backwards, so that it begins with the sums that are still in L2.
        const tile_index item = work[work.size - 1 - get_block_id()];
        const auto slice = call.slice(item.m);
        const index_t first = item.n / Config.slices * kTiles, part = item.n % Config.slices;
        CK_TILE_NO_UNROLL
        for (index_t i = 0; i < kTiles && (first + i) * Config.tile_q < slice.rows(); ++i)
            finish(call, slice, first + i, part, get_block_lds<kLdsBytes>() + i % 2 * kTileBytes);
    }

private:
    CK_TILE_DEVICE static void finish(const FmhaBwdParameters& call, const FmhaSlice<>& slice,
                                      index_t tile, index_t part, char* buffer) {
        using Products = FmhaBwdProducts<Target, Problem, Config>;
        using T = typename Problem::element_type;
        constexpr index_t tile_q = Config.tile_q, columns = Products::slice_dim;
        using Sums = FmhaDQSums<Target, Problem, Config>;
        using Result = typename Products::DQGemm::c_tile;
        using held = transposed_distribution<typename Result::distribution>;
        // One swizzle suits both the reads and the writes only if they are equally wide.
        constexpr index_t run = held::map().run_length(1), widest = 16 / sizeof(T);
        constexpr index_t vector = traits_of(Target).has_bulk_copy && run != 4
                                       ? widest
                                       : min(max(run, widest / 4), +widest);
        using rows = row_copy_distribution<Target, tile_q, columns, vector, Config.warps>;
        const auto lds = make_lds_view<T, layout<held, rows>(vector)>(buffer);
        const auto d_q = slice.query_matrix<T, Products::vector>(call.d_q, call.shape.head_dim);
        store_through_lds(
            make_tile_window(d_q, {tile * tile_q, part * columns}, rows{}), lds,
            [&](const auto& staged) {
                if (!Products::holds_d_q() ||
                    !Sums::are_kept_by(get_warp_id(), call.shape.head_dim))
                    return;
                const long_index_t record = call.workspace.first_tile(slice, tile_q) + tile;
                typename Sums::tile stored;
                load_tile(stored, Sums::view(call.workspace.d_q_sums, record, part));
                const float factor =
                    call.d_k_factor() * FmhaBwdPrescales<Target, Problem>(call, slice).d_q_unit();
                store_tile(staged, transposed(Products::finished(Result{stored.slots}, factor)));
            });
    }

    template <class Writer, class Reader>
    CK_TILE_HOST_DEVICE static constexpr lds_layout layout(index_t vector) {
        constexpr index_t columns = Config.head_dim / Config.slices;
        if constexpr (!traits_of(Target).has_bulk_copy)
            return lds_layout_for<Target, typename Problem::element_type, Config.tile_q, columns,
                                  Writer, Reader>;
        // Whole rows, in which the vectors of 16 neighbouring rows take different banks.
        lds_layout rows{Config.tile_q, columns, largest_power_of_two_factor(columns)};
        for (index_t bit = 0; bit < 4; ++bit)
            rows.swizzle |= static_cast<std::uint64_t>((vector << bit) % rows.panel) << 8 * bit;
        return rows;
    }
};

/// Where several blocks shared a group's heads, a block adds up their parts of some rows of dK or
/// dV.
template <target Target, class T, index_t Vector>
struct FmhaBwdGatherKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 256, kRows = 16, kColumns = 128;
    static constexpr bool kWaitsOnDevice = true;

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& call, const FmhaBwdWork& work,
                                   const FmhaOutput& d_k, const FmhaOutput& d_v) const {
        using rows = row_copy_distribution<Target, kRows, kColumns, 16 / sizeof(T),
                                           kBlockSize / get_warp_size<Target>()>;
        const FmhaShape& shape = call.shape;
        const tile_index tile = work[get_block_id()];
        const auto slice =
            call.slice(tile.m / shape.heads_k, tile.m % shape.heads_k * shape.group_size());
        const bool is_v = tile.n % 2 != 0;
        const index_t row0 = tile.n / 2 * kRows, columns = is_v ? shape.head_dim_v : shape.head_dim;
        const index_t parts = shape.group_size() / call.heads_per_block;
        if (row0 >= slice.keys.length) return;
        const FmhaOutput from = is_v ? call.d_v : call.d_k, to = is_v ? d_v : d_k;
        for (index_t column0 = 0; column0 < columns; column0 += kColumns) {
            auto sum = make_static_distributed_tensor<float>(rows{});
            for (index_t part = slice.head_k * parts; part < (slice.head_k + 1) * parts; ++part)
                tile_elementwise_inout([](float& total, float x) { total += x; }, sum,
                                       cast_tile<float>(load_tile(make_tile_window(
                                           slice.key_matrix<T, Vector>(from, columns, part),
                                           {row0, column0}, rows{}))));
            store_tile(
                make_tile_window(slice.key_matrix<T, Vector>(to, columns), {row0, column0}, rows{}),
                cast_tile<T>(sum));
        }
    }
};

/// A block sums the gradient of one head's sink, in a fixed order. A sink has no value, so its dS
/// is its probability times the row's shift.
template <target Target>
struct FmhaBwdSinksKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 256, kLdsBytes = kBlockSize * sizeof(float);

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& call, index_t tile_q) const {
        const index_t head = get_block_id();
        double sum = 0;
        for (index_t batch = 0; batch < call.shape.batch; ++batch) {
            const auto slice = call.slice(batch, head);
            for (index_t row = get_thread_id(); row < slice.rows(); row += kBlockSize)
                sum += call.sink_probability(head, *slice.row_value(call.lse, row)) *
                       call.workspace.shift(slice, tile_q, row);
            if (!call.queries.fits(batch, call.shape.seqlen_q) ||
                !call.keys.fits(batch, call.shape.seqlen_k))
                sum = numeric<float>::quiet_NaN();
        }
        const float* parts = block_all_gather(static_cast<float>(sum), get_block_lds<kLdsBytes>());
        if (get_thread_id() != 0) return;
        CK_TILE_NO_UNROLL
        for (index_t thread = 1; thread < kBlockSize; ++thread) sum += parts[thread];
        call.d_sinks[head] = static_cast<float>(sum) * call.rescale;
    }
};

} // namespace ck_tile
