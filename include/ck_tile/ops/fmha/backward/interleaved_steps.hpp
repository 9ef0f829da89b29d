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

/// The first half of a step, which finds the probabilities and dP in `tiles`.
///   `scoring` with `a`, `finding_d_p` with `b`   the two products. The second starts `next`
///   `score()`                                    what a tile needs unless it `is_plain`
///   `take_terms()`                               gives `tiles` the rows' offsets and shifts
///   `exponentiate(share, shares)`                a share of the exponentials
template <FmhaBwdConfig Config, class Ring, class Product>
CK_TILE_DEVICE void find_p_and_d_p(auto& tiles, auto& scoring, const auto& a, Product& finding_d_p,
                                   const auto& b, auto& next, bool is_plain, auto score,
                                   auto take_terms, auto exponentiate) {
    // With half the registers, the rare tiles leave no room for the terms.
    constexpr bool is_alone = Config.blocks_per_cu == 1;
    const auto take_early = [&](auto share, auto shares) {
        if constexpr (is_alone && share == max(shares - 4, 0)) take_terms();
    };
    clear_tile(tiles.p);
    const auto scored = scoring.mma(tiles.p, a, take_early, finding_d_p);
    if (__builtin_expect(!is_plain, 0)) {
        scored.wait_before_branch();
        score();
    }
    if constexpr (!is_alone) take_terms();
    scored.wait_before_branch();

    // An instruction hides the work of about one score a lane. Another block's warp can fill one
    // long pause but not many short ones, so beside one the rest is done first.
    constexpr index_t beside = Product::instructions;
    constexpr index_t before = is_alone ? 0 : max(decltype(tiles.p)::slot_count - beside, 0);
    constexpr number<before + beside> shares;
    if constexpr (before > 0)
        Ring::vector_phase(
            [&] { static_for<0, before>{}([&](auto share) { exponentiate(share, shares); }); });
    const auto exponentiate_rest = [&](auto share, auto /*shares*/) {
        exponentiate(number<before + share>{}, shares);
    };
    finding_d_p.mma(tiles.d_p, b, exponentiate_rest, next).wait();
}

} // namespace ck_tile
