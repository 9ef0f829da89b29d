// Compiles the backward kernels of an attention problem.
#pragma once

#include "ck_tile/ops/fmha/api/block_sparse_launch.hpp"
#include "ck_tile/ops/fmha/api/bwd_launch.hpp"
#include "ck_tile/ops/fmha/api/calls.hpp"
#include "ck_tile/ops/fmha/backward/default_config.hpp"

namespace ck_tile {

/// One backward pass, for a list of your own. `OwnKernel` replaces the schedule's kernel that holds
/// keys.
template <target Target, class Problem, fmha_bwd_schedule Schedule,
          FmhaBwdConfig Config = fmha_bwd_default_config<Problem>(Target, Schedule),
          class OwnKernel = void>
constexpr FmhaBwdInstance make_fmha_bwd_instance() {
    using T = typename Problem::element_type;
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, half_t> ||
                      std::is_same_v<T, bf16_t>,
                  "ck_tile: the attention backward pass takes float, half_t and bf16_t");
    static_assert(!Problem::features.paged && !Problem::features.v_column_major,
                  "ck_tile: the attention backward pass takes neither paged nor v_column_major");
    static_assert(Config.column_warps == 1 || Schedule == fmha_bwd_schedule::two_pass,
                  "ck_tile: head dimensions over 256 take the schedule two_pass");
    using Pass = detail::fmha::BwdPass<Target, Problem, Config, Schedule, OwnKernel>;
    constexpr const char* names[] = {
        "multistage",  "producer_consumer",    "two_pass",
        "interleaved", "interleaved_two_pass", "producer_consumer_two_pass"};
    return {.name = names[static_cast<int>(Schedule)],
            .arch = Target,
            .serves = FmhaCoverage::of<Problem>(),
            .tile_q = Config.tile_q,
            .tile_k = Config.tile_k,
            .is_deterministic = has_two_passes(Schedule),
            .accepts = Pass::accepts,
            .workspace_bytes = Pass::workspace_bytes,
            .launch = Pass::launch,
            .fill_block_tables =
                detail::fmha::block_table_filler<Target, Problem, Config.tile_q, Config.tile_k,
                                                 Config.holding_queries().tile_q,
                                                 Config.holding_queries().tile_k>()};
}

namespace detail::fmha {

template <class Problem, target... Targets>
constexpr auto list_bwd_instances(target_list<Targets...> /*targets*/) {
    instance_list<FmhaBwdInstance, 3 * sizeof...(Targets)> list;
    const auto add = [&]<target Target>(constant<Target>) {
        constexpr fmha_bwd_schedule fastest = fmha_bwd_fastest_schedule<Problem>(Target);
        list.push(make_fmha_bwd_instance<Target, Problem, fastest>());
        // The plain two passes follow it, for the tensors that the copy engine does not take.
        if constexpr (has_producer(fastest) && !Problem::features.bias &&
                      !Problem::features.dropout)
            list.push(make_fmha_bwd_instance<Target, Problem,
                                             fmha_bwd_schedule::producer_consumer_two_pass>());
        constexpr auto two_pass = is_interleaved(fastest) ? fmha_bwd_schedule::interleaved_two_pass
                                                          : fmha_bwd_schedule::two_pass;
        if constexpr (fastest != two_pass)
            list.push(make_fmha_bwd_instance<Target, Problem, two_pass>());
    };
    (add(constant<Targets>{}), ...);
    return list;
}

} // namespace detail::fmha

template <class Problem>
FmhaBwdInstances fmha_bwd_instances() {
    static const auto list = detail::fmha::list_bwd_instances<Problem>(listed_targets{});
    return list;
}

} // namespace ck_tile
