// The chips that the emulator can be, and their families.
#pragma once

#include "integers.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace ck_emu {

/// A family of chips that execute alike, named for one of them.
enum class Arch { gfx90a, gfx942, gfx950, gfx1030, gfx1100, gfx1201 };
constexpr bool is_cdna(Arch arch) { return arch <= Arch::gfx950; }
constexpr unsigned wave_size(Arch arch) { return is_cdna(arch) ? 64 : 32; }
/// The most LDS that one workgroup can have.
constexpr unsigned lds_capacity(Arch arch) { return (arch == Arch::gfx950 ? 160 : 64) * 1024; }

/// A compute unit, or on RDNA a workgroup processor: four SIMDs and one LDS.
struct ComputeUnit {
    static constexpr unsigned simds = 4;
    unsigned waves_per_simd;
    unsigned registers_per_lane; ///< In one SIMD.
    unsigned register_granule;
    unsigned lds_bytes;

    /// How many workgroups fit at once, each with `waves` waves of `registers` and with `lds`
    /// bytes.
    constexpr unsigned resident_workgroups(unsigned waves, unsigned registers, unsigned lds) const {
        const unsigned allocated = round_up(std::max(registers, 1U), register_granule);
        const unsigned by_waves =
            std::min(waves_per_simd, registers_per_lane / allocated) * simds / waves;
        return lds == 0 ? by_waves : std::min(by_waves, lds_bytes / lds);
    }
};

struct Chip {
    std::string_view name; ///< As LLVM spells it.
    Arch arch;
    unsigned machine;            ///< Its EF_AMDGPU_MACH number.
    unsigned registers_per_lane; ///< In one SIMD.
    // What the device says of itself: the figures of a large product with this chip.
    int major, minor;
    int compute_units; ///< On RDNA, HIP counts workgroup processors.
    unsigned memory_gibibytes;
    int l2_kibibytes;

    constexpr ComputeUnit compute_unit() const {
        if (is_cdna(arch)) return {8, registers_per_lane, 8, lds_capacity(arch)};
        // RDNA allocates its register file in 64 blocks.
        return {16, registers_per_lane, registers_per_lane / 64, 128 * 1024};
    }
};

/// As a device, a generic target runs only its own code, with its family's least registers.
// clang-format off
inline constexpr Chip chips[] = {
    // name             family         machine registers version units GiB L2
    {"gfx90a",          Arch::gfx90a,  0x3f,   512,      9,  0,  110,  64,  8192},
    {"gfx942",          Arch::gfx942,  0x4c,   512,      9,  4,  304,  192, 4096},
    {"gfx950",          Arch::gfx950,  0x4f,   512,      9,  5,  256,  288, 4096},
    {"gfx1030",         Arch::gfx1030, 0x36,   1024,     10, 3,  40,   32,  4096},
    {"gfx1031",         Arch::gfx1030, 0x37,   1024,     10, 3,  20,   12,  3072},
    {"gfx1032",         Arch::gfx1030, 0x38,   1024,     10, 3,  16,   8,   2048},
    {"gfx1033",         Arch::gfx1030, 0x39,   1024,     10, 3,  4,    8,   1024},
    {"gfx1034",         Arch::gfx1030, 0x3e,   1024,     10, 3,  8,    8,   1024},
    {"gfx1035",         Arch::gfx1030, 0x3d,   1024,     10, 3,  6,    16,  2048},
    {"gfx1036",         Arch::gfx1030, 0x45,   1024,     10, 3,  1,    16,  256},
    {"gfx10-3-generic", Arch::gfx1030, 0x53,   1024,     10, 3,  40,   32,  4096},
    {"gfx1100",         Arch::gfx1100, 0x41,   1536,     11, 0,  48,   48,  6144},
    {"gfx1101",         Arch::gfx1100, 0x46,   1536,     11, 0,  30,   16,  4096},
    {"gfx1102",         Arch::gfx1100, 0x47,   1024,     11, 0,  16,   16,  2048},
    {"gfx1103",         Arch::gfx1100, 0x44,   1024,     11, 0,  6,    16,  2048},
    {"gfx1150",         Arch::gfx1100, 0x43,   1024,     11, 5,  8,    16,  2048},
    {"gfx1151",         Arch::gfx1100, 0x4a,   1536,     11, 5,  20,   96,  2048},
    {"gfx1152",         Arch::gfx1100, 0x55,   1024,     11, 5,  4,    16,  1024},
    {"gfx1153",         Arch::gfx1100, 0x58,   1024,     11, 5,  2,    16,  1024},
    {"gfx11-generic",   Arch::gfx1100, 0x54,   1024,     11, 0,  16,   16,  2048},
    {"gfx1200",         Arch::gfx1201, 0x48,   1536,     12, 0,  16,   16,  4096},
    {"gfx1201",         Arch::gfx1201, 0x4e,   1536,     12, 0,  32,   32,  8192},
    {"gfx12-generic",   Arch::gfx1201, 0x59,   1536,     12, 0,  32,   32,  8192}};
// clang-format on

} // namespace ck_emu
