// Which operands a GEMM copies into its workspace, because its kernel cannot read them as they are.
#pragma once

#include "ck_tile/ops/gemm/api/instance.hpp"

namespace ck_tile::detail {

/// Whether the kernel's loads suit the address, strides and lengths of a `rows` x `columns` input.
inline bool is_aligned_for(const GemmInstance& instance, const GemmInput& input, long_index_t rows,
                           long_index_t columns) {
    const bool preshuffled = has_panels(input.layout);
    const index_t alignment = preshuffled ? 16 : instance.alignment;
    const long_index_t length = preshuffled || instance.has_ragged_rows
                                    ? 0
                                    : lines_of(input.layout, rows, columns, input.type).length;
    return is_aligned(input.data, alignment) &&
           (input.stride | input.batch_stride | length) * size_of(input.type) % alignment == 0;
}

/// One operand's copy, or none if `stride` is 0.
struct gemm_copy_size {
    long_index_t stride = 0;
    double bytes = 0; ///< In the workspace.
    double bytes_read = 0;
};

inline gemm_copy_size size_gemm_copy(const GemmInstance& instance, const GemmInput& input,
                                     long_index_t rows, long_index_t columns, long_index_t batch) {
    const index_t size = size_of(input.type);
    const bool widens = instance.config.widens_first && size == 1;
    if (has_panels(input.layout) || (!widens && is_aligned_for(instance, input, rows, columns)))
        return {};
    const gemm_lines lines = lines_of(input.layout, rows, columns, input.type);
    // Long lines start on cache lines, so that no step of K reads two where one would do.
    const index_t unit = (lines.length * size > 512 ? 128 : 16) / size;
    const long_index_t stride = gemm_parts(lines.length, unit) * unit;
    const double count = 1.0 * lines.count * (input.batch_stride != 0 ? batch : 1);
    return {stride, count * stride * (widens ? 2 : size), count * lines.length * size};
}

/// Groups and scaled operands are never copied.
inline bool can_copy_operands(const GemmArgs& args) {
    return args.groups.along == gemm_grouping::none && !args.a.scales.is_present() &&
           !args.b.scales.is_present() && args.b.layout != gemm_layout::repacked;
}

/// The copies that `instance` needs to run a call.
struct gemm_copies {
    gemm_copy_size a, b;

    static gemm_copies of(const GemmInstance& instance, const GemmArgs& args) {
        if (!can_copy_operands(args) || min(min(args.m, args.n), min(args.k, args.batch)) == 0)
            return {};
        return {size_gemm_copy(instance, args.a, args.m, args.k, args.batch),
                size_gemm_copy(instance, args.b, args.k, args.n, args.batch)};
    }

    [[nodiscard]] index_t count() const { return (a.stride != 0) + (b.stride != 0); }

    /// Where A's and B's begin and where they end, after `partial_bytes` of partial sums.
    [[nodiscard]] double a_offset(double partial_bytes) const { return after(partial_bytes, a); }
    [[nodiscard]] double b_offset(double partial_bytes) const {
        return after(a_offset(partial_bytes) + a.bytes, b);
    }
    [[nodiscard]] double end(double partial_bytes) const {
        return b_offset(partial_bytes) + b.bytes;
    }

private:
    static double after(double bytes, const gemm_copy_size& copy) {
        return copy.stride != 0 ? __builtin_ceil(bytes / 128) * 128 : bytes;
    }
};

} // namespace ck_tile::detail
