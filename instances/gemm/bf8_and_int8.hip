// bf8 and int8: the default pipeline for each layout.
#include "gemm/shorthand.hpp"

namespace prebuilt {

const Registration registration([] {
    add_layouts<ck_tile::bf8_ocp_t, half_t>();
    add_layouts<ck_tile::bf8_fnuz_t, half_t>();
    add_layouts<std::int8_t, std::int32_t>();
});

} // namespace prebuilt
