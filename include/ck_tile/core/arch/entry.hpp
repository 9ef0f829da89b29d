// The one __global__ function, which runs a kernel functor.
#pragma once

#include "ck_tile/core/arch/thread.hpp"
#include "ck_tile/core/container/number.hpp"

namespace ck_tile {

#if defined(__HIP_DEVICE_COMPILE__)
namespace detail {
template <class T>
CK_TILE_DEVICE void hold_in_scalar_registers(T value) {
    if constexpr (std::is_scalar_v<T>)
        asm volatile("" ::"s"(value));
    else
        map_words(value, [](std::uint32_t word) { return hold_in_scalar_registers(word), word; });
}
} // namespace detail
#endif

/// A kernel's first argument, read from where the launch put it. On AMD its members are then loaded
/// where they are used; otherwise all are loaded on entry, and a large one spills scalar registers.
template <class T>
CK_TILE_DEVICE const T& first_argument_in_place([[maybe_unused]] const T& first) {
// The builtin gives null in a function that is not inlined into its kernel; see CK_TILE_INLINE.
#if defined(__HIP_DEVICE_COMPILE__) && defined(__OPTIMIZE__)
    return *(const T*)__builtin_amdgcn_kernarg_segment_ptr();
#else
    return first; // NOLINT(bugprone-return-const-ref-from-parameter): a kernel argument
#endif
}

/// The same for a new phase of a kernel. What it reads is loaded again, so that nothing waits in
/// scalar registers since an earlier phase. A spill of such members leaves unused scratch behind.
template <class T>
CK_TILE_DEVICE const T& first_argument_anew([[maybe_unused]] const T& first) {
#if defined(__HIP_DEVICE_COMPILE__) && defined(__OPTIMIZE__)
    const auto* address = __builtin_amdgcn_kernarg_segment_ptr();
    asm volatile("" : "+s"(address));
    return *(const T*)address;
#else
    return first; // NOLINT(bugprone-return-const-ref-from-parameter): a kernel argument
#endif
}

/// `first_argument_in_place` for the argument that follows those of the types `Before`.
template <class... Before, class T>
CK_TILE_DEVICE const T& later_argument_in_place(const T& argument) {
#if defined(__HIP_DEVICE_COMPILE__) && defined(__OPTIMIZE__)
    if constexpr (!std::is_empty_v<T>) {
        std::size_t end = 0;
        ((end = integer_least_multiple(end, alignof(Before)) + sizeof(Before)), ...);
        return *(const T*)((const char*)__builtin_amdgcn_kernarg_segment_ptr() +
                           integer_least_multiple(end, alignof(T)));
    }
#endif
    return argument; // NOLINT(bugprone-return-const-ref-from-parameter): a kernel argument
}

/// Loads some members of a kernel's arguments in place, with one wait for all. On AMD each
/// would otherwise be loaded, and waited for, in the branch that first uses it.
template <class... Members>
CK_TILE_DEVICE void read_arguments_here([[maybe_unused]] Members... members) {
#if defined(__HIP_DEVICE_COMPILE__) && defined(__OPTIMIZE__)
    (detail::hold_in_scalar_registers(members), ...);
#endif
}

/// On sm_90a, a kernel that declares `kWaitsOnDevice` or `kWaitsItself` may start while the one
/// before it runs. This waits for that one's end, and for all that it wrote. The former kind waits
/// on entry. In the latter, some thread must call this, or later kernels could overtake both.
CK_TILE_DEVICE void wait_for_previous_kernel() {
#if defined(__CUDA_ARCH__)
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Such a kernel starts when every block of the one before it has called this, or ended.
CK_TILE_DEVICE void let_next_kernel_start() {
#if defined(__CUDA_ARCH__)
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

namespace detail {

/// A kernel that names its `kTarget` exists in that target's code alone; elsewhere it is a stub.
template <class Kernel>
CK_TILE_HOST_DEVICE constexpr bool is_built_in_this_pass() {
    if constexpr (requires { Kernel::kTarget; })
        return is_device_pass && Kernel::kTarget == compiling_target;
    else
        return is_device_pass;
}

/// Asked of the types alone. If a `requires` names the kernel's own parameters, nvcc can copy them
/// to the stack, where the copy engine cannot read a tensor map.
template <class Kernel, class... Arguments>
concept takes_constants = requires(const Arguments&... given) { Kernel{}(given...); };

/// Calls a functor that may change its arguments.
template <class Kernel, class... Arguments>
CK_TILE_DEVICE void call_with_copies(Arguments... copies) {
    Kernel{}(copies...);
}

#if defined(__HIP__)
/// HIP's second launch bound counts warps per SIMD, of which a compute unit has four.
constexpr index_t resident_bound(index_t threads, index_t blocks) {
    return (blocks * threads + 4 * get_warp_size<compiling_target>() - 1) /
           (4 * get_warp_size<compiling_target>());
}
#define CK_TILE_ENTRY_BOUNDS __launch_bounds__(MaxThreads, resident_bound(MaxThreads, MinBlocks))
#define CK_TILE_ENTRY_ARGUMENT const
#else
// Without a bound on blocks `setmaxnreg` is ignored, and without __grid_constant__ tensor maps are
// copied to the stack.
#define CK_TILE_ENTRY_BOUNDS __launch_bounds__(MaxThreads, MinBlocks)
#define CK_TILE_ENTRY_ARGUMENT const __grid_constant__
#endif

template <index_t MaxThreads, index_t MinBlocks, class Kernel, class... Arguments>
__global__ void
    CK_TILE_ENTRY_BOUNDS entry([[maybe_unused]] CK_TILE_ENTRY_ARGUMENT Arguments... arguments) {
    if constexpr (is_built_in_this_pass<Kernel>()) {
        if constexpr (requires { Kernel::kWaitsOnDevice; }) wait_for_previous_kernel();
        if constexpr (takes_constants<Kernel, Arguments...>)
            Kernel{}(arguments...);
        else
            call_with_copies<Kernel>(arguments...);
    } else {
        trap();
    }
}

#undef CK_TILE_ENTRY_BOUNDS
#undef CK_TILE_ENTRY_ARGUMENT

} // namespace detail
} // namespace ck_tile
