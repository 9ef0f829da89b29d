// The instructions that tile operations reach, and those that they stay clear of.
#include "ck_tile/core.hpp"
#include "ck_tile/ops/gemm/warp/warp_gemm.hpp"

using namespace ck_tile;

#define KERNEL extern "C" __global__ __launch_bounds__(256) void

constexpr index_t lanes = get_warp_size<compiling_target>(), warps = 256 / lanes;

template <index_t Rows, index_t Columns, index_t Vector,
          tile_distribution_pattern Pattern = tile_distribution_pattern::block_raked>
using Pattern2d = tile_distribution_encoding_pattern_2d<256, Rows, Columns, Vector, Pattern>;
template <index_t Rows, index_t Columns, index_t Vector>
using Rowwise = decltype(Pattern2d<Rows, Columns, Vector>::make_2d_static_tile_distribution());

template <class Hs, class PMajor, class PMinor, class YMajor, class YMinor, class Rs = sequence<>>
using Encoded = decltype(make_static_tile_distribution(
    tile_distribution_encoding<Rs, Hs, tuple<PMajor>, tuple<PMinor>, YMajor, YMinor>{}));

template <class T, class Distribution>
using Tile = static_distributed_tensor<T, Distribution>;

/// A thread's registers, moved in whole vectors.
template <class T, class Distribution>
struct alignas(16) Stored {
    Tile<T, Distribution> tile;
};

template <layout_conversion Way, class T, class From, class To>
CK_TILE_DEVICE void convert(const void* in, void* out) {
    static_assert(layout_conversion_v<From, To> == Way);
    static_cast<Stored<T, To>*>(out)[threadIdx.x].tile =
        convert_layout<To>(static_cast<const Stored<T, From>*>(in)[threadIdx.x].tile,
                           get_block_lds<conversion_scratch_bytes_v<T, From, To>>());
}

using Gemm = WarpGemmDispatcher<half_t, half_t, float, 16, 16, 32, true>;

// AMD-LABEL: {{^}}convert_by_nothing:
// AMD-NOT: {{ds_|v_cndmask|v_perm|_dpp|s_barrier}}
// AMD: s_endpgm
// PTX-LABEL: .entry convert_by_nothing
// PTX-NOT: {{shfl|selp|prmt|bar.sync|\.shared}}
// PTX: ret;
KERNEL convert_by_nothing(const void* in, void* out) {
    using respelled = decltype(make_static_tile_distribution(Gemm::AWarpDstrEncoding{}));
    convert<layout_conversion::none, half_t, Gemm::AWarpDstr, respelled>(in, out);
}

// Threads that hold all of K pick their share of a dot operand.
// AMD-LABEL: {{^}}convert_in_registers:
// AMD-NOT: {{ds_|v_permlane|_dpp|s_barrier}}
// AMD: s_endpgm
// PTX-LABEL: .entry convert_in_registers
// PTX-NOT: {{shfl|bar.sync|\.shared}}
// PTX: ret;
KERNEL convert_in_registers(const void* in, void* out) {
    // Lanes that hold different rows of the operand hold them in the blocked tile too.
    using blocked =
        std::conditional_t<compiling_target == target::sm_90a,
                           Encoded<tuple<sequence<2, 8>, sequence<32>>, sequence<1, 0>,
                                   sequence<1, 0>, sequence<1, 2>, sequence<0, 0>, sequence<4>>,
                           Encoded<tuple<sequence<16>, sequence<32>>, sequence<0, 1>,
                                   sequence<0, 0>, sequence<2>, sequence<0>, sequence<lanes / 16>>>;
    using operand = Gemm::AWarpDstr;
    // On gfx1030 and gfx1100 the operand is that blocked tile already.
    constexpr auto way =
        std::is_same_v<blocked, operand> ? layout_conversion::none : layout_conversion::registers;
    convert<way, half_t, blocked, operand>(in, out);
}

// Eight halves trade a slot bit for lane bit 16: two words cross, once each.
// AMD-LABEL: {{^}}convert_across_lanes:
// AMD-NOT: {{ds_write|ds_store|s_barrier|v_perm_b32}}
// GFX90A-COUNT-2: ds_swizzle_b32
// GFX942-COUNT-2: ds_swizzle_b32
// GFX950-COUNT-2: v_permlane16_swap
// RDNA-COUNT-2: v_permlanex16_b32
// AMD-NOT: {{ds_|v_perm|s_barrier}}
// AMD: s_endpgm
// PTX-LABEL: .entry convert_across_lanes
// PTX-COUNT-2: shfl.sync.bfly
// PTX-NOT: {{shfl|bar.sync|\.shared}}
// PTX: ret;
KERNEL convert_across_lanes(const void* in, void* out) {
    using factors = tuple<sequence<lanes / 32, 16>, sequence<2, 2, 4>>;
    using from =
        Encoded<factors, sequence<1, 2, 1>, sequence<0, 1, 1>, sequence<2, 2>, sequence<0, 2>>;
    using to =
        Encoded<factors, sequence<1, 2, 1>, sequence<0, 0, 1>, sequence<2, 2>, sequence<1, 2>>;
    convert<layout_conversion::lanes, half_t, from, to>(in, out);
}

