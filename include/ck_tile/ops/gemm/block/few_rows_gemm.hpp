// A block product on the vector unit for fewer rows than an atom's 16, each of which would cost as
// much there as a row that exists.
#pragma once

#include "ck_tile/core/tensor/load_store.hpp"
#include "ck_tile/ops/gemm/block/block_gemm_config.hpp"
#include "ck_tile/ops/gemm/block/pending.hpp"

namespace ck_tile {

/// Like a `BlockGemm` of 16-bit floats. Each lane holds one whole column of B in registers, and all
/// lanes read the same A from LDS.
template <target Target, class T, BlockGemmConfig Config>
class FewRowsGemm {
    static constexpr index_t lanes = get_warp_size<Target>(), depth = 16 / sizeof(T);
    static_assert(sizeof(T) == 2 && Config.warps_m == 1 && Config.n == lanes * Config.warps_n &&
                      Config.k % depth == 0,
                  "ck_tile: a product of few rows takes 16-bit floats, with one column for each "
                  "thread and k a multiple of 8");

    /// The threads lie along dimension `dim`, or are all alike.
    CK_TILE_HOST_DEVICE static constexpr detail::digit_map across(detail::digit_list slots,
                                                                  index_t dim) {
        const index_t step = dim == detail::replicated ? 0 : 1;
        return {2, slots, detail::make_digits(detail::digit{dim, lanes, step}),
                detail::make_digits(detail::digit{dim, Config.warps_n, step * lanes})};
    }
    CK_TILE_HOST_DEVICE static constexpr detail::digit_map rows_of(index_t k) {
        return across(detail::make_digits(detail::digit{1, k, 1}, detail::digit{0, Config.m, 1}),
                      detail::replicated);
    }

public:
    using a_type = T;
    using b_type = T;
    using a_distribution = detail::distribution_of<rows_of(Config.k)>;
    using b_distribution =
        detail::distribution_of<across(detail::make_digits(detail::digit{1, Config.k, 1}), 0)>;
    using c_distribution =
        detail::distribution_of<across(detail::make_digits(detail::digit{0, Config.m, 1}), 1)>;
    template <index_t Operand>
    using read_distribution = std::conditional_t<Operand == 0, a_distribution, b_distribution>;
    using c_tile = static_distributed_tensor<float, c_distribution>;
    static constexpr target kTarget = Target;
    static constexpr BlockGemmConfig config = Config;
    static constexpr bool is_asynchronous = false, reads_any_major = false;

    template <detail::any_view View>
    CK_TILE_DEVICE pending<FewRowsGemm>
    mma(c_tile& c, const View& a, const static_distributed_tensor<T, b_distribution>& b) const {
        CK_TILE_UNROLL
        for (index_t part = 0; part < Config.k / depth; ++part) {
            // Clang would move what all lanes share to scalar registers, and run out of them.
            const auto rows = opaque(load_tile(subtile<Config.m, depth>(a, 0, part),
                                               detail::distribution_of<rows_of(depth)>{}));
            CK_TILE_UNROLL
            for (index_t k = 0; k < depth; k += 2) {
                const auto pair = detail::pack<uint32_t>(&b.slots[part * depth + k]);
                CK_TILE_UNROLL
                for (index_t row = 0; row < Config.m; ++row)
                    c.slots[row] = detail::dot_words<T, T>(
                        detail::pack<uint32_t>(&rows.slots[row * depth + k]), pair, c.slots[row]);
            }
            // Or all of A is read before the first product, and spills.
            pending<FewRowsGemm>{c}.pin();
            if (part % 2 == 1) schedule_barrier();
        }
        return {c};
    }
};

} // namespace ck_tile
