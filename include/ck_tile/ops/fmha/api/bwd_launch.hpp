// Divides the workspace of a backward call, and launches its kernels.
#pragma once

#include "ck_tile/host/launch.hpp"
#include "ck_tile/host/tile_source.hpp"
#include "ck_tile/ops/fmha/api/calls.hpp"
#include "ck_tile/ops/fmha/api/kernel_arguments.hpp"
#include "ck_tile/ops/fmha/api/poison_launch.hpp"
#include "ck_tile/ops/fmha/backward/finish_kernels.hpp"
#include "ck_tile/ops/fmha/backward/interleaved_keys.hpp"
#include "ck_tile/ops/fmha/backward/interleaved_queries.hpp"
#include "ck_tile/ops/fmha/backward/multistage.hpp"
#include "ck_tile/ops/fmha/backward/normalisers.hpp"
#include "ck_tile/ops/fmha/backward/prepare_kernels.hpp"
#include "ck_tile/ops/fmha/backward/producer_consumer.hpp"
#include "ck_tile/ops/fmha/backward/queries.hpp"

namespace ck_tile::detail::fmha {

template <target Target, class Problem, FmhaBwdConfig Config, fmha_bwd_schedule Schedule,
          class OwnKernel>
class BwdPass {
    using T = typename Problem::element_type;
    using Variant = typename Problem::variant_type;
    static constexpr bool sums_d_q = !has_two_passes(Schedule);
    static constexpr bool is_prescaled = flushes_subnormals_v<Target, T>;
    static constexpr index_t tile_q = Config.tile_q, tile_k = Config.tile_k;
    static constexpr index_t held_queries = Config.holding_queries().tile_k;
    /// Where a multistage instance exists, the two passes borrow its kernel.
    static constexpr bool can_add =
        sums_d_q || (has_atomic_add_v<float, Target> && Config.column_warps == 1 &&
                     !Config.allows_producer_consumer());
    using LaneKeysKernel =
        std::conditional_t<is_interleaved(Schedule),
                           FmhaBwdInterleavedKeysKernel<Target, Problem, Config, sums_d_q>,
                           FmhaBwdKeysKernel<Target, Problem, Config, can_add>>;
    using KeysKernel = std::conditional_t<
        !std::is_void_v<OwnKernel>, OwnKernel,
        std::conditional_t<Schedule == fmha_bwd_schedule::producer_consumer,
                           FmhaBwdProducerConsumer<Target, Problem, Config>, LaneKeysKernel>>;

public:
    static status accepts(const FmhaBwdArgs& args) {
        const FmhaShape& shape = args.forward.shape;
        // A grid has fewer than 2^32 threads.
        constexpr long_index_t most = (1LL << 32) / ((Config.warps + 4) * get_warp_size<Target>());
        const long_index_t tiles =
            max(blocks_of(shape.seqlen_q, tile_q), blocks_of(shape.seqlen_k, tile_k));
        if (tiles * Config.slices * shape.batch * shape.heads >= most)
            return {status_code::unsupported,
                    "shape.batch * shape.heads * the tiles of a sequence must be under %lld",
                    static_cast<long long>(most / Config.slices)};
        if constexpr (Schedule == fmha_bwd_schedule::producer_consumer) {
            for (const FmhaInput& input :
                 {args.forward.q, args.forward.k, args.forward.v, args.d_o})
                if (input.strides.row == 0)
                    return {status_code::unsupported, "the copy engine takes no row stride of 0"};
        }
        return {};
    }

    static std::size_t workspace_bytes(const FmhaBwdArgs& args,
                                       const runtime::device_info& device) {
        return divide_workspace(args.forward, device).end;
    }

