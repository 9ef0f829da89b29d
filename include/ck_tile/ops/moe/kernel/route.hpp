// Chooses each token's experts from the router's logits.
#pragma once

#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/arch/math.hpp"
#include "ck_tile/core/numeric/limits.hpp"
#include "ck_tile/ops/moe/activation.hpp"

namespace ck_tile {

/// Each warp takes tokens of its own. Lane i ends with slot i, so `top` is at most 32.
struct MoeRouteKernel {
    static constexpr index_t kBlockSize = 256;

    struct Arguments {
        const void* logits;
        bool is_fp32, is_fp16; ///< Or else bf16.
        long_index_t stride;
        std::int32_t* ids;
        float* weights;
        index_t tokens, experts, top;
        moe_scoring scoring;
        bool renormalise;
    };

    CK_TILE_DEVICE void operator()(const Arguments& args) const {
        const index_t warps = kBlockSize / get_warp_size();
        for (index_t token = get_block_id() * warps + get_uniform_warp_id(); token < args.tokens;
             token += get_grid_size() * warps)
            route(args, token);
    }

private:
    /// Larger logits give larger ranks, NaN the largest, and among equals the lower expert wins.
    CK_TILE_DEVICE static std::uint64_t rank_of(float logit, index_t expert) {
        const auto bits = logit == 0 ? 0U : bit_cast<std::uint32_t>(logit);
        const std::uint32_t ordered = logit != logit ? ~0U : logit < 0 ? ~bits : bits | 1U << 31;
        return std::uint64_t{ordered} << 32 | static_cast<std::uint32_t>(~expert);
    }
    CK_TILE_DEVICE static float exponential(float x) { return fast_exp2(x * log2e_v<>); }
    CK_TILE_DEVICE static float warp_sum(float x) {
        return warp_scan(x, 0.0F, [](float left, float right) { return left + right; }).total;
    }

    CK_TILE_DEVICE static void route(const Arguments& args, long_index_t token) {
        const auto logit_of = [&](index_t expert) {
            const long_index_t at = token * args.stride + expert;
            if (args.is_fp32) return static_cast<const float*>(args.logits)[at];
            const std::uint16_t bits = static_cast<const std::uint16_t*>(args.logits)[at];
            return args.is_fp16 ? type_convert<float>(bit_cast<half_t>(bits))
                                : type_convert<float>(bit_cast<bf16_t>(bits));
        };
        const auto larger = [](std::uint64_t x, std::uint64_t y) { return x > y ? x : y; };
        const index_t lane = get_lane_id();

        // Each slot takes the best expert that ranks below the last slot's.
        index_t chosen = 0;
        std::uint64_t last = 0;
        for (index_t slot = 0; slot < args.top; ++slot) {
            std::uint64_t best = 0;
            for (index_t expert = lane; expert < args.experts; expert += get_warp_size()) {
                const std::uint64_t rank = rank_of(logit_of(expert), expert);
                if (slot == 0 || rank < last) best = larger(best, rank);
            }
            last = warp_scan(best, std::uint64_t{0}, larger).total;
            if (lane == slot) chosen = ~static_cast<index_t>(last);
        }

        const bool has_slot = lane < args.top;
        const float logit = logit_of(chosen), most = warp_shuffle(logit, 0);
        float weight = exponential(logit - most), sum = 0;
        if (args.scoring == moe_scoring::sigmoid) {
            // A factor that renormalising cancels keeps very small sigmoids from all being zero.
            const float shift = args.renormalise && most < 0 ? most : 0;
            weight = 1 / (exponential(shift) + exponential(shift - logit));
        }
        if (args.renormalise) {
            sum = warp_sum(has_slot ? weight : 0);
        } else if (args.scoring == moe_scoring::softmax) {
            for (index_t expert = lane; expert < args.experts; expert += get_warp_size())
                sum += exponential(logit_of(expert) - most);
            sum = warp_sum(sum);
        } else {
            sum = 1;
        }
        if (!has_slot) return;
        args.ids[token * args.top + lane] = chosen;
        args.weights[token * args.top + lane] = weight / sum;
    }
};

} // namespace ck_tile
