// A product whose K is too long for one warp's registers, so that several take a part of it each.
#pragma once

#include "ck_tile/core/pipeline/ring/partial_sums.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"

namespace ck_tile {

/// Part `part` of `Parts` of the columns of a tile in LDS, or of a window on global memory.
template <index_t Parts, class Tile>
CK_TILE_DEVICE auto column_part(const Tile& tile, index_t part) {
    if constexpr (detail::any_window<Tile>) {
        constexpr index_t rows = Tile::lengths::at(0), columns = Tile::lengths::at(1) / Parts;
        return make_tile_window(tile.view, sequence<rows, columns>{},
                                {tile.origin[0], tile.origin[1] + part * columns});
    } else {
        using lengths = typename Tile::descriptor_type::lengths;
        return subtile<lengths::at(0), lengths::at(1) / Parts>(tile, 0, part);
    }
}

/// A block is `Parts` groups of the warps of `Gemm`. Each group multiplies its own part of A by
/// that part of B, and all get the same sum. A barrier of the block must lie before each
/// `multiply`.
template <class Gemm, index_t Parts>
class SharedDepthGemm : public Gemm {
    static constexpr index_t group_warps = Gemm::config.warps_m * Gemm::config.warps_n;
    using Tile = typename Gemm::c_tile;
    using Sums = partial_sums<Tile, Parts * group_warps, Parts, group_warps, 16>;

public:
    static constexpr index_t lds_bytes = Parts > 1 ? Sums::lds_bytes : 0;

    CK_TILE_DEVICE explicit SharedDepthGemm(char* lds) : lds_(lds) {}

    CK_TILE_DEVICE static index_t own_part() {
        return Parts > 1 ? get_uniform_warp_id() / group_warps : 0;
    }

    /// `a` is the warp's part, and `b` is whole.
    template <class A, class B>
    CK_TILE_DEVICE pending<Gemm> multiply(Tile& c, const A& a, const B& b) const {
        if constexpr (Parts == 1) {
            return Gemm::multiply(c, a, b);
        } else {
            const Sums sums(lds_);
            Gemm::multiply(c, a, column_part<Parts>(b, own_part())).wait();
            sums.post(c);
            sums.meet();
            sums.collect(c);
            return {c};
        }
    }
    /// This may follow `multiply` without a barrier.
    template <class A, class B>
    CK_TILE_DEVICE pending<Gemm> mma(Tile& c, const A& a, const B& b) const {
        if constexpr (Parts == 1) {
            return Gemm::mma(c, a, b);
        } else {
            Tile product;
            Sums::meet();
            multiply(product, a, b).wait();
            tile_elementwise_inout([](float& sum, float term) { sum += term; }, c, product);
            return {c};
        }
    }

private:
    char* lds_;
};

} // namespace ck_tile
