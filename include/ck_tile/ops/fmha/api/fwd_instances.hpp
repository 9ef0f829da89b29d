// Compiles the forward kernels of an attention problem.
#pragma once

#include "ck_tile/ops/fmha/api/block_sparse_launch.hpp"
#include "ck_tile/ops/fmha/api/calls.hpp"
#include "ck_tile/ops/fmha/api/fwd_bulk_launch.hpp"
#include "ck_tile/ops/fmha/api/fwd_launch.hpp"
#include "ck_tile/ops/fmha/api/fwd_wide_launch.hpp"
#include "ck_tile/ops/fmha/forward/shared_keys_config.hpp"

namespace ck_tile {

/// One forward kernel with a configuration of the caller's choice.
template <
    target Target, class Problem, FmhaFwdConfig Config,
    class Kernel = std::conditional_t<
        Config.method == load_method::bulk,
        std::conditional_t<(Config.column_warps > 1), FmhaFwdWideRelay<Target, Problem, Config>,
                           FmhaFwdProducerConsumer<Target, Problem, Config>>,
        FmhaFwdKernel<Target, Problem, Config>>>
constexpr FmhaFwdInstance fmha_fwd_instance() {
    using namespace detail::fmha;
    constexpr bool is_bulk = Config.method == load_method::bulk, is_wide = Config.column_warps > 1;
    constexpr index_t packing_keys = is_bulk && !is_wide ? producer_packing_keys : 0;
    FmhaFwdInstance instance{.name = is_wide              ? (is_bulk ? "wide_relay" : "wide")
                                     : is_bulk            ? "producer_consumer"
                                     : Config.shares_keys ? "shared_keys"
                                     : Config.ping_pong   ? "ping_pong"
                                                          : "multistage",
                             .arch = Target,
                             .serves = FmhaCoverage::of<Problem>(),
                             .tile_q = Config.tile_q,
                             .tile_k = Config.tile_k,
                             .blocks_per_compute_unit = Config.blocks_per_compute_unit,
                             .packs_heads = Config.packs_heads,
                             .can_split = true,
                             .accepts = is_bulk ? accepts_bulk_fwd : nullptr,
                             .workspace_bytes = fwd_workspace_bytes,
                             .packing_keys = packing_keys,
                             .shares_keys = Config.shares_keys};
    instance.serves.any_page_size =
        Config.looks_up_rows || Config.copies_elements || needs_element_copies(Problem::features);
    if constexpr (is_bulk && is_wide) {
        instance.cluster_size = Kernel::kClusterSize;
        instance.relative_time = relay_block_time * Kernel::kClusterSize;
    }
    using Element = typename Problem::element_type;
    constexpr auto launch_part = [] {
        if constexpr (is_bulk && is_wide)
            return launch_wide_relay_part<Problem, Kernel>;
        else if constexpr (is_bulk)
            return launch_bulk_fwd_part<Problem, Kernel>;
        else
            return launch_fwd_part<typename Problem::variant_type, Kernel,
                                   Config.blocks_per_compute_unit>;
    }();
    instance.launch = launch_fwd<Target, Element, launch_part, Config.tile_q, Config.tile_k,
                                 Config.packs_heads, packing_keys>;
    instance.launch_part = launch_part;
    instance.launch_parts = launch_fwd_parts<Target, Element>;
    instance.fill_block_tables =
        block_table_filler<Target, Problem, Config.tile_q, Config.tile_k>();
    return instance;
}

} // namespace ck_tile

namespace ck_tile::detail::fmha {

using fwd_list = instance_list<FmhaFwdInstance, 5 * listed_targets::size>;

template <target Target, class Problem, index_t Rows = 8>
constexpr void add_shared_keys_instances(fwd_list& list) {
    constexpr FmhaFwdConfig config = fmha_fwd_shared_keys_config<Target, Problem>(Rows);
    if constexpr (config.tile_q > 0) list.push(fmha_fwd_instance<Target, Problem, config>());
    if constexpr (Rows < 32) add_shared_keys_instances<Target, Problem, 2 * Rows>(list);
}

template <target Target, class Problem>
constexpr void add_fwd_instances(fwd_list& list) {
    using Element = typename Problem::element_type;
    if constexpr (sizeof(Element) > 1 || is_native_8bit_float<Target, Element>) {
        constexpr FmhaFwdConfig long_queries = fmha_fwd_config<Target, Problem>(false);
        constexpr FmhaFwdConfig short_queries = fmha_fwd_config<Target, Problem>(true);
        if constexpr (long_queries.tile_q > short_queries.tile_q)
            list.push(fmha_fwd_instance<Target, Problem, long_queries>());
        list.push(fmha_fwd_instance<Target, Problem, short_queries>());
        add_shared_keys_instances<Target, Problem>(list);
        constexpr FmhaFwdConfig short_steps =
            fmha_fwd_defaults<Target, Problem>(false).with_short_steps(long_queries);
        if constexpr (short_steps != long_queries) {
            FmhaFwdInstance instance = fmha_fwd_instance<Target, Problem, short_steps>();
            instance.usual_tile_k = long_queries.tile_k;
            list.push(instance);
        }
    }
}

template <class Problem, target... Targets>
constexpr fwd_list list_fwd_instances(target_list<Targets...> /*targets*/) {
    fwd_list list;
    (add_fwd_instances<Targets, Problem>(list), ...);
    return list;
}

} // namespace ck_tile::detail::fmha

namespace ck_tile {

template <class Problem>
FmhaFwdInstances fmha_fwd_instances() {
    static const auto list = detail::fmha::list_fwd_instances<Problem>(listed_targets{});
    return list;
}

} // namespace ck_tile
