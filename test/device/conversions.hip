#include "device/conversions.hpp"

#include "device/launch.hpp"
#include "layout/random_maps.hpp"

namespace tile_test {
using namespace ck_tile;

#ifdef ALL_CASES
constexpr int first = 9, count = 36;
#else
constexpr int first = 0, count = 9;
#endif
const int first_conversion_seed = first, conversion_seed_count = count;

template <int Seed>
struct Convert {
    using T = std::conditional_t<Seed % 3 == 0, fp8_ocp_t,
                                 std::conditional_t<Seed % 3 == 1, bf16_t, uint32_t>>;
    static_assert(sizeof(T) == conversion_element_bytes(Seed));
    static constexpr index_t kLdsBytes = 48 * 1024;

    CK_TILE_DEVICE void operator()(const T* in, T* out) const {
        constexpr auto pair = layout_test::random_pair(Seed, get_warp_size());
        using from = detail::distribution_of<pair.from>;
        using to = detail::distribution_of<pair.to>;
        static_assert(conversion_scratch_bytes_v<T, from, to> <= kLdsBytes);
        const auto tile =
            reinterpret_cast<const static_distributed_tensor<T, from>*>(in)[get_thread_id()];
        reinterpret_cast<static_distributed_tensor<T, to>*>(out)[get_thread_id()] =
            convert_layout<to>(tile, get_block_lds<kLdsBytes>());
    }
};

void convert_random_pair(int seed, int warps, const void* in, void* out) {
    static_for<first, first + count>{}([&](auto each) {
        using kernel = Convert<decltype(each)::value>;
        using T = typename kernel::T;
        if (each == seed)
            launch_warps<kernel>(warps, static_cast<const T*>(in), static_cast<T*>(out));
    });
}

} // namespace tile_test
