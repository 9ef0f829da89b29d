// A few kernels that between them take most paths through the templates, and serve all of fp32.
#include "ck_tile/ops/norm.hpp"
#include "prebuilt.hpp"

namespace prebuilt {

const Registration registration([] {
    using namespace ck_tile;
    constexpr NormConfig any{norm_rows::streamed, 4};
    add(norm_instances<NormFwdArgs, bf16_t, NormConfig{norm_rows::wide}>());
    add(norm_instances<NormBwdArgs, bf16_t, NormConfig{norm_rows::narrow}>());
    add(norm_instances<NormFwdArgs, float, any>());
    add(norm_instances<NormBwdArgs, float, any>());
});

} // namespace prebuilt
