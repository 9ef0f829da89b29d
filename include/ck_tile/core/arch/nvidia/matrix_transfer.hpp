// ldmatrix and stmatrix move four blocks of 8 rows by 16 bytes between LDS and the registers of a
// warp, in the layout of the matrix instructions. Lane l gives the address of row l % 8 of block
// l / 8, and holds word l % 4 of row l / 4 of every block.
#pragma once

#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/core/layout/digits.hpp"

namespace ck_tile::detail {

/// Whether these instructions can move a tile held as `map`, given the dimension that is contiguous
/// in LDS. Only 16-bit elements can be transposed on the way.
CK_TILE_HOST_DEVICE constexpr bool
suits_matrix_transfer(const digit_map& map, index_t contiguous_dim, index_t element_bytes) {
    if (!traits_of(compiling_target).has_matrix_transfer || element_bytes > 4) return false;
    const index_t word = 4 / element_bytes, along = map.lanes.items[0].dim;
    const digit first = map.slots.items[0];
    const bool transposes = element_bytes == 2 && map.lanes.items[1] == digit{contiguous_dim, 8, 1};
    return along >= 0 && (along == contiguous_dim || transposes) && map.lanes.count == 2 &&
           map.lanes.items[0] == digit{along, 4, word} && map.lanes.items[1].dim == 1 - along &&
           (word == 1 || (first.dim == along && first.stride == 1 && first.length % word == 0)) &&
           map.slots.size() % (4 * word) == 0;
}

/// The map of the 16-byte rows whose addresses the lanes give.
CK_TILE_HOST_DEVICE constexpr digit_map
matrix_transfer_rows(const digit_map& map, index_t contiguous_dim, index_t element_bytes) {
    digit_map rows{2, make_digits(digit{contiguous_dim, 16 / element_bytes, 1}),
                   make_digits(digit{1 - contiguous_dim, 8, map.lanes.items[1].stride}), map.warps};
    index_t bytes = element_bytes;
    for (const digit& each : map.slots.split()) {
        if (bytes >= 4) (bytes < 16 ? rows.lanes : rows.slots).push(each);
        bytes *= each.length;
    }
    return rows;
}

template <bool Transposes>
CK_TILE_DEVICE bits<16> load_matrices([[maybe_unused]] const void* row) {
    bits<16> x{};
#if defined(__CUDA_ARCH__)
#define CK_TILE_LDMATRIX(form)                                                                     \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0,%1,%2,%3}, [%4];"           \
                 : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w)                                      \
                 : "r"(lds_address(row))                                                           \
                 : "memory")
    if constexpr (Transposes)
        CK_TILE_LDMATRIX(".trans");
    else
        CK_TILE_LDMATRIX("");
#undef CK_TILE_LDMATRIX
#endif
    return x;
}

template <bool Transposes>
CK_TILE_DEVICE void store_matrices([[maybe_unused]] void* row, [[maybe_unused]] bits<16> x) {
#if defined(__CUDA_ARCH__)
#define CK_TILE_STMATRIX(form)                                                                     \
    asm volatile("stmatrix.sync.aligned.m8n8.x4" form                                              \
                 ".shared.b16 [%4], {%0,%1,%2,%3};" ::"r"(x.x),                                    \
                 "r"(x.y), "r"(x.z), "r"(x.w), "r"(lds_address(row))                               \
                 : "memory")
    if constexpr (Transposes)
        CK_TILE_STMATRIX(".trans");
    else
        CK_TILE_STMATRIX("");
#undef CK_TILE_STMATRIX
#endif
}

} // namespace ck_tile::detail
