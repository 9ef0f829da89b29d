// Runs of elements in global memory whose alignment is known only at run time.
#pragma once

#include "ck_tile/core/arch/memory.hpp"

namespace ck_tile::detail {

#if defined(__HIP_DEVICE_COMPILE__)
/// On AMD, clang makes one wide access of this at any address.
template <index_t Bytes>
struct __attribute__((packed, may_alias)) unaligned_bits {
    bits<Bytes> value;
};
template <index_t Bytes>
using unaligned_global = __attribute__((address_space(1))) unaligned_bits<Bytes>;
#endif

/// Calls `access(number<bytes>{})` with the widest access, from `Most` bytes down to `Least`, that
/// `address` allows.
template <index_t Most, index_t Least, class Access>
CK_TILE_DEVICE void with_widest_access([[maybe_unused]] const void* address, Access access) {
#if !defined(__HIP_DEVICE_COMPILE__)
    if constexpr (Most > Least)
        if (reinterpret_cast<std::uintptr_t>(address) % Most != 0)
            return with_widest_access<Most / 2, Least>(address, access);
#endif
    access(number<Most>{});
}

/// Reads 16 bytes with the widest loads that their address allows. Only the first `count` elements
/// are read, and the rest are zeros.
template <class T>
CK_TILE_DEVICE bits<16> load_run(const T* from, index_t count) {
    // Each way packs its own words, or all would be taken apart where the ways meet.
    bits<16> run;
    const auto read = [&]<index_t Bytes>(number<Bytes>, index_t pieces = 16 / Bytes) {
        bits<Bytes> values[16 / Bytes] = {};
        CK_TILE_UNROLL
        for (index_t i = 0; i < 16 / Bytes; ++i) {
            if (i >= pieces) continue;
            const T* const piece = from + i * Bytes / sizeof(T);
#if defined(__HIP_DEVICE_COMPILE__)
            values[i] = ((const unaligned_global<Bytes>*)piece)->value;
#else
            values[i] = load_bits<Bytes, address_space_enum::global>(piece);
#endif
        }
        run = pack<bits<16>>(values);
    };
    if (count >= index_t{16 / sizeof(T)}) [[likely]]
        with_widest_access<16, sizeof(T)>(from, read);
    else
        read(number<sizeof(T)>{}, count);
    return run;
}

/// Writes consecutive elements with the widest stores that their address allows.
template <class T, index_t Count>
CK_TILE_DEVICE void store_run(T* to, const T (&values)[Count]) {
    with_widest_access<min<index_t>(sizeof values, widest_access_bytes), sizeof(T)>(
        to, [&]<index_t Bytes>(number<Bytes>) {
            CK_TILE_UNROLL
            for (index_t i = 0; i < Count; i += Bytes / sizeof(T)) {
                const auto piece = pack<bits<Bytes>>(values + i);
#if defined(__HIP_DEVICE_COMPILE__)
                ((unaligned_global<Bytes>*)(to + i))->value = piece;
#else
                store_bits<Bytes, address_space_enum::global>(to + i, piece);
#endif
            }
        });
}

} // namespace ck_tile::detail
