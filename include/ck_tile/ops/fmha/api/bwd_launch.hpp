// Divides the workspace of a backward call, and launches its kernels.
#pragma once

#include "ck_tile/host/launch.hpp"
#include "ck_tile/host/tile_source.hpp"
#include "ck_tile/ops/fmha/api/bwd_balance.hpp"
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
        sums_d_q ||
        (has_atomic_add_v<float, Target> && Config.column_warps == 1 && !Config.suits_copy_engine);
    using LaneKeysKernel =
        std::conditional_t<is_interleaved(Schedule),
                           FmhaBwdInterleavedKeysKernel<Target, Problem, Config, sums_d_q>,
                           FmhaBwdKeysKernel<Target, Problem, Config, can_add>>;
    using KeysKernel = std::conditional_t<
        !std::is_void_v<OwnKernel>, OwnKernel,
        std::conditional_t<has_producer(Schedule),
                           FmhaBwdProducerConsumer<Target, Problem, Config, sums_d_q>,
                           LaneKeysKernel>>;
    using QueriesKernel =
        std::conditional_t<is_interleaved(Schedule),
                           FmhaBwdInterleavedQueriesKernel<Target, Problem, Config>,
                           FmhaBwdQueriesKernel<Target, Problem, Config, fmha_query_gradient::d_q>>;
    using FinishKernel = FmhaBwdFinishKernel<Target, Problem, Config>;
    using GatherKernel =
        FmhaBwdGatherKernel<Target, T, Problem::features.unaligned ? 1 : 16 / sizeof(T)>;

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
        if constexpr (has_producer(Schedule)) {
            for (const FmhaInput& input :
                 {args.forward.q, args.forward.k, args.forward.v, args.d_o})
                if (input.strides.row == 0)
                    return {status_code::unsupported, "the copy engine takes no row stride of 0"};
        }
        return {};
    }

    static std::size_t workspace_bytes(const FmhaBwdArgs& args,
                                       const runtime::device_info& device) {
        return divide_workspace(args, device).end;
    }

    static status launch(const FmhaBwdArgs& args, runtime::stream_t stream) {
        runtime::device_info device{};
        CK_TILE_RETURN_IF_FAILED(find_device(device));
        const Division at = divide_workspace(args, device);
        const FmhaBwdParameters call = parameters(args, at);
        const FmhaShape& shape = call.shape;
        const auto variant = variant_of<Variant>(args.forward);

        const FmhaBwdStages stages = plan_stages(
            args, device, call.heads_per_block, static_cast<char*>(args.workspace.data) + at.lists);
        const auto& [rows, keys, parts_of_keys, queries] = stages.work;
        const auto run = [&]<index_t BlocksPerCu = 1, class Kernel>(Kernel kernel, index_t blocks,
                                                                    const auto&... arguments) {
            if (blocks == 0) return status{};
            return make_kernel<BlocksPerCu>(kernel, blocks, Kernel::kBlockSize, 0, call,
                                            arguments...)
                .enqueue(stream);
        };

        [[maybe_unused]] FmhaBwdSources sources;
        if constexpr (has_producer(Schedule)) CK_TILE_RETURN_IF_FAILED(describe(sources, args));

        CK_TILE_RETURN_IF_FAILED(write_lists(stages, stream));
        CK_TILE_RETURN_IF_FAILED(
            run(FmhaBwdPrepareKernel<Target, Problem, Config>{}, rows.size, rows));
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
        if constexpr (Problem::features.bias) {
            if (call.d_bias.data != nullptr) {
                // dBias has room for the longest sequence everywhere, so it takes no list.
                using Kernel =
                    FmhaBwdQueriesKernel<Target, Problem, Config, fmha_query_gradient::d_bias>;
                FmhaBwdWork work = grouped(query_tiles(args, held_queries), args, device);
                work.finish();
                CK_TILE_RETURN_IF_FAILED(run.template operator()<Kernel::kBlocksPerCu>(
                    Kernel{}, work.size, work, variant));
            }
        }
        if (call.d_sinks != nullptr)
            CK_TILE_RETURN_IF_FAILED(run(FmhaBwdSinksKernel<Target>{}, shape.heads, tile_q));

        if constexpr (has_producer(Schedule)) {
            CK_TILE_RETURN_IF_FAILED(
                run(KeysKernel{}, min(keys.size, device.compute_units), keys, variant, sources));
        } else {
            CK_TILE_RETURN_IF_FAILED(run.template operator()<Config.blocks_per_cu>(
                KeysKernel{}, keys.size, keys, variant));
        }
        CK_TILE_RETURN_IF_FAILED(
            run(GatherKernel{}, parts_of_keys.size, parts_of_keys, args.d_k, args.d_v));
        if constexpr (sums_d_q)
            CK_TILE_RETURN_IF_FAILED(run(FinishKernel{}, queries.size, queries));
        else
            CK_TILE_RETURN_IF_FAILED(run.template operator()<QueriesKernel::kBlocksPerCu>(
                QueriesKernel{}, queries.size, queries, variant));
        return poison_unserved_gradients<Target>(
            args, stream, {rows.list, keys.list, parts_of_keys.list, queries.list});
    }

