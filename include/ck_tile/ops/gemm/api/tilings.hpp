// The tilings that are worth pricing for a flexible kernel, and their price.
#pragma once

#include "ck_tile/ops/gemm/api/instance.hpp"

#include <utility>

namespace ck_tile::detail {

/// Whether the kernel can turn its tiles on their way to the copy engine, or to the workspace. It
/// would store any other transposed C an element at a time.
inline bool stores_transposed_quickly(const GemmInstance& instance, const GemmArgs& args) {
    const GemmEpilogueArgs& epilogue = args.epilogue;
    const auto is_vector = [](const GemmTensor& x) {
        return x.row_stride == 0 || x.column_stride == 0;
    };
    return args.split_k > 1 ||
           (args.c.type == instance.output && size_of(args.c.type) == 2 &&
            is_aligned(args.c.data, 16) &&
            (args.c.stride | args.c.batch_stride | args.n) % 8 == 0 && epilogue.beta == 0 &&
            epilogue.activation == gemm_activation::none && epilogue.functor.identity == nullptr &&
            is_vector(epilogue.a_scale) && is_vector(epilogue.b_scale) && is_vector(epilogue.bias));
}

struct priced_tiling {
    GemmTiling tiling = {};
    double cycles = __builtin_inf();
};

/// The most tiles of the largest size for which a tiling is sought. Counts then fit in 32 bits.
inline constexpr index_t gemm_most_flexible_tiles = 1 << 22;

/// A product as a flexible kernel sees it, which may be the transpose of the call's.
struct flexible_gemm {
    std::uint32_t m, n, slices, steps; ///< `steps` is a tile's.
    bool b_along_k, is_transposed;
    std::uint32_t compute_units;

    /// Makes `best` the cheapest of itself and the tilings within `largest`.
    void consider(priced_tiling& best, const GemmTile& largest) const {
        for (const index_t rows : {+GemmTiling::row_unit, largest.m}) {
            consider_widths(best, {rows, largest.n, 1, is_transposed});
            if (parts(m, rows) == 1) break;
            consider_widths(best, {rows, largest.n, 2, is_transposed});
        }
    }

private:
    static std::uint32_t parts(std::uint32_t length, std::uint32_t part) {
        return (length + part - 1) / part;
    }

    /// Tries the narrowest tiles that need the fewest rounds, or one or two more.
    void consider_widths(priced_tiling& best, GemmTiling tiling) const {
        const std::uint32_t widest = tiling.n, resident = max(compute_units / tiling.cluster, 1U);
        const std::uint32_t down = parts(m, tiling.rows()), column_tiles = down * slices;
        const std::uint32_t fewest = parts(column_tiles * parts(n, widest), resident);
        const std::uint32_t unit = GemmTiling::column_unit_for(b_along_k);
        for (std::uint32_t rounds = fewest; rounds < fewest + 3; ++rounds) {
            const std::uint32_t narrowest = parts(n, rounds * resident / column_tiles);
            const auto offer = [&](std::uint32_t width) {
                tiling.n = static_cast<index_t>(min(width, widest));
                const priced_tiling priced = price(tiling, down, resident);
                if (priced.cycles < best.cycles) best = priced;
            };
            std::uint32_t width = parts(narrowest, unit) * unit;
            offer(width);
            // Whole cache lines can be worth more than the fewest columns.
            if (!b_along_k && width % 32 != 0) offer(width += 16);
            if (width % 64 != 0 && (!b_along_k || (width < 64 && n >= 64))) offer((width | 63) + 1);
            if (rounds == 1 && narrowest <= widest / 2) break;
        }
    }

