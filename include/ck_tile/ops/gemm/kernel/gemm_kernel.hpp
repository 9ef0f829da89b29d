// The GEMM kernel, over any pipeline and either epilogue.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/gemm/kernel/items.hpp"
#include "ck_tile/ops/gemm/kernel/tile_store.hpp"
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
    using Pipeline = typename decltype(select_problem_pipeline<Target, Problem, Config>())::type;
    static constexpr bool groups_rows = Problem::grouping == gemm_grouping::m;
    static_assert(!Config.is_flexible || Problem::grouping == gemm_grouping::none,
                  "ck_tile: a flexible kernel takes no groups");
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
    using Store = GemmTileStore<Problem, Config, c_tile, Epilogue, kOwnsTileLoop>;
    static constexpr index_t kLdsBytes = [] {
        if constexpr (kOwnsTileLoop)
            return kEpilogueOffset + max(+Epilogue::kLdsBytes, +Store::Bulk::kLdsBytes);
        return max(+Pipeline::kLdsBytes, kEpilogueOffset + Epilogue::kLdsBytes);
    }();
    static constexpr index_t kClusterSize = Config.cluster;

    struct Arguments {
        typename Pipeline::ALoader::source a;
        typename Pipeline::BLoader::source b;
        std::conditional_t<Config.is_flexible, FlexibleGemmItems<Config.tile.k>,
                           GemmItems<Problem::grouping, Config.tile.m * Config.cluster,
                                     Config.tile.n, Config.tile.k>>
            items;
        Store store;
    };

    CK_TILE_DEVICE void operator()(const Arguments& first) const {
        const Arguments& arguments = first_argument_in_place(first);
        char* const lds = get_block_lds<kLdsBytes>();
        Pipeline pipeline(lds);
        if constexpr (kOwnsTileLoop) {
            if (get_thread_id() == 32) arguments.store.prefetch_map();
            pipeline(arguments.a, arguments.b, arguments.items,
                     [&](const c_tile& c, const GemmWork& work) {
                         arguments.store(c, work, lds + kEpilogueOffset);
                     });
            Store::Bulk::drain();
        } else {
            for (index_t position = get_block_id();;) {
                const GemmWork work = arguments.items.place(arguments.items[position]);
                if (groups_rows && work.batch < 0) break;
                arguments.store(pipeline(arguments.a, arguments.b, work), work,
                                lds + kEpilogueOffset);
                position = arguments.items.next(position, get_grid_size());
                if (!kCanPersist || position >= arguments.items.size()) break;
                block_sync_lds();
            }
        }
    }
};

} // namespace ck_tile::detail
