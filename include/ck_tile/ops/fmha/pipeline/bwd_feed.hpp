// How operands reach a backward block in which all warps load: it holds `tile_k` rows of two
// matrices, and walks through two others `tile_q` rows at a time.
#pragma once

#include "ck_tile/ops/fmha/block/mask.hpp"
#include "ck_tile/ops/fmha/pipeline/bwd_tiles.hpp"

namespace ck_tile::detail::fmha {

template <class Tiles, FmhaBwdConfig Config>
struct FmhaBwdFeed {
    using KLoader = typename Tiles::template KLoader<Config.method>;
    using VLoader = typename Tiles::template VLoader<Config.method>;
    using QLoader = typename Tiles::template QLoader<Config.method>;
    using DOLoader = typename Tiles::template DOLoader<Config.method>;

    static constexpr index_t k_bytes = Config.k_home == fmha_home::lds ? KLoader::lds_bytes : 0;
    static constexpr index_t v_bytes = Config.v_home == fmha_home::lds ? VLoader::lds_bytes : 0;
    static constexpr index_t ring_start = k_bytes + v_bytes;
};

template <class Loader, class Matrix>
CK_TILE_DEVICE Loader walk_rows(const Matrix& matrix, FmhaBlocks blocks) {
    constexpr index_t rows = Loader::config.rows;
    const auto& shape = matrix.descriptor;
    return Loader({matrix.buffer.data, shape.extent(0), shape.extent(1), shape.stride(0)},
                  {.row = blocks.first * rows, .row_end = blocks.end * rows});
}

/// The block's own rows of a matrix. A copy in LDS is published by the ring's first barrier.
template <class Tiles, class Loader, fmha_home Home, class Matrix>
CK_TILE_DEVICE auto hold_rows(const Matrix& matrix, index_t row0, char* lds) {
    if constexpr (Home == fmha_home::lds) {
        auto loader = walk_rows<Loader>(matrix, {row0 / Tiles::tile_k, row0 / Tiles::tile_k + 1});
        if constexpr (Loader::config.method == load_method::direct) {
            loader.request(lds);
        } else {
            loader.request();
            loader.deliver(lds);
        }
        return Tiles::in_loop(Loader::view(lds));
    } else {
        return make_tile_window(matrix, sequence<Tiles::tile_k, Loader::config.columns>{},
                                {row0, 0});
    }
}

/// What `hold_rows` gave, as the A of `Gemm`.
template <class Gemm, fmha_home Home, class Rows>
CK_TILE_DEVICE auto held_operand(const Rows& rows) {
    if constexpr (Home == fmha_home::registers)
        return load_tile(rows, typename Gemm::a_distribution{});
    else
        return rows;
}

} // namespace ck_tile::detail::fmha
