// The fp32 sums of dQ in the workspace. No user sees them, so they lie in the order of the
// registers: each warp's together, and each instruction's side by side.
#pragma once

#include "ck_tile/ops/fmha/backward/products.hpp"

namespace ck_tile {

/// The sums of one tile of queries and one slice of the head dimension.
template <target Target, class Problem, FmhaBwdConfig Config>
struct FmhaDQSums {
    using Products = FmhaBwdProducts<Target, Problem, Config>;
    static constexpr index_t count = Products::slice_dim * Config.tile_q;
    static constexpr index_t per_warp = count / Products::d_q_warps;
    static constexpr index_t vector = traits_of(Target).atomic_bytes / 4;

    using factors = sequence<Products::d_q_warps, per_warp / vector / Products::warp_size,
                             Products::warp_size, vector>;
    using encoding =
        tile_distribution_encoding<sequence<>, tuple<factors>, tuple<sequence<1>, sequence<1>>,
                                   tuple<sequence<0>, sequence<2>>, sequence<1, 1>, sequence<1, 3>>;
    using tile =
        static_distributed_tensor<float, decltype(make_static_tile_distribution(encoding{}))>;

    /// Whether a warp's sums go through memory. Warpgroups pad the head dimension to a multiple of
    /// 64, which can leave a warp only columns past `head_dim`.
    CK_TILE_DEVICE static bool are_kept_by([[maybe_unused]] index_t warp,
                                           [[maybe_unused]] index_t head_dim) {
        constexpr index_t across = Products::DQGemm::config.warps_m;
        if constexpr (Config.uses_warpgroups && Config.head_dim == 16 * across &&
                      Problem::head_dim < Config.head_dim)
            return static_cast<std::uint32_t>(warp) % across * 16 < std::uint32_t(head_dim);
        else
            return true;
    }

    CK_TILE_DEVICE static float* address(float* all, long_index_t record, index_t slice = 0) {
        return all + (record * Config.slices + slice) * count;
    }
    CK_TILE_DEVICE static auto view(float* all, long_index_t record, index_t slice) {
        return make_naive_tensor_view_packed<address_space_enum::global>(
            address(all, record, slice), make_tuple(number<count>{}), number<vector>{});
    }

    /// Clears all slices of a record by a block of `Warps`, in wider vectors than atomics take.
    template <index_t Warps>
    CK_TILE_DEVICE static void clear(float* all, long_index_t record) {
        constexpr index_t columns = 256, rows = Config.slices * count / columns;
        using wide = row_copy_distribution<Target, rows, columns, 4, Warps>;
        store_tile(
            make_naive_tensor_view_packed<address_space_enum::global>(
                address(all, record), make_tuple(number<rows>{}, number<columns>{}), number<4>{}),
            static_distributed_tensor<float, wide>{});
    }
};

} // namespace ck_tile
