// The paths and small names that code written for CK Tile asks for.
#include "ck_tile/core/utility/type_traits.hpp"
#include "ck_tile/host/device_memory.hpp"
#include "ck_tile/host/device_prop.hpp"
#include "ck_tile/host/host_tensor.hpp"
#include "ck_tile/host/kernel_launch.hpp"
#include "ck_tile/ops/common/tensor_layout.hpp"
#include "ck_tile/ops/reduce/block/block_reduce.hpp"

using namespace ck_tile;

static_assert(std::is_same_v<integral_constant<bool, true>, bool_constant<true>>);
static_assert(std::is_same_v<fp32_t, float> && std::is_empty_v<null_type>);
static_assert(reduce_on_sequence(sequence<2, 3, 4>{}, multiplies{}, number<5>{}) == 120);
static_assert(reduce_on_sequence(sequence<2, 3, 4>{}, plus<>{}, number<5>{}) == 14);
static_assert(reduce_on_sequence(sequence<>{}, plus<>{}, number<5>{}) == 5);
static_assert(is_power_of_two_integer(1) && is_power_of_two_integer(64));
static_assert(!is_power_of_two_integer(0) && !is_power_of_two_integer(96));
static_assert(integer_log2_floor(1) == 0 && integer_log2_floor(63) == 5 &&
              integer_log2_floor(64) == 6);

/// Each thread changes its own copy of the arguments, and writes its number to its row.
struct NumberRows {
    struct Arguments {
        fp32_t* out;
        array<long_index_t, 2> strides;
    };
    CK_TILE_DEVICE void operator()(Arguments& arguments) const {
        auto absent = make_null_tile_window(make_tuple(number<4>{}, number<2>{}));
        move_tile_window(absent, {4, 0});
        const auto view = make_naive_tensor_view_packed(arguments.out, make_tuple(1));
        const auto present = make_tile_window(view, make_tuple(number<1>{}), {0});
        arguments.out += get_thread_id() * arguments.strides[0] + arguments.strides[1];
        if (is_null_tile_window(absent) && !is_null_tile_window(present))
            *arguments.out = static_cast<fp32_t>(get_thread_id() + 1);
    }
};

int main() try {
    const HostTensorDescriptor columns = host_tensor_descriptor(3, 2, 4, bool_constant<false>{});
    HostTensor<fp32_t> matrix(columns);
    const DeviceMem memory(matrix);
    const NumberRows::Arguments arguments{memory.GetDeviceBuffer<fp32_t>(),
                                          to_array<long_index_t, 2>(matrix.mDesc.get_strides())};
    launch_kernel({}, make_kernel(NumberRows{}, 1, 3, 0, arguments));
    memory.FromDevice(matrix.data());
    const bool right = matrix.mData == std::vector<fp32_t>{0, 0, 0, 0, 1, 2, 3} &&
                       host_tensor_descriptor(3, 2, 4, true).get_element_space_size() == 10;
    std::printf("%s on %s\n", right ? "right" : "wrong", get_device_name().c_str());
    return right ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