private:
    static FmhaBwdWork query_tiles(const FmhaBwdArgs& args, index_t rows, index_t slices = 1) {
        const FmhaShape& shape = args.forward.shape;
        return {shape.batch, shape.heads, args.forward.queries, shape.seqlen_q, rows, slices};
    }
    static FmhaBwdWork key_tiles(const FmhaBwdArgs& args, index_t matrices, index_t rows,
                                 index_t slices) {
        const FmhaShape& shape = args.forward.shape;
        return {shape.batch, matrices, args.forward.keys, shape.seqlen_k, rows, slices};
    }
    /// Under a mask, a group fills the device twice over, so that its long tiles all
    /// start early.
    static FmhaBwdWork grouped(FmhaBwdWork work, const FmhaBwdArgs& args,
                               const runtime::device_info& device) {
        if (args.forward.mask.enabled()) work.group_tiles = 2 * device.compute_units;
        work.chiplets = device.chiplets;
        return work;
    }

    /// `lists` has room for a list for each stage.
    static FmhaBwdStages plan_stages(const FmhaBwdArgs& args, const runtime::device_info& device,
                                     index_t heads_per_block, char* lists) {
        const FmhaFwdArgs& forward = args.forward;
        const FmhaShape& shape = forward.shape;
        FmhaBwdStages stages{
            {query_tiles(args, tile_q),
             grouped(key_tiles(args, shape.heads / heads_per_block, tile_k, Config.slices), args,
                     device),
             key_tiles(args, heads_per_block < shape.group_size() ? shape.heads_k : 0,
                       GatherKernel::kRows, 2)},
            forward.queries,
            forward.keys,
            shape.seqlen_q,
            shape.seqlen_k};
        if constexpr (sums_d_q)
            stages.work[fmha_bwd_queries] =
                query_tiles(args, FinishKernel::kTiles * tile_q, Config.slices);
        else
            stages.work[fmha_bwd_queries] =
                grouped(query_tiles(args, held_queries, QueriesKernel::kSlices), args, device);
        for (FmhaBwdWork& work : stages.work) {
            work.finish();
            // A list pays if a fifth of the tiles would have no work.
            if (work.lengths.cu_seqlens != nullptr && 5 * work.most_listed() < 4LL * work.size) {
                work.list = {reinterpret_cast<ragged_header*>(lists), shape.batch};
                work.finish();
            }
            lists += list_bytes(forward);
        }
        return stages;
    }

    static std::size_t list_bytes(const FmhaFwdArgs& forward) {
        const bool is_packed = forward.queries.cu_seqlens || forward.keys.cu_seqlens;
        return is_packed ? ragged_list_bytes(forward.shape.batch) : 0;
    }

    static status write_lists(const FmhaBwdStages& stages, runtime::stream_t stream) {
        for (const FmhaBwdWork& work : stages.work)
            if (work.list.exists())
                return make_kernel(FmhaBwdListKernel<Target>{}, stages.count,
                                   ragged_threads(work.sequences), 0, stages)
                    .enqueue(stream);
        return {};
    }

    static FmhaBwdWorkspace tiling(const FmhaFwdArgs& forward) {
        const long_index_t batch = forward.shape.batch;
        if (forward.queries.cu_seqlens != nullptr)
            return {.tiles_per_head = forward.queries.total_rows / tile_q + batch};
        const auto tiles = static_cast<index_t>(blocks_of(forward.shape.seqlen_q, tile_q));
        return {.tiles_per_head = batch * tiles, .tiles_per_sequence = tiles};
    }

    /// Where each array after the row terms begins, in bytes.
    struct Division {
        std::size_t references, d_q_sums, d_k_parts, d_v_parts, huge_rows, sizes, lists, end;
        index_t heads_per_block;
        long_index_t key_rows; ///< The rows in each head of `d_k_parts` and `d_v_parts`.
    };

    static Division divide_workspace(const FmhaBwdArgs& args, const runtime::device_info& device) {
        const FmhaFwdArgs& forward = args.forward;
        const FmhaShape& shape = forward.shape;
        const std::size_t rows = tiling(forward).tiles_per_head * shape.heads * tile_q;
        const index_t heads = choose_heads_per_block(args, tile_k, Config.slices,
                                                     device.compute_units * Config.blocks_per_cu,
                                                     has_producer(Schedule));
        const std::size_t all_heads = std::size_t{1} * shape.batch * shape.heads;
        Division at{};
        at.heads_per_block = heads;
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
        const std::size_t counters = traits_of(Target).has_bulk_copy ? 1 : 0;
        at.sizes = at.huge_rows + (all_heads + counters) * sizeof(FmhaBlocks);
        at.lists = at.sizes + (is_prescaled ? all_heads * sizeof(FmhaOperandSizes) : 0);
        at.end = at.lists + FmhaBwdStages::count * list_bytes(forward);
        return at;
    }

    static FmhaBwdParameters parameters(const FmhaBwdArgs& args, const Division& at) {
        const FmhaFwdArgs& forward = args.forward;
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
                .heads_per_block = at.heads_per_block};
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
