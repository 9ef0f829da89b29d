// Unfolds images into the matrix whose product with a filter is a convolution. Transforms do all
// the index arithmetic, and the kernel is a plain copy.
#include "ck_tile/core.hpp"
#include "common/small_example.hpp"

using namespace ck_tile;

/// `n` images of `h` x `w` x `c`, and a square filter.
struct Convolution {
    index_t n, h, w, c, filter, stride, dilation, padding;

    CK_TILE_HOST_DEVICE index_t positions(index_t length) const {
        return (length + 2 * padding - dilation * (filter - 1) - 1) / stride + 1;
    }
    CK_TILE_HOST_DEVICE index_t rows() const { return n * positions(h) * positions(w); }
    CK_TILE_HOST_DEVICE index_t columns() const { return filter * filter * c; }
};

struct ImageToColumn {
    static constexpr index_t kBlockSize = 256, kTile = 64, kVector = 8;

    CK_TILE_DEVICE void operator()(const half_t* in, half_t* out, const Convolution& p) const {
        const auto images = make_naive_tensor_view_packed<address_space_enum::global>(
            in, make_tuple(p.n, p.h, p.w, p.c), number<kVector>{});
        const auto each = make_tuple(sequence<0>{}, sequence<1>{}, sequence<2>{}, sequence<3>{});
        const auto same_n = make_pass_through_transform(p.n),
                   same_c = make_pass_through_transform(p.c);
        const auto pad = [&](index_t length) {
            return make_pad_transform(length, p.padding, p.padding);
        };
        const auto slide = [&](index_t length) {
            return make_embed_transform(make_tuple(p.positions(length), p.filter),
                                        make_tuple(p.stride, p.dilation));
        };

        const auto padded = transform_tensor_view(
            images, make_tuple(same_n, pad(p.h), pad(p.w), same_c), each, each);
        // [image, output row, output column, filter row, filter column, channel]
        const auto patches = transform_tensor_view(
            padded, make_tuple(same_n, slide(p.h), slide(p.w), same_c), each,
            make_tuple(sequence<0>{}, sequence<1, 3>{}, sequence<2, 4>{}, sequence<5>{}));
        const auto matrix = transform_tensor_view(
            patches,
            make_tuple(make_merge_transform(make_tuple(p.n, p.positions(p.h), p.positions(p.w))),
                       make_merge_transform(make_tuple(p.filter, p.filter, p.c))),
            make_tuple(sequence<0, 1, 2>{}, sequence<3, 4, 5>{}),
            make_tuple(sequence<0>{}, sequence<1>{}));

        constexpr auto distribution = tile_distribution_encoding_pattern_2d<
            kBlockSize, kTile, kTile, kVector,
            tile_distribution_pattern::thread_raked>::make_2d_static_tile_distribution();
        const index_t across = integer_divide_ceil(p.columns(), kTile);
        const multi_index<2> origin{get_block_id() / across * kTile,
                                    get_block_id() % across * kTile};
        store_tile(
            make_tile_window(make_matrix_view<kVector>(out, p.rows(), p.columns(), p.columns()),
                             origin, distribution),
            load_tile(make_tile_window(matrix, origin, distribution)));
    }
};

static int run(const ArgParser& flags) {
    using example::read_integer;
    const Convolution p{
        read_integer(flags, "n", 1, 1 << 20),     read_integer(flags, "h", 1, 1 << 20),
        read_integer(flags, "w", 1, 1 << 20),     read_integer(flags, "c", 8, 8192, 8),
        read_integer(flags, "filter", 1, 31),     read_integer(flags, "stride", 1, 1024),
        read_integer(flags, "dilation", 1, 1024), read_integer(flags, "padding", 0, 1024)};
    if (p.dilation * (p.filter - 1) >= min(p.h, p.w) + 2 * p.padding)
        throw std::invalid_argument("-filter, with its -dilation, must fit the padded image");
    const int out_h = p.positions(p.h), out_w = p.positions(p.w);
    example::require_small("the images", 1.0 * p.n * p.h * p.w * p.c);
    example::require_small("the matrix", 1.0 * p.n * out_h * out_w * p.columns());
    HostTensor<half_t> x({p.n, p.h, p.w, p.c}), y({p.rows(), p.columns()}), expected = y;
    FillUniformDistribution<half_t>{-1, 1}(x);
    for (int i = 0; i < p.rows(); ++i) {
        for (int j = 0; j < p.columns(); ++j) {
            const int row =
                i / out_w % out_h * p.stride + j / p.c / p.filter * p.dilation - p.padding;
            const int column = i % out_w * p.stride + j / p.c % p.filter * p.dilation - p.padding;
            if (row >= 0 && row < p.h && column >= 0 && column < p.w)
                expected(i, j) = x(i / out_w / out_h, row, column, j % p.c);
        }
    }
    const DeviceMem in(x), out(y);
    out.SetBytes(0xff);

    const int blocks = integer_divide_ceil(p.rows(), ImageToColumn::kTile) *
                       integer_divide_ceil(p.columns(), ImageToColumn::kTile);
    const float milliseconds =
        launch_kernel({.time_kernel_ = true},
                      make_kernel(ImageToColumn{}, blocks, ImageToColumn::kBlockSize, 0,
                                  in.GetDeviceBuffer<half_t>(), out.GetDeviceBuffer<half_t>(), p));
    out.FromDevice(y.data());
    return example::report(check_err(y, expected, "the matrix differs", 0, 0), milliseconds,
                           1.0 * in.GetBufferSize() + out.GetBufferSize());
}

int main(int argc, char** argv) {
    ArgParser flags;
    flags.insert("n", "2", "images")
        .insert("h", "17", "height")
        .insert("w", "20", "width")
        .insert("c", "24", "channels, a multiple of 8")
        .insert("filter", "3", "the filter's height and width")
        .insert("stride", "2", "between positions of the filter")
        .insert("dilation", "1", "between the filter's taps")
        .insert("padding", "1", "zeros on each side");
    return example::run(flags, argc, argv, run);
}
