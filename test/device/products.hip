// Warp GEMMs of every type and shape, each as a batched product. ALL_CASES picks the long list.
#include "device/products.hpp"

#include "ck_tile/ops/gemm/block/batched_gemm.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"
#include "ck_tile/ops/gemm/warp/warp_gemm.hpp"
#include "device/launch.hpp"

namespace tile_test {
using namespace ck_tile;

/// Calls `function(element, index)` with each element's place in a packed tensor, whose rows are
/// `Parts` times as long as the tile's.
template <int Parts = 1, class Tile, class Function>
CK_TILE_DEVICE void for_each_packed(Tile& tile, Function function) {
    using lengths = typename Tile::distribution::lengths;
    const auto first = Tile::distribution::calculate_index();
    for_each_element(tile, [&](auto& element, const multi_index<3>& offset) {
        const auto at = first + offset;
        function(element, (at[0] * lengths::at(1) + at[1]) * Parts * lengths::at(2) + at[2]);
    });
}

template <class Distribution, int Parts = 1, class T>
CK_TILE_DEVICE auto load_packed(const T* data) {
    static_distributed_tensor<T, Distribution> tile;
    for_each_packed<Parts>(tile, [&](T& element, index_t index) { element = data[index]; });
    return tile;
}

enum Options : int { transposed_c = 1, swizzled = 2, double_access = 4 };

template <class A, class B, class C, int Size, int K, int Flags = 0,
          mma_form Form = mma_form::automatic>
struct WarpProduct {
    static constexpr int repeats = K * sizeof(storage_t<A>) <= 32 ? 2 : 1, warps = 2;

    CK_TILE_DEVICE void operator()(const storage_t<A>* a, const storage_t<B>* b, C* c) const {
        constexpr bool lacks_tf32 =
            Form == mma_form::split_tf32 && !traits_of(compiling_target).has_tf32;
        // Without a matrix unit, a longer K only repeats one atom, and widening the 8-bit floats of
        // all the repeats at once takes ten seconds to compile.
        constexpr bool loops =
            is_8bit_float_v<A> && traits_of(compiling_target).matrix == matrix_unit::none;
        constexpr int k = loops ? 4 : K, parts = K / k;
        if constexpr ((Size == 16 && K < 128) || get_warp_size() == 64) {
            using gemm =
                WarpGemm<compiling_target, A, B, C,
                         WarpGemmConfig{Size, Size, k, (Flags & transposed_c) != 0,
                                        (Flags & swizzled) != 0,
                                        (Flags & double_access) != 0 ? WGAttrNumAccessEnum::Double
                                                                     : WGAttrNumAccessEnum::Single,
                                        lacks_tf32 ? mma_form::automatic : Form}>;
            auto sums =
                load_packed<batched_distribution<typename gemm::CWarpDstr, repeats, warps>>(c);
            using left = batched_distribution<typename gemm::AWarpDstr, repeats, warps>;
            using right = batched_distribution<typename gemm::BWarpDstr, repeats, warps>;
            CK_TILE_NO_UNROLL
            for (int first = 0; first < K; first += k)
                batched_tile_gemm(gemm{}, sums, load_packed<left, parts>(a + first),
                                  load_packed<right, parts>(b + first));
            for_each_packed(sums, [&](C& element, index_t index) { c[index] = element; });
        }
    }

    static constexpr ProductCase describe() {
        return {data_type_of<A>,
                data_type_of<B>,
                data_type_of<C>,
                repeats * warps,
                Size,
                K,
                [](const void* a, const void* b, void* c) {
                    launch_warps<WarpProduct>(warps, static_cast<const storage_t<A>*>(a),
                                              static_cast<const storage_t<B>*>(b),
                                              static_cast<C*>(c));
                }};
    }
};

/// Two 64 x 64 products with A in registers and B in LDS. On sm_90a this is the warpgroup atom.
template <class A, class B, int K>
struct BlockProduct {
    static constexpr index_t matrix_bytes = 64 * K * sizeof(storage_t<B>),
                             kLdsBytes = 2 * matrix_bytes;
    using C = accumulator_t<A>;

