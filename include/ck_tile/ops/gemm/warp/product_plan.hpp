// Lays a product out over warps and repeats of one atom. Two relabellings are free, because they
// only change which memory a lane reads: any order of k that A and B share, and any order of the
// rows or columns of the result.
#pragma once

#include "ck_tile/core/arch/mma.hpp"
#include "ck_tile/core/tensor/distributed_tensor.hpp"

namespace ck_tile::detail {

struct product_shape {
    index_t lengths[2]; ///< m and n.
    index_t k;
    index_t warps[2];
    index_t result_run;  ///< Consecutive results that a lane should hold, if the shape allows.
    index_t operand_run; ///< Consecutive k that a lane should hold.
    /// Consecutive rows of A and of B that a lane should hold.
    index_t row_runs[2] = {1, 1};
    bool interleaves_warps = false; ///< Along m.
};

/// K is cut into chunks. A thread's operand slots go [chunk][repeat][step][the atom's own], and its
/// result slots [m repeat][n repeat][the atom's own].
struct product_plan {
    digit_map chunk[2]; ///< Of A and B.
    digit_map whole[2];
    digit_map c;
    index_t chunk_k, steps;
    index_t repeats[2];
};

/// The lanes' k digits: those of `source` if its lanes are otherwise `atom`'s, else the next above
/// a run of `run`.
CK_TILE_HOST_DEVICE constexpr digit_list lane_k_order(const digit_list& atom,
                                                      const digit_list& source, index_t run) {
    const digit_list wanted = atom.split(), given = source.split();
    digit_list inherited, natural;
    bool fits = wanted.count == given.count;
    for (index_t i = 0; i < wanted.count; ++i) {
        if (wanted.items[i].dim != 1) {
            fits = fits && wanted.items[i] == given.items[i];
            continue;
        }
        natural.push({1, 2, run << natural.count});
        fits = fits && given.items[i].dim == 1 && is_power_of_two(given.items[i].stride);
        inherited.push(given.items[i]);
    }
    return fits ? inherited : natural;
}

/// The result's digits along `dim` in the order that gives each lane runs of `run`.
CK_TILE_HOST_DEVICE constexpr digit_list run_order(const digit_map& c, index_t dim, index_t run) {
    digit_list order, rest;
    for (const digit& each : c.slots.split().along(dim))
        (each.length == 2 && order.size() < run && rest.count == 0 ? order : rest).push(each);
    return order.push(c.lanes.split().along(dim)).push(rest);
}

/// The result's digits along `dim` in the order that makes `run` repeats of an atom neighbours.
CK_TILE_HOST_DEVICE constexpr digit_list repeats_first(const digit_map& c, index_t dim,
                                                       index_t atom_length, index_t run) {
    digit_list order, rest;
    for (const digit& each : c.slots.split().along(dim).push(c.lanes.split().along(dim)).along(dim))
        (each.stride >= atom_length && each.stride < atom_length * run ? order : rest).push(each);
    return order.push(rest);
}

/// Renumbers `dim` so that the digits of `order` count upward.
CK_TILE_HOST_DEVICE constexpr digit_list relabelled(const digit_list& digits, index_t dim,
                                                    const digit_list& order) {
    digit_list result = digits.split();
    for (digit& each : result) {
        index_t stride = 1;
        for (index_t i = 0; each.dim == dim && i < order.count; stride *= order.items[i++].length) {
            if (order.items[i].stride != each.stride) continue;
            each.stride = stride;
            break;
        }
    }
    return result;
}

/// An atom as values.
struct atom_layout {
    index_t m, n, k;
    digit_map a, b, c;
};

template <class Atom>
CK_TILE_HOST_DEVICE constexpr atom_layout layout_of_atom() {
    return {Atom::m, Atom::n, Atom::k, Atom::a(), Atom::b(), Atom::c()};
}

CK_TILE_HOST_DEVICE constexpr product_plan plan_product(const atom_layout& atom,
                                                        const product_shape& shape,
                                                        const digit_list& source_lanes = {}) {
    const digit_map atoms[2] = {atom.a, atom.b};
    const index_t atom_lengths[2] = {atom.m, atom.n};
    product_plan plan{};

    const index_t k_lanes = atoms[0].lanes.along(1).size();
    const index_t run = greatest_common_divisor(shape.operand_run, shape.k / k_lanes);
    const digit_list lane_k = lane_k_order(atoms[0].lanes, source_lanes, run);
    plan.chunk_k = max(atom.k, run * k_lanes);
    index_t lane_strides = 0;
    for (const digit& each : lane_k) {
        plan.chunk_k = max(plan.chunk_k, 2 * each.stride);
        lane_strides |= each.stride;
    }
    plan.steps = plan.chunk_k / atom.k;

    digit repeat[2], warp[2];
    for (index_t side = 0; side < 2; ++side) {
        const index_t warp_length = shape.lengths[side] / shape.warps[side];
        plan.repeats[side] = warp_length / atom_lengths[side];
        repeat[side] = {side, plan.repeats[side], atom_lengths[side]};
        warp[side] = {side, shape.warps[side], warp_length};
    }
    if (shape.interleaves_warps) {
        warp[0].stride = atom.m;
        repeat[0].stride = atom.m * shape.warps[0];
    }
    plan.c = atom.c;
    const index_t run_dim = plan.c.slots.items[0].dim;
    plan.c.slots.push(repeat[1]).push(repeat[0]);
    plan.c.warps = make_digits(warp[1], warp[0]);

    for (index_t side = 0; side < 2; ++side) {
        const index_t row_run = greatest_common_divisor(shape.row_runs[side], plan.repeats[side]);
        digit_list order;
        if (row_run > 1)
            order = repeats_first(plan.c, side, atom_lengths[side], row_run);
        else if (side == run_dim && shape.result_run > plan.c.run_length(side))
            order = run_order(plan.c, side, shape.result_run);

        digit_map& map = plan.chunk[side];
        index_t stride = 1, lane_digit = 0;
        const auto next_slot_k = [&] {
            while (lane_strides & stride) stride *= 2;
            stride *= 2;
            return digit{1, 2, stride / 2};
        };
        for (const digit& each : atoms[side].slots.split())
            map.slots.push(each.dim == 1 ? next_slot_k() : each);
        for (index_t step = 1; step < plan.steps; step *= 2) map.slots.push(next_slot_k());
        map.slots.push({0, repeat[side].length, repeat[side].stride});
        for (const digit& each : atoms[side].lanes.split())
            map.lanes.push(each.dim == 1 ? lane_k.items[lane_digit++] : each);
        for (const digit& each : plan.c.warps)
            map.warps.push({each.dim == side ? 0 : replicated, each.length, each.stride});
        if (order.count > 0) {
            plan.c.slots = relabelled(plan.c.slots, side, order);
            plan.c.lanes = relabelled(plan.c.lanes, side, order);
            map.slots = relabelled(map.slots, 0, order);
            map.lanes = relabelled(map.lanes, 0, order);
        }
        map = map.merged();
        plan.whole[side] = map;
        plan.whole[side].slots.push({1, shape.k / plan.chunk_k, plan.chunk_k});
    }
    return plan;
}

/// One chunk of a planned product.
template <class Atom, index_t RepeatsM, index_t RepeatsN, index_t Steps, class Sum, class A,
          class B>
CK_TILE_DEVICE void multiply_chunk(Sum* c, const A* a, const B* b) {
    constexpr index_t a_slots = Atom::a().slots.size(), b_slots = Atom::b().slots.size();
    constexpr index_t c_slots = Atom::c().slots.size();
    CK_TILE_UNROLL
    for (index_t step = 0; step < Steps; ++step) {
        CK_TILE_UNROLL
        for (index_t n = 0; n < RepeatsN; ++n) {
            CK_TILE_UNROLL
            for (index_t m = 0; m < RepeatsM; ++m)
                Atom::run(c + (m * RepeatsN + n) * c_slots, a + (m * Steps + step) * a_slots,
                          b + (n * Steps + step) * b_slots);
        }
    }
}

/// The atom whose lanes hold results along N if `TransposeC`, else along M. mma.sync's own layout
/// is the first kind, and every other atom's the second.
template <target Target, class A, class B, index_t Size, index_t K, mma_form Form, bool TransposeC>
struct oriented_atom {
    using plain = mma_atom<Target, A, B, Size, K, Form>;
    CK_TILE_HOST_DEVICE static constexpr bool runs_along_n() {
        if constexpr (std::is_same_v<plain, no_atom>)
            return false;
        else
            return plain::c().slots.items[0].dim == 1;
    }
    using type = mma_atom<Target, A, B, Size, K, Form, runs_along_n() != TransposeC>;
};

/// Refuses a missing atom with the list of what the target has.
template <target Target, bool Exists>
struct require_warp_gemm {
    static constexpr matrix_unit unit = traits_of(Target).matrix;
    static_assert(
        Exists || unit != matrix_unit::mfma,
        "ck_tile: unsupported warp GEMM. This target has MFMA 16x16xK and 32x32x(K/2), K "
        "a multiple of: 4 for fp32, 8 for tf32, 16 for fp16 and bf16, 32 for int8 and the "
        "fp8 and bf8 pairings");
    static_assert(Exists || unit != matrix_unit::wmma,
                  "ck_tile: unsupported warp GEMM. This target has 16x16xK: WMMA with K a multiple "
                  "of 16 for fp16, bf16, int8 and the fp8 and bf8 pairings; FMA for fp32 and tf32");
    static_assert(
        Exists || unit != matrix_unit::none,
        "ck_tile: unsupported warp GEMM. This target has 16x16xK on FMA and dot products, "
        "K whole 32-bit words, for fp32, tf32, fp16, bf16, int8, fp8 and bf8");
    static_assert(
        Exists || unit != matrix_unit::wgmma,
        "ck_tile: unsupported warp GEMM. This target has 16x16xK: mma.sync with K a "
        "multiple of 8 for tf32, 16 for fp16 and bf16, 32 for int8, fp8 and bf8; FMA for fp32");
    static constexpr bool value = Exists;
};

/// Takes the place of a missing atom, so that the error above is not followed by others.
template <index_t WarpSize>
struct stand_in_atom : fma_atom<WarpSize, float, float, false> {
    CK_TILE_DEVICE static void run(const void*, const void*, const void*) {}
};

template <target Target, class Atom>
using usable_atom =
    std::conditional_t<std::is_same_v<Atom, no_atom>, stand_in_atom<get_warp_size<Target>()>, Atom>;

} // namespace ck_tile::detail