// AMD-LABEL: {{^}}convert_through_lds:
// AMD: {{ds_write|ds_store}}
// AMD: s_barrier
// AMD: {{ds_read|ds_load}}
// PTX-LABEL: .entry convert_through_lds
// PTX: st.shared
// PTX: bar.sync
// PTX: ld.shared
KERNEL convert_through_lds(const void* in, void* out) {
    using rows = Rowwise<32, 32, 4>;
    convert<layout_conversion::lds, float, transposed_distribution<rows>, rows>(in, out);
}

// A 4 x 4 transpose of bytes is eight permutes.
// AMD-LABEL: {{^}}transpose_bytes:
// AMD-COUNT-8: v_perm_b32
// AMD-NOT: {{v_perm_b32|v_and_or|v_lshl_or}}
// AMD: s_endpgm
using Bytes = Pattern2d<64, 64, 4, tile_distribution_pattern::thread_raked>;
KERNEL transpose_bytes(const void* in, void* out) {
    using from = Stored<int8_t, decltype(Bytes::make_2d_static_tile_distribution())>;
    using to = Stored<int8_t, decltype(Bytes::make_shuffled_2d_static_tile_distribution())>;
    transpose_tile2d(static_cast<to*>(out)[threadIdx.x].tile,
                     static_cast<const from*>(in)[threadIdx.x].tile);
}

// AMD-LABEL: {{^}}padded_copy:
// AMD-NOT: {{saveexec|global_load}}
// AMD: {{buffer_load_dwordx4|buffer_load_b128}}
// AMD-NOT: saveexec
// AMD: {{buffer_store_dwordx4|buffer_store_b128}}
// PTX-LABEL: .entry padded_copy
// PTX: ld.global.v4
// PTX: st.global.v4
KERNEL padded_copy(float* data, index_t rows, index_t columns) {
    constexpr auto shape = make_tuple(number<16>{}, number<64>{});
    const auto view = pad_tensor_view(make_matrix_view<4>(data, rows, columns, columns), shape,
                                      sequence<true, true>{});
    store_tile(make_tile_window(view, shape, {16, 0}),
               load_tile(make_tile_window(view, shape, {0, 0}, Rowwise<16, 64, 4>{})));
}

template <class T>
CK_TILE_DEVICE void add_ones(T* data, index_t rows) {
    using distribution = Rowwise<16, 64, 4>;
    auto tile = make_static_distributed_tensor<T>(distribution{});
    set_tile(tile, number<1>{});
    update_tile(
        make_tile_window(make_matrix_view<4, memory_operation_enum::atomic_add>(data, rows, 64, 64),
                         {0, 0}, distribution{}),
        tile);
}

// AMD-LABEL: {{^}}add_fp32:
// CDNA-COUNT-4: buffer_atomic_add_f32
// GFX1030: global_atomic_cmpswap
// GFX1100-COUNT-4: buffer_atomic_add_f32
// GFX1201-COUNT-4: buffer_atomic_add_f32 {{.*}} scope:SCOPE_DEV
// PTX-LABEL: .entry add_fp32
// PTX: red.global.add.v4.f32
KERNEL add_fp32(float* data, index_t rows) { add_ones(data, rows); }

// AMD-LABEL: {{^}}add_fp16:
// CDNA-COUNT-2: buffer_atomic_pk_add_f16
// GFX1100: global_atomic_cmpswap
// GFX1201-COUNT-2: buffer_atomic_pk_add_f16 {{.*}} scope:SCOPE_DEV
// PTX-LABEL: .entry add_fp16
// PTX: red.global.add.noftz.v2.f16x2
KERNEL add_fp16(half_t* data, index_t rows) { add_ones(data, rows); }

// AMD-LABEL: {{^}}add_bf16:
// GFX90A: global_atomic_cmpswap
// GFX942-COUNT-2: global_atomic_pk_add_bf16
// GFX950-COUNT-2: buffer_atomic_pk_add_bf16
// GFX1201-COUNT-2: buffer_atomic_pk_add_bf16 {{.*}} scope:SCOPE_DEV
// PTX-LABEL: .entry add_bf16
// PTX: red.global.add.noftz.v2.bf16x2
KERNEL add_bf16(bf16_t* data, index_t rows) { add_ones(data, rows); }

