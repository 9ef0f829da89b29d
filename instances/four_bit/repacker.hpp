// The prebuilt `gemm_repack` and `gemm_dequantize`, for callers that are plain C++.
#pragma once

#include "ck_tile/ops/gemm/api/repacked.hpp"
#include "prebuilt.hpp"

namespace prebuilt {

/// It is registered beside the kernels that take its results.
struct Repacker {
    ck_tile::status (*launch)(const ck_tile::GemmCheckpoint&, ck_tile::device_workspace,
                              ck_tile::RepackedWeights&, ck_tile::runtime::stream_t);
    ck_tile::status (*dequantize)(const ck_tile::RepackedWeights&, const void*, void*,
                                  ck_tile::data_type, ck_tile::runtime::stream_t);

    static ck_tile::status missing() {
        return {ck_tile::status_code::unsupported, "no kernel for 4-bit weights was built"};
    }
};

inline ck_tile::status repack(const ck_tile::GemmCheckpoint& from, ck_tile::device_workspace to,
                              ck_tile::RepackedWeights& weights,
                              ck_tile::runtime::stream_t stream = nullptr) {
    const std::span<const Repacker> built = instances<Repacker>();
    return built.empty() ? Repacker::missing() : built[0].launch(from, to, weights, stream);
}

inline ck_tile::status dequantize(const ck_tile::RepackedWeights& weights, const void* data,
                                  void* out, ck_tile::data_type type,
                                  ck_tile::runtime::stream_t stream = nullptr) {
    const std::span<const Repacker> built = instances<Repacker>();
    return built.empty() ? Repacker::missing()
                         : built[0].dequantize(weights, data, out, type, stream);
}

} // namespace prebuilt
