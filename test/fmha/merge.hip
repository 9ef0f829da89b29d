#include "ck_tile/host/launch.hpp"
#include "ck_tile/ops/fmha/block/merge.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"
#include "fmha/merge.hpp"

#include <stdexcept>

using namespace ck_tile;

namespace fmha_test {

template <target Target>
struct Merge {
    static constexpr target kTarget = Target;

    CK_TILE_DEVICE void operator()(Partial* partials) const {
        using Gemm = BlockGemm<Target, half_t, half_t,
                               BlockGemmConfig{merged_rows, merged_columns, 16, 1, 1, 16}>;
        using Output = typename Gemm::c_distribution;
        const auto o = [&](int i) {
            return make_tile_window(
                make_matrix_view(partials[i].o[0], merged_rows, merged_columns, merged_columns),
                {0, 0}, Output{});
        };
        const auto lse = [&](int i) {
            return make_tile_window(make_naive_tensor_view_packed<address_space_enum::global>(
                                        partials[i].lse, make_tuple(merged_rows)),
                                    {0}, reduced_distribution<Output, 1>{});
        };
        auto merged_o = load_tile(o(0));
        auto merged_lse = load_tile(lse(0));
        merge_by_lse(merged_o, merged_lse, load_tile(o(1)), load_tile(lse(1)));
        store_tile(o(0), merged_o);
        store_tile(lse(0), merged_lse);
    }
};

void merge_partials(Partial* partials) {
    const status outcome = dispatch_target([&](auto which) {
        constexpr target found = decltype(which)::value;
        return make_kernel(Merge<found>{}, 1, get_warp_size<found>(), 0, partials).enqueue(nullptr);
    });
    if (!outcome.ok()) throw std::runtime_error(outcome.message());
}

} // namespace fmha_test
