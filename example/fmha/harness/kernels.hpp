// The attention kernels among which a run chooses.
#pragma once

#include "ck_tile/ops/fmha/api/calls.hpp"
#include "fmha/append_kv.hpp"
#include "prebuilt.hpp"

namespace fmha_example {

struct Kernels {
    std::vector<ck_tile::FmhaFwdInstance> forward;
    std::vector<ck_tile::FmhaBwdInstance> backward;
    decltype(prebuilt::AppendKvInstance::launch) append_kv;
};

/// All that are in the registry.
inline const Kernels& linked_kernels() {
    const auto appends = prebuilt::instances<prebuilt::AppendKvInstance>();
    static const Kernels kernels{prebuilt::registry<ck_tile::FmhaFwdInstance>(),
                                 prebuilt::registry<ck_tile::FmhaBwdInstance>(),
                                 appends.empty() ? nullptr : appends[0].launch};
    return kernels;
}

} // namespace fmha_example