    static status launch(const FmhaBwdArgs& args, runtime::stream_t stream) {
        runtime::device_info device{};
        CK_TILE_RETURN_IF_FAILED(find_device(device));
        const FmhaBwdParameters call = parameters(args, device);
        const FmhaShape& shape = call.shape;
        const auto variant = variant_of<Variant>(args.forward);

        const auto order = [&](index_t heads, index_t length, index_t tile, index_t slices) {
            return grouped_order{shape.batch * heads,
                                 static_cast<index_t>(blocks_of(length, tile)) * slices, 1};
        };
        // A row of the order is one head of one sequence, and each chiplet keeps to its own heads.
        // Under a mask, a group of heads fills the device twice over: its long tiles all start
        // early, and its data stays in L2.
        const auto in_groups = [&](grouped_order tiles) {
            const index_t wanted =
                call.mask.enabled()
                    ? integer_divide_ceil(2 * device.compute_units, max(tiles.tiles_n, 1))
                    : 1;
            tiles.group_rows = min(integer_least_multiple(wanted, device.chiplets), tiles.tiles_m);
            return tiles;
        };
        const auto run = [&]<index_t BlocksPerCu = 1, class Kernel>(Kernel kernel, index_t blocks,
                                                                    const auto&... arguments) {
            if (blocks == 0) return status{};
            return make_kernel<BlocksPerCu>(kernel, blocks, Kernel::kBlockSize, 0, call,
                                            arguments...)
                .enqueue(stream);
        };

        [[maybe_unused]] const auto run_queries = [&]<fmha_query_gradient Result>(
                                                      constant<Result>) {
            using Kernel =
                std::conditional_t<is_interleaved(Schedule) && Result == fmha_query_gradient::d_q,
                                   FmhaBwdInterleavedQueriesKernel<Target, Problem, Config>,
                                   FmhaBwdQueriesKernel<Target, Problem, Config, Result>>;
            const grouped_order queries =
                in_groups(order(shape.heads, shape.seqlen_q, held_queries, Kernel::kSlices));
            return run.template operator()<Kernel::kBlocksPerCu>(Kernel{}, queries.size(), queries,
                                                                 variant);
        };

        [[maybe_unused]] FmhaBwdSources sources;
        if constexpr (Schedule == fmha_bwd_schedule::producer_consumer)
            CK_TILE_RETURN_IF_FAILED(describe(sources, args));

        const grouped_order rows = order(shape.heads, shape.seqlen_q, tile_q, 1);
        CK_TILE_RETURN_IF_FAILED(
            run(FmhaBwdPrepareKernel<Target, Problem, Config>{}, rows.size(), rows));
        const index_t all_heads = shape.batch * shape.heads;
        if constexpr (is_prescaled) {
            using Sizes = FmhaBwdSizesKernel<Target, Problem, Config>;
            CK_TILE_RETURN_IF_FAILED(run(Sizes{}, all_heads * Sizes::kBlocksPerHead));
        }
        const auto parts = static_cast<index_t>(
            max<long_index_t>(min<long_index_t>(device.compute_units / max(all_heads, 1),
                                                blocks_of(shape.seqlen_q, held_queries)),
                              1));
        CK_TILE_RETURN_IF_FAILED(run(FmhaBwdNormalisersKernel<Target, Problem, Config>{},
                                     all_heads * parts, parts, variant));
        if constexpr (Problem::features.bias)
            if (call.d_bias.data != nullptr)
                CK_TILE_RETURN_IF_FAILED(run_queries(constant<fmha_query_gradient::d_bias>{}));
        if (call.d_sinks != nullptr)
            CK_TILE_RETURN_IF_FAILED(run(FmhaBwdSinksKernel<Target>{}, shape.heads, tile_q));

        const grouped_order keys = in_groups(
            order(shape.heads / call.heads_per_block, shape.seqlen_k, tile_k, Config.slices));
        if constexpr (Schedule == fmha_bwd_schedule::producer_consumer) {
            // Persistent blocks load their next keys early, but they balance only equal items.
            const bool persists = !call.mask.enabled() && !call.queries.vary() &&
                                  !call.keys.vary() && !BlockMask<Variant>::has_holes;
            CK_TILE_RETURN_IF_FAILED(
                run(KeysKernel{}, persists ? min(keys.size(), device.compute_units) : keys.size(),
                    keys, variant, sources));
        } else {
            CK_TILE_RETURN_IF_FAILED(run.template operator()<Config.blocks_per_cu>(
                KeysKernel{}, keys.size(), keys, variant));
        }

        if (call.heads_per_block < shape.group_size()) {
            using Gather =
                FmhaBwdGatherKernel<Target, T, Problem::features.unaligned ? 1 : 16 / sizeof(T)>;
            const grouped_order sums = order(shape.heads_k, shape.seqlen_k, Gather::kRows, 2);
            CK_TILE_RETURN_IF_FAILED(run(Gather{}, sums.size(), sums, args.d_k, args.d_v));
        }

        if constexpr (sums_d_q) {
            using Finish = FmhaBwdFinishKernel<Target, Problem, Config>;
            const grouped_order sums =
                order(shape.heads, shape.seqlen_q, Finish::kTiles * tile_q, Config.slices);
            CK_TILE_RETURN_IF_FAILED(run(Finish{}, sums.size(), sums));
        } else {
            CK_TILE_RETURN_IF_FAILED(run_queries(constant<fmha_query_gradient::d_q>{}));
        }
        return poison_unserved_gradients<Target>(args, stream);
    }

private:
    static FmhaBwdWorkspace tiling(const FmhaFwdArgs& forward) {
        const long_index_t batch = forward.shape.batch;
        if (forward.queries.cu_seqlens != nullptr)
            return {.tiles_per_head = forward.queries.total_rows / tile_q + batch};
        const auto tiles = static_cast<index_t>(blocks_of(forward.shape.seqlen_q, tile_q));
        return {.tiles_per_head = batch * tiles, .tiles_per_sequence = tiles};
    }

    /// A block takes all query heads of a group, unless too few blocks would then run for long.
    static index_t heads_per_block(const FmhaShape& shape, const runtime::device_info& device) {
        constexpr long_index_t fewest_rows = 256;
        const long_index_t blocks_per_head =
            blocks_of(shape.seqlen_k, tile_k) * Config.slices * shape.batch;
        index_t best = shape.group_size();
        for (index_t heads = best - 1; heads > 0 && blocks_per_head > 0; --heads) {
            if (blocks_per_head * (shape.heads / best) >= 2 * long_index_t{device.compute_units} ||
                long_index_t{heads} * shape.seqlen_q < fewest_rows)
                break;
            if (shape.group_size() % heads == 0) best = heads;
        }
        return best;
    }

