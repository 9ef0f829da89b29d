// The chips that the library runs on. CMake and the scripts read their names from this table too.
#pragma once

#include "ck_tile/core/arch/family.hpp"

// A generic target is the code that runs on every chip of its family, so it has their least.
// clang-format off
//        name               family   KiB of     compute units
//                                    registers  on a die
#define CK_TILE_CHIPS(CHIP)                      \
    CHIP("gfx90a",          gfx90a,  128,       0)  \
    CHIP("gfx942",          gfx942,  128,       38) \
    CHIP("gfx950",          gfx950,  128,       32) \
    CHIP("gfx1030",         gfx1030, 128,       0)  \
    CHIP("gfx1031",         gfx1030, 128,       0)  \
    CHIP("gfx1032",         gfx1030, 128,       0)  \
    CHIP("gfx1033",         gfx1030, 128,       0)  \
    CHIP("gfx1034",         gfx1030, 128,       0)  \
    CHIP("gfx1035",         gfx1030, 128,       0)  \
    CHIP("gfx1036",         gfx1030, 128,       0)  \
    CHIP("gfx10-3-generic", gfx1030, 128,       0)  \
    CHIP("gfx1100",         gfx1100, 192,       0)  \
    CHIP("gfx1101",         gfx1100, 192,       0)  \
    CHIP("gfx1102",         gfx1100, 128,       0)  \
    CHIP("gfx1103",         gfx1100, 128,       0)  \
    CHIP("gfx1150",         gfx1100, 128,       0)  \
    CHIP("gfx1151",         gfx1100, 192,       0)  \
    CHIP("gfx1152",         gfx1100, 128,       0)  \
    CHIP("gfx1153",         gfx1100, 128,       0)  \
    CHIP("gfx11-generic",   gfx1100, 128,       0)  \
    CHIP("gfx1200",         gfx1201, 192,       0)  \
    CHIP("gfx1201",         gfx1201, 192,       0)  \
    CHIP("gfx12-generic",   gfx1201, 192,       0)  \
    CHIP("sm_90a",          sm_90a,  64,        0)
// clang-format on

#define CK_TILE_CHIP_NAME(name, ...) " " name
/// A string literal of every chip's name, each after a space.
#define CK_TILE_CHIP_NAMES CK_TILE_CHIPS(CK_TILE_CHIP_NAME)

namespace ck_tile {

/// How much a chip has of what its family describes.
struct chip_traits {
    const char* name;
    target family;
    index_t register_file_bytes;   ///< The vector registers of one SIMD, which its warps share.
    index_t compute_units_per_die; ///< 0 if a device is always one die.

    /// The dies of a device, or of one partition of it, that has `compute_units`.
    constexpr index_t chiplets(index_t compute_units) const {
        if (compute_units_per_die == 0 || compute_units <= 0) return 1;
        const index_t dies = (compute_units - 1) / compute_units_per_die + 1,
                      most = traits_of(family).chiplets;
        return dies < most ? dies : most;
    }
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): one argument is a name, and the others are literals
#define CK_TILE_CHIP_ROW(name, family, kib, units) {name, target::family, kib * 1024, units},
/// Every chip and generic target that the library supports.
inline constexpr chip_traits known_chips[] = {CK_TILE_CHIPS(CK_TILE_CHIP_ROW)};
#undef CK_TILE_CHIP_ROW

/// The chip that `name` starts with, up to its end, a space, a comma or the colon of a feature such
/// as `:xnack-`. Null if the library does not support it.
constexpr const chip_traits* find_chip(const char* name) {
    for (const chip_traits& chip : known_chips) {
        index_t i = 0;
        // The compiler's macros spell a generic target with underscores.
        while (chip.name[i] != '\0' &&
               (name[i] == chip.name[i] || (name[i] == '_' && chip.name[i] == '-')))
            ++i;
        if (chip.name[i] == '\0' &&
            (name[i] == '\0' || name[i] == ' ' || name[i] == ',' || name[i] == ':'))
            return &chip;
    }
    return nullptr;
}

} // namespace ck_tile
