// Lets a target whose 8-bit floats are FNUZ read OCP's e4m3.
#pragma once

#include "ck_tile/core/arch/amd/fnuz.hpp"
#include "ck_tile/core/pipeline/source/register_loader.hpp"

namespace ck_tile {

/// Makes a `registers` loader of dense `fp8_fnuz_t` read `fp8_ocp_t`. Every value is halved, which
/// is exact, so its scale must be doubled.
template <class Loader>
struct halving_fnuz_loader : Loader {
    using source = matrix_batch<const fp8_ocp_t>;
    using typename Loader::staging;

    CK_TILE_DEVICE halving_fnuz_loader(const source& matrix, const tile_place& place)
        : Loader(bit_cast<typename Loader::source>(matrix), place) {}

    CK_TILE_DEVICE static void deliver(char* lds, const staging& tile) {
        Loader::deliver(lds, detail::map_words(tile, [](std::uint32_t codes) {
                            return detail::halved_as_fnuz(codes);
                        }));
    }
};

} // namespace ck_tile
