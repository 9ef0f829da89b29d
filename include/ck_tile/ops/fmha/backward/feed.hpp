// How operands reach a backward block in which all warps load: it holds `tile_k` rows of two
// matrices, and walks through two others `tile_q` rows at a time.
#pragma once

#include "ck_tile/ops/fmha/backward/tiles.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"

namespace ck_tile::detail::fmha {

template <class Tiles, FmhaBwdConfig Config>
struct FmhaBwdFeed {
    using KLoader = typename Tiles::template KLoader<Config.method>;
    using VLoader = typename Tiles::template VLoader<Config.method>;
    using QLoader = typename Tiles::template QLoader<Config.method>;
    using DOLoader = typename Tiles::template DOLoader<Config.method>;

    static constexpr index_t k_bytes =
        Config.k_storage == operand_storage::lds ? KLoader::lds_bytes : 0;
    static constexpr index_t v_bytes =
        Config.v_storage == operand_storage::lds ? VLoader::lds_bytes : 0;
    static constexpr index_t ring_start = k_bytes + v_bytes;
};

template <class Loader, class Matrix>
CK_TILE_DEVICE Loader walk_rows(const Matrix& matrix, FmhaBlocks rows) {
    const auto& shape = matrix.descriptor;
    return Loader({matrix.buffer.data, shape.extent(0), shape.extent(1), shape.stride(0)},
                  {.row = rows.first, .row_end = rows.end});
}

/// The block's own rows of a matrix, with zeros for those outside `wanted`. A copy in LDS is
/// published by the ring's first barrier.
template <class Tiles, class Loader, operand_storage Storage, class Matrix>
CK_TILE_DEVICE auto hold_rows(const Matrix& matrix, index_t row0, FmhaBlocks wanted, char* lds) {
    if constexpr (Storage == operand_storage::lds) {
        auto loader = walk_rows<Loader>(matrix, {row0, min(row0 + Tiles::tile_k, wanted.end)});
        if constexpr (Loader::config.method == load_method::direct) {
            loader.request(lds);
        } else {
            loader.request();
            loader.deliver(lds);
        }
        if (row0 < wanted.first) {
            block_sync_lds_direct_load();
            clear_rows_outside<Loader::config.warps * Tiles::warp_size>(Loader::view(lds), row0,
                                                                        wanted);
        }
        return Tiles::in_loop(Loader::view(lds));
    } else {
        return make_tile_window(rows_of<Tiles::vector>(matrix, wanted),
                                sequence<Tiles::tile_k, Loader::config.columns>{},
                                {row0 - wanted.first, 0});
    }
}

/// What `hold_rows` gave, as the A of `Gemm`.
template <class Gemm, operand_storage Storage, class Rows, class Scale>
CK_TILE_DEVICE auto held_operand(const Rows& rows, [[maybe_unused]] const Scale& prescale) {
    static_assert(Storage == operand_storage::registers || !Scale::is_needed,
                  "ck_tile: this target must hold fp16 operands in registers, to scale them");
    if constexpr (Storage == operand_storage::registers)
        return prescale.applied_to(load_tile(rows, typename Gemm::a_distribution{}));
    else
        return rows;
}

} // namespace ck_tile::detail::fmha
