// Chooses the warp-level atom for a target, a pair of types and a shape.
#pragma once

#include "ck_tile/core/arch/amd/mfma.hpp"
#include "ck_tile/core/arch/amd/wmma.hpp"
#include "ck_tile/core/arch/fma_atom.hpp"
#include "ck_tile/core/arch/nvidia/mma_sync.hpp"
#include "ck_tile/core/arch/widen.hpp"

namespace ck_tile::detail {

/// The longest K of a `size`-row matrix instruction that divides `multiple`, or 0 if there is none.
template <target Target, class A, class B>
CK_TILE_HOST_DEVICE constexpr index_t instruction_depth(index_t size, index_t multiple) {
    switch (traits_of(Target).matrix) {
    case matrix_unit::mfma: return mfma_depth<Target, A, B>(size, multiple);
    case matrix_unit::wmma: return wmma_depth<Target, A, B>(size, multiple);
    case matrix_unit::wgmma: return mma_sync_depth<A, B>(size, multiple);
    default: return 0;
    }
}

template <target Target, class A, class B>
inline constexpr bool has_matrix_instruction = instruction_depth<Target, A, B>(16, 128) != 0;

/// The 16-bit type to which a pair of 8-bit floats is widened. gfx90a's matrix unit flushes fp16
/// subnormals, which e5m2 reaches; bf16 holds every fp8, but takes more instructions to make.
template <target Target, class A, class B>
using widened_t =
    std::conditional_t<traits_of(Target).matrix_flushes_subnormals && (is_e5m2<A> || is_e5m2<B>),
                       bf16_t, half_t>;

/// Runs an atom of the type `Wide` on operands that convert to it exactly: tf32 as fp32, and an fp8
/// format that the target lacks as a 16-bit float.
template <class Atom, class Wide, class A, class B>
struct widening_atom : Atom {
    template <class T, index_t Count>
    CK_TILE_DEVICE static void widen(Wide (&wide)[Count], const storage_t<T>* narrow) {
        if constexpr (std::is_same_v<T, tf32_t>) {
            CK_TILE_UNROLL
            for (index_t i = 0; i < Count; ++i) wide[i] = truncate_to_tf32(narrow[i]);
        } else {
            widen_elements(wide, narrow);
        }
    }

    CK_TILE_DEVICE static void run(float* c, const storage_t<A>* a, const storage_t<B>* b) {
        constexpr index_t a_slots = Atom::a().slots.size(), b_slots = Atom::b().slots.size();
        Wide x[a_slots], y[b_slots];
        widen<A>(x, a);
        widen<B>(y, b);
        Atom::run(c, x, y);
    }
};

/// fp32 on a tf32 atom: each operand is a rounded head plus a tail, and tail times tail is dropped.
template <class Atom, class IsSwapped>
struct split_tf32_atom : Atom {
    template <index_t Count>
    CK_TILE_DEVICE static void split(float (&head)[Count], float (&tail)[Count], const float* x) {
        CK_TILE_UNROLL
        for (index_t i = 0; i < Count; ++i) {
            head[i] = truncate_to_tf32(bit_cast<float>(bit_cast<uint32_t>(x[i]) + 0x1000));
            tail[i] = x[i] - head[i];
        }
    }

    CK_TILE_DEVICE static void run(float* c, const float* a, const float* b) {
        constexpr index_t a_slots = Atom::a().slots.size(), b_slots = Atom::b().slots.size();
        float a_head[a_slots], a_tail[a_slots], b_head[b_slots], b_tail[b_slots];
        split(a_head, a_tail, a);
        split(b_head, b_tail, b);
        // The instruction truncates its sum. Over a long K that would pull `c` toward zero.
        constexpr index_t c_slots = Atom::c().slots.size();
        float product[c_slots] = {};
        if constexpr (IsSwapped::value) Atom::run(product, a_head, b_tail);
        Atom::run(product, a_tail, b_head);
        if constexpr (!IsSwapped::value) Atom::run(product, a_head, b_tail);
        Atom::run(product, a_head, b_head);
        CK_TILE_UNROLL
        for (index_t i = 0; i < c_slots; ++i) c[i] += product[i];
    }
};

/// The atom with its operands exchanged, which transposes the layout of its result.
template <class Atom>
struct swapped_atom {
    static constexpr index_t m = Atom::n, n = Atom::m, k = Atom::k;

