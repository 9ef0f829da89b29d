#include "ck_tile/ops/moe.hpp"
#include "moe/route.hpp"
#include "prebuilt.hpp"

namespace prebuilt {

using namespace ck_tile;

status route_tokens(const MoeRouteArgs& args, runtime::stream_t stream) {
    return moe_route(args, stream);
}

const Registration registration([] {
#if defined(ALL_INSTANCES)
    add(moe_instances<bf16_t>());
    add(moe_instances<half_t>());
#else
    add(moe_instances<bf16_t, gemm_tile_class::medium>());
#endif
});

} // namespace prebuilt