    /// Where each array after the row terms begins, in bytes.
    struct Division {
        std::size_t references, d_q_sums, d_k_parts, d_v_parts, huge_rows, sizes, end;
        long_index_t key_rows; ///< The rows in each head of `d_k_parts` and `d_v_parts`.
    };

    static Division divide_workspace(const FmhaFwdArgs& forward,
                                     const runtime::device_info& device) {
        const FmhaShape& shape = forward.shape;
        const std::size_t rows = tiling(forward).tiles_per_head * shape.heads * tile_q;
        const index_t heads = heads_per_block(shape, device);
        const std::size_t all_heads = std::size_t{1} * shape.batch * shape.heads;
        Division at{};
        at.key_rows = forward.keys.cu_seqlens != nullptr
                          ? forward.keys.total_rows
                          : long_index_t{shape.batch} * shape.seqlen_k;
        at.references = 2 * rows * sizeof(float);
        at.d_q_sums = at.references + rows * sizeof(float);
        const std::size_t column_bytes =
            heads < shape.group_size() ? at.key_rows * (shape.heads / heads) * sizeof(T) : 0;
        at.d_k_parts = at.d_q_sums + (sums_d_q ? rows * Config.head_dim * sizeof(float) : 0);
        at.d_v_parts = at.d_k_parts + column_bytes * Config.head_dim;
        at.huge_rows = at.d_v_parts + column_bytes * Config.head_dim_v;
        at.sizes = at.huge_rows + all_heads * sizeof(FmhaBlocks);
        at.end = at.sizes + (is_prescaled ? all_heads * sizeof(FmhaOperandSizes) : 0);
        return at;
    }

    static FmhaBwdParameters parameters(const FmhaBwdArgs& args,
                                        const runtime::device_info& device) {
        const FmhaFwdArgs& forward = args.forward;
        const Division at = divide_workspace(forward, device);
        char* const scratch = static_cast<char*>(args.workspace.data);
        FmhaBwdWorkspace workspace = tiling(forward);
        workspace.row_terms = reinterpret_cast<float*>(scratch);
        workspace.references = reinterpret_cast<float*>(scratch + at.references);
        workspace.huge_rows = reinterpret_cast<FmhaBlocks*>(scratch + at.huge_rows);
        if (is_prescaled) workspace.sizes = reinterpret_cast<FmhaOperandSizes*>(scratch + at.sizes);
        if (sums_d_q) workspace.d_q_sums = reinterpret_cast<float*>(scratch + at.d_q_sums);
        const auto parts_or = [&](const FmhaOutput& whole, std::size_t start,
                                  long_index_t columns) {
            if (at.huge_rows == at.d_k_parts) return whole;
            return FmhaOutput{scratch + start,
                              {forward.shape.seqlen_k * columns, at.key_rows * columns, columns}};
        };
        return {.shape = forward.shape,
                .q = forward.q,
                .k = forward.k,
                .v = forward.v,
                .o = {forward.o.data, forward.o.strides},
                .d_o = args.d_o,
                .lse = {forward.lse.data, forward.lse.batch_stride, forward.lse.head_stride},
                .d_lse = args.d_lse,
                .d_q = args.d_q,
                .d_k = parts_or(args.d_k, at.d_k_parts, Config.head_dim),
                .d_v = parts_or(args.d_v, at.d_v_parts, Config.head_dim_v),
                .d_bias = args.d_bias,
                .d_sinks = args.d_sinks,
                .mask = forward.mask,
                .scores = forward.scores,
                .dropout = forward.dropout,
                .queries = forward.queries,
                .keys = forward.keys,
                .workspace = workspace,
                .rescale = forward.dropout.rescale(),
                .heads_per_block = heads_per_block(forward.shape, device)};
    }

    static status describe(FmhaBwdSources& sources, const FmhaBwdArgs& args) {
        const FmhaFwdArgs& forward = args.forward;
        const index_t d = forward.shape.head_dim, d_v = forward.shape.head_dim_v;
        CK_TILE_RETURN_IF_FAILED(make_tile_source<typename KeysKernel::QLoader>(
            sources.q, matrices_of<T>(forward.q, query_extents(forward, d))));
        CK_TILE_RETURN_IF_FAILED(make_tile_source<typename KeysKernel::DOLoader>(
            sources.d_o, matrices_of<T>(args.d_o, query_extents(forward, d_v))));
        CK_TILE_RETURN_IF_FAILED(make_tile_source<typename KeysKernel::KLoader>(
            sources.k, matrices_of<T>(forward.k, key_extents(forward, d))));
        return make_tile_source<typename KeysKernel::VLoader>(
            sources.v, matrices_of<T>(forward.v, key_extents(forward, d_v)));
    }
};

} // namespace ck_tile::detail::fmha
