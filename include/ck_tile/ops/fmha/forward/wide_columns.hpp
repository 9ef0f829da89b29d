// How the wide schedules cut a row's columns.
#pragma once

#include "ck_tile/ops/fmha/problem.hpp"

namespace ck_tile {

/// The columns of a wide kernel's tiles, each count a power of two. Where V is in K, it is K's
/// front, and the tail is the rest: in MLA, 512 latent and 64 rotary columns.
template <class Problem, index_t LeastTail>
struct FmhaWideColumns {
private:
    CK_TILE_HOST_DEVICE static constexpr index_t padded(index_t columns, index_t least) {
        while (least < columns) least *= 2;
        return least;
    }

public:
    static constexpr index_t values = padded(Problem::head_dim_v, 256);
    static constexpr index_t front =
        Problem::features.v_in_k ? values : padded(Problem::head_dim, 256);
    static constexpr index_t tail =
        Problem::head_dim <= front ? 0 : padded(Problem::head_dim - front, LeastTail);
};

} // namespace ck_tile
