// Measured attention choices, for both passes, and their text file.
#pragma once

#include "ck_tile/host/tuning_table.hpp"
#include "ck_tile/ops/fmha/api/calls.hpp"

namespace ck_tile {

struct FmhaTuningFormat {
    using Entry = FmhaTuningEntry;
    static constexpr const char* name = "attention";

    static void for_each_field(auto& entry, auto visit) {
        visit("call", entry.call, 0);
        visit("batch", entry.shape.batch, 0);
        visit("heads", entry.shape.heads, 0);
        visit("heads_k", entry.shape.heads_k, 0);
        visit("seqlen_q", entry.shape.seqlen_q, 0);
        visit("seqlen_k", entry.shape.seqlen_k, 0);
        visit("head_dim", entry.shape.head_dim, 1);
        visit("head_dim_v", entry.shape.head_dim_v, 1);
        visit("splits", entry.splits, 1);
    }
    static std::string_view problem_in(std::string_view /*config*/) { return {}; }
};

using FmhaTuningTable = tuning_table<FmhaTuningFormat>;

/// The entry that makes later calls like this one run as `plan` says. It must have an instance.
template <class Args, class Instance>
FmhaTuningEntry fmha_tuning_entry(const operator_plan<Args, Instance>& plan) {
    using namespace detail::fmha;
    Args args = plan.args;
    const FmhaFwdArgs& forward = forward_of(args);
    FmhaTuningEntry entry{.where = plan.instance->arch, .shape = forward.shape};
    if constexpr (std::is_same_v<Args, FmhaFwdArgs>) entry.splits = forward.splits;
    __builtin_memcpy(entry.call, describe_call(args, normalise(args)).text, sizeof entry.call);
    __builtin_memcpy(entry.config, fmha_name(*plan.instance).text, sizeof entry.config);
    return entry;
}

} // namespace ck_tile
