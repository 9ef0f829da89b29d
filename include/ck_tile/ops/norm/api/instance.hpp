// A compiled norm kernel as a plain record, and the plan of a call.
#pragma once

#include "ck_tile/host/operator.hpp"
#include "ck_tile/ops/norm/api/arguments.hpp"
#include "ck_tile/ops/norm/config.hpp"

namespace ck_tile {

template <class Args>
struct NormPlan;

/// One kernel of one pass for one target. It serves both norms, and in the forward pass every
/// quantiser, except that only streamed instances have the one for 128 x 128 blocks.
template <class Args>
struct NormInstance {
    target where;
    data_type type;
    row_shape shape;
    status (*launch)(const NormPlan<Args>&, runtime::stream_t);

    /// Such as "bf16_32x4x8_v8": a row's lanes, their runs and the length of one, then the elements
    /// of one access.
    [[nodiscard]] instance_name name() const {
        instance_name name;
        name.append("%s_%dx%dx%d_v%d%s", name_of(type), shape.lanes, shape.steps, shape.run(),
                    shape.vector, shape.is_resident ? "" : "_streamed");
        return name;
    }
};

using NormFwdInstance = NormInstance<NormFwdArgs>;
using NormBwdInstance = NormInstance<NormBwdArgs>;
using NormFwdInstances = std::span<const NormFwdInstance>;
using NormBwdInstances = std::span<const NormBwdInstance>;

/// What a call will launch.
template <class Args>
struct NormPlan : operator_plan<Args, NormInstance<Args>> {
    index_t row_warps = 0; ///< The warps that share a row.
    index_t blocks = 0;
    /// HIP counts a grid's threads in 32 bits, so more blocks than this take several launches.
    index_t blocks_per_launch = 1 << 21;
};

} // namespace ck_tile
