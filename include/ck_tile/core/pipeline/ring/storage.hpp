// The stages of a ring in LDS.
#pragma once

#include "ck_tile/core/container/tuple.hpp"
#include "ck_tile/core/pipeline/source/tile_loader.hpp"

namespace ck_tile::detail {

/// Swizzles that hardware applies look at address bits up to 1 KiB.
template <class Loader>
inline constexpr index_t slot_bytes = integer_least_multiple(+Loader::lds_bytes, 1024);

/// The loads that a thread issues for one tile, if `Loader` takes this method.
template <class Loader, load_method Method>
CK_TILE_HOST_DEVICE constexpr index_t loads_by() {
    if constexpr (Loader::method == Method)
        return Loader::load_count;
    else
        return 0;
}

/// Where each loader's tile lies in each stage.
template <index_t Stages, class... Loaders>
class ring_storage {
public:
    static constexpr index_t stages = Stages;
    static constexpr index_t stage_bytes = (slot_bytes<Loaders> + ...);

    CK_TILE_DEVICE explicit ring_storage(char* lds) : lds_(lds) {}

    /// Calls `function(loader, lds)` with each loader's place in a stage.
    template <class Function>
    CK_TILE_DEVICE void for_each(index_t stage, Function function, Loaders&... loaders) const {
        char* lds = lds_ + stage * stage_bytes;
        ((function(loaders, lds), lds += slot_bytes<Loaders>), ...);
    }

    /// The tuple of a stage's tiles.
    CK_TILE_DEVICE auto views(index_t stage) const {
        char* lds = lds_ + stage * stage_bytes;
        return tuple<decltype(Loaders::view(lds))...>{
            Loaders::view((lds += slot_bytes<Loaders>)-slot_bytes<Loaders>)...};
    }

    CK_TILE_DEVICE static index_t after(index_t stage) {
        if constexpr (is_power_of_two(Stages)) return (stage + 1) & (Stages - 1);
        return stage + 1 == Stages ? 0 : stage + 1;
    }

private:
    char* lds_;
};

} // namespace ck_tile::detail
