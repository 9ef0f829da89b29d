// The attention kernels of the examples, the tests and the Python package. CMake compiles this file
// for each pass, and when it builds them all for each type and range of head dimensions too.
#include "fmha/append_kv.hpp"
#include "fmha_selection.hpp"
#include "prebuilt.hpp"

#if FMHA_FORWARD
#include "ck_tile/ops/fmha/api/append_kv.hpp"
#include "ck_tile/ops/fmha/api/fwd_instances.hpp"
#else
#include "ck_tile/ops/fmha/api/bwd_instances.hpp"
#endif

namespace {

using namespace ck_tile;

constexpr bool forward = FMHA_FORWARD;
enum class Set { demo, smoke, all };

constexpr FmhaFeatures plain{};
[[maybe_unused]] constexpr FmhaFeatures with_blocks{.block_sparse = true};
[[maybe_unused]] constexpr FmhaFeatures with_dropout{.dropout = true};
[[maybe_unused]] constexpr FmhaFeatures with_paging{.paged = true};
[[maybe_unused]] constexpr FmhaFeatures with_soft_cap{.soft_cap = true};

/// Every feature that leaves the loads as they are, and then those asked for.
constexpr FmhaFeatures general(FmhaFeatures features = {}) {
    features.bias = features.alibi = features.soft_cap = features.dropout = true;
    features.paged = forward;
    return features;
}
[[maybe_unused]] constexpr FmhaFeatures any_alignment = general({.unaligned = true});
[[maybe_unused]] constexpr FmhaFeatures column_major =
    general({.unaligned = true, .v_column_major = true});

[[maybe_unused]] constexpr FmhaFeatures small_pages{.paged = true, .small_pages = true};
[[maybe_unused]] constexpr FmhaFeatures fp8_pages{.paged = true, .fp8_cache = true};
[[maybe_unused]] constexpr FmhaFeatures capped_fp8_pages{
    .soft_cap = true, .paged = true, .fp8_cache = true};

[[maybe_unused]] constexpr FmhaFeatures latent_pages{.paged = true, .v_in_k = true};

constexpr bool short_queries = true;

#if FMHA_FORWARD
template <class Problem, bool IsShort, target... Targets>
void add_one_tile(target_list<Targets...> /*targets*/) {
    const FmhaFwdInstance list[] = {
        fmha_fwd_instance<Targets, Problem, fmha_fwd_config<Targets, Problem>(IsShort)>()...};
    prebuilt::add<FmhaFwdInstance>(list);
}

template <class Problem, target... Targets>
void add_shared_keys(target_list<Targets...> /*targets*/) {
    detail::fmha::fwd_list list;
    (detail::fmha::add_shared_keys_instances<Targets, Problem>(list), ...);
    prebuilt::add<FmhaFwdInstance>(list);
}
#endif

constexpr index_t head_dims[] = {FMHA_HEAD_DIMS}; // rising
/// Wide rows have kernels of another kind, which suit no narrower ones.
constexpr index_t wide = 512;
[[maybe_unused]] constexpr index_t largest = [] {
    index_t found = 256;
    for (const index_t head_dim : head_dims) found = head_dim < wide ? head_dim : found;
    return found;
}();

constexpr bool is_selected(index_t head_dim) {
    for (const index_t selected : head_dims)
        if (selected == head_dim) return head_dim > FMHA_ABOVE && head_dim <= FMHA_UP_TO;
    return false;
}

template <class... Types>
struct Selection {
    template <class T, FmhaFeatures Features, index_t HeadDim, index_t HeadDimV = HeadDim>
    static void add() {
        constexpr bool has_pass = forward || (sizeof(T) > 1 && !Features.v_column_major);
        if constexpr ((std::is_same_v<T, Types> || ...) && is_selected(std::min(HeadDim, wide)) &&
                      has_pass) {
            using Problem = FmhaProblem<T, HeadDim, HeadDimV, Features>;
            if constexpr (forward)
                prebuilt::add(fmha_fwd_instances<Problem>());
            else
                prebuilt::add(fmha_bwd_instances<Problem>());
        }
    }

    /// Only the forward kernel for short queries, which serves long ones too, or only the other.
    template <class T, FmhaFeatures Features, bool IsShort, index_t HeadDim>
    static void add_tile() {
#if FMHA_FORWARD
        if constexpr ((std::is_same_v<T, Types> || ...) && is_selected(std::min(HeadDim, wide)))
            add_one_tile<FmhaProblem<T, HeadDim, std::min(HeadDim, wide), Features>, IsShort>(
                listed_targets{});
#endif
    }

    /// Only the forward kernels whose warps share out the keys, on the targets that have any.
    template <class T, FmhaFeatures Features, index_t HeadDim>
    static void add_decoders() {
#if FMHA_FORWARD
        if constexpr ((std::is_same_v<T, Types> || ...) && is_selected(HeadDim))
            add_shared_keys<FmhaProblem<T, HeadDim, HeadDim, Features>>(listed_targets{});
#endif
    }

