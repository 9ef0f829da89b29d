// The usual operations for `block_tile_reduce`, with the values they start from.
#pragma once

#include "ck_tile/core.hpp"

namespace ck_tile::ReduceOp {

/// The sum.
struct Add {
    template <class T>
    CK_TILE_HOST_DEVICE static constexpr T GetIdentityValue() {
        return type_convert<T>(0.0F);
    }
    template <class T>
    CK_TILE_HOST_DEVICE constexpr T operator()(T left, T right) const {
        return static_cast<T>(left + right);
    }
};

/// The largest, from the lowest finite value. Start from -infinity to keep a row of those.
struct Max {
    template <class T>
    CK_TILE_HOST_DEVICE static constexpr T GetIdentityValue() {
        return numeric<T>::lowest();
    }
    template <class T>
    CK_TILE_HOST_DEVICE constexpr T operator()(T left, T right) const {
        return max(left, right);
    }
};

/// The smallest, from the largest finite value.
struct Min {
    template <class T>
    CK_TILE_HOST_DEVICE static constexpr T GetIdentityValue() {
        return numeric<T>::max();
    }
    template <class T>
    CK_TILE_HOST_DEVICE constexpr T operator()(T left, T right) const {
        return min(left, right);
    }
};

/// The largest magnitude.
struct AbsMax : Add {
    template <class T>
    CK_TILE_HOST_DEVICE constexpr T operator()(T left, T right) const {
        return max(max(left, static_cast<T>(-left)), max(right, static_cast<T>(-right)));
    }
};

} // namespace ck_tile::ReduceOp
