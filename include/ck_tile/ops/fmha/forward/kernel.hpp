// The forward kernel that gives each block one item of work, and the kernel that joins split keys.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/fmha/forward/multistage.hpp"
#include "ck_tile/ops/fmha/forward/ping_pong.hpp"

namespace ck_tile {

/// Launch `params.order.size()` blocks. Without a `Schedule`, `Config` picks the library's.
template <target Target, class Problem, FmhaFwdConfig Config, class Schedule = void>
struct FmhaFwdKernel {
    using Own = std::conditional_t<Config.ping_pong, FmhaFwdPingPong<Target, Problem, Config>,
                                   FmhaFwdMultistage<Target, Problem, Config>>;
    using Pipeline = std::conditional_t<std::is_void_v<Schedule>, Own, Schedule>;
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Config.warps * get_warp_size<Target>();
    static constexpr index_t kLdsBytes = Pipeline::lds_bytes;

    CK_TILE_DEVICE void
    operator()(const FmhaFwdParams<typename Problem::variant_type>& argument) const {
        const auto& params = first_argument_in_place(argument);
        const auto work = Pipeline::Work::locate(params, get_block_id());
        if (work.has_rows()) Pipeline::run(params, work, get_block_lds<kLdsBytes>());
    }
};

struct FmhaCombineParams {
    FmhaShape shape;
    FmhaLengths queries;
    index_t splits;
    FmhaFwdPartials partials;
    FmhaFwdResults results;
};

/// Launch a block for each batch, head and query, with whole warps and a thread for each column.
template <class Element>
struct FmhaCombineKernel {
    static constexpr bool kWaitsOnDevice = true;

    CK_TILE_DEVICE void operator()(const FmhaCombineParams& params) const {
        const FmhaShape& shape = params.shape;
        const std::uint32_t block = get_block_id(), matrix = block / shape.seqlen_q;
        const index_t row = block % shape.seqlen_q, column = get_thread_id();
        const index_t batch = matrix / shape.heads, head = matrix % shape.heads;
        const auto slice = FmhaSlice<>::locate(shape, params.queries, {}, batch, head);
        if (row >= slice.rows()) return;

        const long_index_t part_rows = params.partials.rows;
        const SoftmaxDenominator* const parts = slice.row_value(params.partials.denominators, row);
        SoftmaxDenominator total{-numeric<float>::infinity(), 0};
        for (index_t split = get_lane_id(); split < params.splits; split += get_warp_size())
            total.merge(parts[split * part_rows]);
        for (index_t distance = get_warp_size() / 2; distance > 0; distance /= 2)
            total.merge(warp_shuffle(total, get_lane_id() ^ distance));
        if (column >= shape.head_dim_v) return;

        const auto element = [&]<class T>(const FmhaOutput& tensor, T) {
            return static_cast<T*>(tensor.data) + column +
                   tensor.strides.offset(slice.queries.batch, head, slice.queries.first_row + row);
        };
        const float* const partial = element(params.partials.o, float{});
        float o = 0;
        // In batches whose loads are all in flight together.
        for (index_t first = 0; first < params.splits; first += 16) {
            CK_TILE_UNROLL
            for (index_t split = first; split < first + 16; ++split) {
                const long_index_t earlier = min(split, params.splits - 1) * part_rows;
                const float term =
                    total.share_of(parts[earlier]) * partial[earlier * shape.head_dim_v];
                o += split < params.splits ? term : 0;
            }
        }

        const FmhaFwdResults& results = params.results;
        o /= results.scale.value_or(1, batch, head);
        visit_fmha_output<Element>(
            results.type, [&]<class T>(T type) { *element(results.o, type) = type_convert<T>(o); });
        if (column == 0 && results.lse.data != nullptr)
            *slice.row_value(results.lse, row) = total.lse();
    }
};

} // namespace ck_tile
