// What the two kernels of the interleaved schedules do alike within a step.
#pragma once

#include "ck_tile/ops/fmha/backward/products.hpp"
#include "ck_tile/ops/fmha/block/gradient_shares.hpp"

namespace ck_tile {

/// An operand that a block holds, as the A of its products. A warp with 512 registers keeps it in
/// the upper half, unless the gradients need those.
template <FmhaBwdConfig Config, class Operand>
CK_TILE_DEVICE Operand held_for_products(const Operand& operand) {
    if constexpr (Config.blocks_per_cu == 1 && Config.head_dim + Config.head_dim_v <= 384 &&
                  register_tile<Operand>)
        return in_accumulation_registers(operand);
    else
        return operand;
}

/// The `interleaved_product` of an operand that a block holds, in registers or in LDS, and a view.
template <class Gemm, class Held, class View>
CK_TILE_DEVICE auto interleave(Gemm gemm, [[maybe_unused]] const Held& held, const View& view) {
    if constexpr (register_tile<Held>)
        return interleaved_product(gemm, view);
    else
        return interleaved_product(gemm, view, unhoisted(held));
}

/// The first half of a step for a warp that has its SIMD to itself. It finds the probabilities and
/// dP in `tiles`.
///   `scoring` with `a`, `finding_d_p` with `b`   the two products. The second starts `next`
///   `score()`                                    what a tile needs unless it `is_plain`
///   `take_terms()`                               gives `tiles` the rows' offsets and shifts
///   `exponentiate(share, shares)`                a share of the exponentials
CK_TILE_DEVICE void find_p_and_d_p(auto& tiles, auto& scoring, const auto& a, auto& finding_d_p,
                                   const auto& b, auto& next, bool is_plain, auto score,
                                   auto take_terms, auto exponentiate) {
    const auto take_early = [&](auto share, auto shares) {
        if constexpr (share == max(shares - 4, 0)) take_terms();
    };
    clear_tile(tiles.p);
    const auto scored = scoring.mma(tiles.p, a, take_early, finding_d_p);
    if (__builtin_expect(!is_plain, 0)) {
        scored.wait_before_branch();
        score();
    }
    scored.wait_before_branch();
    finding_d_p.mma(tiles.d_p, b, exponentiate, next).wait();
}

/// A warp that takes turns with one of another block does all its vector work between its turns,
/// and must then keep the matrix unit busy alone. So it reads further ahead.
using ahead_in_turns = ahead_bytes<64>;

/// `interleave` for such a warp. With both operands in LDS, it has no registers to read further.
template <class Gemm, class Held, class View>
CK_TILE_DEVICE auto interleave_in_turns(Gemm gemm, [[maybe_unused]] const Held& held,
                                        const View& view) {
    if constexpr (register_tile<Held>)
        return interleaved_product(gemm, view, ahead_in_turns{});
    else
        return interleaved_product(gemm, view, addressed_anew(held));
}

/// The end of such a warp's turn: `scoring` with `a` finds the next scores, and the product of `b`
/// and `view` is added to `tiles.d_p`.
template <class DPGemm>
CK_TILE_DEVICE void find_scores_and_d_p(auto& tiles, auto& scoring, const auto& a, const auto& b,
                                        const auto& view) {
    auto finding_d_p = interleave_in_turns(DPGemm{}, b, view);
    clear_tile(tiles.p);
    scoring.mma(tiles.p, a, no_work{}, finding_d_p).wait();
    finding_d_p.mma(tiles.d_p, b).wait();
}

} // namespace ck_tile
