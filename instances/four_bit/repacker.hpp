// The prebuilt `gemm_repack`, for callers that are plain C++.
#pragma once

#include "ck_tile/ops/gemm/api/repacked.hpp"
#include "prebuilt.hpp"

namespace prebuilt {

/// It is registered beside the kernels that take its results.
struct Repacker {
    ck_tile::status (*launch)(const ck_tile::GemmCheckpoint&, ck_tile::device_workspace,
                              ck_tile::RepackedWeights&, ck_tile::runtime::stream_t);
};

inline ck_tile::status repack(const ck_tile::GemmCheckpoint& from, ck_tile::device_workspace to,
                              ck_tile::RepackedWeights& weights,
                              ck_tile::runtime::stream_t stream = nullptr) {
    if (instances<Repacker>().empty())
        return {ck_tile::status_code::unsupported,
                "gemm_repack: no kernel for 4-bit weights was built"};
    return instances<Repacker>().front().launch(from, to, weights, stream);
}

} // namespace prebuilt
