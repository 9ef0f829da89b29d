// Every norm and quantiser of fp32.
#include "ck_tile/ops/norm.hpp"
#include "prebuilt.hpp"

namespace prebuilt {

const Registration registration([] {
    add(ck_tile::norm_instances<ck_tile::NormFwdArgs, float>());
    add(ck_tile::norm_instances<ck_tile::NormBwdArgs, float>());
});

} // namespace prebuilt