    CK_TILE_DEVICE void operator()(const storage_t<A>* a, const storage_t<B>* b, C* c) const {
        using gemm = BlockGemm<compiling_target, A, B,
                               BlockGemmConfig{.m = 64, .n = 64, .k = K, .warps_m = 4}>;
        constexpr lds_layout layout = make_lds_layout(64, K, sizeof(storage_t<B>));
        char* const lds = get_block_lds<kLdsBytes>();
        const array<decltype(make_lds_view<B, layout>(lds)), 2> views{
            make_lds_view<B, layout>(lds), make_lds_view<B, layout>(lds + matrix_bytes)};
        for (index_t i = get_thread_id(); i < 2 * 64 * K; i += get_block_size())
            reinterpret_cast<storage_t<B>*>(
                lds)[i / (64 * K) * (64 * K) + layout.offset(i / K % 64, i % K)] = b[i];
        block_sync_lds();
        auto sums = load_packed<batched_distribution<typename gemm::c_distribution, 2>>(c);
        batched_tile_gemm(gemm{}, sums,
                          load_packed<batched_distribution<typename gemm::a_distribution, 2>>(a),
                          views);
        for_each_packed(sums, [&](C& element, index_t index) { c[index] = element; });
    }

    static constexpr ProductCase describe() {
        return {data_type_of<A>,
                data_type_of<B>,
                data_type_of<C>,
                2,
                64,
                K,
                [](const void* a, const void* b, void* c) {
                    launch_warps<BlockProduct>(4, static_cast<const storage_t<A>*>(a),
                                               static_cast<const storage_t<B>*>(b),
                                               static_cast<C*>(c));
                }};
    }
};

template <class T, int Size, int K, int Flags = 0, mma_form Form = mma_form::automatic>
using Same = WarpProduct<T, T, accumulator_t<T>, Size, K, Flags, Form>;

template <class... Products>
std::span<const ProductCase> cases_of() {
    static constexpr ProductCase cases[] = {Products::describe()...};
    return cases;
}

#ifdef ALL_CASES

#define PAIRINGS(e4m3, e5m2, ...)                                                                  \
    WarpProduct<e4m3, e4m3, float, __VA_ARGS__>, WarpProduct<e4m3, e5m2, float, __VA_ARGS__>,      \
        WarpProduct<e5m2, e4m3, float, __VA_ARGS__>, WarpProduct<e5m2, e5m2, float, __VA_ARGS__>

std::span<const ProductCase> product_cases() {
    return cases_of<
        Same<float, 16, 8, transposed_c>, Same<float, 16, 16>, Same<tf32_t, 32, 8, transposed_c>,
        Same<half_t, 16, 32, transposed_c | double_access>, Same<half_t, 32, 8, transposed_c>,
        Same<half_t, 32, 16, swizzled>, Same<bf16_t, 16, 16>, Same<bf16_t, 32, 16, transposed_c>,
        WarpProduct<bf16_t, bf16_t, bf16_t, 16, 32>, Same<int8_t, 16, 64, transposed_c>,
        Same<int8_t, 32, 32>, PAIRINGS(fp8_fnuz_t, bf8_fnuz_t, 16, 32, transposed_c),
        PAIRINGS(fp8_fnuz_t, bf8_fnuz_t, 32, 16), PAIRINGS(fp8_ocp_t, bf8_ocp_t, 16, 32),
        PAIRINGS(fp8_ocp_t, bf8_ocp_t, 32, 16, transposed_c),
        PAIRINGS(fp8_ocp_t, bf8_ocp_t, 32, 64), Same<fp8_fnuz_t, 32, 64>, Same<fp8_fnuz_t, 32, 32>,
        Same<fp8_ocp_t, 16, 64>, WarpProduct<fp8_ocp_t, bf8_ocp_t, float, 16, 128>,
        WarpProduct<bf8_ocp_t, fp8_ocp_t, float, 16, 128, transposed_c>,
        Same<half_t, 16, 4, 0, mma_form::fma_lds>,
        Same<bf16_t, 16, 4, transposed_c, mma_form::fma_lds>,
        Same<int8_t, 16, 8, 0, mma_form::fma_lds>, Same<float, 16, 2, 0, mma_form::fma_shuffle>,
        Same<bf16_t, 16, 4, 0, mma_form::fma_shuffle>,
        Same<int8_t, 16, 8, 0, mma_form::fma_shuffle>, Same<float, 16, 8, 0, mma_form::split_tf32>,
        BlockProduct<half_t, half_t, 16>, BlockProduct<bf16_t, bf16_t, 16>,
        BlockProduct<tf32_t, tf32_t, 8>, BlockProduct<int8_t, int8_t, 32>,
        BlockProduct<fp8_ocp_t, bf8_ocp_t, 32>>();
}

#else

std::span<const ProductCase> product_cases() {
    return cases_of<
        Same<float, 16, 4>, Same<float, 32, 8>, Same<tf32_t, 16, 8>,
        WarpProduct<half_t, half_t, half_t, 16, 32>, Same<half_t, 32, 16, transposed_c | swizzled>,
        Same<bf16_t, 16, 32, transposed_c>, Same<bf16_t, 32, 8>, Same<int8_t, 16, 32>,
        Same<int8_t, 32, 16, transposed_c>, WarpProduct<fp8_fnuz_t, bf8_fnuz_t, float, 32, 16>,
        WarpProduct<bf8_ocp_t, fp8_ocp_t, float, 16, 32, transposed_c>,
        Same<float, 16, 2, 0, mma_form::fma_lds>,
        Same<half_t, 16, 4, transposed_c, mma_form::fma_shuffle>>();
}

#endif

/// Written as for CK Tile: the dispatcher's encodings embedded in a block-level one.
struct Product128 {
    CK_TILE_DEVICE void operator()(const half_t* a, const half_t* b, float* c) const {
        using WG = WarpGemmDispatcher<half_t, half_t, float, 16, 16, 16, true>;
        constexpr index_t NWarp = 256 / get_warp_size() / 2, MPerBlock = 2 * WG::kM,
                          NPerBlock = NWarp * WG::kN;
        constexpr auto a_dstr =
            make_static_tile_distribution(detail::make_embed_tile_distribution_encoding(
                tile_distribution_encoding<sequence<NWarp>, tuple<sequence<1, 2>, sequence<1>>,
                                           tuple<sequence<1, 0>>, tuple<sequence<1, 0>>,
                                           sequence<1, 2>, sequence<0, 0>>{},
                WG::AWarpDstrEncoding{}));
        constexpr auto b_dstr =
            make_static_tile_distribution(detail::make_embed_tile_distribution_encoding(
                tile_distribution_encoding<sequence<2>, tuple<sequence<1, NWarp>, sequence<1>>,
                                           tuple<sequence<0, 1>>, tuple<sequence<0, 1>>,
                                           sequence<1, 2>, sequence<0, 0>>{},
                WG::BWarpDstrEncoding{}));
        constexpr auto c_dstr =
            make_static_tile_distribution(detail::make_embed_tile_distribution_encoding(
                tile_distribution_encoding<sequence<>, tuple<sequence<1, 2>, sequence<1, NWarp>>,
                                           tuple<sequence<1, 2>>, tuple<sequence<1, 1>>,
                                           sequence<1, 2>, sequence<0, 0>>{},
                WG::CWarpDstrEncoding{}));
        const auto view = [](auto* data, index_t columns) {
            return make_naive_tensor_view_packed<address_space_enum::global>(
                data, make_tuple(128, columns), number<8>{});
        };
        const index_t m0 = get_block_id() * MPerBlock;
        for (index_t n0 = 0; n0 < 128; n0 += NPerBlock) {
            auto a_window = make_tile_window(
                view(a, 64), make_tuple(number<MPerBlock>{}, number<16>{}), {m0, 0}, a_dstr);
            auto b_window = make_tile_window(
                view(b, 64), make_tuple(number<NPerBlock>{}, number<16>{}), {n0, 0}, b_dstr);
            WG::CWarpTensor c_warp{};
            CK_TILE_NO_UNROLL
            for (index_t k = 0; k < 64; k += 16) {
                WG::AWarpTensor a_warp;
                WG::BWarpTensor b_warp;
                a_warp.get_thread_buffer() = load_tile(a_window).get_thread_buffer();
                b_warp.get_thread_buffer() = load_tile(b_window).get_thread_buffer();
                WG{}(c_warp, a_warp, b_warp);
                move_tile_window(a_window, {0, 16});
                move_tile_window(b_window, {0, 16});
            }
            auto c_tile = make_static_distributed_tensor<float>(c_dstr);
            c_tile.get_thread_buffer() = c_warp.get_thread_buffer();
            store_tile(make_tile_window(view(c, 128), c_dstr.get_lengths(), {m0, n0}), c_tile);
        }
    }
};

void product_128(const half_t* a, const half_t* b, float* c) { launch<Product128>(4, a, b, c); }

} // namespace tile_test
