#include "gemm/checkpoint.hpp"

#include "four_bit/repacker.hpp"

#include <stdexcept>

namespace gemm_example {
namespace {

using enum ck_tile::checkpoint_format;

void require_success(const ck_tile::status& outcome) {
    if (!outcome.ok()) throw std::invalid_argument(outcome.message());
}

bool has_outputs_first(const Operand& b) {
    return b.scaling.checkpoint == mxfp4 || b.scaling.checkpoint == compressed_tensors;
}

/// Packs `code(batch, column, i)` for `length` values of i in each column of B, eight to a word.
template <class Code>
std::vector<std::uint32_t> pack_words(const Operand& b, long_index_t length, bool packs_columns,
                                      Code code) {
    constexpr int awq_nibble_of_column[] = {0, 4, 1, 5, 2, 6, 3, 7};
    const long_index_t across = packs_columns ? (b.mn + 7) / 8 : b.mn,
                       along = packs_columns ? length : length / 8;
    std::vector<std::uint32_t> words(b.count * across * along);
    for (long_index_t batch = 0; batch < b.count; ++batch)
        for (long_index_t i = 0; i < length; ++i)
            for (long_index_t column = 0; column < b.mn; ++column) {
                const long_index_t x = packs_columns ? column / 8 : column,
                                   y = packs_columns ? i : i / 8;
                const long_index_t place = (packs_columns ? column : i) % 8;
                words[batch * across * along +
                      (has_outputs_first(b) ? x * along + y : y * across + x)] |=
                    (static_cast<std::uint32_t>(code(batch, column, i)) & 15)
                    << 4 * (b.scaling.checkpoint == awq ? awq_nibble_of_column[place] : place);
            }
    return words;
}

} // namespace

ck_tile::GemmCheckpoint outline_checkpoint(const Operand& b) {
    return {.format = b.scaling.checkpoint.value_or(mxfp4),
            .n = b.mn,
            .k = b.k,
            .batch = b.count,
            .group_size = b.scaling.block_k,
            .scale_type = b.scaling.type};
}

ck_tile::RepackedWeights plan_repacking(const Operand& b) {
    ck_tile::RepackedWeights weights;
    require_success(gemm_repack_plan(outline_checkpoint(b), weights));
    return weights;
}

template <class T>
const T* Checkpoint::upload(const std::vector<T>& host) {
    return tensors_.emplace_back(host).template GetDeviceBuffer<T>();
}

Checkpoint::Checkpoint(const Operand& b, const std::vector<float>& values, const Blocks& blocks)
    : args(outline_checkpoint(b)),
      scales_(b.scaling.type, b.count, b.mn, b.block_columns(),
              {.layout = has_outputs_first(b) ? gemm_layout::row_major : gemm_layout::column_major,
               .ends_flush = true}) {
    args.values = upload(pack_words(
        b, b.k, args.format == awq, [&](long_index_t batch, long_index_t column, long_index_t k) {
            return code_of(b.type, values[(batch * b.k + k) * b.mn + column]);
        }));
    scales_.upload(as_stored(b.scaling.type, blocks.scales));
    args.scales = scales_.data();
    const long_index_t groups = b.block_columns();
    if (!blocks.zero_points.empty())
        args.zero_points = upload(pack_words(
            b, groups, true, [&](long_index_t batch, long_index_t column, long_index_t group) {
                return static_cast<int>(
                           blocks.zero_points[(batch * b.mn + column) * groups + group]) -
                       (args.format == gptq ? 1 : 0);
            }));
    if (blocks.k_order.empty()) return;
    std::vector<std::int32_t> g_idx(blocks.k_order.size());
    for (long_index_t i = 0; i < std::ssize(g_idx); ++i)
        g_idx[i / b.k * b.k + blocks.k_order[i]] =
            static_cast<std::int32_t>(i % b.k / b.scaling.block_k);
    args.g_idx = upload(g_idx);
}

ck_tile::GemmInput Checkpoint::repack(DeviceMatrix& memory) const {
    ck_tile::RepackedWeights weights;
    require_success(gemm_repack_plan(args, weights));
    memory = {data_type::fp32,
              1,
              1,
              static_cast<long_index_t>(weights.bytes() / 4),
              {.ends_flush = true}};
    require_success(prebuilt::repack(args, {memory.data(), weights.bytes()}, weights));
    ck_tile::runtime::check(ck_tile::runtime::synchronize(), "repacking the weights");
    return weights.at(memory.data());
}

} // namespace gemm_example
