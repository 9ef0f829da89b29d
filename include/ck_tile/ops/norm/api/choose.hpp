// Choosing the kernel and the grid of a norm's or a quantiser's call.
#pragma once

#include "ck_tile/ops/norm/api/validate.hpp"

namespace ck_tile::detail {

/// Rows of partial sums are padded so that vectors of them stay aligned.
constexpr long_index_t norm_partial_stride(long_index_t n) { return (n + 3) / 4 * 4; }

/// A call as `choose_instance` sees it.
template <class Args, const char* Prefix>
struct norm_call {
    static constexpr const char* prefix = Prefix;
    static constexpr bool is_backward = std::is_same_v<Args, NormBwdArgs>;
    enum class test { target, type, alignment, streaming, none };
    struct way {
        double cost = __builtin_inf();
    };

    NormPlan<Args>& plan;
    norm_tensors& tensors;
    runtime::device_info device{};
    target family{};

    status validate() { return validate_norm(prefix, plan.args, tensors); }

    /// With no rows, the backward pass still has zeros to write.
    bool is_empty() const { return plan.args.n == 0 || (plan.args.m == 0 && !is_backward); }

    test mismatch(const NormInstance<Args>& instance) const {
        const row_shape& shape = instance.shape;
        if (instance.where != family) return test::target;
        if (instance.type != plan.args.type) return test::type;
        if (shape.vector > tensors.vector) return test::alignment;
        const bool fits = plan.args.n <= shape.max_warps * shape.columns() && !has_squares() &&
                          (shape.rows() == 1 || tensors.widest_stride_bytes < max_row_stride_bytes);
        return fits || !shape.is_resident ? test::none : test::streaming;
    }

    /// Roughly the instructions for a row, in units of those for an element in a 16-byte access.
    way cost(const NormInstance<Args>& instance, std::nullptr_t /*tuning*/) const {
        const row_shape& shape = instance.shape;
        const long_index_t tiles = parts(plan.args.n, shape.columns());
        const double elements = 16.0 / (shape.vector * size_of(instance.type)) * shape.columns();
        const double reductions = (tiles > 1 ? 24 : 16) * shape.lanes;
        return {(shape.is_resident ? 1 : 8) * tiles * (elements + reductions)};
    }

    status explain(test failed, const NormInstance<Args>* /*nearest*/) const {
        instance_name wanted;
        if (failed >= test::type) wanted.append(" %s", name_of(plan.args.type));
        if (failed >= test::alignment)
            wanted.append(" with an alignment of %d bytes",
                          min(tensors.vector * size_of(plan.args.type), 16));
        if (failed >= test::streaming)
            wanted.append(" and norm_rows::streamed, which %s",
                          has_squares() ? "block_128x128 needs" : "so large an n or stride needs");
        return {status_code::unsupported,
                "%sthere is no instance on %s%s%s",
                prefix,
                device.arch,
                failed >= test::type ? " for" : "",
                wanted.text};
    }

    status adopt(way /*best*/) {
        const Args& args = plan.args;
        const row_shape& shape = plan.instance->shape;
        plan.row_warps = min(parts(args.n, shape.columns()), shape.max_warps);
        const long_index_t tiles = parts(args.m, shape.rows());
        if constexpr (is_backward) {
            // As many blocks as run at once, but no more than share the rows evenly.
            const long_index_t most =
                max(device.compute_units, 1) * (norm_bwd_warps / plan.row_warps);
            plan.blocks = parts(tiles, max(parts(tiles, most), 1));
            const index_t gradients = (args.d_weight != nullptr) + (args.d_bias != nullptr);
            plan.workspace_bytes =
                gradients * plan.blocks * norm_partial_stride(args.n) * sizeof(float);
        } else if (has_squares()) {
            const long_index_t squares =
                parts(args.m, quant_block_size) * parts(args.n, quant_block_size);
            CK_TILE_REQUIRE(
                squares <= 1 << 30 && tensors.widest_stride_bytes < max_row_stride_bytes,
                "%sblock_128x128 takes up to 2^30 blocks, and strides under 2^27 bytes", prefix);
            plan.blocks = squares;
        } else {
            plan.blocks = parts(tiles, plan.row_warps == 1 ? norm_lone_warps : 1);
        }
        return {};
    }

private:
    static long_index_t parts(long_index_t length, long_index_t part) {
        return (length + part - 1) / part;
    }

    bool has_squares() const {
        if constexpr (is_backward)
            return false;
        else
            return plan.args.quantized.format.has_squares();
    }
};

} // namespace ck_tile::detail
