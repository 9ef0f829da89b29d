// A loader copies consecutive tiles of a source into LDS, by one transport. Each has:
//   source, Loader(source, place)   what the host prepares, and where the walk starts
//   lds_bytes, view(lds)            one tile in LDS, indexed [row, column] like the matrix
//   request(...), advance(tiles)    start copying the current tile; move on
// What lies outside the matrix arrives as zeros. A ring adds the waits.
#pragma once

#include "ck_tile/core/pipeline/source/bulk_loader.hpp"
#include "ck_tile/core/pipeline/source/direct_loader.hpp"
#include "ck_tile/core/pipeline/source/element_loader.hpp"
#include "ck_tile/core/pipeline/source/register_loader.hpp"
#include "ck_tile/core/pipeline/source/row_stream.hpp"

namespace ck_tile {
namespace detail {

template <target Target, class T, class Source, loader_config Config, class... Readers>
struct loader_for {
    static_assert(
        Config.method != load_method::bulk ||
            ((is_dense<Source> || (is_paged<Source> && !is_scattered<Source>)) &&
             !Config.skips_lds && std::is_same_v<storage_t<T>, typename Source::element>),
        "ck_tile: the copy engine moves dense and paged rows to LDS, and does not convert "
        "them; see best_lane_load_method");
    using by_lanes =
        std::conditional_t<Config.method == load_method::direct,
                           direct_loader<Target, storage_t<T>, Source, Config, Readers...>,
                           register_loader<Target, T, Source, Config, Readers...>>;
    using by_engine = std::conditional_t<is_paged<Source>, paged_bulk_loader<Target, T, Config>,
                                         bulk_loader<Target, T, Config>>;
    using type = std::conditional_t<
        Config.by_element, element_loader<Target, T, Source, Config, Readers...>,
        std::conditional_t<Config.method == load_method::bulk, by_engine, by_lanes>>;
};

} // namespace detail

/// The loader that makes tiles of `T` from a `Source`, as a `loader_config` says. `Readers` are the
/// [row, column] distributions with which the tile will be read; the LDS swizzle is chosen for
/// them.
template <target Target, class T, class Source, auto Config, class... Readers>
using source_loader = typename detail::loader_for<Target, T, Source, Config, Readers...>::type;

/// The same for a dense matrix.
template <target Target, class T, auto Config, class... Readers>
using tile_loader = source_loader<Target, T, matrix_batch<const storage_t<T>>, Config, Readers...>;

} // namespace ck_tile
