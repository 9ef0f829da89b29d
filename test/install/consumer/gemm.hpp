// A GEMM whose result is known: A picks one row of B for each row of C.
#pragma once

#include <ck_tile/host.hpp>
#include <ck_tile/ops/gemm.hpp>

inline bool gemm_is_right() {
    using namespace ck_tile;
    constexpr index_t m = 40;
    constexpr index_t n = 24;
    constexpr index_t k = 72;
    HostTensor<half_t> a({m, k});
    HostTensor<half_t> b({k, n}, {1, k});
    HostTensor<half_t> c({m, n});
    HostTensor<half_t> expected({m, n});
    FillUniformDistribution<half_t>{}(b);
    for (index_t row = 0; row < m; ++row) {
        a(row, 7 * row % k) = half_t(1);
        for (index_t column = 0; column < n; ++column)
            expected(row, column) = b(7 * row % k, column);
    }

    const DeviceMem device_a(a);
    const DeviceMem device_b(b);
    const DeviceMem device_c(c);
    const status outcome = gemm<GemmProblem<half_t>, GemmConfig{gemm_tile_class::medium}>({
        .m = m,
        .n = n,
        .k = k,
        .a = {device_a.GetDeviceBuffer(), data_type::fp16},
        .b = {device_b.GetDeviceBuffer(), data_type::fp16, gemm_layout::column_major},
        .c = {device_c.GetDeviceBuffer(), data_type::fp16},
    });
    if (!outcome.ok()) std::fprintf(stderr, "%s\n", outcome.message());
    device_c.FromDevice(c.data());
    return outcome.ok() && check_err(c, expected, "GEMM", 0, 0);
}
