// A loader that keeps its place in a ring, for an operand that is read from global memory instead.
#pragma once

#include "ck_tile/core/pipeline/source/loader_config.hpp"
#include "ck_tile/core/pipeline/source/sources.hpp"
#include "ck_tile/core/tensor/lds_view.hpp"

namespace ck_tile {

/// It copies nothing, takes no LDS, and its tiles must not be read.
template <class T>
struct idle_loader {
    using source = matrix_batch<const T>;
    static constexpr loader_config config{};
    static constexpr load_method method = load_method::registers;
    static constexpr index_t lds_bytes = 0, load_count = 0;

    CK_TILE_DEVICE idle_loader(const source& /*matrix*/, const tile_place& /*place*/) {}

    CK_TILE_DEVICE static auto view(char* lds) {
        return make_lds_view<T, make_lds_layout(16, 16, sizeof(T))>(lds);
    }
    CK_TILE_DEVICE static void request() {}
    CK_TILE_DEVICE static void deliver(char* /*lds*/) {}
    CK_TILE_DEVICE static void advance(index_t /*tiles*/ = 1) {}
};

} // namespace ck_tile
