// A B in LDS that a warp reads a part at a time, a few parts ahead of the matrix instructions. One
// warp then keeps its matrix unit busy, from one product to the next, with few registers:
//
//   auto b = stream_operand(first_product, first_view);
//   auto next = stream_operand(second_product, second_view);
//   b.start();
//   b.mma(c, a, next, vector_work).pin();   // Its last instructions start `next`.
//   next.mma(d, e).pin();
#pragma once

#include "ck_tile/ops/gemm/block/pending.hpp"

namespace ck_tile {

/// `Gemm` is a `BlockGemm` that does not use wgmma, with all its warps along M. A lane reads about
/// `AheadBytes` ahead.
template <class Gemm, class View, index_t AheadBytes>
class streamed_operand {
    using a_tile = typename Gemm::a_tile;
    using c_tile = typename Gemm::c_tile;
    using part = decltype(Gemm::load_b_part(std::declval<View>(), 0));
    static constexpr index_t parts = Gemm::b_parts;
    static constexpr index_t ahead = min(max(AheadBytes / index_t{sizeof(part)}, 2), +parts);
    /// The parts that `finish_mma` takes.
    static constexpr index_t last = ahead / 2;

public:
    CK_TILE_DEVICE explicit streamed_operand(const View& view) : view_(view) {}

    /// Reads the first parts.
    CK_TILE_DEVICE void start() {
        read<0, ahead>();
        schedule_barrier();
    }

    /// c += a * transpose(b).
    CK_TILE_DEVICE pending<Gemm> mma(c_tile& c, const a_tile& a) { return run<0, parts>(c, a); }

    /// The same, which also starts the `next` product's operand. Each `beside(share, shares)` does
    /// a share of some vector work, in the shadow of a matrix instruction.
    template <class Next, class Beside>
    CK_TILE_DEVICE pending<Gemm> mma(c_tile& c, const a_tile& a, Next& next, Beside beside) {
        CK_TILE_UNROLL
        for (index_t i = 0; i < parts; ++i) {
            multiply_and_read(c, a, i);
            if (i + ahead >= parts) next.start_share(i + ahead - parts, ahead);
            beside(i, parts);
            schedule_barrier();
        }
        return {c};
    }

    /// `mma` in two calls. The second is a few instructions, and no longer needs the LDS.
    CK_TILE_DEVICE pending<Gemm> begin_mma(c_tile& c, const a_tile& a) {
        return run<0, parts - last>(c, a);
    }
    CK_TILE_DEVICE pending<Gemm> finish_mma(c_tile& c, const a_tile& a) {
        return run<parts - last, parts>(c, a);
    }

private:
    template <class, class, index_t>
    friend class streamed_operand;

    template <index_t First, index_t End>
    CK_TILE_DEVICE void read() {
        CK_TILE_UNROLL
        for (index_t i = First; i < End; ++i) parts_[i] = Gemm::load_b_part(view_, i);
    }
    CK_TILE_DEVICE void start_share(index_t share, index_t shares) {
        CK_TILE_UNROLL
        for (index_t i = 0; i < ahead; ++i)
            if (i * shares / ahead == share) parts_[i] = Gemm::load_b_part(view_, i);
    }
    CK_TILE_DEVICE void multiply_and_read(c_tile& c, const a_tile& a, index_t i) {
        Gemm::add_part(c, a, parts_[i], i);
        schedule_barrier();
        if (i + ahead < parts) parts_[i + ahead] = Gemm::load_b_part(view_, i + ahead);
    }
    template <index_t First, index_t End>
    CK_TILE_DEVICE pending<Gemm> run(c_tile& c, const a_tile& a) {
        CK_TILE_UNROLL
        for (index_t i = First; i < End; ++i) {
            multiply_and_read(c, a, i);
            schedule_barrier();
        }
        return {c};
    }

    View view_;
    part parts_[parts];
};

/// The B of `product`, which lies in `view`.
template <index_t AheadBytes = 64, class Gemm, class View>
CK_TILE_DEVICE auto stream_operand(Gemm /*product*/, const View& view) {
    return streamed_operand<Gemm, View, AheadBytes>(view);
}

} // namespace ck_tile
