#include "ungrouped_rows.hpp"

#include "ck_tile/core/pipeline/work/grouped_work.hpp"
#include "ck_tile/host/launch.hpp"

namespace ck_tile::python {
namespace {

/// Usually there are no such rows, and every block ends at once.
struct ClearUngroupedRows {
    static constexpr index_t kBlockSize = 256, blocks = 128;

    CK_TILE_DEVICE void operator()(row_groups groups, std::uint16_t* c,
                                   long_index_t columns) const {
        const index_t thread = get_block_id() * kBlockSize + get_thread_id();
        for (long_index_t i = groups.begin_of(groups.count) * columns + thread;
             i < groups.length * columns; i += long_index_t{blocks} * kBlockSize)
            c[i] = 0;
    }
};

} // namespace

status clear_ungrouped_rows(const GemmArgs& args, runtime::stream_t stream) {
    using Kernel = ClearUngroupedRows;
    const row_groups groups{args.groups.ends, static_cast<index_t>(args.batch),
                            static_cast<index_t>(args.m)};
    return make_kernel(Kernel{}, Kernel::blocks, Kernel::kBlockSize, 0, groups,
                       static_cast<std::uint16_t*>(args.c.data), args.n)
        .enqueue(stream);
}

} // namespace ck_tile::python
