// Attention and its gradients: script/run.sh gfx942 example/quickstart/fmha_bwd.hip
#include <ck_tile/host/device_memory.hpp>
#include <ck_tile/ops/fmha.hpp>

#include <cmath>
#include <cstdio>
#include <vector>

using namespace ck_tile;

int main() {
    constexpr index_t batch = 1, heads = 2, length = 200, head_dim = 128;
    constexpr index_t row = heads * head_dim; // tensors are [batch, length, heads, head_dim]
    using Problem = FmhaProblem<bf16_t, head_dim>;

    std::vector<bf16_t> host(batch * length * row, 1.0F);
    const DeviceMem q(host), k(host), v(host), o(host), d_o(host), d_q(host), d_k(host), d_v(host);
    const DeviceMem lse(sizeof(float) * batch * heads * length);

    const auto strides = FmhaStrides::bshd(heads, length, head_dim);
    const FmhaFwdArgs forward{
        .type = data_type::bf16,
        .shape = {.batch = batch, .heads = heads, .seqlen_q = length, .head_dim = head_dim},
        .q = {q.GetDeviceBuffer(), strides},
        .k = {k.GetDeviceBuffer(), strides},
        .v = {v.GetDeviceBuffer(), strides},
        .o = {o.GetDeviceBuffer(), strides},
        .lse = {lse.GetDeviceBuffer<float>(), heads * length, length},
        .mask = FmhaMask::causal()};
    FmhaBwdArgs backward{.forward = forward,
                         .d_o = {d_o.GetDeviceBuffer(), strides},
                         .d_q = {d_q.GetDeviceBuffer(), strides},
                         .d_k = {d_k.GetDeviceBuffer(), strides},
                         .d_v = {d_v.GetDeviceBuffer(), strides}};
    const DeviceMem workspace(fmha_bwd_workspace_bytes<Problem>(backward));
    backward.workspace = {workspace.GetDeviceBuffer(), workspace.GetBufferSize()};

    status outcome = fmha_fwd<Problem>(forward);
    if (outcome.ok()) outcome = fmha_bwd<Problem>(backward);
    if (!outcome.ok()) {
        std::fprintf(stderr, "%s\n", outcome.message());
        return 1;
    }

    // All keys are alike, so each query i from j on gives value j a weight of 1 / (i + 1).
    d_v.FromDevice(host.data());
    index_t wrong = 0;
    float expected = 0;
    for (index_t j = length - 1; j >= 0; --j) {
        expected += 1.0F / (j + 1);
        for (index_t c = 0; c < row; ++c)
            wrong += !(std::abs(host[j * row + c] / expected - 1) < 0.01F);
    }
    std::printf("the first value's gradient is %g; %d are wrong\n", float{host[0]}, wrong);
    return wrong == 0 ? 0 : 1;
}
