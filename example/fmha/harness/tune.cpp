// Times the kernels that serve a run, to find its tuning entry.
#include "ck_tile/host/device_memory.hpp"
#include "ck_tile/ops/fmha/api/tuning_table.hpp"
#include "fmha/harness/run.hpp"

namespace fmha_example {

using namespace ck_tile;

FmhaTuningEntry Run::tune(const Timer& timer) const {
    FmhaTuningEntry best;
    double best_time = INFINITY;
    const auto measure = [&](auto plan, auto call) {
        const FmhaTuningEntry entry = fmha_tuning_entry(plan);
        const DeviceMem workspace(plan.workspace_bytes);
        plan.args.workspace = {workspace.GetDeviceBuffer(), plan.workspace_bytes};
        const double time = timer([&] {
            const status outcome = call(plan.args, std::span(plan.instance, 1));
            if (!outcome.ok()) throw std::runtime_error(outcome.message());
        });
        std::printf("%10.4f ms  splits=%-3d %s\n", time, entry.splits, entry.config);
        if (time < best_time) {
            best_time = time;
            best = entry;
        }
        return time;
    };
    if (test_.pass == Pass::forward) {
        for (const FmhaFwdInstance& instance : kernels_.forward) {
            // Double the splits until that stops helping, or is refused.
            FmhaFwdArgs args = forward;
            double last_time = INFINITY;
            for (args.splits = std::max(forward.splits, 1);; args.splits *= 2) {
                // Where lengths vary, an entry of one split leaves each sequence's to the library.
                FmhaFwdArgs given = args;
                if (args.splits == 1 && (args.queries.vary() || args.keys.vary()))
                    given.splits = forward.splits;
                const FmhaFwdPlan plan = fmha_fwd_plan(given, {&instance, 1});
                if (plan.instance == nullptr) break;
                const double time = measure(plan, [&](auto& call, auto only) {
                    call.splits = given.splits;
                    return fmha_fwd(call, only);
                });
                if (forward.splits > 0 || time >= last_time) break;
                last_time = time;
            }
        }
    } else {
        FmhaBwdArgs args = backward;
        args.forward = forward;
        for (const FmhaBwdInstance& instance : kernels_.backward)
            if (const FmhaBwdPlan plan = fmha_bwd_plan(args, {&instance, 1}); plan.instance)
                measure(plan, [](auto& call, auto only) { return fmha_bwd(call, only); });
    }
    if (best_time == INFINITY)
        throw std::invalid_argument("-tune=1 has nothing to time: the call is empty");
    return best;
}

} // namespace fmha_example
