// The operands that a backward block holds for all its steps, where all warps load. Each stays in
// registers, in LDS or in global memory.
#pragma once

#include "ck_tile/core/pipeline/source/skipping_loader.hpp"
#include "ck_tile/ops/fmha/backward/products.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"

namespace ck_tile {

/// A loader that walks down some `rows` of a matrix view.
template <class Loader, class Matrix>
CK_TILE_DEVICE Loader make_row_loader(const Matrix& matrix, FmhaBlocks rows) {
    const auto& shape = matrix.descriptor;
    return Loader({matrix.buffer.data, shape.extent(0), shape.extent(1), shape.stride(0)},
                  {.row = rows.first, .row_end = rows.end});
}

/// A `Loader` that passes over the holes in some `FmhaSeenBlocks`, if they can have any.
template <class Loader, class Steps>
using FmhaStepLoader = std::conditional_t<Steps::has_holes, skipping_loader<Loader, Steps>, Loader>;

/// Makes one of a loader that stands at the first step.
template <class Loader, class Steps>
CK_TILE_DEVICE FmhaStepLoader<Loader, Steps> following(const Steps& steps, const Loader& loader) {
    if constexpr (Steps::has_holes)
        return {loader, steps, steps.first};
    else
        return loader;
}

template <class Products, class Loader, operand_storage Storage>
struct FmhaHeldOperand {
    static constexpr index_t lds_bytes = Storage == operand_storage::lds ? Loader::lds_bytes : 0;

    /// The block's rows of a matrix, with zeros for those outside `wanted`. A copy in LDS may be
    /// read after the ring's first `acquire`.
    template <class Matrix>
    CK_TILE_DEVICE static auto load(const Matrix& matrix, index_t row0, FmhaBlocks wanted,
                                    char* lds) {
        if constexpr (Storage == operand_storage::lds) {
            const FmhaBlocks rows{row0, min(row0 + Products::tile_k, wanted.end)};
            const held_tile tile(make_row_loader<Loader>(matrix, rows), lds);
            if (row0 < wanted.first)
                clear_rows_outside<Products::threads>(tile.acquire(), row0, wanted);
            return Products::in_loop(tile.view());
        } else {
            constexpr index_t columns = Loader::config.columns / Products::column_warps;
            return make_tile_window(rows_of<Products::vector>(matrix, wanted),
                                    sequence<Products::tile_k, columns>{},
                                    {row0 - wanted.first, Products::column_warp() * columns});
        }
    }

    /// One slice of the head dimension of what `load` gave, transposed.
    template <class Rows>
    CK_TILE_DEVICE static auto transposed_slice(const Rows& rows, index_t part) {
        if constexpr (Storage == operand_storage::lds)
            return Products::summed_over_rows(rows, part);
        else
            return make_tile_window(transposed(rows.view),
                                    sequence<Products::slice_dim, Products::tile_k>{},
                                    {part * Products::slice_dim, rows.origin[0]});
    }

    /// What either gave, as the A of `Gemm`.
    template <class Gemm, class Rows, class Scale>
    CK_TILE_DEVICE static auto as_a(const Rows& rows, [[maybe_unused]] const Scale& prescale) {
        static_assert(Storage == operand_storage::registers || !Scale::is_needed,
                      "ck_tile: this target must hold fp16 operands in registers, to scale them");
        if constexpr (Storage == operand_storage::registers)
            return prescale.applied_to(load_wide_rows(rows, typename Gemm::a_distribution{}));
        else
            return rows;
    }
};

} // namespace ck_tile
