// Loads tiles of a pre-shuffled B, whose order lets each lane fetch its own operands.
#pragma once

#include "ck_tile/ops/gemm/pipeline/policy.hpp"

namespace ck_tile::detail {

/// As a register loader. The source's rows are the panels of `gemm_preshuffled_offset`. Tiles skip
/// LDS if `InRegisters`; wgmma and the vector unit read them from there.
template <class Gemm, bool InRegisters>
class PreshuffledLoader {
    using T = storage_t<typename Gemm::b_type>;
    static constexpr BlockGemmConfig shape = Gemm::config;
    static constexpr index_t panel = gemm_preshuffled_columns, run = 16 / sizeof(T);
    static constexpr index_t warp_size = get_warp_size<Gemm::kTarget>();
    static_assert(gemm_preshuffled_k_bytes % (shape.k * sizeof(T)) == 0,
                  "ck_tile: with a pre-shuffled B, tile.k must divide 512 bytes");
    using distribution =
        std::conditional_t<InRegisters, typename Gemm::b_distribution,
                           distribution_of<plan_copy(shape.n, shape.k, 1, run, warp_size,
                                                     shape.warps_m* shape.warps_n)>>;
    static constexpr index_t vector = min(distribution::map().run_length(1), +run);

    struct accesses {
        CK_TILE_HOST_DEVICE static constexpr auto plan() {
            return plan_accesses<2, distribution::slot_count, vector>(distribution::map().slots, 1);
        }
        CK_TILE_DEVICE static multi_index<2> position(index_t thread, index_t i) {
            const auto id = static_cast<std::uint32_t>(thread);
            const multi_index<2> at =
                distribution::element_of(id / warp_size, id % warp_size, i * vector);
            const std::uint32_t column = at[0], k = at[1];
            return make_multi_index(column / panel,
                                    (k / run * panel + column % panel) * run + k % run);
        }
        CK_TILE_DEVICE static index_t bias(index_t /*i*/) { return 0; }
    };

public:
    using source = matrix_batch<const T>;
    using staging = static_distributed_tensor<T, distribution>;
    static constexpr loader_config config{.rows = shape.n / panel,
                                          .columns = shape.k * panel,
                                          .along = 1,
                                          .warps = shape.warps_m * shape.warps_n};
    static constexpr load_method method = load_method::registers;
    static constexpr index_t lds_bytes = InRegisters ? 0 : shape.n * shape.k * sizeof(T);

    /// `place` is in the [n, k] matrix.
    CK_TILE_DEVICE PreshuffledLoader(const source& matrix, const tile_place& place)
        : stream_(matrix,
                  {.row = place.row / panel,
                   .column = place.column * panel,
                   .inner = place.inner,
                   .column_end = integer_least_multiple(place.column_end, +shape.k) * panel}) {}

    CK_TILE_DEVICE void request(staging& tile) const {
        fill_vectors<accesses>(tile.slots.data, [&](const auto&, index_t i) {
            return stream_.buffer().template load<vector * sizeof(T)>(stream_.offsets()[i]);
        });
    }
    CK_TILE_DEVICE void advance() { stream_.advance(); }

    CK_TILE_DEVICE static staging rounded(staging tile) {
        if constexpr (std::is_same_v<typename Gemm::b_type, tf32_t>)
            tile_elementwise_inout([](float& x) { x = round_to_tf32(x); }, tile);
        return tile;
    }
    CK_TILE_DEVICE static auto view(char* lds) {
        return make_lds_view<T, lds_layout_for<Gemm::kTarget, T, shape.n, shape.k, distribution,
                                               typename Gemm::b_distribution>>(lds);
    }
    CK_TILE_DEVICE static void deliver(char* lds, const staging& tile) {
        if (is_first_warp_copy<distribution>()) store_tile(view(lds), rounded(tile));
    }

private:
    tile_stream<T, distribution::slot_count / vector, 1, shape.k * panel, accesses> stream_;
};

} // namespace ck_tile::detail
