// The small kernels before and after the main one of the backward pass.
#pragma once

#include "ck_tile/ops/fmha/backward/parameters.hpp"
#include "ck_tile/ops/fmha/backward/prescales.hpp"
#include "ck_tile/ops/fmha/backward/tiles.hpp"
#include "ck_tile/ops/fmha/block/softmax_gradient.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"

namespace ck_tile::detail::fmha {

/// Before: a block finds the `SoftmaxRowTerms` of a tile of queries, and clears its sums of dQ.
template <target Target, class Problem, FmhaBwdConfig Config>
struct FmhaBwdPrepareKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Config.warps * get_warp_size<Target>();

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& call, const FmhaBwdOrder& order) const {
        using Tiles = FmhaBwdTiles<Target, Problem, Config>;
        using T = typename Problem::element_type;
        constexpr index_t tile_q = Config.tile_q;
        const auto [strand, tile] = order[get_block_id()];
        const auto slice = call.slice(strand / call.shape.heads, strand % call.shape.heads);
        const index_t row0 = tile * tile_q;
        if (row0 >= slice.rows()) return;

        // With eight columns a lane, no row spans two warps.
        using rows = distribution_of<plan_copy(tile_q, Config.head_dim_v, 1, 8, Tiles::warp_size,
                                               Config.warps)>;
        const auto load = [&](const FmhaInput& tensor) {
            return cast_tile<float>(load_tile(make_tile_window(
                slice.query_matrix<const T, Tiles::vector>(tensor, call.shape.head_dim_v),
                {row0, 0}, rows{})));
        };
        auto means =
            block_tile_reduce<float>(tile_elementwise_in([](float o, float d_o) { return o * d_o; },
                                                         load(call.o), load(call.d_o)),
                                     sequence<1>{}, plus{}, 0.0F);
        block_tile_reduce_sync(means, plus{});

        const long_index_t record = call.workspace.first_tile(slice, tile_q) + tile;
        const auto thread = rows::calculate_index();
        if (thread[1] == 0) {
            float* const all = call.workspace.row_terms + record * 2 * tile_q + thread[0];
            for_each_element(means, [&](float mean, const auto& at) {
                SoftmaxRowTerms terms;
                if (const index_t row = row0 + thread[0] + at[0]; row < slice.rows()) {
                    mean -= call.lse_gradient(slice, row);
                    terms =
                        SoftmaxRowTerms::of(*slice.row_value(call.lse, row), mean, call.dropout);
                }
                all[at[0]] = terms.offset;
                all[at[0] + tile_q] = terms.shift;
            });
        }
        if (call.workspace.d_q_sums == nullptr || !Tiles::holds_d_q()) return;
        for (index_t part = 0; part < Config.slices; ++part)
            store_tile(Tiles::sum_view(Tiles::sums_of(call.workspace.d_q_sums, record, part)),
                       typename Tiles::sum_tile{});
    }
};

/// Before, where operands are prescaled: a block finds one of a head's `FmhaOperandSizes`.
template <target Target, class Problem, FmhaBwdConfig Config>
struct FmhaBwdSizesKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kWarps = 8, kBlockSize = kWarps * get_warp_size<Target>();
    static constexpr index_t kLdsBytes = kWarps * sizeof(float), kBlocksPerHead = 5;

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& call) const {
        const FmhaShape& shape = call.shape;
        const index_t number = get_block_id() / kBlocksPerHead;
        const index_t which = get_block_id() % kBlocksPerHead;
        const auto slice = call.slice(number / shape.heads, number % shape.heads);
        FmhaOperandSizes& sizes = call.workspace.sizes[number];
        float most = 0;
        float* result = &sizes.shift;
        if (which < 2) {
            const auto matrix = slice.query_matrix<const T, vector>(
                which == 0 ? call.q : call.d_o, which == 0 ? shape.head_dim : shape.head_dim_v);
            most = largest_norm(matrix, {0, slice.rows()});
            result = which == 0 ? &sizes.q : &sizes.d_o;
        } else if (which < 4) {
            const auto matrix = slice.key_matrix<const T, vector>(
                which == 2 ? call.k : call.v, which == 2 ? shape.head_dim : shape.head_dim_v);
            most = largest_norm(matrix,
                                BlockMask(call.mask, slice, FmhaStandardVariant{}).seen_keys());
            result = which == 2 ? &sizes.k : &sizes.v;
        } else {
            for (index_t row = get_thread_id(); row < slice.rows(); row += kBlockSize)
                most =
                    larger(most, __builtin_fabsf(call.workspace.shift(slice, Config.tile_q, row)));
        }
        most = block_all_reduce<kWarps>(most, larger, get_block_lds<kLdsBytes>());
        if (get_thread_id() == 0) *result = most;
    }

private:
    using T = typename Problem::element_type;
    static constexpr index_t vector = FmhaBwdTiles<Target, Problem, Config>::vector;

    CK_TILE_DEVICE static float larger(float a, float b) { return __builtin_fmaxf(a, b); }

    /// Among this thread's share of the `wanted` rows.
    template <class Matrix>
    CK_TILE_DEVICE static float largest_norm(const Matrix& matrix, FmhaBlocks wanted) {
        // With eight columns a lane, no row spans two warps.
        constexpr index_t tile_rows = 64, columns = 256;
        using rows =
            distribution_of<plan_copy(tile_rows, columns, 1, 8, get_warp_size<Target>(), kWarps)>;
        const auto part = rows_of<vector>(matrix, wanted);
        float most = 0;
        for (index_t row0 = 0; row0 < wanted.size(); row0 += tile_rows) {
            const auto values =
                cast_tile<float>(load_tile(make_tile_window(part, {row0, 0}, rows{})));
            auto squares =
                block_tile_reduce<float>(tile_elementwise_in([](float x) { return x * x; }, values),
                                         sequence<1>{}, plus{}, 0.0F);
            block_tile_reduce_sync(squares, plus{});
            tile_elementwise_inout([&](float square) { most = larger(most, square); }, squares);
        }
        return sqrt(most);
    }
};

