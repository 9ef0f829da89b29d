// The GEMM kernel, over any pipeline and either epilogue.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/epilogue/bulk_epilogue.hpp"
#include "ck_tile/ops/epilogue/epilogue.hpp"
#include "ck_tile/ops/epilogue/writer.hpp"
#include "ck_tile/ops/gemm/kernel/items.hpp"
#include "ck_tile/ops/gemm/pipeline/pipeline.hpp"
#include "ck_tile/ops/gemm/quantized.hpp"

namespace ck_tile::detail {

/// The pipeline of `Problem`, as a `std::type_identity`.
template <target Target, class Problem, GemmConfig Config>
CK_TILE_HOST_DEVICE constexpr auto select_problem_pipeline() {
    using Input = typename Problem::KernelInput;
    constexpr gemm_layout a = Problem::KernelALayout::value, b = Problem::KernelBLayout::value;
    if constexpr (is_quantized_v<Input>) {
        using Method = QuantizedGemm<typename Input::A, typename Input::B>;
        return decltype(Method::template select_pipeline<Target, a, b, Config>()){};
    } else {
        using Policy = GemmPolicy<Target, Input, a, b, Config>;
        if constexpr (Problem::grouping != gemm_grouping::k)
            return select_gemm_pipeline<Policy>();
        else if constexpr (Config.pipeline == gemm_pipeline::producer_consumer)
            return select_gemm_pipeline<WithRaggedSteps<Policy>>();
        else
            return select_gemm_pipeline<WithoutCopyEngine<Policy>>();
    }
}

/// `Problem` is a `GemmProblem`, and `Config` has its defaults filled in.
///
/// A pipeline whose warps have different roles declares `kOwnsTileLoop`, and is called once as
/// `pipeline(a, b, items, finish)`. The warps that hold sums then call `finish(c, work)` for
/// each of the block's tiles.
template <target Target, class Problem, GemmConfig Config>
struct GemmKernel {
    using Output = typename Problem::Output;
    using Pipeline = typename decltype(select_problem_pipeline<Target, Problem, Config>())::type;
    static constexpr bool groups_rows = Problem::grouping == gemm_grouping::m;
    using c_tile = typename Pipeline::c_tile;
    using Epilogue = std::conditional_t<Config.store == gemm_store::direct, DirectEpilogue<c_tile>,
                                        CShuffleEpilogue<Target, c_tile, Pipeline::kScratchBytes>>;

    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Pipeline::kBlockSize;
    static constexpr bool kOwnsTileLoop = requires { Pipeline::kOwnsTileLoop; };
    /// A loop over tiles keeps more values alive than a large tile has registers for.
    static constexpr bool kCanPersist =
        kOwnsTileLoop || Config.tile_class != gemm_tile_class::large;
    /// The epilogue reuses the pipeline's LDS, unless that is too small.
    static constexpr index_t kEpilogueOffset =
        !kOwnsTileLoop && Epilogue::kLdsBytes <= Pipeline::kScratchBytes ? 0 : Pipeline::kLdsBytes;
    /// Such a pipeline has a copy engine, which stores a simple C while the next tile is begun.
    using Bulk = BulkEpilogue<Output, c_tile>;
    static constexpr index_t kLdsBytes = [] {
        if constexpr (kOwnsTileLoop)
            return kEpilogueOffset + max(+Epilogue::kLdsBytes, +Bulk::kLdsBytes);
        return max(+Pipeline::kLdsBytes, kEpilogueOffset + Epilogue::kLdsBytes);
    }();
    static constexpr index_t kClusterSize = Config.cluster;

