// Turns a plan into a kernel's arguments and launches it.
#pragma once

#include "ck_tile/host/launch.hpp"
#include "ck_tile/host/tile_source.hpp"
#include "ck_tile/ops/gemm/api/repack.hpp"
#include "ck_tile/ops/gemm/api/store.hpp"
#include "ck_tile/ops/gemm/kernel/copy_kernel.hpp"
#include "ck_tile/ops/gemm/kernel/gemm_kernel.hpp"
#include "ck_tile/ops/gemm/kernel/support_kernels.hpp"

namespace ck_tile::detail {

template <class Loader, class Element>
status make_gemm_source(typename Loader::source& source, const GemmInput& input, long_index_t rows,
                        long_index_t columns, long_index_t batch) {
    constexpr index_t values = values_in(data_type_of<Element>);
    using T = std::conditional_t<values == 1, storage_t<Element>, std::uint8_t>;
    const gemm_lines lines = lines_of(input.layout, rows, columns, input.type);
    if constexpr (std::is_same_v<typename Loader::source, preshuffled_rows<const T>>)
        return make_tile_source<Loader>(
            source, preshuffled_rows<const T>{
                        static_cast<const T*>(input.data), static_cast<index_t>(columns),
                        static_cast<index_t>(rows / values), input.stride, input.batch_stride});
    else
        return make_tile_source<Loader>(
            source, matrix_batch<const T>{static_cast<const T*>(input.data),
                                          static_cast<index_t>(lines.count),
                                          static_cast<index_t>(lines.length), input.stride,
                                          static_cast<index_t>(batch), input.batch_stride});
}

template <class T>
void set_scale_grid(scale_grid<T>& grid, const GemmScales& scales, long_index_t mn,
                    long_index_t k) {
    if (!scales.is_present()) return;
    grid = {static_cast<const T*>(scales.data),
            static_cast<index_t>(gemm_parts(mn, scales.block_mn)),
            static_cast<index_t>(gemm_parts(k, scales.block_k)),
            scales.block_k,
            scales.mn_stride,
            scales.k_stride,
            scales.batch_stride};
}

/// The source of A or B, as `name` says, with its scales if `Operand` has any.
template <class Loader, class Operand>
status make_gemm_operand(typename Loader::source& source, char name, const GemmArgs& args) {
    const GemmInput& input = name == 'a' ? args.a : args.b;
    const long_index_t rows = name == 'a' ? args.m : args.k,
                       columns = name == 'a' ? args.k : args.n;
    if constexpr (is_scaled_v<Operand>) {
        const long_index_t mn = name == 'a' ? args.m : args.n;
        set_scale_grid(source.scales, input.scales, mn, args.k);
        set_scale_grid(source.zero_points, input.zero_points, mn, args.k);
        return make_gemm_source<typename Loader::Values, typename Operand::Element>(
            source.values, input, rows, columns, args.batch);
    } else {
        return make_gemm_source<Loader, Operand>(source, input, rows, columns, args.batch);
    }
}

/// Goes between the call's arguments and those of a kernel with `tiling`, either way.
inline GemmArgs turned(const GemmArgs& args, const GemmTiling& tiling) {
    return tiling.is_transposed ? transposed(args) : args;
}

/// The same GEMM with its bare sums going to the workspace, one matrix for each batch and split.
inline GemmArgs into_workspace(GemmArgs args) {
    const long_index_t stride = gemm_partial_stride(args.n);
    args.c = {args.workspace.data,
              args.a.type == data_type::int8 ? data_type::int32 : data_type::fp32,
              gemm_layout::row_major, stride, args.m * stride};
    args.n = stride; // The padding is written too, so that all of a vector is defined.
    args.epilogue = {};
    return args;
}

template <class Accumulator, class Output, class Functor>
status launch_gemm_reduction(const GemmPlan& plan, runtime::stream_t stream) {
    using Kernel = GemmReduceKernel<Accumulator, Output, Functor>;
    const bool is_cut = plan.cut.tiles > 0;
    // The sums of a split lie as C does, and those of stream-K as the kernel's tiles do.
    const GemmArgs args = is_cut ? plan.args : turned(plan.args, plan.tiling);
    const auto rows = static_cast<index_t>(is_cut ? plan.tiling.rows() : args.m);
    const auto columns = static_cast<index_t>(is_cut ? plan.tiling.n : args.n);
    const auto count = static_cast<index_t>(is_cut ? plan.cut.tiles : args.batch);
    const index_t parts = is_cut ? plan.cut.pieces : args.k == 0 ? 0 : args.split_k;
    const long_index_t stride = gemm_partial_stride(columns);
    const matrix_batch<const Accumulator> partials{
        static_cast<const Accumulator*>(args.workspace.data),
        rows,
        columns,
        stride,
        parts,
        rows * stride,
        count,
        rows * stride * parts};
    const tile_order order = is_cut ? gemm_tile_order(args, plan.tiling) : tile_order{};
    constexpr index_t grid_limit = 65535;
    const dim3 grid(gemm_parts(columns, Kernel::kBlockSize * Kernel::width), min(rows, grid_limit),
                    min(count, grid_limit));
    return make_kernel(Kernel{}, grid, Kernel::kBlockSize, 0, partials,
                       make_gemm_writer<Output, Functor>(args), order,
                       is_cut ? order.size() - count : -1)
        .enqueue(stream);
}

template <gemm_grouping Grouping, class Items>
void set_gemm_items(Items& items, const GemmPlan& plan, const tile_order& order) {
    const GemmArgs& args = plan.args;
    const auto k = static_cast<index_t>(args.k);
    if constexpr (Grouping == gemm_grouping::none) {
        const long_index_t steps =
            gemm_parts(gemm_parts(k, plan.instance->config.tile.k), args.split_k);
        static_cast<tile_work&>(items) = {order, static_cast<index_t>(steps), plan.cut,
                                          plan.chiplets};
        items.k = k;
        items.splits = args.split_k;
    } else if constexpr (Grouping == gemm_grouping::m) {
        items = {{{args.groups.ends, order.slices, static_cast<index_t>(args.m)},
                  order.tiles_n,
                  plan.chiplets},
                 k};
    } else {
        items = {order, {args.groups.ends, order.slices, k}, plan.chiplets};
    }
}

/// The source of an operand that `WithRaggedSteps` reads, which is `k` rows of `columns`.
template <class Loader>
status make_ragged_step_source(bulk_source& source, const GemmInput& input, long_index_t k,
                               long_index_t columns) {
    using T = storage_t<typename Loader::element>;
    return make_tile_source<Loader>(
        source, matrix_batch<const T>{static_cast<const T*>(input.data), Loader::config.rows,
                                      static_cast<index_t>(columns), input.stride,
                                      static_cast<index_t>(k), input.stride});
}

/// Gives a flexible kernel the plan's tiling. Fewer rows than a tile has leave room for more
/// stages.
template <class Pipeline, class Arguments>
void set_gemm_tiling(Arguments& arguments, const GemmPlan& plan) {
    const GemmTiling& tiling = plan.tiling;
    auto& items = arguments.items;
    items.m = static_cast<index_t>(plan.args.m);
    items.n = static_cast<index_t>(plan.args.n);
    items.tiling = tiling;
    items.stages = Pipeline::Ring::stages_for(min(tiling.m, items.m), tiling.n);
    arguments.a.length = tiling.m;
    arguments.b.length = tiling.n;
    arguments.a.is_read_once = tiling.streams_a;
    arguments.b.is_read_once = tiling.streams_b;
    arguments.store.partial_rows = tiling.rows();
    arguments.store.partial_columns = tiling.n;
}

template <target Target, class Problem, GemmConfig Config>
status launch_gemm(const GemmPlan& plan, runtime::stream_t stream) {
    using Kernel = GemmKernel<Target, Problem, Config>;
    using Pipeline = typename Kernel::Pipeline;
    using A = typename Problem::KernelInput::A;
    using B = typename Problem::KernelInput::B;
    using Accumulator = typename Kernel::c_tile::DataType;
    using Output = typename Problem::Output;
    using Functor = typename Problem::Functor;
    const GemmArgs& args = plan.args;
    if constexpr (Problem::KernelBLayout::value == gemm_layout::repacked)
        if (args.b.is_reordered) return launch_reordered_gemm<GemmReorderKernel<A>>(plan, stream);

    if (args.k > 0) {
        typename Kernel::Arguments arguments{};
        if constexpr (Config.is_flexible) set_gemm_tiling<Pipeline>(arguments, plan);
        if constexpr (Problem::grouping == gemm_grouping::k && Kernel::kOwnsTileLoop) {
            CK_TILE_RETURN_IF_FAILED(make_ragged_step_source<typename Pipeline::ALoader>(
                arguments.a, args.a, args.k, args.m));
            CK_TILE_RETURN_IF_FAILED(make_ragged_step_source<typename Pipeline::BLoader>(
                arguments.b, args.b, args.k, args.n));
        } else {
            CK_TILE_RETURN_IF_FAILED(
                make_gemm_operand<typename Pipeline::ALoader, A>(arguments.a, 'a', args));
            CK_TILE_RETURN_IF_FAILED(
                make_gemm_operand<typename Pipeline::BLoader, B>(arguments.b, 'b', args));
        }
        const tile_order order = gemm_tile_order(args, plan.tiling);
        set_gemm_items<Problem::grouping>(arguments.items, plan, order);
        CK_TILE_RETURN_IF_FAILED(set_gemm_store(
            arguments.store,
            args.split_k > 1 ? turned(into_workspace(turned(args, plan.tiling)), plan.tiling)
                             : args,
            order.slices));

        const index_t most_blocks =
            args.persistent || Kernel::kOwnsTileLoop || (Kernel::kCanPersist && plan.cut.tiles > 0)
                ? plan.compute_units * Config.blocks_per_cu
                : gemm_max_blocks;
        const index_t cluster = plan.tiling.cluster;
        const index_t clusters = min(arguments.items.size(), max(most_blocks / cluster, 1));
        if constexpr (Config.is_flexible) arguments.items.clusters = clusters;
        CK_TILE_RETURN_IF_FAILED(make_kernel<Config.blocks_per_cu>(Kernel{}, clusters * cluster,
                                                                   Kernel::kBlockSize, 0, arguments)
                                     .in_clusters_of(cluster)
                                     .enqueue(stream));
        if (args.split_k == 1 && plan.cut.tiles == 0) return {};
    }
    return launch_gemm_reduction<Accumulator, Output, Functor>(plan, stream);
}

/// Enqueues `copy` of the `rows` x `columns` matrices of `input`, if there is one, and puts it in
/// their place. They are `Stored`, and the copy is `Loaded`.
template <class Stored, class Loaded>
status copy_gemm_operand(GemmInput& input, const GemmCopy& copy, long_index_t rows,
                         long_index_t columns, const GemmArgs& args, runtime::stream_t stream) {
    if (copy.stride == 0) return {};
    constexpr bool widens = !std::is_same_v<Stored, Loaded>;
    using From = std::conditional_t<widens, Stored, bits<sizeof(storage_t<Stored>)>>;
    using To = std::conditional_t<widens, Loaded, From>;
    using Kernel = GemmCopyKernel<From, To>;
    const gemm_lines lines = lines_of(input.layout, rows, columns, input.type);
    const matrix_batch<const From> from{
        static_cast<const From*>(input.data),
        static_cast<index_t>(lines.count),
        static_cast<index_t>(lines.length),
        input.stride,
        static_cast<index_t>(input.batch_stride != 0 ? args.batch : 1),
        input.batch_stride};
    auto* const to = reinterpret_cast<To*>(static_cast<char*>(args.workspace.data) + copy.offset);
    input = {to, data_type_of<Loaded>, input.layout, copy.stride,
             input.batch_stride != 0 ? lines.count * copy.stride : 0};

    const long_index_t runs = gemm_parts(lines.length, Kernel::run);
    index_t across = 1;
    while (across < min<long_index_t>(runs, 64)) across *= 2;
    const index_t down = Kernel::kBlockSize / across;
    constexpr index_t grid_limit = 65535;
    const dim3 grid(
        gemm_parts(runs, across),
        min<long_index_t>(gemm_parts(lines.count, Kernel::rows_per_thread * down), grid_limit),
        min(from.inner_count, grid_limit));
    return make_kernel(Kernel{}, grid, dim3(across, down), 0, from, to, copy.stride)
        .enqueue(stream);
}

/// `launch_gemm` after the plan's copies of A and B, which are stored as the `GemmInputs` `Stored`.
template <target Target, class Problem, GemmConfig Config, class Stored>
status copy_and_launch_gemm(const GemmPlan& given, runtime::stream_t stream) {
    using Loaded = typename Problem::KernelInput;
    if constexpr (Problem::grouping != gemm_grouping::none || is_quantized_v<Loaded>) {
        return launch_gemm<Target, Problem, Config>(given, stream);
    } else {
        GemmPlan plan = given;
        GemmArgs& args = plan.args;
        CK_TILE_RETURN_IF_FAILED(copy_gemm_operand<typename Stored::A, typename Loaded::A>(
            args.a, plan.a_copy, args.m, args.k, args, stream));
        CK_TILE_RETURN_IF_FAILED(copy_gemm_operand<typename Stored::B, typename Loaded::B>(
            args.b, plan.b_copy, args.k, args.n, args, stream));
        if constexpr (Config.is_flexible) {
            if (plan.tiling.is_transposed) {
                args = transposed(args);
                return launch_gemm<Target, typename Problem::Transposed, Config>(plan, stream);
            }
        }
        return launch_gemm<Target, Problem, Config>(plan, stream);
    }
}

} // namespace ck_tile::detail
