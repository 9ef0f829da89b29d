#include "gemm/mixed_kernels.hpp"

#include "ck_tile/ops/gemm.hpp"

namespace gemm_example {

using namespace ck_tile;
using tensor_layout::gemm::ColumnMajor, tensor_layout::gemm::RowMajor;

std::vector<GemmInstance> mixed_instances() {
    constexpr GemmConfig small{.tile_class = gemm_tile_class::skinny, .stages = 2};
    using Wide =
        GemmProblem<GemmInputs<half_t, fp8_ocp_t>, half_t, RowMajor, ColumnMajor, ColumnMajor>;
    std::vector<GemmInstance> all;
    // Each target takes only one of the first two.
    for (const GemmInstances some :
         {gemm_instances<GemmProblem<GemmInputs<fp8_ocp_t, bf8_ocp_t>, half_t>, small>(),
          gemm_instances<GemmProblem<GemmInputs<fp8_fnuz_t, bf8_fnuz_t>, half_t>, small>(),
          gemm_instances<Wide, small>()})
        all.insert(all.end(), some.begin(), some.end());
    return all;
}

template <class T>
struct WidenEveryCode {
    static constexpr index_t kBlockSize = 64;

    CK_TILE_DEVICE void operator()(half_t* halves, bf16_t* brains) const {
        const index_t first = 4 * get_thread_id();
        T codes[4];
        for (index_t i = 0; i < 4; ++i) codes[i] = bit_cast<T>(static_cast<uint8_t>(first + i));
        half_t as_half[4];
        bf16_t as_bf16[4];
        detail::widen_elements(as_half, codes);
        detail::widen_elements(as_bf16, codes);
        for (index_t i = 0; i < 4; ++i)
            halves[first + i] = as_half[i], brains[first + i] = as_bf16[i];
    }
};

status widen_every_code(data_type type, void* wide) {
    status outcome{status_code::invalid_argument, "the type is no 8-bit float"};
    visit_data_type(type, [&]<class T>(std::type_identity<T>) {
        if constexpr (is_8bit_float_v<T>)
            outcome = make_kernel(WidenEveryCode<T>{}, 1, 64, 0, static_cast<half_t*>(wide),
                                  static_cast<bf16_t*>(wide) + 256)
                          .enqueue(nullptr);
    });
    return outcome;
}

} // namespace gemm_example
