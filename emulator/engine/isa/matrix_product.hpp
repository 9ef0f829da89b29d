// The arithmetic of a matrix instruction: its factors as floats, and their product.
//
// In every layout a lane holds one row of A (or column of B) and some of its k: lanes come in
// groups of M, and the groups take turns at runs of k. So converting one element of all lanes gives
// whole lines of a factor, and nothing has to be gathered lane by lane.
#pragma once

#include "engine/isa/gfx11_sum.hpp"
#include "engine/machine/wave.hpp"

namespace ck_emu::engine {

enum class Element : u8 {
    f32,
    xf32,
    f16,
    bf16,
    i8,
    u8,
    fp8,
    bf8,
    fp8_fnuz,
    bf8_fnuz,
    fp6,
    bf6,
    fp4,
    i4,
    u4
};

constexpr unsigned bits_of(Element element) {
    return element <= Element::xf32   ? 32
           : element <= Element::bf16 ? 16
           : element < Element::fp6   ? 8
           : element < Element::fp4   ? 6
                                      : 4;
}

/// The largest M, and the most elements in a factor.
inline constexpr unsigned max_matrix_size = 32, max_factor_elements = 32 * 64;

struct Shape {
    unsigned size = 0;   ///< M, which is also N.
    unsigned depth = 0;  ///< K.
    unsigned groups = 0; ///< The groups of M lanes that hold different k.
};

/// A or B.
struct Factor {
    Element element = Element::f32;
    unsigned first = 0;    ///< Its first register.
    unsigned per_lane = 0; ///< Elements.
    unsigned run = 0;      ///< How many of a lane's elements have consecutive k.
    /// Of the scaled instructions: a byte of this holds a lane's scale.
    Operand scale;
    unsigned scale_shift = 0;
};

/// Writes A * B as `product[row * size + column]`. Sums of integers stay below 2^24, so they are
/// exact.
void multiply(const Wave& wave, const std::array<Factor, 2>& factors, Shape shape, float* product);

/// Adds A * B to `sums`, laid out likewise, as gfx11 does for 16-bit floats: two products at a
/// time, in the order of k.
void add_product_in_pairs(const Wave& wave, const std::array<Factor, 2>& factors, Shape shape,
                          gfx11::Format result, float* sums);

} // namespace ck_emu::engine
