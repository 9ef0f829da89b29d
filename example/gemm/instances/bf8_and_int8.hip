// bf8 and int8: the default pipeline for each layout.
#include "gemm/instances/shorthand.hpp"

namespace gemm_example {

void collect_bf8_and_int8(Collect collect) {
    add_layouts<ck_tile::bf8_ocp_t, half_t>(collect);
    add_layouts<ck_tile::bf8_fnuz_t, half_t>(collect);
    add_layouts<std::int8_t, std::int32_t>(collect);
}

} // namespace gemm_example