    struct Arguments {
        typename Pipeline::ALoader::source a;
        typename Pipeline::BLoader::source b;
        std::conditional_t<kOwnsTileLoop, bulk_source, bool> c;
        GemmItems<Problem::grouping, Config.tile.m * Config.cluster, Config.tile.n, Config.tile.k>
            items;
        /// Stream-K's sums, as [partial][row][column] of a cluster's tile.
        typename c_tile::DataType* partials;
        /// C is the bare product as `Output`, in whole 16-byte vectors, and a tile spans under 2
        /// GiB.
        bool is_simple;
        index_t bare_alignment; ///< Of C's rows in bytes, if it is the bare product. Otherwise 0.
        EpilogueWriter<Output, typename Problem::Functor> writer;
    };

    CK_TILE_DEVICE void operator()(const Arguments& first) const {
        const Arguments& arguments = first_argument_in_place(first);
        char* const lds = get_block_lds<kLdsBytes>();
        Pipeline pipeline(lds);
        if constexpr (kOwnsTileLoop) {
            pipeline(arguments.a, arguments.b, arguments.items,
                     [&](const c_tile& c, const GemmWork& work) {
                         // The copy engine stops only at the end of all the rows.
                         const bool is_cut = groups_rows && work.row + Config.tile.m > work.row_end;
                         if (arguments.is_simple && work.partial < 0 && !is_cut)
                             Bulk{}(arguments.c, {work.row, work.column, work.slice}, c,
                                    lds + kEpilogueOffset);
                         else if (arguments.bare_alignment > 0 && work.partial < 0)
                             Bulk{}(rest_of_c(arguments.writer, work), arguments.bare_alignment, c,
                                    lds + kEpilogueOffset);
                         else
                             finish(arguments, c, work, lds + kEpilogueOffset);
                     });
            Bulk::drain();
        } else {
            for (index_t position = get_block_id();;) {
                const GemmWork work = arguments.items.place(arguments.items[position]);
                if (groups_rows && work.batch < 0) break;
                finish(arguments, pipeline(arguments.a, arguments.b, work), work,
                       lds + kEpilogueOffset);
                position = arguments.items.next(position, get_grid_size());
                if (!kCanPersist || position >= arguments.items.size()) break;
                block_sync_lds();
            }
        }
    }

private:
    /// A bare C from the tile's corner on.
    CK_TILE_DEVICE static matrix_batch<Output> rest_of_c(const auto& writer, const GemmWork& work) {
        const EpilogueTensor& c = writer.c;
        return {const_cast<Output*>(static_cast<const Output*>(c.data)) +
                    work.slice * c.batch_stride + work.row * c.row_stride + work.column,
                min(writer.m, work.row_end) - work.row, writer.n - work.column, c.row_stride};
    }

    CK_TILE_DEVICE static void finish(const Arguments& arguments, const c_tile& c,
                                      const GemmWork& work, char* lds) {
        if (work.partial >= 0) [[unlikely]] {
            constexpr index_t rows = Config.tile.m, columns = Config.tile.n;
            const long_index_t part =
                work.partial * Config.cluster + work.row / rows % Config.cluster;
            return store_tile(make_naive_tensor_view_packed<address_space_enum::global>(
                                  arguments.partials + part * rows * columns,
                                  make_tuple(number<rows>{}, number<columns>{}), number<4>{}),
                              c);
        }
        const auto& writer = arguments.writer;
        if constexpr (Config.store == gemm_store::direct &&
                      std::is_same_v<typename Problem::Functor, PassThrough>) {
            if (arguments.is_simple) {
                Output* const data = const_cast<Output*>(static_cast<const Output*>(writer.c.data));
                const auto matrix = make_matrix_view<16 / sizeof(Output)>(
                    data + work.slice * writer.c.batch_stride,
                    groups_rows ? work.row_end : writer.m, writer.n, writer.c.row_stride);
                store_tile(make_tile_window(matrix, c.get_lengths(), {work.row, work.column}),
                           cast_tile<Output>(c));
                return;
            }
        }
        Epilogue{}(
            c,
            [&](index_t row, index_t column, const auto& run) {
                if (groups_rows && work.row + row >= work.row_end) return;
                writer(work.slice, work.row + row, work.column + column, run);
            },
            lds);
    }
};

} // namespace ck_tile::detail
