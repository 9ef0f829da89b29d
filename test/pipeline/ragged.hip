#include "pipeline/ragged.hpp"

#include "ck_tile/core/pipeline/work/ragged_work.hpp"
#include "ck_tile/host/launch.hpp"

namespace ragged {
namespace {

using namespace ck_tile;

struct Build {
    static constexpr index_t kBlockSize = ragged_most_threads, kLdsBytes = ragged_work::lds_bytes;

    CK_TILE_DEVICE void operator()(const Batch& batch) const {
        const auto size_of = [&](index_t i) {
            const Sequence& given = batch.sequences[i];
            return ragged_size{given.tiles, given.steps, 1, given.most_pieces, given.results};
        };
        ragged_work{batch.list, batch.count}.build(batch.limits, size_of,
                                                   get_block_lds<kLdsBytes>());
    }
};

/// Each warp stands for a persistent block.
struct Read {
    static constexpr index_t kBlockSize = 64;

    CK_TILE_DEVICE void operator()(const Batch& batch) const {
        const ragged_work work{batch.list, batch.count};
        const index_t warps = kBlockSize / get_warp_size();
        const index_t block = get_block_id() * warps + get_uniform_warp_id();
        const index_t blocks = get_grid_size() * warps;
        for (index_t round = 0;; ++round) {
            const index_t position = work.take(round, block, blocks);
            const ragged_item item = work[position];
            if (item.sequence < 0) break;
            if (get_lane_id() == 0) batch.items[position] = bit_cast<Item>(item);
        }
        for (index_t position = block;; position += blocks) {
            const ragged_item result = work.result(position);
            if (result.sequence < 0) break;
            if (get_lane_id() == 0) batch.results[position] = bit_cast<Item>(result);
        }
    }
};

} // namespace

status run(const Batch& batch) {
    CK_TILE_RETURN_IF_FAILED(
        make_kernel(Build{}, 1, ragged_threads(batch.count), 0, batch).enqueue(nullptr));
    return make_kernel(Read{}, 3, Read::kBlockSize, 0, batch).enqueue(nullptr);
}

} // namespace ragged
