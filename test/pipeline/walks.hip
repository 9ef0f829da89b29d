#include "pipeline/walks.hpp"

#include "ck_tile/core.hpp"
#include "ck_tile/host/launch.hpp"
#include "ck_tile/host/tile_source.hpp"

namespace walks {

using namespace ck_tile;

constexpr load_method method_of(ring through, bool is_side) {
    if (through == ring::registers || through == ring::ping_pong_registers ||
        (through == ring::direct_and_registers && is_side))
        return load_method::registers;
    return through == ring::bulk_and_direct && !is_side ? load_method::bulk : load_method::direct;
}

struct NoProduct {
    CK_TILE_DEVICE void pin() const {}
};

template <target Target, class Source, ring Through>
struct WeightedSum {
    static constexpr bool is_paged = std::is_same_v<Source, paged_rows<const half_t>>;
    using Tiles =
        source_loader<Target, half_t, Source,
                      loader_config{tile, tile, is_paged ? 0 : 1, 8, method_of(Through, false)}>;
    using Weights =
        tile_loader<Target, float, loader_config{tile, 1, 1, 8, method_of(Through, true), 4}>;
    static constexpr bool has_phases = Through >= ring::ping_pong;
    using Ring = std::conditional_t<
        has_phases,
        ping_pong_ring<ping_pong_config{Through == ring::ping_pong ? 4 : 2, true}, Tiles, Weights>,
        stage_ring<Through == ring::registers ? 2 : 3, Tiles, Weights>>;
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 8 * get_warp_size<Target>(), kLdsBytes = Ring::lds_bytes;

    CK_TILE_DEVICE void operator()(const typename Tiles::source& tile_source,
                                   const typename Weights::source& weight_source,
                                   const Walk& walk) const {
        // A lane reads down a column, and so reads what other warps have loaded.
        constexpr index_t count = tile * tile / kBlockSize;
        const index_t row = get_thread_id() % tile, column = get_thread_id() / tile * count;
        float sums[count] = {};
        const auto add = [&](const auto& views) {
            const auto [values, weights] = views;
            CK_TILE_UNROLL
            for (index_t i = 0; i < count; ++i)
                sums[i] += load_element(weights, {row, 0}) *
                           type_convert<float>(load_element(values, {row, column + i}));
            return NoProduct{};
        };
        Ring stages(get_block_lds<kLdsBytes>());
        CK_TILE_NO_UNROLL
        for (index_t lap = 0; lap < 2; ++lap) {
            Tiles tiles(tile_source, {.row = walk.first, .row_begin = walk.begin});
            Weights weights(weight_source, {});
            if constexpr (has_phases)
                stages.prime(walk.steps, tiles, weights);
            else
                stages.prime(tiles, weights);
            CK_TILE_NO_UNROLL
            for (index_t step = 0; step < walk.steps; ++step) {
                const auto views = stages.acquire(tiles, weights);
                if constexpr (has_phases) stages.matrix_phase([&] { return add(views); });
                stages.fill(tiles, weights);
                if constexpr (!has_phases) add(views);
                stages.release();
            }
            stages.drain();
        }
        CK_TILE_UNROLL
        for (index_t i = 0; i < count; ++i) walk.sums[row * tile + column + i] = sums[i];
    }
};

namespace {

template <target Target, ring Through, class Source>
status launch(const Source& rows, const Walk& walk) {
    constexpr target_traits traits = traits_of(Target);
    if constexpr ((Through != ring::registers && traits.direct_load_bytes == 0) ||
                  (Through == ring::bulk_and_direct && !traits.has_bulk_copy) ||
                  (Through >= ring::ping_pong && traits.matrix != matrix_unit::mfma)) {
        return {status_code::unsupported, "%s lacks this transport", traits.name};
    } else {
        using Kernel = WeightedSum<Target, Source, Through>;
        typename Kernel::Tiles::source tiles{};
        typename Kernel::Weights::source weights{};
        CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Kernel::Tiles>(tiles, rows));
        CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Kernel::Weights>(
            weights, matrix_batch<const float>{walk.weights, tile, walk.steps, walk.steps}));
        return make_kernel(Kernel{}, 1, Kernel::kBlockSize, 0, tiles, weights, walk)
            .enqueue(nullptr);
    }
}

template <ring... Built, class Source>
status launch_among(ring through, const Source& rows, const Walk& walk) {
    return dispatch_target([&](auto device) {
        status outcome{status_code::invalid_argument, "this ring was not built for the source"};
        static_cast<void>(((through == Built &&
                            (outcome = launch<decltype(device)::value, Built>(rows, walk), true)) ||
                           ...));
        return outcome;
    });
}

} // namespace

status run(source from, ring through, const Walk& walk) {
    using T = const half_t;
    if (from == source::gathered)
        return launch_among<ring::registers, ring::direct_and_registers>(
            through,
            gathered_rows<T>{
                {walk.data, walk.stored_rows, walk.columns, walk.stride}, walk.indices, walk.rows},
            walk);
    if (from == source::preshuffled)
        return launch_among<ring::direct>(
            through, preshuffled_rows<T>{walk.data, walk.rows, walk.columns, walk.stride}, walk);
    const matrix_batch<T> pool{walk.data,
                               walk.page_rows,
                               walk.columns,
                               walk.stride,
                               walk.stored_rows / walk.page_rows,
                               long_index_t{walk.page_rows} * walk.stride};
    return launch_among<ring::registers, ring::direct, ring::bulk_and_direct, ring::ping_pong,
                        ring::ping_pong_registers>(
        through, paged_rows<T>{pool, walk.indices, walk.rows}, walk);
}

} // namespace walks
