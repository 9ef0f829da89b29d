// The attention kernels that a program was linked with.
#pragma once

#include "ck_tile/ops/fmha/api/calls.hpp"

#include <vector>

namespace fmha_example {

struct Kernels {
    std::vector<ck_tile::FmhaFwdInstance> forward;
    std::vector<ck_tile::FmhaBwdInstance> backward;
    ck_tile::status (*append_kv)(const ck_tile::FmhaAppendKvArgs&,
                                 ck_tile::runtime::stream_t) = nullptr;

    void add(ck_tile::FmhaFwdInstances more) {
        forward.insert(forward.end(), more.begin(), more.end());
    }
    void add(ck_tile::FmhaBwdInstances more) {
        backward.insert(backward.end(), more.begin(), more.end());
    }
};

inline Kernels& linked_kernels() {
    static Kernels kernels;
    return kernels;
}

/// An object of this type at namespace scope adds instance lists to `linked_kernels()`.
struct Linked {
    template <class... Lists>
    explicit Linked(Lists... lists) {
        (linked_kernels().add(lists), ...);
    }
};

} // namespace fmha_example
