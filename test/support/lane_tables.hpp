// A digest of each matrix instruction's lane table, so that no test needs the tables themselves.
//
// The tables of gfx90a, gfx942, gfx1100 and gfx1201 come from AMD's Matrix Instruction Calculator
// 1.3.2. It has no gfx950, whose tables follow the formula in the CDNA4 ISA guide.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace lane_tables {

/// A line of a table: where one element of A (M x K), B (K x N) or D is. A replicated element has
/// a line for each copy.
struct Cell {
    char matrix;
    int row, column, lane, word, shift;
};

/// The sum of a hash of each cell, so their order does not matter.
inline std::uint64_t digest_of(const std::vector<Cell>& cells) {
    std::uint64_t sum = 0;
    for (const Cell& cell : cells) {
        std::uint64_t hash = 0;
        for (const int field :
             {int{cell.matrix}, cell.row, cell.column, cell.lane, cell.word, cell.shift}) {
            hash = (hash + field + 1) * 0x9e3779b97f4a7c15;
            hash ^= hash >> 32;
        }
        sum += hash;
    }
    return sum;
}

struct Table {
    std::string_view target, instruction;
    std::uint64_t digest;
};

inline constexpr Table all[] = {
    {"gfx90a", "v_mfma_f32_16x16x16bf16_1k", 0x18b57912982fddba},
    {"gfx90a", "v_mfma_f32_16x16x16f16", 0x18b57912982fddba},
    {"gfx90a", "v_mfma_f32_16x16x4f32", 0x9e3cd31b54b638ad},
    {"gfx90a", "v_mfma_f32_32x32x2f32", 0xa84b99e0a4fe1e4c},
    {"gfx90a", "v_mfma_f32_32x32x8bf16_1k", 0x94816d68e3ae1702},
    {"gfx90a", "v_mfma_f32_32x32x8f16", 0x94816d68e3ae1702},
    {"gfx90a", "v_mfma_i32_16x16x16i8", 0xf2a5fdd2e5419477},
    {"gfx90a", "v_mfma_i32_32x32x8i8", 0x15806cd051b5f2a5},
    {"gfx942", "v_mfma_f32_16x16x16_bf16", 0x18b57912982fddba},
    {"gfx942", "v_mfma_f32_16x16x16_f16", 0x18b57912982fddba},
    {"gfx942", "v_mfma_f32_16x16x32_fp8_fp8", 0xd0227ecbe8817cb9},
    {"gfx942", "v_mfma_f32_16x16x4_f32", 0x9e3cd31b54b638ad},
    {"gfx942", "v_mfma_f32_16x16x8_xf32", 0x7402219d0dde9012},
    {"gfx942", "v_mfma_f32_32x32x16_fp8_fp8", 0xe9bd017d20a6f8a8},
    {"gfx942", "v_mfma_f32_32x32x2_f32", 0xa84b99e0a4fe1e4c},
    {"gfx942", "v_mfma_f32_32x32x4_xf32", 0xe5b7f911c5b71fd6},
    {"gfx942", "v_mfma_f32_32x32x8_bf16", 0x94816d68e3ae1702},
    {"gfx942", "v_mfma_f32_32x32x8_f16", 0x94816d68e3ae1702},
    {"gfx942", "v_mfma_i32_16x16x32_i8", 0xd0227ecbe8817cb9},
    {"gfx942", "v_mfma_i32_32x32x16_i8", 0xe9bd017d20a6f8a8},
    {"gfx950", "v_mfma_f32_16x16x128_f8f6f4", 0x78c5f69feee62223},
    {"gfx950", "v_mfma_f32_16x16x16_bf16", 0x18b57912982fddba},
    {"gfx950", "v_mfma_f32_16x16x16_f16", 0x18b57912982fddba},
    {"gfx950", "v_mfma_f32_16x16x32_bf16", 0x1f7efd71afeb7163},
    {"gfx950", "v_mfma_f32_16x16x32_f16", 0x1f7efd71afeb7163},
    {"gfx950", "v_mfma_f32_16x16x32_fp8_fp8", 0xd0227ecbe8817cb9},
    {"gfx950", "v_mfma_f32_16x16x4_f32", 0x9e3cd31b54b638ad},
    {"gfx950", "v_mfma_f32_32x32x16_bf16", 0xaf9de545eebfcb3a},
    {"gfx950", "v_mfma_f32_32x32x16_f16", 0xaf9de545eebfcb3a},
    {"gfx950", "v_mfma_f32_32x32x16_fp8_fp8", 0xe9bd017d20a6f8a8},
    {"gfx950", "v_mfma_f32_32x32x2_f32", 0xa84b99e0a4fe1e4c},
    {"gfx950", "v_mfma_f32_32x32x64_f8f6f4", 0xc38b63ab255a0241},
    {"gfx950", "v_mfma_f32_32x32x8_bf16", 0x94816d68e3ae1702},
    {"gfx950", "v_mfma_f32_32x32x8_f16", 0x94816d68e3ae1702},
    {"gfx950", "v_mfma_i32_16x16x32_i8", 0xd0227ecbe8817cb9},
    {"gfx950", "v_mfma_i32_16x16x64_i8", 0x0364e1bc0e9610bc},
    {"gfx950", "v_mfma_i32_32x32x16_i8", 0xe9bd017d20a6f8a8},
    {"gfx950", "v_mfma_i32_32x32x32_i8", 0xd4c13c7620802b84},
    {"gfx1100", "v_wmma_bf16_16x16x16_bf16", 0xe2bcd7aa3efb3a4b},
    {"gfx1100", "v_wmma_f16_16x16x16_f16", 0xe2bcd7aa3efb3a4b},
    {"gfx1100", "v_wmma_f32_16x16x16_bf16", 0xe2bcd7aa3efb3a4b},
    {"gfx1100", "v_wmma_f32_16x16x16_f16", 0xe2bcd7aa3efb3a4b},
    {"gfx1100", "v_wmma_i32_16x16x16_iu8", 0x39b3aa4a7d8d8fdc},
    {"gfx1201", "v_wmma_bf16_16x16x16_bf16", 0xaa73b8fb4852ea3d},
    {"gfx1201", "v_wmma_f16_16x16x16_f16", 0xaa73b8fb4852ea3d},
    {"gfx1201", "v_wmma_f32_16x16x16_bf16", 0xdb850518cf1c5c0e},
    {"gfx1201", "v_wmma_f32_16x16x16_f16", 0xdb850518cf1c5c0e},
    {"gfx1201", "v_wmma_f32_16x16x16_fp8_fp8", 0xdc116d2d2bfc757e},
    {"gfx1201", "v_wmma_i32_16x16x16_iu8", 0xdc116d2d2bfc757e},
};

} // namespace lane_tables
