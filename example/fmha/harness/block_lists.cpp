// The lists of a block-sparse case: making them up, and putting them on the device.
#include "fmha/harness/run.hpp"

#include <random>

namespace fmha_example {
namespace {

using ck_tile::reference::BlockLists;

int blocks_of(int length, int block) { return (length + block - 1) / block; }

} // namespace

void make_block_lists(Inputs& inputs, const Case& test) {
    if (test.blocks == Spread::none) return;
    BlockLists& blocks = inputs.blocks;
    blocks = {test.block_q,
              test.block_k,
              test.blocks == Spread::per_batch_and_head ? test.batch : 1,
              test.blocks == Spread::shared ? 1 : test.heads,
              blocks_of(test.queries.longest, test.block_q),
              {}};
    std::mt19937 random(test.seed);
    std::bernoulli_distribution keeps(test.block_density);
    blocks.lists.resize(std::size_t{1} * blocks.batches * blocks.heads * blocks.row_blocks);
    for (std::vector<int>& list : blocks.lists) {
        for (int block = 0; block < blocks_of(test.keys.longest, test.block_k); ++block)
            if (keeps(random)) list.push_back(block);
        std::ranges::shuffle(list, random);
    }
    inputs.is_visible = blocks;
}

void Run::upload_block_lists() {
    if (test_.blocks == Spread::none) return;
    const BlockLists& blocks = inputs_.blocks;
    int capacity = blocks_of(test_.keys.longest, test_.block_k);
    for (const std::vector<int>& list : blocks.lists)
        capacity = std::max(capacity, static_cast<int>(list.size()));
    std::vector<int> counts, indices;
    for (const std::vector<int>& list : blocks.lists) {
        counts.push_back(static_cast<int>(list.size()));
        indices.insert(indices.end(), list.begin(), list.end());
        indices.insert(indices.end(), capacity - list.size(), 1 << 30);
    }
    const auto strides = [&](int columns) {
        auto dense = ck_tile::FmhaStrides::bhsd(blocks.heads, blocks.row_blocks, columns);
        if (blocks.batches == 1) dense.batch = 0;
        if (blocks.heads == 1) dense.head = 0;
        return dense;
    };
    forward.blocks = {.counts = table<std::int32_t>("block counts", counts),
                      .count_strides = strides(1),
                      .indices = table<std::int32_t>("block indices", indices),
                      .index_strides = strides(capacity),
                      .capacity = capacity,
                      .block_q = blocks.rows,
                      .block_k = blocks.columns};
}

} // namespace fmha_example
