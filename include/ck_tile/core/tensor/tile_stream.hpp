// A walk over consecutive tiles of a matrix in global memory, at the cost of a few scalar
// instructions a step.
#pragma once

#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/container/array.hpp"

namespace ck_tile {

/// Row-major matrices in global memory, indexed [outer][inner][row][column]. Strides count
/// elements.
template <class T>
struct matrix_batch {
    T* data;
    index_t rows, columns;
    long_index_t row_stride;
    index_t inner_count = 1;
    long_index_t inner_stride = 0;
    index_t outer_count = 1;
    long_index_t outer_stride = 0;
};

/// Where a walk starts. The same in all lanes of a warp.
struct tile_place {
    index_t row = 0, column = 0;
    index_t inner = 0, outer = 0;
    /// Ends before the matrix's own. A loader reads zeros from there on, except that the copy
    /// engine delivers the whole of a tile that has begun.
    index_t row_end = 0x7fffffff, column_end = 0x7fffffff;
};

namespace detail {

/// Each of a thread's `Count` accesses keeps one offset for the whole walk, and the base address
/// moves. `Accesses::position(i)` is where access `i` lies in the tile, and `Accesses::bias(i)` is
/// added to its offset. A tile must span less than 2 GiB.
template <class T, index_t Count, index_t Along, index_t Step, class Accesses>
class tile_stream {
public:
    CK_TILE_DEVICE tile_stream(const matrix_batch<const T>& matrix, const tile_place& place,
                               index_t margin = 0) {
        const multi_index<2> left{min(matrix.rows, place.row_end) - place.row,
                                  min(matrix.columns, place.column_end) - place.column};
        const T* const first = matrix.data + place.outer * matrix.outer_stride +
                               place.inner * matrix.inner_stride + place.row * matrix.row_stride +
                               place.column;
        base_ = amd_wave_read_first_lane(reinterpret_cast<const char*>(first) - margin);
        step_bytes_ = (Along == 0 ? matrix.row_stride : 1) * (Step * element_bytes);
        left_ = amd_wave_read_first_lane(left[Along]);
        const auto row_bytes = static_cast<std::uint32_t>(matrix.row_stride) * element_bytes;
        // A loop that starts several walks would otherwise hold every position in a register.
        const index_t thread = opaque(get_thread_id());
        CK_TILE_UNROLL
        for (index_t i = 0; i < Count; ++i) {
            const multi_index<2> at = Accesses::position(thread, i);
            offsets_[i] = at[0] < left[0] && at[1] < left[1]
                              ? at[0] * row_bytes + at[1] * element_bytes + Accesses::bias(i)
                              : global_buffer::outside;
        }
    }

    CK_TILE_DEVICE global_buffer buffer() const { return global_buffer(base_); }
    CK_TILE_DEVICE const std::uint32_t* offsets() const { return offsets_; }

    /// Moves forward by `tiles`. An access that has left the matrix never comes back.
    CK_TILE_DEVICE void advance(index_t tiles = 1) {
        advance_unclipped(tiles);
        if (left_ < Step) [[unlikely]]
            clip();
    }

    /// The two halves of `advance`, for a loop that knows when the end is near and tests once for
    /// all its streams. `clip` must come before a tile that is not whole is read.
    CK_TILE_DEVICE void advance_unclipped(index_t tiles = 1) {
        base_ += tiles * step_bytes_;
        left_ -= tiles * Step;
    }
    CK_TILE_DEVICE void clip() {
        const index_t thread = opaque(get_thread_id());
        CK_TILE_UNROLL
        for (index_t i = 0; i < Count; ++i)
            if (Accesses::position(thread, i)[Along] >= left_) offsets_[i] = global_buffer::outside;
    }

private:
    static constexpr index_t element_bytes = sizeof(T);

    const char* base_;
    long_index_t step_bytes_;
    index_t left_;
    std::uint32_t offsets_[Count];
};

} // namespace detail
} // namespace ck_tile