// AMD-LABEL: {{^}}load_async_and_transpose:
// GFX90A-COUNT-4: buffer_load_dword {{.*}} lds
// GFX942-COUNT-4: buffer_load_dword {{.*}} lds
// GFX1030-COUNT-4: buffer_load_dword {{.*}} lds
// GFX950: buffer_load_dwordx4 {{.*}} lds
// GFX1100: ds_store_b128
// GFX1201: ds_store_b128
// AMD-NOT: {{ds_write|ds_store}}
// AMD: s_barrier
// GFX950-NOT: ds_read_u16
// GFX950-COUNT-2: ds_read_b64_tr_b16
// GFX950-NOT: ds_read
// AMD: s_endpgm
// PTX-LABEL: .entry load_async_and_transpose
// PTX: cp.async.cg.shared.global {{.*}}, 16,
// PTX: cp.async.wait_group 0
KERNEL load_async_and_transpose(const half_t* in, void* out, index_t rows) {
    constexpr auto shape = make_tuple(number<32>{}, number<64>{});
    const auto lds =
        make_tile_window(make_naive_tensor_view_packed<address_space_enum::lds>(
                             reinterpret_cast<half_t*>(get_block_lds<4096>()), shape, number<8>{}),
                         shape, {0, 0});
    async_load_tile(
        lds, make_tile_window(make_matrix_view<8>(in, rows, 64, 64), {0, 0}, Rowwise<32, 64, 8>{}));
    block_sync_lds_direct_load();
    constexpr auto fetch = make_static_tile_distribution(
        tile_distribution_encoding<
            sequence<>, tuple<sequence<2, warps / 4, lanes / 16, 4>, sequence<4, 4, 4>>,
            tuple<sequence<2, 1>, sequence<1, 1, 2>>, tuple<sequence<0, 1>, sequence<2, 3, 1>>,
            sequence<1, 2>, sequence<0, 2>>{});
    auto tile = load_tile_transpose(make_tile_window(lds, fetch));
    static_cast<decltype(tile)*>(out)[threadIdx.x] = tile;
}

// AMD-LABEL: {{^}}transpose_read_of_bytes:
// GFX950: ds_read_b64_tr_b8
// AMD: s_endpgm
KERNEL transpose_read_of_bytes(void* out) {
    using received = Encoded<tuple<sequence<16>, sequence<lanes / 16, 8>>, sequence<2, 1>,
                             sequence<0, 0>, sequence<2>, sequence<1>>;
    const auto lds = make_lds_view<int8_t, make_lds_layout(lanes / 2, 16, 1)>(get_block_lds<512>());
    store_tile(
        lds,
        static_cast<Stored<int8_t, transposed_distribution<received>>*>(out)[threadIdx.x].tile);
    block_sync_lds();
    load_tile_transpose(static_cast<Stored<int8_t, received>*>(out)[threadIdx.x].tile, lds);
}

// AMD-LABEL: {{^}}waits:
// CDNA: s_waitcnt vmcnt(37)
// GFX1030: s_waitcnt vmcnt(37)
// GFX1100: s_waitcnt vmcnt(37)
// GFX1201: s_wait_loadcnt 37
// AMD: s_barrier
// CDNA: s_waitcnt lgkmcnt(5)
// GFX1030: s_waitcnt lgkmcnt(5)
// GFX1100: s_waitcnt lgkmcnt(5)
// GFX1201: s_wait_dscnt 5
// AMD: s_barrier
// AMD: s_setprio 2
// PTX-LABEL: .entry waits
// PTX: cp.async.wait_group 37
// PTX: bar.sync
KERNEL waits() {
    s_waitcnt_barrier<37>();
    block_sync_lds<5>();
    set_warp_priority<2>();
}

template <class T, index_t K>
CK_TILE_DEVICE void multiply(const void* in, void* out) {
    using gemm = WarpGemmDispatcher<T, T, accumulator_t<T>, 16, 16, K, false>;
    using operand = typename gemm::AWarpTensor;
    static_cast<typename gemm::CWarpTensor*>(out)[threadIdx.x] =
        gemm{}(static_cast<const operand*>(in)[threadIdx.x],
               static_cast<const typename gemm::BWarpTensor*>(in)[256 + threadIdx.x]);
}

// AMD-LABEL: {{^}}multiply_fp16:
// GFX90A-COUNT-2: v_mfma_f32_16x16x16f16
// GFX942-COUNT-2: v_mfma_f32_16x16x16_f16
// GFX950: v_mfma_f32_16x16x32_f16
// GFX1030: v_dot2
// GFX1100-COUNT-2: v_wmma_f32_16x16x16_f16
// GFX1201-COUNT-2: v_wmma_f32_16x16x16_f16
// PTX-LABEL: .entry multiply_fp16
// PTX-COUNT-4: mma.sync.aligned.m16n8k16
KERNEL multiply_fp16(const void* in, void* out) { multiply<half_t, 32>(in, out); }

// AMD-LABEL: {{^}}multiply_tf32:
// GFX90A: v_mfma_f32_16x16x4f32
// GFX942: v_mfma_f32_16x16x8_xf32
// GFX950: v_mfma_f32_16x16x4_f32
// RDNA: fma
// PTX-LABEL: .entry multiply_tf32
// PTX: mma.sync.aligned.m16n8k8.row.col.f32.tf32
KERNEL multiply_tf32(const void* in, void* out) { multiply<tf32_t, 8>(in, out); }
