// Joins the loaders of an operand's values and of its scales, so that a ring sees one.
#pragma once

#include "ck_tile/core/pipeline/source/walk_with_scales.hpp"

namespace ck_tile {

/// Its tiles are `with_scales`. The two loaders have the same method, `registers` or `direct`. A
/// place counts values, also where an `Element` holds two.
template <class ValuesLoader, class ScalesLoader, class Element>
class loader_with_scales : public detail::walk_with_scales<ValuesLoader, ScalesLoader, Element> {
    using walk = detail::walk_with_scales<ValuesLoader, ScalesLoader, Element>;
    using walk::values_, walk::scales_;
    static constexpr index_t values_bytes = ValuesLoader::lds_bytes;

    template <class Loader, bool = Loader::method == load_method::registers>
    struct staged {};
    template <class Loader>
    struct staged<Loader, true> {
        typename Loader::staging values;
        typename ScalesLoader::staging scales;
    };

public:
    using staging = staged<ValuesLoader>;
    static constexpr loader_config config = ValuesLoader::config;
    static constexpr load_method method = ValuesLoader::method;
    static constexpr index_t lds_bytes = values_bytes + ScalesLoader::lds_bytes;
    static constexpr index_t load_count = ValuesLoader::load_count + ScalesLoader::load_count;

    CK_TILE_DEVICE loader_with_scales(const typename ValuesLoader::source& values,
                                      const auto& scales, const tile_place& place)
        : walk(values, scales, place) {}

    CK_TILE_DEVICE static auto view(char* lds) {
        return with_scales<decltype(ValuesLoader::view(lds)), typename ScalesLoader::tile>{
            ValuesLoader::view(lds), ScalesLoader::view(lds + values_bytes)};
    }

    CK_TILE_DEVICE void request(char* lds) const {
        values_.request(lds);
        scales_.request(lds + values_bytes);
    }
    CK_TILE_DEVICE void request(staging& tile) const {
        values_.request(tile.values);
        scales_.request(tile.scales);
    }
    CK_TILE_DEVICE static void deliver(char* lds, const staging& tile) {
        ValuesLoader::deliver(lds, tile.values);
        ScalesLoader::deliver(lds + values_bytes, tile.scales);
    }
    CK_TILE_DEVICE void request() { request(staged_); }
    CK_TILE_DEVICE void deliver(char* lds) const { deliver(lds, staged_); }
    CK_TILE_DEVICE void deliver_here(char* lds) const { deliver(lds, opaque(staged_)); }

private:
    staging staged_;
};

} // namespace ck_tile
