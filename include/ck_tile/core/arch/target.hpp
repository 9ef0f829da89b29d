// The targets that a program is built for, and which one this pass is compiling.
#pragma once

#include "ck_tile/core/arch/chip.hpp"

namespace ck_tile {

/// Targets carried in a type.
template <target... Targets>
struct target_list {
    static constexpr index_t size = sizeof...(Targets);

    CK_TILE_HOST_DEVICE static constexpr bool contains(target which) {
        return ((which == Targets) || ...);
    }
    CK_TILE_HOST_DEVICE static constexpr target at(index_t position) {
        const target all[] = {Targets...};
        return all[position];
    }
};

namespace detail {

/// The families of a list of chips, each once, in the order in which they first appear.
struct named_families {
    target items[static_cast<int>(target::sm_90a) + 1] = {};
    index_t count = 0;
    bool all_known = true;

    explicit constexpr named_families(const char* names) {
        for (const char* at = names; *at != '\0'; ++at) {
            const auto separates = [](char c) { return c == ',' || c == ' '; };
            if (separates(*at) || (at != names && !separates(at[-1]))) continue;
            if (const chip_traits* chip = find_chip(at))
                add(chip->family);
            else
                all_known = false;
        }
    }

private:
    constexpr void add(target family) {
        for (index_t i = 0; i < count; ++i)
            if (items[i] == family) return;
        items[count++] = family;
    }
};

// The list is read as text, since the name of a generic target is no identifier.
#define CK_TILE_QUOTE_AS_IS(...) #__VA_ARGS__
#define CK_TILE_QUOTE(...) CK_TILE_QUOTE_AS_IS(__VA_ARGS__)
#if defined(CK_TILE_TARGETS)
#define CK_TILE_LISTED CK_TILE_QUOTE(CK_TILE_TARGETS)
#elif defined(__NVCC__)
#define CK_TILE_LISTED "sm_90a"
#else
#define CK_TILE_LISTED "gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1201"
#endif

#if defined(__HIP_DEVICE_COMPILE__) && defined(__amdgcn_processor__)
#define CK_TILE_COMPILING_CHIP __amdgcn_processor__
#elif defined(__HIP_DEVICE_COMPILE__)
#define CK_TILE_COMPILING_CHIP "code for no particular chip"
#elif defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define CK_TILE_COMPILING_CHIP "sm_90a"
#elif defined(__CUDA_ARCH__)
#error "ck_tile: compile with -gencode=arch=compute_90a,code=sm_90a"
#endif

#if defined(CK_TILE_COMPILING_CHIP)
inline constexpr named_families compiling_family(CK_TILE_COMPILING_CHIP);
static_assert(compiling_family.all_known, "ck_tile: " CK_TILE_COMPILING_CHIP
                                          " is not supported; the chips are" CK_TILE_CHIP_NAMES);
#else
inline constexpr named_families compiling_family("");
#endif
inline constexpr named_families listed_families(CK_TILE_LISTED);
static_assert(listed_families.all_known && listed_families.count > 0,
              "ck_tile: CK_TILE_TARGETS is '" CK_TILE_LISTED
              "', but must be one or more of" CK_TILE_CHIP_NAMES);
#undef CK_TILE_COMPILING_CHIP
#undef CK_TILE_LISTED
#undef CK_TILE_QUOTE
#undef CK_TILE_QUOTE_AS_IS

template <index_t Count, target... Targets>
struct first_listed : first_listed<Count - 1, listed_families.items[Count - 1], Targets...> {};
template <target... Targets>
struct first_listed<0, Targets...> {
    using type = target_list<Targets...>;
};

} // namespace detail

/// The targets that this program's operators are built for: the families of the chips in
/// `CK_TILE_TARGETS`, else all that the compiler can build. A refused list gives one target, so
/// that no other error follows.
using listed_targets =
    detail::first_listed<detail::listed_families.count == 0 ? 1
                                                            : detail::listed_families.count>::type;

namespace detail {
/// The targets whose properties host code may take for granted.
#if defined(CK_TILE_TARGETS) || defined(__NVCC__)
using host_targets = listed_targets;
#else
using host_targets = target_list<target::gfx942>;
#endif

/// Whether `property(traits)` is the same for every target that host code speaks for.
template <class Property>
constexpr bool host_targets_agree(Property property) {
    for (index_t i = 1; i < host_targets::size; ++i)
        if (property(traits_of(host_targets::at(i))) != property(traits_of(host_targets::at(0))))
            return false;
    return true;
}
} // namespace detail

/// Whether this pass of the compiler makes device code.
#if defined(__HIP_DEVICE_COMPILE__) || defined(__CUDA_ARCH__)
inline constexpr bool is_device_pass = true;
#else
inline constexpr bool is_device_pass = false;
#endif

/// The target of this device pass. The host pass reads device code as the first listed target's, or
/// as gfx942's without a list.
inline constexpr target compiling_target = detail::compiling_family.count > 0
                                               ? detail::compiling_family.items[0]
                                               : detail::host_targets::at(0);

static_assert(listed_targets::contains(compiling_target),
              "ck_tile: CK_TILE_TARGETS must list every target that the compiler is building");

/// Lanes in a warp of `Target`.
template <target Target>
CK_TILE_HOST_DEVICE constexpr index_t get_warp_size() {
    constexpr index_t lanes = traits_of(Target).warp_size; // So that no call builds the whole row.
    return lanes;
}

/// Lanes in a warp of the target being compiled. Host code gets an answer only if the listed
/// targets agree.
#ifdef __HIP__
CK_TILE_DEVICE constexpr index_t get_warp_size() { return get_warp_size<compiling_target>(); }

// A static member's initialiser also counts as host code, in every pass.
template <class Delay = void>
CK_TILE_HOST constexpr index_t get_warp_size() {
    constexpr bool one_warp_size =
        detail::host_targets_agree([](target_traits traits) { return traits.warp_size; });
    static_assert(one_warp_size || is_device_pass || detail::never<Delay>,
                  "ck_tile: the listed targets differ in warp size; in host code and kernel "
                  "signatures use get_warp_size<Target>()");
    return get_warp_size<compiling_target>();
}
#else
CK_TILE_HOST_DEVICE constexpr index_t get_warp_size() { return get_warp_size<compiling_target>(); }
#endif

} // namespace ck_tile
