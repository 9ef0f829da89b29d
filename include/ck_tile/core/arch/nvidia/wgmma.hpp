// sm_90a's warpgroup atom: four warps multiply 64 rows by N columns over 32 bytes of K, reading B,
// and A unless it is in registers, straight from LDS. It runs asynchronously.
#pragma once

#include "ck_tile/core/arch/nvidia/mma_sync.hpp"
#include "ck_tile/core/arch/nvidia/wgmma_operands.hpp"
#include "ck_tile/core/layout/lds_layout.hpp"

namespace ck_tile::detail {

/// A piece of PTX assembled at compile time.
struct ptx_text {
    char letters[72] = {};
    index_t size = 0;

    CK_TILE_HOST_DEVICE constexpr ptx_text& operator<<(const char* more) {
        while (*more != '\0') letters[size++] = *more++;
        return *this;
    }
    CK_TILE_HOST_DEVICE constexpr ptx_text& operator<<(index_t value) {
        if (value >= 10) *this << value / 10;
        letters[size++] = static_cast<char>('0' + value % 10);
        return *this;
    }
};

template <class T>
CK_TILE_HOST_DEVICE constexpr const char* ptx_type() {
    if (std::is_same_v<T, half_t>) return ".f16";
    if (std::is_same_v<T, bf16_t>) return ".bf16";
    if (std::is_same_v<T, tf32_t>) return ".tf32";
    if (std::is_same_v<T, int8_t>) return ".s8";
    return is_e5m2<T> ? ".e5m2" : ".e4m3";
}

/// Where an operand lives, and which of its dimensions is contiguous there.
enum class operand_home { registers, lds_k_major, lds_mn_major };

/// `Source::text()` as an array of exactly its length, which is what inline PTX takes.
template <class Source, class Letters = make_index_sequence<Source::text().size>>
struct ptx_string;
template <class Source, index_t... Letters>
struct ptx_string<Source, sequence<Letters...>> {
    static constexpr ptx_text text = Source::text();
    static constexpr char value[] = {text.letters[Letters]..., '\0'};
};

template <class A, class B, index_t N>
struct wgmma_name {
    CK_TILE_HOST_DEVICE static constexpr ptx_text text() {
        return ptx_text{} << "wgmma.mma_async.sync.aligned.m64n" << N << "k"
                          << mma_sync_atom<A, B>::k << (both<A, B, int8_t> ? ".s32" : ".f32")
                          << ptx_type<A>() << ptx_type<B>();
    }
};

/// Floats take two signs, and 16-bit ones a transposition flag for each operand in LDS.
template <class A, operand_home AHome, operand_home BHome>
struct wgmma_suffix {
    CK_TILE_HOST_DEVICE static constexpr ptx_text text() {
        ptx_text suffix;
        suffix << (std::is_integral_v<A> ? " " : ", 1, 1");
        const operand_home homes[] = {AHome, BHome};
        for (const operand_home home : homes)
            if (sizeof(storage_t<A>) == 2 && home != operand_home::registers)
                suffix << (home == operand_home::lds_mn_major ? ", 1" : ", 0");
        return suffix;
    }
};

template <class A, class B, index_t N, operand_home AHome, operand_home BHome>
struct wgmma_text {
    using opcode = ptx_string<wgmma_name<A, B, N>>;
    using modifiers = ptx_string<wgmma_suffix<A, AHome, BHome>>;
};

/// The descriptor of an operand that starts at `lds` within a tile in `make_lds_layout`'s layout.
/// Adding `bytes / 16` moves its start.
CK_TILE_DEVICE uint64_t wgmma_descriptor(const void* lds, index_t panel_row_bytes, index_t rows) {
    const uint32_t swizzle_mode = panel_row_bytes == 128 ? 1 : panel_row_bytes == 64 ? 2 : 3;
    const uint32_t next_panel = rows * panel_row_bytes / 16 & 0x3fff;
    const uint32_t next_eight_rows = 8 * panel_row_bytes / 16;
    // Within a cluster, an LDS address carries the block's rank above its 18 bits.
    const uint32_t low = (lds_address(lds) & 0x3ffff) / 16 | next_panel << 16;
    return low | static_cast<uint64_t>(next_eight_rows | swizzle_mode << 30) << 32;
}

CK_TILE_DEVICE uint64_t advance_descriptor(uint64_t descriptor, index_t bytes) {
    return (descriptor & ~0xffffffffULL) | (static_cast<uint32_t>(descriptor) + bytes / 16);
}

/// Keeps the compiler from moving reads or writes of these registers, or of the first `Most`,
/// across this point.
template <index_t Most = 256, class T, index_t Count>
CK_TILE_DEVICE void pin_registers([[maybe_unused]] T (&registers)[Count]) {
#if defined(__CUDA_ARCH__)
    CK_TILE_UNROLL
    for (index_t i = 0; i < min(Count, Most); ++i) {
        if constexpr (std::is_same_v<T, float>)
            asm volatile("" : "+f"(registers[i])::"memory");
        else
            asm volatile("" : "+r"(registers[i])::"memory");
    }
#endif
}

/// Gives these registers unspecified values, at no cost.
template <index_t Count>
CK_TILE_DEVICE void forget_registers([[maybe_unused]] float (&registers)[Count]) {
#if defined(__CUDA_ARCH__)
    CK_TILE_UNROLL
    for (index_t i = 0; i < Count; ++i) asm volatile("" : "=f"(registers[i]));
#endif
}

/// Orders earlier register writes before the wgmmas that follow.
CK_TILE_DEVICE void wgmma_begin() {
#if defined(__CUDA_ARCH__)
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#endif
}

CK_TILE_DEVICE void wgmma_commit() {
#if defined(__CUDA_ARCH__)
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
#endif
}

/// Waits until at most `Younger` committed groups are running.
template <index_t Younger>
CK_TILE_DEVICE void wgmma_wait() {
#if defined(__CUDA_ARCH__)
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Younger) : "memory");
#endif
}

} // namespace ck_tile::detail
