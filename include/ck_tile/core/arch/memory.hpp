// Memory instructions: through pointers, through range-checked buffers, and straight to LDS.
#pragma once

#include "ck_tile/core/arch/thread.hpp"
#include "ck_tile/core/container/number.hpp"

namespace ck_tile {

/// Where a view's memory is. `generic` may be either; the others reach faster instructions.
enum class address_space_enum { generic, global, lds };

/// Reads global memory that nothing changes while the kernel runs. On AMD, an address that all
/// lanes share makes it a scalar load, which does not queue behind the vector loads.
CK_TILE_DEVICE std::int32_t load_constant(const std::int32_t* pointer) {
#if defined(__HIP_DEVICE_COMPILE__)
    return *(const __attribute__((address_space(4))) std::int32_t*)pointer;
#elif defined(__CUDA_ARCH__)
    return __ldg(pointer);
#else
    return *pointer;
#endif
}

namespace detail {

/// The registers that an access of `Bytes` moves.
template <index_t Bytes>
struct bits_for {
#if defined(__HIP__)
    using type = std::uint32_t __attribute__((ext_vector_type(Bytes / 4)));
#else
    using type = std::conditional_t<Bytes == 8, uint2, uint4>;
#endif
};
template <>
struct bits_for<1> {
    using type = std::uint8_t;
};
template <>
struct bits_for<2> {
    using type = std::uint16_t;
};
template <>
struct bits_for<4> {
    using type = std::uint32_t;
};
template <index_t Bytes>
using bits = typename bits_for<Bytes>::type;

inline constexpr index_t widest_access_bytes = 16;

/// Consecutive registers as one operand.
template <class To, class T>
CK_TILE_DEVICE To pack(const T* elements) {
    To packed;
    __builtin_memcpy(&packed, elements, sizeof(To));
    return packed;
}

template <class T, class From>
CK_TILE_DEVICE void unpack(T* elements, From packed) {
    __builtin_memcpy(static_cast<void*>(elements), &packed, sizeof(From));
}

#if defined(__HIP_DEVICE_COMPILE__)
#define CK_TILE_IN_SPACE(number) __attribute__((address_space(number)))
#define CK_TILE_MAY_ALIAS __attribute__((may_alias))
#else
#define CK_TILE_IN_SPACE(number)
#define CK_TILE_MAY_ALIAS
#endif

/// A pointer's offset within LDS.
CK_TILE_DEVICE std::uint32_t lds_address(const void* pointer) {
#if defined(__HIP__)
    // It is the low half of the flat address. A cast between the spaces would test for null.
    return static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(pointer));
#else
    return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
#endif
}

/// The inverse.
CK_TILE_DEVICE char* lds_pointer(std::uint32_t address) {
#if defined(__HIP__)
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address has been swizzled
    return (char*)(__attribute__((address_space(3))) char*)std::uintptr_t{address};
#else
    return static_cast<char*>(__cvta_shared_to_generic(address));
#endif
}

/// `pointer` must be aligned to `Bytes`.
template <index_t Bytes, address_space_enum Space>
CK_TILE_DEVICE bits<Bytes> load_bits(const void* pointer) {
    using aliasing CK_TILE_MAY_ALIAS = bits<Bytes>;
    if constexpr (Space == address_space_enum::lds)
        return *(const CK_TILE_IN_SPACE(3) aliasing*)pointer;
    else if constexpr (Space == address_space_enum::global)
        return *(const CK_TILE_IN_SPACE(1) aliasing*)pointer;
    else
        return *static_cast<const aliasing*>(pointer);
}

template <index_t Bytes, address_space_enum Space>
CK_TILE_DEVICE void store_bits(void* pointer, bits<Bytes> value) {
    using aliasing CK_TILE_MAY_ALIAS = bits<Bytes>;
    if constexpr (Space == address_space_enum::lds) *(CK_TILE_IN_SPACE(3) aliasing*)pointer = value;
#if defined(__CUDA_ARCH__)
    // Behind a range check, nvcc splits a plain assignment into four stores of a word.
    else if constexpr (Space == address_space_enum::global && Bytes == 16)
        asm volatile(
            "st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(pointer)),
            "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w)
            : "memory");
#endif
    else if constexpr (Space == address_space_enum::global)
        *(CK_TILE_IN_SPACE(1) aliasing*)pointer = value;
    else
        *static_cast<aliasing*>(pointer) = value;
}

/// One transposing LDS read of 8 bytes, on a target that has it.
template <index_t ElementBytes>
CK_TILE_DEVICE bits<8> load_bits_transposed([[maybe_unused]] const void* pointer) {
#if defined(__gfx950__)
    using shorts = short __attribute__((ext_vector_type(4)));
    using ints = int __attribute__((ext_vector_type(2)));
    if constexpr (ElementBytes == 2)
        return bit_cast<bits<8>>(
            __builtin_amdgcn_ds_read_tr16_b64_v4i16((CK_TILE_IN_SPACE(3) shorts*)pointer));
    else
        return bit_cast<bits<8>>(
            __builtin_amdgcn_ds_read_tr8_b64_v2i32((CK_TILE_IN_SPACE(3) ints*)pointer));
#else
    trap();
    return {};
#endif
}

#undef CK_TILE_IN_SPACE

/// sm_90a's async copy, for which each lane names both addresses. It counts once in `s_waitcnt`'s
/// vmcnt. Unless `inside` it reads nothing and writes zeros; unless `wanted` it writes nothing.
/// With `WholeLine`, a copy of 16 bytes brings all 128 around them into the L2 cache.
template <index_t Bytes, bool WholeLine = false>
CK_TILE_DEVICE void copy_to_lds([[maybe_unused]] std::uint32_t to,
                                [[maybe_unused]] const void* from, [[maybe_unused]] bool inside,
                                [[maybe_unused]] bool wanted = true) {
#if defined(__CUDA_ARCH__)
    if (wanted) {
        if constexpr (Bytes == 16 && WholeLine)
            asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to),
                         "l"(from), "r"(inside ? 16 : 0)
                         : "memory");
        else if constexpr (Bytes == 16)
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                         "r"(inside ? 16 : 0)
                         : "memory");
        else
            asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(to), "l"(from),
                         "r"(inside ? Bytes : 0), "n"(Bytes)
                         : "memory");
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}
#undef CK_TILE_MAY_ALIAS

