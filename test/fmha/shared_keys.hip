// The schedule whose warps share out the keys, on every target, though only sm_90a chooses it.
#include "ck_tile/ops/fmha.hpp"
#include "prebuilt.hpp"

using namespace ck_tile;

namespace {

constexpr FmhaFwdConfig config{.tile_q = 16,
                               .tile_k = 64,
                               .warps = 4,
                               .stages = 1,
                               .packs_heads = true,
                               .looks_up_rows = true,
                               .shares_keys = true};

template <FmhaFeatures Features, target... Targets>
void add(target_list<Targets...> /*targets*/) {
    const FmhaFwdInstance list[] = {
        fmha_fwd_instance<Targets, FmhaProblem<bf16_t, 64, 64, Features>, config>()...};
    prebuilt::add<FmhaFwdInstance>(list);
}

const prebuilt::Registration registration([] {
    add<FmhaFeatures{.paged = true}>(listed_targets{});
    add<FmhaFeatures{.soft_cap = true, .paged = true, .fp8_cache = true}>(listed_targets{});
});

} // namespace
