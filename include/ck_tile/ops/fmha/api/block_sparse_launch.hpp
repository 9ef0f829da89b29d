// Launches the kernels that fill the tables of block-sparse attention, in either pass.
#pragma once

#include "ck_tile/host/launch.hpp"
#include "ck_tile/ops/fmha/api/instance.hpp"
#include "ck_tile/ops/fmha/block_tables.hpp"

namespace ck_tile::detail::fmha {

template <target Target>
status fill_block_tables(const FmhaFwdArgs& args, const FmhaBlockTables& tables,
                         runtime::stream_t stream) {
    const auto run = [&]<class Kernel>(Kernel kernel, index_t threads, const auto&... given) {
        if (threads == 0) return status{};
        return make_kernel(kernel, integer_divide_ceil(threads, +Kernel::kBlockSize),
                           Kernel::kBlockSize, 0, given..., threads)
            .enqueue(stream);
    };
    FmhaShape shape = args.shape;
    shape.heads = tables.heads;
    const auto mark = [&](const FmhaBlockTable& table, std::int32_t* faults) {
        return run(FmhaMarkBlocksKernel<Target>{}, tables.lines_in(table) * table.words_per_line,
                   args.blocks, shape, tables.words, table, faults);
    };
    CK_TILE_RETURN_IF_FAILED(mark(tables.exact, tables.faults));
    if (tables.by_query.first_word != tables.exact.first_word)
        CK_TILE_RETURN_IF_FAILED(mark(tables.by_query, nullptr));
    // Without queries, no kernel looks anything up.
    return run(FmhaTransposeBlocksKernel<Target>{},
               tables.exact.lines > 0 ? tables.lines_in(tables.by_key) : 0, tables);
}

/// What an instance of `Problem`, whose kernels have these `Tiles`, fills its tables with.
template <target Target, class Problem, index_t... Tiles>
constexpr FmhaFillBlockTables block_table_filler() {
    if constexpr (Problem::features.block_sparse) {
        static_assert(((FmhaBlockLists::tile % Tiles == 0) && ...),
                      "ck_tile: a block-sparse kernel's tiles must divide FmhaBlockLists::tile");
        return fill_block_tables<Target>;
    } else {
        return nullptr;
    }
}

} // namespace ck_tile::detail::fmha
