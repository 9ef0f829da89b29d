// Atomic updates of memory that return nothing. Each is one instruction where the target has it,
// and otherwise a compare-and-swap loop. They are relaxed, and atomic across the device.
#pragma once

#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/arch/memory.hpp"

namespace ck_tile {

/// What `update_tile` does with each element. `add` is a plain read, add and write.
enum class memory_operation_enum { set, atomic_add, atomic_max, add };

/// Whether `Target` adds to `T` in global memory with one instruction; for 16-bit floats, to an
/// aligned pair. On AMD such an instruction needs ordinary device memory, not mapped host memory.
template <class T, target Target = compiling_target>
inline constexpr bool has_atomic_add_v =
    std::is_integral_v<T>       ? sizeof(T) >= 4
    : std::is_same_v<T, float>  ? traits_of(Target).atomic_add.fp32
    : std::is_same_v<T, half_t> ? traits_of(Target).atomic_add.fp16
    : std::is_same_v<T, bf16_t> ? traits_of(Target).atomic_add.bf16
                                : std::is_same_v<T, double> && traits_of(Target).atomic_add.fp64;

namespace detail {

template <memory_operation_enum Operation, class T>
CK_TILE_DEVICE T updated(T old, T value) {
    using wide = std::conditional_t<is_small_float<T>, float, T>;
    const auto left = type_convert<wide>(old), right = type_convert<wide>(value);
    if constexpr (Operation == memory_operation_enum::atomic_max)
        return left < right ? value : old;
    else
        return type_convert<T>(left + right);
}

/// Updates `Count` elements within one word by compare-and-swap. A lone 16 or 8-bit element
/// rewrites the rest of its aligned word unchanged.
template <memory_operation_enum Operation, index_t Count, class T>
CK_TILE_DEVICE void update_by_swapping(T* pointer, const T* values) {
    using word = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
    constexpr index_t bytes = Count * sizeof(T);
    constexpr word mask = ~word{} >> 8 * (sizeof(word) - bytes);
    const auto skipped = reinterpret_cast<std::uintptr_t>(pointer) & (sizeof(word) - bytes);
    word* const target = reinterpret_cast<word*>(reinterpret_cast<char*>(pointer) - skipped);
    const index_t shift = 8 * static_cast<index_t>(skipped);
    // The first swap guesses zero, and so doubles as the read.
    for (word seen = 0;;) {
        word part = seen >> shift;
        T elements[Count];
        __builtin_memcpy(static_cast<void*>(elements), &part, bytes);
        CK_TILE_UNROLL
        for (index_t i = 0; i < Count; ++i)
            elements[i] = updated<Operation>(elements[i], values[i]);
        __builtin_memcpy(&part, elements, bytes);
        const word found =
            atomicCAS(target, seen, (seen & ~(mask << shift)) | (part & mask) << shift);
        if (found == seen) return;
        seen = found;
    }
}

#if defined(__HIP_DEVICE_COMPILE__)

using half_pair = _Float16 __attribute__((ext_vector_type(2)));
using bf16_pair = __bf16 __attribute__((ext_vector_type(2)));
using short_pair = short __attribute__((ext_vector_type(2)));

// clang 19 has these instructions but no builtins for them.
__attribute__((device)) float buffer_add(float, __amdgpu_buffer_rsrc_t, int, int,
                                         int) __asm("llvm.amdgcn.raw.ptr.buffer.atomic.fadd.f32");
__attribute__((device)) half_pair
buffer_add(half_pair, __amdgpu_buffer_rsrc_t, int, int,
           int) __asm("llvm.amdgcn.raw.ptr.buffer.atomic.fadd.v2f16");
__attribute__((device)) bf16_pair
buffer_add(bf16_pair, __amdgpu_buffer_rsrc_t, int, int,
           int) __asm("llvm.amdgcn.raw.ptr.buffer.atomic.fadd.v2bf16");
__attribute__((device)) int buffer_add(int, __amdgpu_buffer_rsrc_t, int, int,
                                       int) __asm("llvm.amdgcn.raw.ptr.buffer.atomic.add.i32");

inline constexpr int device_scope_policy = traits_of(compiling_target).device_scope_policy;

/// Adds one word of floats.
template <address_space_enum Space, class T>
CK_TILE_DEVICE void add_float_word(T* pointer, const T* values) {
    // NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define CK_TILE_AT(space, Word)                                                                    \
    (__attribute__((address_space(space))) Word*)pointer, pack<Word>(values)
    // NOLINTEND(bugprone-macro-parentheses)
    constexpr bool in_lds = Space == address_space_enum::lds;
    // The packed LDS adds came with the global one for bf16.
    if constexpr (in_lds ? sizeof(T) == 2 && !has_atomic_add_v<bf16_t> : !has_atomic_add_v<T>)
        update_by_swapping<memory_operation_enum::atomic_add, 4 / sizeof(T)>(pointer, values);
    else if constexpr (in_lds && std::is_same_v<T, float>)
        __hip_atomic_fetch_add(pointer, *values, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    else if constexpr (in_lds && std::is_same_v<T, half_t>)
        __builtin_amdgcn_ds_atomic_fadd_v2f16(CK_TILE_AT(3, half_pair));
    else if constexpr (in_lds)
        __builtin_amdgcn_ds_atomic_fadd_v2bf16(CK_TILE_AT(3, short_pair));
#if defined(__GFX12__) && __clang_major__ < 20
    // clang 19 gives the builtins below the scope of one compute unit.
#define CK_TILE_ADD(name)                                                                          \
    asm volatile(name " %0, %1, off scope:SCOPE_DEV" ::"v"(pointer), "v"(pack<int>(values))        \
                 : "memory")
    else if constexpr (std::is_same_v<T, float>)
        CK_TILE_ADD("global_atomic_add_f32");
    else if constexpr (std::is_same_v<T, half_t>)
        CK_TILE_ADD("global_atomic_pk_add_f16");
    else if constexpr (std::is_same_v<T, bf16_t>)
        CK_TILE_ADD("global_atomic_pk_add_bf16");
#undef CK_TILE_ADD
#endif
    else if constexpr (std::is_same_v<T, float>)
        __builtin_amdgcn_global_atomic_fadd_f32(CK_TILE_AT(1, float));
    else if constexpr (std::is_same_v<T, half_t>)
        __builtin_amdgcn_global_atomic_fadd_v2f16(CK_TILE_AT(1, half_pair));
    else
        __builtin_amdgcn_global_atomic_fadd_v2bf16(CK_TILE_AT(1, short_pair));
#undef CK_TILE_AT
}

template <address_space_enum Space, index_t Count, class T>
CK_TILE_DEVICE void add_floats(T* pointer, const T* values) {
    if constexpr (Count * sizeof(T) < 4) {
        update_by_swapping<memory_operation_enum::atomic_add, 1>(pointer, values);
    } else if constexpr (Space != address_space_enum::generic) {
        CK_TILE_UNROLL
        for (index_t i = 0; i < Count; i += 4 / sizeof(T))
            add_float_word<Space>(pointer + i, values + i);
    } else if (__builtin_amdgcn_is_shared(pointer)) {
        add_floats<address_space_enum::lds, Count>(pointer, values);
    } else {
        add_floats<address_space_enum::global, Count>(pointer, values);
    }
}

#elif defined(__CUDA_ARCH__)

template <address_space_enum Space, index_t Count, class T>
CK_TILE_DEVICE void add_floats(T* pointer, const T* values) {
    constexpr index_t bytes = Count * sizeof(T);
    const auto x = pack<bits<bytes>>(values);
#define CK_TILE_RED(space, vector, pair, operands, ...)                                            \
    {                                                                                              \
        if constexpr (std::is_same_v<T, float>)                                                    \
            asm volatile("red" space ".add" vector ".f32 [%0], " operands ";" ::__VA_ARGS__        \
                         : "memory");                                                              \
        else if constexpr (std::is_same_v<T, half_t>)                                              \
            asm volatile("red" space ".add.noftz" vector ".f16" pair " [%0], " operands            \
                         ";" ::__VA_ARGS__                                                         \
                         : "memory");                                                              \
        else                                                                                       \
            asm volatile("red" space ".add.noftz" vector ".bf16" pair " [%0], " operands           \
                         ";" ::__VA_ARGS__                                                         \
                         : "memory");                                                              \
    }
    // The vector forms exist for global memory alone.
    // clang-format off
    if constexpr (bytes == 2)
        CK_TILE_RED("", "", "", "%1", "l"(pointer), "h"(x))
    else if constexpr (bytes == 4 && Space == address_space_enum::global)
        CK_TILE_RED(".global", "", "x2", "%1", "l"(__cvta_generic_to_global(pointer)), "r"(x))
    else if constexpr (bytes == 4)
        CK_TILE_RED("", "", "x2", "%1", "l"(pointer), "r"(x))
    else if constexpr (Space != address_space_enum::global) {
        add_floats<Space, Count / 2>(pointer, values);
        add_floats<Space, Count / 2>(pointer + Count / 2, values + Count / 2);
    } else if constexpr (bytes == 8)
        CK_TILE_RED(".global", ".v2", "x2", "{%1,%2}", "l"(__cvta_generic_to_global(pointer)),
                    "r"(x.x), "r"(x.y))
    else
        CK_TILE_RED(".global", ".v4", "x2", "{%1,%2,%3,%4}", "l"(__cvta_generic_to_global(pointer)),
                    "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w))
    // clang-format on
#undef CK_TILE_RED
}

#else

template <address_space_enum Space, index_t Count, class T>
CK_TILE_DEVICE void add_floats(T* /*pointer*/, const T* /*values*/) {}

#endif

/// Updates the `Bytes` of elements at `pointer`, which is aligned to `Bytes`.
template <memory_operation_enum Operation, address_space_enum Space, index_t Bytes, class T>
CK_TILE_DEVICE void update_bits(T* pointer, bits<Bytes> packed) {
    using enum memory_operation_enum;
    constexpr index_t count = Bytes / sizeof(T);
    T values[count];
    unpack(values, packed);
    if constexpr (Operation == set) {
        store_bits<Bytes, Space>(pointer, packed);
    } else if constexpr (Operation == add) {
        T old[count];
        unpack(old, load_bits<Bytes, Space>(pointer));
        CK_TILE_UNROLL
        for (index_t i = 0; i < count; ++i) old[i] = updated<add>(old[i], values[i]);
        store_bits<Bytes, Space>(pointer, pack<bits<Bytes>>(old));
    } else if constexpr (Operation == atomic_add &&
                         (std::is_same_v<T, float> || (is_small_float<T> && sizeof(T) == 2))) {
        add_floats<Space, count>(pointer, values);
    } else {
        constexpr index_t step = min<index_t>(count, max<index_t>(4 / sizeof(T), 1));
        CK_TILE_UNROLL
        for (index_t i = 0; i < count; i += step) {
            if constexpr (std::is_integral_v<T> && sizeof(T) == 4 && Operation == atomic_max)
                atomicMax(pointer + i, values[i]);
            else if constexpr (std::is_integral_v<T> && sizeof(T) == 4)
                atomicAdd(pointer + i, values[i]);
            else if constexpr (std::is_integral_v<T> && sizeof(T) == 8 && Operation == atomic_add)
                atomicAdd(reinterpret_cast<unsigned long long*>(pointer + i),
                          static_cast<unsigned long long>(values[i]));
            else if constexpr (has_atomic_add_v<T> && Operation == atomic_add)
                atomicAdd(pointer + i, values[i]);
            else
                update_by_swapping<Operation, step>(pointer + i, values + i);
        }
    }
}

/// The same through a buffer, whose range check saves a branch where the instruction has that form.
template <memory_operation_enum Operation, class T, index_t Bytes>
CK_TILE_DEVICE void update_bits(const global_buffer& buffer, std::uint32_t offset,
                                bits<Bytes> packed) {
#if defined(__HIP_DEVICE_COMPILE__)
    if constexpr (Operation == memory_operation_enum::atomic_add && has_atomic_add_v<T> &&
                  Bytes >= 4 && sizeof(T) <= 4 &&
                  (!std::is_same_v<T, bf16_t> ||
                   traits_of(compiling_target).atomic_add.bf16_in_buffer)) {
        using word =
            std::conditional_t<sizeof(T) == 2,
                               std::conditional_t<std::is_same_v<T, half_t>, half_pair, bf16_pair>,
                               std::conditional_t<std::is_integral_v<T>, int, float>>;
        word words[Bytes / 4];
        unpack(words, packed);
        CK_TILE_UNROLL
        for (index_t i = 0; i < Bytes / 4; ++i)
            buffer_add(words[i], buffer.resource(), static_cast<int>(offset + 4 * i), 0,
                       device_scope_policy);
        return;
    }
#endif
    if (offset < global_buffer::outside)
        update_bits<Operation, address_space_enum::global, Bytes>(
            reinterpret_cast<T*>(buffer.base() + offset), packed);
}

} // namespace detail
} // namespace ck_tile