    CK_TILE_HOST_DEVICE static constexpr digit_map a() { return Atom::b(); }
    CK_TILE_HOST_DEVICE static constexpr digit_map b() { return Atom::a(); }
    CK_TILE_HOST_DEVICE static constexpr digit_map c() { return Atom::c().transposed(); }

    template <class Sum, class A, class B>
    CK_TILE_DEVICE static void run(Sum* c, const A* a, const B* b) {
        Atom::run(c, b, a);
    }
};

/// Stands for an atom that does not exist.
struct no_atom {};

template <class Atom, template <class...> class Wrapper, class... Arguments>
using wrapped_atom =
    std::conditional_t<std::is_same_v<Atom, no_atom>, no_atom, Wrapper<Atom, Arguments...>>;

template <target Target, class A, class B, index_t Size, index_t Multiple, mma_form Form>
CK_TILE_HOST_DEVICE constexpr auto choose_atom() {
    constexpr target_traits traits = traits_of(Target);
    constexpr bool matrix = Form == mma_form::automatic && has_matrix_instruction<Target, A, B>;
    constexpr index_t depth = instruction_depth<Target, A, B>(Size, Multiple);
    if constexpr (Form == mma_form::split_tf32 || Form == mma_form::split_tf32_swapped) {
        using tf32_atom =
            decltype(choose_atom<Target, tf32_t, tf32_t, Size, Multiple, mma_form::automatic>());
        if constexpr (both<A, B, float> && traits.has_tf32)
            return wrapped_atom<tf32_atom, split_tf32_atom,
                                bool_constant<Form == mma_form::split_tf32_swapped>>{};
        else
            return no_atom{};
    } else if constexpr (matrix && depth == 0) {
        return no_atom{};
    } else if constexpr (matrix && traits.matrix == matrix_unit::mfma) {
        return mfma_atom<A, B, Size, depth>{};
    } else if constexpr (matrix && traits.matrix == matrix_unit::wmma) {
        return wmma_atom<Target, A, B>{};
    } else if constexpr (matrix) {
        return mma_sync_atom<A, B>{};
    } else if constexpr (both<A, B, tf32_t> || (is_8bit_float_v<A> && is_8bit_float_v<B>)) {
        using wide = std::conditional_t<both<A, B, tf32_t>, float, widened_t<Target, A, B>>;
        using wide_atom = decltype(choose_atom<Target, wide, wide, Size, Multiple, Form>());
        return wrapped_atom<wide_atom, widening_atom, wide, A, B>{};
    } else if constexpr ((both<A, B, float> || both<A, B, half_t> || both<A, B, bf16_t> ||
                          both<A, B, int8_t>) &&
                         Size == 16 && Multiple % fma_depth<A> == 0) {
        return fma_atom<traits.warp_size, A, B, Form == mma_form::fma_shuffle>{};
    } else {
        return no_atom{};
    }
}

/// The atom of `Size` rows with the longest K that divides `Multiple`, or `no_atom`.
template <target Target, class A, class B, index_t Size, index_t Multiple,
          mma_form Form = mma_form::automatic, bool Swapped = false>
using mma_atom = std::conditional_t<
    Swapped,
    wrapped_atom<decltype(choose_atom<Target, B, A, Size, Multiple, Form>()), swapped_atom>,
    decltype(choose_atom<Target, A, B, Size, Multiple, Form>())>;

} // namespace ck_tile::detail