    /// The constants are fitted to times on an H200. The memory's rate lies between that card's
    /// and an H100's.
    [[nodiscard]] priced_tiling price(GemmTiling tiling, std::uint32_t down,
                                      std::uint32_t resident) const {
        // Limits that are close add up in part.
        const auto blend = [](auto... limits) {
            return __builtin_sqrt(__builtin_sqrt(((limits * limits * limits * limits) + ...)));
        };
        const std::uint32_t across = parts(n, tiling.n), tiles = down * across * slices;
        const std::uint32_t rounds = parts(tiles, resident), last = tiles - (rounds - 1) * resident;
        const double rows = min<std::uint32_t>(m, tiling.m), columns = tiling.n;
        const double groups = rows > GemmTiling::row_unit ? 2 : 1;
        const double busy = 1.0 * m * n * slices / (rows * columns * rounds * compute_units);

        // Without adjacent K, B is loaded in boxes of 64 columns, which may straddle cache lines.
        const double loaded = b_along_k ? columns : 64.0 * parts(tiling.n, 64);
        const double straddling = b_along_k || across == 1 || tiling.n % 64 == 0 ? 1
                                  : tiling.n % 32 == 0                           ? 1.5
                                                                                 : 2.1;
        // Neighbouring blocks that want the same B gain nearly as much as a cluster, until they
        // drift apart.
        const double share = tiling.cluster > 1 ? 0.5 : down % 2 == 0 && rounds == 1 ? 0.66 : 1;
        const double lines = rows + loaded * straddling * share;
        const double multiply = 2.03 * groups * columns;
        const double lds = 0.43 * groups * (64 + columns) + 1.34 * (rows + loaded);
        constexpr double shortest_step = 150, memory_bytes_per_cycle = 15;
        const double loop =
            steps * (blend(max(multiply, lds), 1.2 * busy * lines, shortest_step) + 0.4 * lines);
        // Idle compute units leave their power to the others, and a long launch is short of it.
        const double gain = 0.2 + min(3e-7 * loop * rounds, 0.6);
        const double last_loop = loop * (1 - gain + gain * last / resident);

        const auto read = [](double length, std::uint32_t readers) {
            return length * (1 + 0.07 * min(readers - 1, 3U));
        };
        const double memory = 128 * (read(m, across) + read(n, down)) * steps * slices /
                              (memory_bytes_per_cycle * compute_units * tiles);
        const double store =
            950 + 0.02 * rows * columns + (tiling.n % 64 != 0 && !is_transposed ? 150 : 0);
        const double extra = (tiling.cluster > 1 ? 700 : 0) + (tiling.n < 64 ? 50.0 * steps : 0);
        // What blocks share within a few rounds, or not at all, need not stay in the cache.
        tiling.streams_a = rounds <= 4 || across == 1;
        tiling.streams_b = rounds <= 4 || down == 1;
        return {tiling, (rounds - 1) * blend(loop, memory * resident) +
                            blend(last_loop, memory * last) + rounds * store + extra};
    }
};

/// The cheapest tiling for a call that is not empty. `steps` is the K steps of each of its splits.
inline priced_tiling choose_gemm_tiling(const GemmInstance& instance, const GemmArgs& args,
                                        long_index_t steps, index_t compute_units) {
    const auto narrow = [](long_index_t count) { return static_cast<std::uint32_t>(count); };
    flexible_gemm product{narrow(args.m),
                          narrow(args.n),
                          narrow(args.batch * args.split_k),
                          narrow(steps),
                          args.b.layout == gemm_layout::column_major,
                          false,
                          narrow(compute_units)};
    priced_tiling best;
    product.consider(best, instance.config.tile);
    if (stores_transposed_quickly(instance, args)) {
        std::swap(product.m, product.n);
        product.b_along_k = args.a.layout == gemm_layout::row_major;
        product.is_transposed = true;
        product.consider(best, instance.config.tile);
    }
    // The splits' sums go through the cache to a second kernel, which adds them one by one.
    if (args.split_k > 1)
        best.cycles +=
            2700 + args.split_k * (290 + 0.39 * args.m * args.n * args.batch / compute_units);
    // The model of fixed tiles is more hopeful, and such tiles are seldom faster.
    best.cycles *= 0.85;
    return best;
}

} // namespace ck_tile::detail