/// After: a block turns a tile of sums into dQ.
template <target Target, class Problem, FmhaBwdConfig Config>
struct FmhaBwdFinishKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Config.warps * get_warp_size<Target>();
    static constexpr index_t kLdsBytes =
        Config.tile_q * Config.head_dim / Config.slices * sizeof(typename Problem::element_type);

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& call, const FmhaBwdOrder& order) const {
        using Tiles = FmhaBwdTiles<Target, Problem, Config>;
        using T = typename Problem::element_type;
        constexpr index_t tile_q = Config.tile_q, columns = Tiles::slice_dim;
        const auto [strand, number] = order[get_block_id()];
        const auto slice = call.slice(strand / call.shape.heads, strand % call.shape.heads);
        const index_t tile = number / Config.slices, part = number % Config.slices;
        if (tile * tile_q >= slice.rows()) return;

        using Sums = typename Tiles::DQGemm::c_tile;
        using held = transposed_distribution<typename Sums::distribution>;
        // Reads as wide as the writes let one swizzle suit both.
        constexpr index_t vector = held::map().run_length(1) == 4 ? 4 : 16 / sizeof(T);
        using rows =
            distribution_of<plan_copy(tile_q, columns, 1, vector, Tiles::warp_size, Config.warps)>;
        const auto lds = make_lds_view<T, layout(columns, vector)>(get_block_lds<kLdsBytes>());
        if (Tiles::holds_d_q()) {
            const long_index_t record = call.workspace.first_tile(slice, tile_q) + tile;
            typename Tiles::sum_tile stored;
            load_tile(stored,
                      Tiles::sum_view(Tiles::sums_of(call.workspace.d_q_sums, record, part)));
            const float factor =
                call.d_k_factor() * FmhaBwdPrescales<Target, Problem>(call, slice).d_q_unit();
            store_tile(lds, transposed(Tiles::finished(Sums{stored.slots}, factor)));
        }
        block_sync_lds();
        store_tile(
            make_tile_window(slice.query_matrix<T, Tiles::vector>(call.d_q, call.shape.head_dim),
                             {tile * tile_q, part * columns}, rows{}),
            load_tile(lds, rows{}));
    }

private:
    /// Whole rows, in which the vectors of 16 neighbouring rows take different banks.
    CK_TILE_HOST_DEVICE static constexpr lds_layout layout(index_t columns, index_t vector) {
        lds_layout rows{Config.tile_q, columns, largest_power_of_two_factor(columns)};
        for (index_t bit = 0; bit < 4; ++bit)
            rows.swizzle |= static_cast<std::uint64_t>((vector << bit) % rows.panel) << 8 * bit;
        return rows;
    }
};

/// After blocks have shared a group's heads: a block adds up their parts of some rows of dK or dV.
template <target Target, class T, index_t Vector>
struct FmhaBwdGatherKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 256, kRows = 16, kColumns = 128;

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& call, const FmhaBwdOrder& order,
                                   const FmhaOutput& d_k, const FmhaOutput& d_v) const {
        constexpr index_t warp_size = get_warp_size<Target>();
        using rows = distribution_of<plan_copy(kRows, kColumns, 1, 16 / sizeof(T), warp_size,
                                               kBlockSize / warp_size)>;
        const FmhaShape& shape = call.shape;
        const auto [strand, tile] = order[get_block_id()];
        const auto slice =
            call.slice(strand / shape.heads_k, strand % shape.heads_k * shape.group_size());
        const bool is_v = tile % 2 != 0;
        const index_t row0 = tile / 2 * kRows, columns = is_v ? shape.head_dim_v : shape.head_dim;
        const index_t parts = shape.group_size() / call.heads_per_block;
        const FmhaOutput from = is_v ? call.d_v : call.d_k, to = is_v ? d_v : d_k;
        for (index_t column0 = 0; column0 < columns; column0 += kColumns) {
            auto sum = make_static_distributed_tensor<float>(rows{});
            FmhaSlice<> part = slice;
            for (part.head_k *= parts; part.head_k < (slice.head_k + 1) * parts; ++part.head_k)
                tile_elementwise_inout(
                    [](float& total, float x) { total += x; }, sum,
                    cast_tile<float>(load_tile(make_tile_window(
                        part.key_matrix<T, Vector>(from, columns), {row0, column0}, rows{}))));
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
        auto* const parts = reinterpret_cast<float*>(get_block_lds<kLdsBytes>());
        parts[get_thread_id()] = static_cast<float>(sum);
        block_sync_lds();
        if (get_thread_id() != 0) return;
        CK_TILE_NO_UNROLL
        for (index_t thread = 1; thread < kBlockSize; ++thread) sum += parts[thread];
        call.d_sinks[head] = static_cast<float>(sum) * call.rescale;
    }
};

} // namespace ck_tile::detail::fmha