/// The 2 GiB of global memory after a base address, reached by 32-bit byte offsets. A load at
/// `outside` gives zeros and a store there is dropped. Validity lives wholly in the offset: the
/// targets disagree on whether their range check counts the scalar offset or part of a dword.
class global_buffer {
public:
    static constexpr std::uint32_t outside = 0x80000000U;

    /// Fast only if both are the same in all lanes. Unless it `exists`, every offset is outside.
    CK_TILE_DEVICE explicit global_buffer(const void* base, bool exists = true)
        : base_(static_cast<char*>(const_cast<void*>(base))), size_(exists ? outside : 0) {}

    template <index_t Bytes>
    CK_TILE_DEVICE bits<Bytes> load(std::uint32_t offset) const {
#if defined(__HIP_DEVICE_COMPILE__)
        const auto at = static_cast<int>(offset);
        if constexpr (Bytes == 1)
            return __builtin_amdgcn_raw_buffer_load_b8(resource(), at, 0, 0);
        else if constexpr (Bytes == 2)
            return __builtin_amdgcn_raw_buffer_load_b16(resource(), at, 0, 0);
        else if constexpr (Bytes == 4)
            return __builtin_amdgcn_raw_buffer_load_b32(resource(), at, 0, 0);
        else if constexpr (Bytes == 8)
            return __builtin_amdgcn_raw_buffer_load_b64(resource(), at, 0, 0);
        else
            return __builtin_amdgcn_raw_buffer_load_b128(resource(), at, 0, 0);
#else
        return offset < size_ ? load_bits<Bytes, address_space_enum::global>(base_ + offset)
                              : bits<Bytes>{};
#endif
    }

    template <index_t Bytes>
    CK_TILE_DEVICE void store(std::uint32_t offset, bits<Bytes> value) const {
#if defined(__HIP_DEVICE_COMPILE__)
        const auto at = static_cast<int>(offset);
        if constexpr (Bytes == 1)
            __builtin_amdgcn_raw_buffer_store_b8(value, resource(), at, 0, 0);
        else if constexpr (Bytes == 2)
            __builtin_amdgcn_raw_buffer_store_b16(value, resource(), at, 0, 0);
        else if constexpr (Bytes == 4)
            __builtin_amdgcn_raw_buffer_store_b32(value, resource(), at, 0, 0);
        else if constexpr (Bytes == 8)
            __builtin_amdgcn_raw_buffer_store_b64(value, resource(), at, 0, 0);
        else
            __builtin_amdgcn_raw_buffer_store_b128(value, resource(), at, 0, 0);
#else
        if (offset < size_) store_bits<Bytes, address_space_enum::global>(base_ + offset, value);
#endif
    }

