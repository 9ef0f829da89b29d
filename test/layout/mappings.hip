// Mappings asked about at compile time, and the tables of tables.hpp. Nothing is launched.
#include "ck_tile/core.hpp"
#include "ck_tile/ops/gemm/block/batched_gemm.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"
#include "ck_tile/ops/gemm/warp/warp_gemm.hpp"
#include "layout/tables.hpp"

namespace layout_test {
using namespace ck_tile;
using enum target;

template <class Encoding>
using Distribution = decltype(make_static_tile_distribution(Encoding{}));

// A 24 x 32 tile on four warps of 64 lanes, with every element held twice.
using Worked = Distribution<tile_distribution_encoding<
    sequence<2>, tuple<sequence<3, 2, 4>, sequence<16, 2>>, tuple<sequence<1, 0>, sequence<1, 2>>,
    tuple<sequence<1, 0>, sequence<2, 0>>, sequence<1, 2>, sequence<0, 1>>>;
static_assert(Worked::get_lengths()[number<0>{}] == 24 && Worked::get_lengths()[number<1>{}] == 32);
static_assert(Worked::element_of(3, 37, 5) == multi_index<2>{22, 11});
static_assert(Worked::element_of(2, 37, 5) == multi_index<2>{22, 11});
static_assert(Worked::owner_of({22, 11}).warp == 2 && Worked::owner_of({22, 11}).lane == 37 &&
              Worked::owner_of({22, 11}).slot == 5);
static_assert(std::is_same_v<Distribution<encoding_of<Worked>>, Worked>);

// The patterns, against the encodings that they stand for.
template <tile_distribution_pattern Pattern, class Rows, index_t Warp, index_t Lane, index_t Repeat>
constexpr bool pattern_is = std::is_same_v<
    decltype(tile_distribution_encoding_pattern_2d<256, 64, 64, 8, Pattern,
                                                   gfx942>::make_2d_static_tile_distribution()),
    Distribution<tile_distribution_encoding<
        sequence<1>, tuple<Rows, sequence<8, 8>>, tuple<sequence<1>, sequence<1, 2>>,
        tuple<sequence<Warp>, sequence<Lane, 0>>, sequence<1, 2>, sequence<Repeat, 1>>>>;
static_assert(pattern_is<tile_distribution_pattern::thread_raked, sequence<4, 8, 2>, 0, 1, 2>);
static_assert(pattern_is<tile_distribution_pattern::warp_raked, sequence<4, 2, 8>, 0, 2, 1>);
static_assert(pattern_is<tile_distribution_pattern::block_raked, sequence<2, 4, 8>, 1, 2, 0>);

// TransposeC and SwizzleA.
template <bool TransposeC, bool Swizzle>
using Mfma =
    WarpGemm<gfx942, half_t, half_t, float, WarpGemmConfig{32, 32, 16, TransposeC, Swizzle}>;
static_assert(Mfma<false, false>::CWarpDstr::element_of(0, 37, 6) == multi_index<2>{14, 5});
static_assert(Mfma<true, false>::CWarpDstr::element_of(0, 37, 6) == multi_index<2>{5, 14});
static_assert(Mfma<false, true>::CWarpDstr::element_of(0, 37, 6) == multi_index<2>{14, 5});
static_assert(Mfma<false, true>::CWarpDstr::element_of(0, 5, 7) == multi_index<2>{7, 5});
static_assert(Mfma<false, false>::AWarpDstr::element_of(0, 37, 7) == multi_index<2>{5, 15});
static_assert(batched_distribution<Mfma<true, false>::CWarpDstr, 3, 2>::element_of(1, 37, 22) ==
              multi_index<3>{4, 5, 14});

// AttrNumAccess cuts a lane's eight k into pieces.
template <WGAttrNumAccessEnum Accesses>
constexpr index_t k_run =
    WarpGemm<gfx942, half_t, half_t, float,
             WarpGemmConfig{.m = 32, .n = 32, .k = 16, .accesses = Accesses}>::AWarpDstr::map()
        .run_length(1);
static_assert(k_run<WGAttrNumAccessEnum::Single> == 8 && k_run<WGAttrNumAccessEnum::Double> == 4 &&
              k_run<WGAttrNumAccessEnum::Quad> == 2);

// Descriptors.
constexpr auto packed = make_naive_tensor_descriptor_packed(
    make_tuple(number<8>{}, number<4>{}, number<8>{}), number<8>{});
constexpr auto swizzled = transform_tensor_descriptor(
    packed,
    make_tuple(make_xor_transform(make_tuple(number<8>{}, number<4>{})),
               make_pass_through_transform(number<8>{})),
    make_tuple(sequence<0, 1>{}, sequence<2>{}), make_tuple(sequence<0, 1>{}, sequence<2>{}));
constexpr auto matrix = transform_tensor_descriptor(
    swizzled,
    make_tuple(make_pass_through_transform(number<8>{}),
               make_merge_transform(make_tuple(number<4>{}, number<8>{}))),
    make_tuple(sequence<0>{}, sequence<1, 2>{}), make_tuple(sequence<0>{}, sequence<1>{}));
static_assert(matrix.calculate_offset(make_tuple(6, 11)) == 6 * 32 + (1 ^ 2) * 8 + 3);
static_assert(transposed(matrix).calculate_offset({11, 6}) == matrix.calculate_offset({6, 11}));
static_assert(matrix.get_length(number<1>{}) == 32 && matrix.get_element_space_size() == 256);
static_assert(matrix.vector_length(0) == 1 && matrix.vector_length(1) == 8);
static_assert(!matrix.contains({0, 32}) && !matrix.contains({-1, 0}));

template <class Transform, index_t... New>
constexpr auto row_through(Transform transform, sequence<New...> dims) {
    return transform_tensor_descriptor(
        make_naive_tensor_descriptor_packed(make_tuple(64), number<8>{}), make_tuple(transform),
        make_tuple(sequence<0>{}), make_tuple(dims));
}
constexpr sequence<0> one;
constexpr sequence<0, 1> two;
static_assert(row_through(make_left_pad_transform(64, number<4>{}), one).vector_length(0) == 4);
static_assert(row_through(make_left_pad_transform(64, 8), one).vector_length(0) == 1);
static_assert(row_through(make_left_pad_transform(64, 8), one).calculate_offset({9}) == 1);
static_assert(row_through(make_right_pad_transform(64, 3), one).vector_length(0) == 8);
static_assert(
    row_through(make_slice_transform(64, number<8>{}, number<18>{}), one).vector_length(0) == 2);
static_assert(row_through(make_slice_transform(64, number<0>{}, 16), one).vector_length(0) == 1);
static_assert(!row_through(make_slice_transform(64, number<0>{}, 16), one).contains({16}));
static_assert(
    row_through(make_unmerge_transform(make_tuple(16, number<4>{})), two).vector_length(1) == 4);
static_assert(row_through(make_unmerge_transform(make_tuple(16, 4)), two).vector_length(1) == 1);
static_assert(row_through(make_embed_transform(sequence<4, 8>{}, sequence<6, 1>{}), two)
                  .vector_length(1) == 2);
static_assert(!row_through(make_embed_transform(make_tuple(1 << 20, 2), make_tuple(1 << 16, 1)),
                           two)
                   .contains({1 << 16, 0}));

// A merge keeps vectors only if padding has left its rows whole vectors.
constexpr auto rows_of_eight = make_naive_tensor_descriptor_packed(make_tuple(5, 8), number<4>{});
constexpr tuple<sequence<0>, sequence<1>> in_order;
template <class Descriptor>
constexpr index_t merged_vector(const Descriptor& rows) {
    return transform_tensor_descriptor(rows, make_tuple(make_merge_transform(rows.get_lengths())),
                                       make_tuple(two), make_tuple(one))
        .vector_length(0);
}
template <class Descriptor, class Right>
constexpr auto padded_by(const Descriptor& rows, Right right) {
    return transform_tensor_descriptor(
        rows,
        make_tuple(make_pass_through_transform(5),
                   make_right_pad_transform(rows.get_length(number<1>{}), right)),
        in_order, in_order);
}
static_assert(merged_vector(padded_by(rows_of_eight, number<4>{})) == 4);
static_assert(merged_vector(padded_by(rows_of_eight, number<2>{})) == 2);
static_assert(merged_vector(padded_by(rows_of_eight, 3)) == 1);
static_assert(merged_vector(padded_by(padded_by(rows_of_eight, 3), number<4>{})) == 1);
template <index_t Columns, class Descriptor>
constexpr auto padded_to(const Descriptor& rows) {
    return pad_tensor_view(make_tensor_view(static_cast<float*>(nullptr), rows),
                           sequence<1, Columns>{}, sequence<0, 1>{})
        .descriptor;
}
static_assert(merged_vector(padded_to<16>(rows_of_eight)) == 4);
static_assert(merged_vector(padded_to<3>(rows_of_eight)) == 1);

// A 64-bit length does not wrap.
constexpr auto long_rows = make_naive_tensor_descriptor_packed(make_tuple(1, (1LL << 32) + 5));
static_assert(long_rows.contains({0, 1 << 30}) && padded_to<64>(long_rows).contains({0, 1 << 30}));
static_assert(padded_to<64>(long_rows).get_length(number<1>{}) == 0x7fffffff);

// Containers.
static_assert(std::is_same_v<decltype(max(number<3>{}, number<5>{})), number<5>>);
static_assert(min(number<3>{}, 2, 7L) == 2 && ck_tile::max(1, 2.5F) == 2.5F);

template <target Target, class T, index_t Size, index_t K>
constexpr Atom atom(const char* instruction) {
    using chosen = detail::mma_atom<Target, T, T, Size, K>;
    static_assert(chosen::k == K);
    return {Target, instruction, sizeof(storage_t<T>), chosen::a(), chosen::b(), chosen::c()};
}

#define SHARED_BY_CDNA3_AND_4(target)                                                              \
    atom<target, float, 16, 4>("v_mfma_f32_16x16x4_f32"),                                          \
        atom<target, float, 32, 2>("v_mfma_f32_32x32x2_f32"),                                      \
        atom<target, half_t, 16, 16>("v_mfma_f32_16x16x16_f16"),                                   \
        atom<target, half_t, 32, 8>("v_mfma_f32_32x32x8_f16"),                                     \
        atom<target, bf16_t, 16, 16>("v_mfma_f32_16x16x16_bf16"),                                  \
        atom<target, bf16_t, 32, 8>("v_mfma_f32_32x32x8_bf16"),                                    \
        atom<target, int8_t, 16, 32>("v_mfma_i32_16x16x32_i8"),                                    \
        atom<target, int8_t, 32, 16>("v_mfma_i32_32x32x16_i8"),                                    \
        atom<target, native_fp8_t<target>, 16, 32>("v_mfma_f32_16x16x32_fp8_fp8"),                 \
        atom<target, native_bf8_t<target>, 32, 16>("v_mfma_f32_32x32x16_fp8_fp8")

std::span<const Atom> atoms() {
    static constexpr Atom all[] = {
        atom<gfx90a, float, 16, 4>("v_mfma_f32_16x16x4f32"),
        atom<gfx90a, float, 32, 2>("v_mfma_f32_32x32x2f32"),
        atom<gfx90a, half_t, 16, 16>("v_mfma_f32_16x16x16f16"),
        atom<gfx90a, half_t, 32, 8>("v_mfma_f32_32x32x8f16"),
        atom<gfx90a, bf16_t, 16, 16>("v_mfma_f32_16x16x16bf16_1k"),
        atom<gfx90a, bf16_t, 32, 8>("v_mfma_f32_32x32x8bf16_1k"),
        atom<gfx90a, int8_t, 16, 16>("v_mfma_i32_16x16x16i8"),
        atom<gfx90a, int8_t, 32, 8>("v_mfma_i32_32x32x8i8"),
        SHARED_BY_CDNA3_AND_4(gfx942),
        atom<gfx942, tf32_t, 16, 8>("v_mfma_f32_16x16x8_xf32"),
        atom<gfx942, tf32_t, 32, 4>("v_mfma_f32_32x32x4_xf32"),
        SHARED_BY_CDNA3_AND_4(gfx950),
        atom<gfx950, half_t, 16, 32>("v_mfma_f32_16x16x32_f16"),
        atom<gfx950, half_t, 32, 16>("v_mfma_f32_32x32x16_f16"),
        atom<gfx950, bf16_t, 16, 32>("v_mfma_f32_16x16x32_bf16"),
        atom<gfx950, bf16_t, 32, 16>("v_mfma_f32_32x32x16_bf16"),
        atom<gfx950, int8_t, 16, 64>("v_mfma_i32_16x16x64_i8"),
        atom<gfx950, int8_t, 32, 32>("v_mfma_i32_32x32x32_i8"),
        atom<gfx950, fp8_ocp_t, 16, 128>("v_mfma_f32_16x16x128_f8f6f4"),
        atom<gfx950, bf8_ocp_t, 32, 64>("v_mfma_f32_32x32x64_f8f6f4"),
        atom<gfx1100, half_t, 16, 16>("v_wmma_f32_16x16x16_f16"),
        atom<gfx1100, bf16_t, 16, 16>("v_wmma_f32_16x16x16_bf16"),
        atom<gfx1100, int8_t, 16, 16>("v_wmma_i32_16x16x16_iu8"),
        atom<gfx1201, half_t, 16, 16>("v_wmma_f32_16x16x16_f16"),
        atom<gfx1201, bf16_t, 16, 16>("v_wmma_f32_16x16x16_bf16"),
        atom<gfx1201, int8_t, 16, 16>("v_wmma_i32_16x16x16_iu8"),
        atom<gfx1201, fp8_ocp_t, 16, 16>("v_wmma_f32_16x16x16_fp8_fp8"),
    };
    return all;
}

template <target Target, class T, index_t K, index_t Instruction = 16>
constexpr LdsTile lds_tile() {
    using reader = typename BlockGemm<
        Target, T, T,
        BlockGemmConfig{
            .m = 128, .n = 64, .k = K, .warps_m = 2, .instruction = Instruction}>::a_distribution;
    return {Target, sizeof(T), lds_layout_for<Target, T, 128, K, void, reader>, reader::map()};
}

std::span<const LdsTile> lds_tiles() {
    static constexpr LdsTile all[] = {
        lds_tile<gfx942, half_t, 32>(),      lds_tile<gfx942, half_t, 64, 32>(),
        lds_tile<gfx942, half_t, 96>(),      lds_tile<gfx942, int8_t, 128>(),
        lds_tile<gfx942, float, 32, 32>(),   lds_tile<gfx950, half_t, 32>(),
        lds_tile<gfx950, half_t, 64>(),      lds_tile<gfx950, half_t, 128, 32>(),
        lds_tile<gfx950, fp8_ocp_t, 128>(),  lds_tile<gfx1100, half_t, 32>(),
        lds_tile<gfx1100, half_t, 64>(),     lds_tile<gfx1201, half_t, 32>(),
        lds_tile<gfx1201, fp8_ocp_t, 128>(),
    };
    return all;
}

} // namespace layout_test
