// The attention calls with C linkage, for ctypes. Each returns a `status_code`.
#include "ck_tile/ops/fmha/api/calls.hpp"
#include "fmha/append_kv.hpp"
#include "prebuilt.hpp"
#include "pytorch/native/unused_rows.hpp"

using namespace ck_tile;
using prebuilt::instances;

namespace {

thread_local status last_outcome;

int report(const status& outcome) {
    last_outcome = outcome;
    return static_cast<int>(outcome.code());
}

template <class Plan>
int report_workspace(const Plan& plan, std::size_t* bytes) {
    *bytes = plan.workspace_bytes;
    return report(plan.outcome);
}

/// This goes before attention, which then overwrites any row that disordered `cu_seqlens` put both
/// outside the sequences and in one.
template <class Args>
status prepare_outputs(const Args& args, runtime::stream_t stream) {
    CK_TILE_RETURN_IF_FAILED(fmha_validate(args));
    return fill_unused_rows(args, stream);
}

} // namespace

extern "C" {

/// Why this thread's last call failed.
const char* ck_tile_message() { return last_outcome.message(); }

/// Lets a binding check its copies of the argument structures.
void ck_tile_fmha_argument_bytes(std::size_t bytes[3]) {
    bytes[0] = sizeof(FmhaFwdArgs);
    bytes[1] = sizeof(FmhaBwdArgs);
    bytes[2] = sizeof(FmhaAppendKvArgs);
}

int ck_tile_fmha_fwd_workspace(const FmhaFwdArgs* args, std::size_t* bytes) {
    return report_workspace(fmha_fwd_plan(*args, instances<FmhaFwdInstance>()), bytes);
}

int ck_tile_fmha_fwd(const FmhaFwdArgs* args, runtime::stream_t stream) {
    const status outcome = prepare_outputs(*args, stream);
    return report(outcome.ok() ? fmha_fwd(*args, instances<FmhaFwdInstance>(), stream) : outcome);
}

int ck_tile_fmha_bwd_workspace(const FmhaBwdArgs* args, std::size_t* bytes) {
    return report_workspace(fmha_bwd_plan(*args, instances<FmhaBwdInstance>()), bytes);
}

int ck_tile_fmha_bwd(const FmhaBwdArgs* args, runtime::stream_t stream) {
    const status outcome = prepare_outputs(*args, stream);
    return report(outcome.ok() ? fmha_bwd(*args, instances<FmhaBwdInstance>(), stream) : outcome);
}

int ck_tile_fmha_append_kv(const FmhaAppendKvArgs* args, runtime::stream_t stream) {
    return report(instances<prebuilt::AppendKvInstance>()[0].launch(*args, stream));
}
}
