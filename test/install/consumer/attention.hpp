// Causal attention whose result is known: with equal scores, a row of O is a mean of rows of V.
#pragma once

#include <ck_tile/host.hpp>
#include <ck_tile/ops/fmha.hpp>

// Static, so that every file that includes it launches the kernel itself.
static bool attention_is_right() {
    using namespace ck_tile;
    constexpr index_t rows = 70;
    constexpr index_t columns = 64;
    const HostTensor<half_t> zeros({rows, columns});
    HostTensor<half_t> values({rows, columns});
    HostTensor<half_t> out({rows, columns});
    HostTensor<float> expected({rows, columns});
    for (index_t row = 0; row < rows; ++row) {
        for (index_t column = 0; column < columns; ++column) {
            values(row, column) = type_convert<half_t>(2 * row + column);
            expected(row, column) = type_convert<float>(row + column);
        }
    }

    const DeviceMem qk(zeros);
    const DeviceMem v(values);
    const DeviceMem o(out);
    const FmhaStrides strides = FmhaStrides::bhsd(1, rows, columns);
    const status outcome = fmha_fwd<FmhaProblem<half_t, columns>>({
        .type = data_type::fp16,
        .shape = {.seqlen_q = rows, .head_dim = columns},
        .q = {qk.GetDeviceBuffer(), strides},
        .k = {qk.GetDeviceBuffer(), strides},
        .v = {v.GetDeviceBuffer(), strides},
        .o = {o.GetDeviceBuffer(), strides},
        .mask = FmhaMask::causal(),
    });
    if (!outcome.ok()) std::fprintf(stderr, "%s\n", outcome.message());
    o.FromDevice(out.data());
    return outcome.ok() && check_err(out, expected);
}
