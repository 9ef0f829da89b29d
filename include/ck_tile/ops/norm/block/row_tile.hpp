// A warp's place in a matrix that is worked on row by row. Every thread belongs to one row.
#pragma once

#include "ck_tile/core/arch/float_pair.hpp"
#include "ck_tile/core/arch/math.hpp"
#include "ck_tile/core/tensor/distribution_patterns.hpp"
#include "ck_tile/core/tensor/load_store.hpp"
#include "ck_tile/core/tensor/reduce.hpp"
#include "ck_tile/ops/norm/config.hpp"
#include "ck_tile/ops/norm/parameters.hpp"

namespace ck_tile {

/// The sum of two floats, or of two pairs.
struct add_values {
    template <class T>
    CK_TILE_DEVICE T operator()(T left, T right) const {
        return left + right;
    }
};

/// LDS for `row_tile::all_reduce`: two values from each of 64 parts of rows. Successive reductions
/// use `first` and `second` in turn, so that each needs only one barrier.
struct row_scratch {
    array<float, 2> first[64], second[64];
};

/// The tile of `Shape` at (`row`, `column`) of `m` x `n` matrices of `T`.
template <class T, row_shape Shape>
struct row_tile {
    using element = T;
    static constexpr index_t rows = Shape.rows(), columns = Shape.columns(), lanes = Shape.lanes,
                             steps = Shape.steps, run = Shape.run(), vector = Shape.vector;
    static constexpr bool is_resident = Shape.is_resident;

    /// With `Run` at half of `run` it is that of pairs, and of the bytes of fp4.
    template <index_t Run>
    using runs_of = decltype(make_static_tile_distribution(
        tile_distribution_encoding<sequence<>, tuple<sequence<rows>, sequence<steps, lanes, Run>>,
                                   tuple<sequence<1, 2>>, tuple<sequence<0, 1>>, sequence<2, 2>,
                                   sequence<0, 2>>{}));
    using distribution = runs_of<run>;
    using floats = static_distributed_tensor<float_pair, runs_of<run / 2>>;

    /// One value for each of a thread's runs.
    using per_run = array<float, steps>;

    /// The same registers as [row, block of `Block` columns, run within the block].
    template <index_t Block, index_t Lanes = min(lanes, Block / run),
              index_t Steps = Block / (Lanes * run)>
    using runs_by_block = static_distributed_tensor<
        float,
        decltype(make_static_tile_distribution(
            tile_distribution_encoding<sequence<>,
                                       tuple<sequence<rows>, sequence<steps / Steps, lanes / Lanes>,
                                             sequence<Steps, Lanes>>,
                                       tuple<sequence<1, 2, 3>>, tuple<sequence<0, 1, 1>>,
                                       sequence<2, 3>, sequence<0, 0>>{}))>;

    index_t m, n, row, column;

    CK_TILE_DEVICE index_t thread_row() const { return row + distribution::calculate_index()[0]; }
    CK_TILE_DEVICE index_t thread_column() const {
        return column + distribution::calculate_index()[1];
    }

    template <register_tile Tile>
    CK_TILE_DEVICE static floats widen(const Tile& tile) {
        const auto wide = cast_tile<float>(tile);
        floats pairs;
        CK_TILE_UNROLL
        for (index_t i = 0; i < pairs.slot_count; ++i)
            pairs.slots[i] = {{wide.slots[2 * i], wide.slots[2 * i + 1]}};
        return pairs;
    }
    template <class Element = T>
    CK_TILE_DEVICE static auto narrow(const floats& pairs) {
        static_distributed_tensor<float, distribution> wide;
        CK_TILE_UNROLL
        for (index_t i = 0; i < wide.slot_count; ++i) wide.slots[i] = pairs.slots[i / 2][i % 2];
        return cast_tile<Element>(wide);
    }

    /// Elements outside the matrix are zero.
    template <class Element = T>
    CK_TILE_DEVICE auto load(NormInput matrix) const {
        return load_tile(window(static_cast<const Element*>(matrix.data), matrix.stride));
    }
    template <register_tile Tile>
    CK_TILE_DEVICE void store(NormOutput matrix, const Tile& tile) const {
        store_tile(window(static_cast<typename Tile::DataType*>(matrix.data), matrix.stride), tile);
    }

    /// `x * factor + term`, but columns past the end get no term, so that their zeros stay.
    CK_TILE_DEVICE floats multiply_add(floats x, float factor, float term) const {
        const index_t left = n - thread_column();
        const float_pair factors = float_pair::both(factor);
        for_each_element(x, [&](float_pair& pair, const multi_index<2>& offset) {
            const auto term_at = [&](index_t i) { return i / vector * vector < left ? term : 0; };
            pair =
                pair.multiply_add(factors, {{term_at(2 * offset[1]), term_at(2 * offset[1] + 1)}});
        });
        return x;
    }

