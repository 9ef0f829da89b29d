// Every norm and quantiser of bf16.
#include "ck_tile/ops/norm.hpp"
#include "prebuilt.hpp"

namespace prebuilt {

const Registration registration([] {
    add(ck_tile::norm_instances<ck_tile::NormFwdArgs, ck_tile::bf16_t>());
    add(ck_tile::norm_instances<ck_tile::NormBwdArgs, ck_tile::bf16_t>());
});

} // namespace prebuilt