    /// Starts `Count` copies of `Bytes` a lane, each of which counts once in `s_waitcnt`'s vmcnt.
    /// Copy `i` reads at `offsets[i]`, plus `direct_load_skew<Bytes>(i)`, and the warp's lanes
    /// write side by side, copy after copy, from `skip_bytes` after `lds`. `lds` and the base must
    /// be warp-uniform. On AMD a copy of one byte writes a word.
    template <index_t Bytes, index_t Count>
    CK_TILE_DEVICE void load_to_lds([[maybe_unused]] const std::uint32_t* offsets,
                                    [[maybe_unused]] void* lds,
                                    [[maybe_unused]] std::uint32_t skip_bytes = 0) const {
#if defined(__HIP_DEVICE_COMPILE__)
        const auto address = reinterpret_cast<std::uint64_t>(base_);
        const bits<16> descriptor = amd_wave_read_first_lane(
            bits<16>{static_cast<std::uint32_t>(address), static_cast<std::uint32_t>(address >> 32),
                     size_, format});
        const std::uint32_t destination = amd_wave_read_first_lane(lds_address(lds) + skip_bytes);
        static_for<0, Count>{}([&](auto i) {
            constexpr index_t skew = direct_load_skew<Bytes>(decltype(i)::value);
            issue_direct_load<Bytes, skew>(
                offsets[i], descriptor, destination + i * max(Bytes, 4) * get_warp_size() - skew);
        });
#elif defined(__CUDA_ARCH__)
        const std::uint32_t destination = lds_address(lds) + skip_bytes + get_lane_id() * Bytes;
        CK_TILE_UNROLL
        for (index_t i = 0; i < Count; ++i) {
            const bool inside = offsets[i] < size_;
            copy_to_lds<Bytes>(destination + i * Bytes * get_warp_size(),
                               base_ + (inside ? offsets[i] : 0), inside);
        }
#endif
    }

    /// On AMD several copies share one LDS base register and step by the instruction's immediate,
    /// which moves the global address too. The caller takes it off its offsets, having left
    /// `direct_load_margin` bytes before the first element.
    template <index_t Bytes>
    CK_TILE_HOST_DEVICE static constexpr index_t direct_load_skew(index_t copy) {
        return copy * max(Bytes, 4) * get_warp_size<compiling_target>() %
               max(+direct_load_margin, 1);
    }
    static constexpr index_t direct_load_margin =
        traits_of(compiling_target).has_buffers() ? 4096 : 0;

    CK_TILE_DEVICE char* base() const { return base_; }
#if defined(__HIP_DEVICE_COMPILE__)
    CK_TILE_DEVICE __amdgpu_buffer_rsrc_t resource() const {
        return __builtin_amdgcn_make_buffer_rsrc(base_, 0, size_, format);
    }
#endif

private:
    static constexpr std::uint32_t format = traits_of(compiling_target).buffer_format;

#if defined(__HIP_DEVICE_COMPILE__)
    /// In assembly, because after the builtin the compiler drains these loads before LDS reads. The
    /// no-op covers the wait states after a write of M0 or a vector write of the descriptor, which
    /// the compiler does not insert for assembly.
    template <index_t Bytes, index_t Skew>
    CK_TILE_DEVICE static void issue_direct_load(std::uint32_t offset, bits<16> descriptor,
                                                 std::uint32_t m0) {
#define CK_TILE_DIRECT_LOAD(instruction)                                                           \
    asm volatile(instruction " %0, %1, 0 offen offset:%3 lds" ::"v"(offset), "s"(descriptor),      \
                 "{m0}"(m0), "n"(Skew)                                                             \
                 : "memory")
        if constexpr (Bytes == 16 && Skew == 0)
            CK_TILE_DIRECT_LOAD("s_nop 4\n\tbuffer_load_dwordx4");
        else if constexpr (Bytes == 16)
            CK_TILE_DIRECT_LOAD("buffer_load_dwordx4");
        else if constexpr (Bytes == 1 && Skew == 0)
            CK_TILE_DIRECT_LOAD("s_nop 4\n\tbuffer_load_ubyte");
        else if constexpr (Bytes == 1)
            CK_TILE_DIRECT_LOAD("buffer_load_ubyte");
        else if constexpr (Skew == 0)
            CK_TILE_DIRECT_LOAD("s_nop 4\n\tbuffer_load_dword");
        else
            CK_TILE_DIRECT_LOAD("buffer_load_dword");
#undef CK_TILE_DIRECT_LOAD
    }
#endif

    char* base_;
    std::uint32_t size_;
};

} // namespace detail
} // namespace ck_tile