    /// Calls `visit(tile)` for this tile and, if the row is streamed, for the warp's later ones.
    template <class Visit>
    CK_TILE_DEVICE void along_row(index_t row_warps, Visit visit) const {
        if constexpr (is_resident) {
            visit(*this);
        } else {
            for (row_tile at = *this; at.column < n; at.column += row_warps * columns) visit(at);
        }
    }

    /// Combines each of one or two `values` over the threads of its row, in a fixed order.
    /// `operation` starts from 0. If several warps share the row, they are the whole block.
    template <index_t Count, class Operation>
    CK_TILE_DEVICE static void all_reduce(array<float, Count>& values, Operation operation,
                                          index_t row_warps, void* scratch) {
        static_assert(Shape.max_warps <= lanes && rows * Shape.max_warps <= 64 && Count <= 2);
        reduce_lanes<lanes>(values, operation);
        if (row_warps == 1) return;
        auto* const parts =
            static_cast<array<float, Count>*>(scratch) + get_lane_id() / lanes * row_warps;
        if (get_lane_id() % lanes == 0) parts[get_warp_id()] = values;
        // Not block_sync_lds(), whose fence for the copy engine would wait for global memory.
        s_waitcnt<no_wait, no_wait, 0>();
        block_barrier();
        const index_t part = get_lane_id() % Shape.max_warps;
        values = {};
        if (part < row_warps) values = parts[part];
        reduce_lanes<Shape.max_warps>(values, operation);
    }

private:
    template <class Element>
    CK_TILE_DEVICE auto window(Element* data, long_index_t stride) const {
        // This changes no stride that is allowed, and spares the window its own 64-bit test.
        if constexpr (rows > 1) stride &= max_row_stride_bytes / sizeof(Element) - 1;
        return make_tile_window(make_matrix_view<vector>(data, m, n, stride), {row, column},
                                distribution{});
    }

    /// Combines each of `values` over every `Lanes` neighbouring lanes.
    template <index_t Lanes, index_t Count, class Operation>
    CK_TILE_DEVICE static void reduce_lanes(array<float, Count>& values, Operation operation) {
        using encoding = tile_distribution_encoding<
            sequence<Lanes>, tuple<sequence<Shape.warp_size / Lanes, Count>>, tuple<sequence<1, 0>>,
            tuple<sequence<0, 0>>, sequence<1>, sequence<1>>;
        static_distributed_tensor<float, decltype(make_static_tile_distribution(encoding{}))> parts{
            values};
        block_tile_reduce_sync(parts, operation);
        values = parts.slots;
    }
};

/// The weights of a `row_tile`'s columns. Where there are registers to spare they are requested at
/// once, so that they arrive while the row is being summed.
template <class Row>
class column_weights {
    using T = typename Row::element;
    static constexpr bool is_early = sizeof(T) == 2 && Row::vector == 8 && Row::steps <= 2;

public:
    CK_TILE_DEVICE column_weights(const Row& at, NormWeights<const void> weights)
        : top_{Row::rows, at.n, 0, at.column}, weights_(weights) {
        if constexpr (is_early) {
            // With no columns nothing is read, and that needs no branch.
            const Row present{Row::rows, weights.same_type != nullptr ? at.n : 0, 0, at.column};
            early_ = present.load({weights.same_type, 0});
        }
    }

    /// These do nothing if there are no weights.
    CK_TILE_DEVICE void multiply(typename Row::floats& values) const {
        apply(values, [](float_pair value, float_pair weight) { return value * weight; });
    }
    CK_TILE_DEVICE void add(typename Row::floats& values) const { apply(values, add_values{}); }

private:
    template <class Operation>
    CK_TILE_DEVICE void apply(typename Row::floats& values, Operation operation) const {
        if (sizeof(T) == 2 && weights_.same_type != nullptr) {
            keep_branch();
            values = tile_elementwise_in(
                operation, values,
                Row::widen(is_early ? early_ : top_.load({weights_.same_type, 0})));
        }
        if (weights_.fp32 != nullptr)
            values = tile_elementwise_in(operation, values,
                                         Row::widen(top_.template load<float>({weights_.fp32, 0})));
    }

    Row top_;
    NormWeights<const void> weights_;
    static_distributed_tensor<T, typename Row::distribution> early_;
};

} // namespace ck_tile