    /// For one family alone, where the others' builds have no time to spare.
    template <target Only, class T, FmhaFeatures Features, index_t HeadDim>
    static void add_on() {
        if constexpr ((std::is_same_v<T, Types> || ...) && is_selected(HeadDim) &&
                      listed_targets::contains(Only)) {
            using Problem = FmhaProblem<T, HeadDim, HeadDim, Features>;
#if FMHA_FORWARD
            prebuilt::add<FmhaFwdInstance>(
                detail::fmha::list_fwd_instances<Problem>(target_list<Only>{}));
#else
            prebuilt::add<FmhaBwdInstance>(
                detail::fmha::list_bwd_instances<Problem>(target_list<Only>{}));
#endif
        }
    }

    template <class T, FmhaFeatures Features, index_t... HeadDims>
    static void add_each() {
        (add<T, Features, HeadDims>(), ...);
    }

    /// These are slow to compile, so plain attention gets kernels of its own only where they gain
    /// most.
    template <class T>
    static void add_wide() {
        if constexpr (!forward) add<T, general(), wide>();
        constexpr FmhaFeatures features = [] {
            FmhaFeatures all = general();
            all.paged = sizeof(T) == 2;
            return all;
        }();
        add_tile<T, features, short_queries, wide>();
        if constexpr (sizeof(T) == 2 && forward) {
            add_tile<T, with_paging, !short_queries, wide>();
            add<T, latent_pages, 576, wide>();
        }
    }

    /// Plain attention gets a kernel of its own size. The rarer a feature, the fewer sizes it gets.
    template <class T>
    static void add_all() {
        add_each<T, plain, 32, 48, 64, 96, 128, 192, 256>();
        if constexpr (sizeof(T) > 1) add_wide<T>();
        add<T, plain, 192, 128>();
        add<T, general(), largest>();
        add<T, any_alignment, largest>();
        add<T, column_major, largest>();
        if constexpr (largest > 128) add<T, general(), 128>();
        if constexpr (largest > 64) add<T, general(), 64>();
        if constexpr (sizeof(T) == 2) add_each<T, with_dropout, 64, 128>();
        if constexpr (sizeof(T) == 2) add_each<T, with_blocks, 64, 128>();
        if constexpr (sizeof(T) == 2 && !forward) {
            add_on<target::gfx90a, T, with_soft_cap, 128>();
            add_on<target::gfx942, T, with_soft_cap, 128>();
            add_on<target::gfx950, T, with_soft_cap, 128>();
            add_on<target::sm_90a, T, with_soft_cap, 128>();
            add_on<target::sm_90a, T, with_soft_cap, 256>();
        }
        if constexpr (sizeof(T) <= 2 && forward) {
            add_each<T, with_paging, 64, 128>();
            add<T, FmhaFeatures{.v_column_major = true}, 128>();
        }
        if constexpr (sizeof(T) == 2 && forward) {
            add<T, with_paging, 256>();
            // On the other targets, the kernels for short queries take pages of any size already.
            if constexpr (listed_targets::contains(target::sm_90a)) {
                add_tile<T, small_pages, short_queries, 64>();
                add_tile<T, small_pages, short_queries, 128>();
                add_tile<T, small_pages, short_queries, 256>();
            }
            add_tile<T, with_soft_cap, !short_queries, 128>();
            add_tile<T, with_soft_cap, !short_queries, 256>();
            add_tile<T, fp8_pages, short_queries, 64>();
            add<T, fp8_pages, 128>();
            add_tile<T, fp8_pages, short_queries, 256>();
            add_decoders<T, fp8_pages, 64>();
            add_decoders<T, fp8_pages, 256>();
            add_decoders<T, capped_fp8_pages, 128>();
            add_decoders<T, capped_fp8_pages, 256>();
            add<T, general({.unaligned = true, .fp8_cache = true}), largest>();
        }
    }

    template <Set Which>
    static void add_set() {
        if constexpr (Which == Set::demo) {
            if constexpr (forward) add<bf16_t, plain, 128>();
            add<bf16_t, with_dropout, 128>();
        } else if constexpr (Which == Set::smoke) {
            add<bf16_t, plain, 128>();
            add<bf16_t, general(), forward ? 128 : 64>();
            add_tile<bf16_t, fp8_pages, short_queries, 64>();
            add_decoders<bf16_t, with_paging, 64>();
            add_decoders<bf16_t, fp8_pages, 128>();
            add_tile<bf16_t, latent_pages, short_queries, 576>();
            add<half_t, any_alignment, 64>();
            add<half_t, column_major, 32>();
            add_on<target::gfx950, bf16_t, with_blocks, 64>();
            add<float, general(), 32>();
            add<fp8_ocp_t, general(), 128>();
            add<fp8_fnuz_t, general(), 128>();
        } else {
            (add_all<Types>(), ...);
        }
#if FMHA_APPENDS
        const prebuilt::AppendKvInstance append{fmha_append_kv<>};
        prebuilt::add(std::span(&append, 1));
#endif
    }
};

const prebuilt::Registration registration(Selection<FMHA_TYPES>::add_set<Set::FMHA_SET>);

} // namespace
