// C = A B in bf16, through the one-call host API: script/run.sh TARGET example/quickstart/gemm.hip
#include "ck_tile/host/device_memory.hpp"
#include "ck_tile/ops/gemm.hpp"

#include <cmath>
#include <cstdio>
#include <vector>

int main() {
    using namespace ck_tile;
    constexpr int m = 300, n = 200, k = 136;
    std::vector<bf16_t> a(m * k), b(n * k), c(m * n); // K is contiguous in both A and B.
    for (int i = 0; i < m * k; ++i) a[i] = i % 3 - 1.0F;
    for (int i = 0; i < n * k; ++i) b[i] = i % 5 - 2.0F;
    const DeviceMem a_device(a), b_device(b), c_device(c);

    const GemmArgs args{
        .m = m,
        .n = n,
        .k = k,
        .a = {a_device.GetDeviceBuffer(), data_type::bf16, gemm_layout::row_major},
        .b = {b_device.GetDeviceBuffer(), data_type::bf16, gemm_layout::column_major},
        .c = {c_device.GetDeviceBuffer(), data_type::bf16, gemm_layout::row_major}};

    // This compiles one kernel. Leave the config out to get a set that suits every shape.
    if (const status outcome = gemm<GemmProblem<bf16_t>, GemmConfig{}>(args); !outcome.ok()) {
        std::fprintf(stderr, "%s\n", outcome.message());
        return 1;
    }
    c_device.FromDevice(c.data());

    // gfx11 is inexact even on small integers. docs/gemm.md derives this bound on its error.
    const float unit = runtime::current_device().traits().has_inexact_products ? 0x1p-24F : 0;
    int wrong = 0;
    for (int i = 0; i < m * n; ++i) {
        float sum = 0, slack = 0;
        for (int p = 0; p < k; ++p) {
            const float product = a[i / n * k + p] * b[i % n * k + p];
            sum += product;
            slack += unit * (3 * std::abs(product) + std::abs(sum));
        }
        wrong += !(bf16_t(sum - slack) <= c[i] && c[i] <= bf16_t(sum + slack));
    }
    std::printf("%d of %d elements are wrong\n", wrong, m * n);
    return wrong != 0;
}
