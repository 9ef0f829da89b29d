// A tile that lives in registers.
#pragma once

#include "ck_tile/core/numeric/types.hpp"
#include "ck_tile/core/tensor/tile_distribution.hpp"

namespace ck_tile {

/// One thread's registers of a tile.
template <class T, index_t Size>
using thread_buffer = array<T, Size>;

/// A tile spread over threads' registers. `T` may be `tf32_t`, whose elements are `float`.
template <class T, class Distribution>
struct static_distributed_tensor {
    using DataType = storage_t<std::remove_cv_t<T>>;
    using distribution = std::remove_cv_t<Distribution>;
    static constexpr index_t slot_count = distribution::slot_count;

#if defined(__NVCC__)
    // In a union, nvcc copies and spills the accumulators of asynchronous products.
    thread_buffer<DataType, slot_count> slots;
#else
    union {
        thread_buffer<DataType, slot_count> slots;
        /// Never used. clang passes and returns a small struct member by member, and bytes that
        /// were taken apart stay in a register each. This makes it move words.
        std::conditional_t<sizeof(DataType) == 1 && slot_count % 4 == 0,
                           array<uint32_t, slot_count / 4>, char>
            words_;
    };
#endif

    CK_TILE_HOST_DEVICE static constexpr distribution get_tile_distribution() { return {}; }
    CK_TILE_HOST_DEVICE static constexpr auto get_lengths() { return distribution::get_lengths(); }
    CK_TILE_HOST_DEVICE static constexpr auto get_distributed_spans() {
        return distribution::get_distributed_spans();
    }
    CK_TILE_HOST_DEVICE static constexpr index_t get_thread_buffer_size() { return slot_count; }
    CK_TILE_HOST_DEVICE constexpr auto& get_thread_buffer() { return slots; }
    CK_TILE_HOST_DEVICE constexpr const auto& get_thread_buffer() const { return slots; }

    /// The element at a tuple of distributed indices, as `sweep_tile` gives them.
    template <class Index>
    CK_TILE_HOST_DEVICE constexpr const DataType& operator[](Index) const {
        constexpr index_t slot = distribution::slot_of(Index{});
        return slots[slot];
    }
    template <class Index>
    CK_TILE_HOST_DEVICE constexpr DataType& operator()(Index) {
        constexpr index_t slot = distribution::slot_of(Index{});
        return slots[slot];
    }
};

/// A tile of zeros.
template <class T, class Distribution>
CK_TILE_HOST_DEVICE constexpr auto make_static_distributed_tensor(Distribution) {
    return static_distributed_tensor<std::remove_cv_t<T>, Distribution>{};
}

namespace detail {
template <class T>
inline constexpr bool is_tile = false;
template <class T, class Distribution>
inline constexpr bool is_tile<static_distributed_tensor<T, Distribution>> = true;
} // namespace detail

/// Any `static_distributed_tensor`.
template <class T>
concept register_tile = detail::is_tile<remove_cvref_t<T>>;

} // namespace ck_tile
