// The terms of an epilogue that have one value for each row or each column, such as a linear
// layer's bias. A thread loads each value once for all of its sums, which stay in registers.
#pragma once

#include "ck_tile/core/arch/math.hpp"
#include "ck_tile/core/tensor/reduce.hpp"

namespace ck_tile::detail {

/// Strides count elements, and 0 repeats.
struct EpilogueVector {
    const void* data = nullptr; ///< May be absent.
    long_index_t stride = 0, batch_stride = 0;
};

/// A vector along the dimension `Dim` of a tile. The lanes that need the same values each load a
/// share of them, so the loads take few instructions and registers.
template <class Tile, index_t Dim>
class SharedVector {
    using distribution = reduced_distribution<typename Tile::distribution, 1 - Dim>;
    static constexpr index_t slots = distribution::slot_count;
    /// The lanes that share differ in one run of bits.
    static constexpr index_t alike = lane_bits_with_parts(distribution::map().lanes);
    static constexpr index_t gap = max(largest_power_of_two_factor(alike), 1);
    static constexpr index_t sharers = largest_power_of_two_factor(alike / gap + 1);

public:
    /// The tile begins at `corner` of `length` values. Past the end the last one repeats, and an
    /// absent vector is `neutral` throughout.
    template <class Narrow>
    CK_TILE_DEVICE void load(const EpilogueVector& vector, bool is_float, float neutral,
                             index_t batch, index_t corner, index_t length) {
        CK_TILE_UNROLL
        for (float& value : share_) value = neutral;
        if (vector.data == nullptr) return;
        if (sizeof(Narrow) == sizeof(float) || is_float)
            load_as<float>(vector, batch, corner, length);
        else
            load_as<Narrow>(vector, batch, corner, length);
    }

    /// The values in the places of a tile's elements. All lanes of a warp call this together.
    CK_TILE_DEVICE auto spread(const Tile& like) const {
        const index_t first_sharer = lane_ & ~((sharers - 1) * gap);
        static_distributed_tensor<float, distribution> values;
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < slots; ++slot)
            values.slots[slot] =
                warp_shuffle(share_[slot / sharers], first_sharer + slot % sharers * gap);
        return broadcast_tile<1 - Dim>(values, like);
    }

private:
    template <class T>
    CK_TILE_DEVICE void load_as(const EpilogueVector& vector, index_t batch, index_t corner,
                                index_t length) {
        const T* const data = static_cast<const T*>(vector.data) + batch * vector.batch_stride;
        index_t slot = lane_ / gap % sharers;
        CK_TILE_UNROLL
        for (float& value : share_) {
            const index_t at =
                distribution::element_of(get_warp_id(), lane_, min(slot, slots - 1))[0];
            const T* const address = data + min(corner + at, length - 1) * vector.stride;
            value = type_convert<float>(
                bit_cast<T>(load_bits<sizeof(T), address_space_enum::global>(address)));
            slot += sharers;
        }
    }

    /// Opaque, or a loop over tiles would hold all that follows from it in registers.
    std::uint32_t lane_ = opaque(get_lane_id());
    float share_[integer_divide_ceil(+slots, +sharers)];
};

/// Makes each sum `alpha` times its two factors times itself, plus its two addends. The first of
/// each pair runs along the rows, and the second along the columns.
template <class Output>
struct VectorTerms {
    bool exist = false;
    /// Rather than `Output`; factors are always floats. Aligned so that a scalar load reads it.
    alignas(4) bool addends_are_float = true;
    float alpha = 1;
    index_t lengths[2] = {};
    EpilogueVector factors[2] = {}, addends[2] = {};

    /// Integer sums become the bits of floats, so that they stay in their tile.
    template <register_tile Tile>
        requires std::is_integral_v<typename Tile::DataType>
    CK_TILE_DEVICE void apply(Tile& sums, index_t batch, multi_index<2> corner) const {
        auto values = tile_elementwise_in([](auto sum) { return static_cast<float>(sum); }, sums);
        apply(values, batch, corner);
        tile_elementwise_inout([](index_t& sum, float x) { sum = in_place(bit_cast<index_t>(x)); },
                               sums, values);
    }

    /// `corner` is the tile's place in the matrix of `batch`.
    template <register_tile Tile>
    CK_TILE_DEVICE void apply(Tile& sums, index_t batch, multi_index<2> corner) const {
        const auto load = [&]<index_t Dim>(number<Dim>, const EpilogueVector(&pair)[2],
                                           bool is_float, float neutral) {
            SharedVector<Tile, Dim> vector;
            vector.template load<Output>(pair[Dim], is_float, neutral, batch, corner[Dim],
                                         lengths[Dim]);
            return vector;
        };
        constexpr number<0> rows{};
        constexpr number<1> columns{};
        const auto column_addends = load(columns, addends, addends_are_float, 0);
        if (alpha != 1 || factors[0].data || factors[1].data || addends[0].data) {
            const auto row_factors = load(rows, factors, true, 1);
            const auto column_factors = load(columns, factors, true, 1);
            // Adding -0 changes no number, not even the sign of a zero.
            const auto row_addends = load(rows, addends, addends_are_float, -0.0F);
            tile_elementwise_inout(
                [&](float& x, float row, float column, float addend) {
                    x = in_place(unpacked(__builtin_fmaf(x * (alpha * row), column, addend)));
                },
                sums, row_factors.spread(sums), column_factors.spread(sums),
                row_addends.spread(sums));
        }
        if (addends[1].data)
            tile_elementwise_inout([](float& x, float addend) { x = in_place(x + addend); }, sums,
                                   column_addends.spread(sums));
    }

private:
    /// On gfx11, clang would build a second tile of whole accumulators beside the first, and spill.
    template <class T>
    CK_TILE_DEVICE static T in_place(T result) {
        return traits_of(compiling_target).wmma_repeats_operands ? opaque(result) : result;
    }
};

} // namespace ck_tile::detail
