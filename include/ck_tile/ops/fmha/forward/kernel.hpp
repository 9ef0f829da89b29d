// The forward kernel that gives each block one item of work.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/fmha/forward/multistage.hpp"
#include "ck_tile/ops/fmha/forward/ping_pong.hpp"
#include "ck_tile/ops/fmha/forward/shared_keys.hpp"
#include "ck_tile/ops/fmha/forward/wide.hpp"

namespace ck_tile {

/// Launch a block for each item that `params.order` may have. Without a `Schedule`, `Config` picks
/// the library's.
template <target Target, class Problem, FmhaFwdConfig Config, class Schedule = void>
struct FmhaFwdKernel {
    using Own = std::conditional_t<
        Config.ping_pong, FmhaFwdPingPong<Target, Problem, Config>,
        std::conditional_t<
            (Config.column_warps > 1), FmhaFwdWide<Target, Problem, Config>,
            std::conditional_t<Config.shares_keys, FmhaFwdSharedKeys<Target, Problem, Config>,
                               FmhaFwdMultistage<Target, Problem, Config>>>>;
    using Pipeline = std::conditional_t<std::is_void_v<Schedule>, Own, Schedule>;
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Config.warps * get_warp_size<Target>();
    static constexpr index_t kLdsBytes = Pipeline::lds_bytes;
    static constexpr bool kWaitsItself = true;
    /// Whether a launch should also pass an `FmhaFwdEvenOrder`. Nothing hides the start of a block
    /// that has its compute unit to itself.
    static constexpr bool kTakesEvenOrder = Config.ping_pong && !Config.packs_heads &&
                                            !BlockMask<typename Problem::variant_type>::has_holes;

    CK_TILE_DEVICE void
    operator()(const FmhaFwdParams<typename Problem::variant_type>& argument) const {
        const auto& params = first_argument_in_place(argument);
        if (!params.order.is_second || get_block_id() == get_grid_size() - 1)
            wait_for_previous_kernel();
        let_next_kernel_start();
        // The grid has room for any lengths, so many of its blocks may end here.
        if (params.order.list.exists() && get_block_id() >= params.order.list.size()) return;
        const auto work = Pipeline::Work::locate(params, get_block_id());
        if (work.has_rows()) Pipeline::run(params, work, get_block_lds<kLdsBytes>());
    }

    CK_TILE_DEVICE void operator()(const FmhaFwdParams<typename Problem::variant_type>& argument,
                                   const FmhaFwdEvenOrder& even) const
        requires(kTakesEvenOrder)
    {
        const auto& params = first_argument_in_place(argument);
        // One wait then covers all that the first loads depend on.
        const auto& [data, strides] = params.q;
        const FmhaShape& shape = params.shape;
        read_arguments_here(even, params.mask.left, params.mask.right, params.mask.corner,
                            shape.seqlen_q, shape.seqlen_k, shape.head_dim, shape.head_dim_v, data,
                            strides.batch, strides.head, strides.row);
        const auto work = __builtin_expect(even.exists(), 1)
                              ? Pipeline::Work::locate(params, even, get_block_id())
                              : Pipeline::Work::locate(params, get_block_id());
        if (work.has_rows()) Pipeline::run(params, work, get_block_lds<kLdsBytes>());
    }
};

} // namespace ck_tile
