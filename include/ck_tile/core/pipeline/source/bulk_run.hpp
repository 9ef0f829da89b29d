// Contiguous runs of elements moved by the copy engine, which then needs no tensor map. A run and
// its place in LDS are aligned to 16 bytes.
#pragma once

#include "ck_tile/core/pipeline/source/tile_loader.hpp"

namespace ck_tile {

/// A loader, for `bulk_ring::produce`, of consecutive runs of `Length` elements.
template <class T, index_t Length>
class bulk_run_loader {
public:
    static constexpr loader_config config{1, Length, 1, 1, load_method::bulk};
    static constexpr load_method method = load_method::bulk;
    static constexpr index_t lds_bytes = Length * sizeof(T);
    static_assert(lds_bytes % 16 == 0, "ck_tile: the copy engine moves multiples of 16 bytes");

    CK_TILE_DEVICE explicit bulk_run_loader(const T* first) : next_(first) {}

    CK_TILE_DEVICE static auto view(char* lds) {
        return make_naive_tensor_view_packed<address_space_enum::lds>(
            reinterpret_cast<T*>(lds), make_tuple(number<Length>{}), number<16 / sizeof(T)>{});
    }
    CK_TILE_DEVICE void request(char* lds, phase_barrier& landed) const {
        detail::bulk_load_run(lds, next_, lds_bytes, landed);
    }
    CK_TILE_DEVICE void advance(index_t tiles = 1) { next_ += tiles * Length; }

private:
    const T* next_;
};

/// Starts adding `count` floats in LDS to global memory, atomically. The rules of `bulk_storer`
/// apply.
CK_TILE_DEVICE void bulk_add(float* global, const float* lds, index_t count) {
    detail::bulk_add_run(global, lds, 4 * count);
    detail::commit_bulk_stores();
}

} // namespace ck_tile
