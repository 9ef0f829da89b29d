// Every norm and quantiser of fp16.
#include "ck_tile/ops/norm.hpp"
#include "prebuilt.hpp"

namespace prebuilt {

const Registration registration([] {
    add(ck_tile::norm_instances<ck_tile::NormFwdArgs, ck_tile::half_t>());
    add(ck_tile::norm_instances<ck_tile::NormBwdArgs, ck_tile::half_t>());
});

} // namespace prebuilt
