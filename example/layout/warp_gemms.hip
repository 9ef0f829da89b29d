// Launches nothing: the atoms' headers are device code, which is why this is not a .cpp file.
#include "ck_tile/ops/gemm/warp/warp_gemm.hpp"
#include "layout/sources.hpp"

namespace layout_example {
using namespace ck_tile;
namespace {

/// `Atom` in both orientations; null if it does not exist.
template <class Atom>
const detail::atom_layout* layouts_of() {
    if constexpr (std::is_same_v<Atom, detail::no_atom>) {
        return nullptr;
    } else {
        static constexpr detail::atom_layout layouts[2] = {
            detail::layout_of_atom<Atom>(), detail::layout_of_atom<detail::swapped_atom<Atom>>()};
        return layouts;
    }
}

/// An instruction has a short form and at most one long one, which wins where both serve.
template <target Target, class T, index_t Size>
const detail::atom_layout* find_atom(index_t k) {
    const auto* const longest = layouts_of<detail::mma_atom<Target, T, T, Size, 128>>();
    if (longest == nullptr || k % longest->k == 0) return longest;
    const auto* const shortest =
        layouts_of<detail::mma_atom<Target, T, T, Size, 512 / Size / sizeof(storage_t<T>)>>();
    return shortest != nullptr && k % shortest->k == 0 ? shortest : nullptr;
}

} // namespace

WarpGemmMaps warp_gemm_maps(target which, data_type type, int size, int k, bool transpose_c) {
    constexpr index_t targets = is_device_pass ? 0 : static_cast<index_t>(target::sm_90a) + 1;
    const detail::atom_layout* atom = nullptr;
    visit_data_type(type, [&](auto id) {
        using T = typename decltype(id)::type;
        static_for<0, targets>{}([&](auto number) {
            constexpr auto known = static_cast<target>(decltype(number)::value);
            if (known == which)
                atom = size == 16 ? find_atom<known, T, 16>(k) : find_atom<known, T, 32>(k);
        });
    });
    if (atom == nullptr) return {};
    if ((atom->c.slots.items[0].dim == 1) != transpose_c) ++atom;
    const detail::product_plan plan = detail::plan_warp_gemm(*atom, {size, size, k, transpose_c});
    return {true, {plan.whole[0], plan.whole[1], plan.c}};
}

} // namespace layout_example
