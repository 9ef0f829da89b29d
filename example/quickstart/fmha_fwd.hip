// Causal bf16 attention: script/run.sh gfx942 example/quickstart/fmha_fwd.hip
#include <ck_tile/host/device_memory.hpp>
#include <ck_tile/ops/fmha.hpp>

#include <cstdio>
#include <vector>

using namespace ck_tile;

int main() {
    constexpr index_t batch = 1, heads = 2, length = 200, head_dim = 128;
    constexpr index_t row = heads * head_dim; // tensors are [batch, length, heads, head_dim]

    // All keys are alike and value j is j, so query i gets the mean of 0..i.
    std::vector<bf16_t> ones(batch * length * row, 1.0F), values(ones), result(ones);
    for (index_t j = 0; j < length; ++j)
        for (index_t c = 0; c < row; ++c) values[j * row + c] = j;
    const DeviceMem q(ones), k(ones), v(values), o(result);

    const auto strides = FmhaStrides::bshd(heads, length, head_dim);
    const status outcome = fmha_fwd<FmhaProblem<bf16_t, head_dim>>(
        {.type = data_type::bf16,
         .shape = {.batch = batch, .heads = heads, .seqlen_q = length, .head_dim = head_dim},
         .q = {q.GetDeviceBuffer(), strides},
         .k = {k.GetDeviceBuffer(), strides},
         .v = {v.GetDeviceBuffer(), strides},
         .o = {o.GetDeviceBuffer(), strides},
         .mask = FmhaMask::causal()});
    if (!outcome.ok()) {
        std::fprintf(stderr, "%s\n", outcome.message());
        return 1;
    }

    o.FromDevice(result.data());
    index_t wrong = 0;
    for (index_t i = 0; i < length; ++i)
        for (index_t c = 0; c < row; ++c) wrong += result[i * row + c] != i / 2.0F;
    std::printf("the last query got %g; %d results are wrong\n", float{result.back()}, wrong);
    return wrong == 0 ? 0 : 1;
}
