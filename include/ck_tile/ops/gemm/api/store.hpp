// Turns a call's C and epilogue into the arguments with which a kernel stores its tiles.
#pragma once

#include "ck_tile/host/tile_source.hpp"
#include "ck_tile/ops/gemm/api/validate.hpp"
#include "ck_tile/ops/gemm/kernel/tile_store.hpp"

#include <utility>

namespace ck_tile::detail {

template <class Output, class Functor>
EpilogueWriter<Output, Functor> make_gemm_writer(const GemmArgs& args) {
    const auto untyped = [](const GemmTensor& tensor) {
        return EpilogueTensor{tensor.data, tensor.row_stride, tensor.column_stride,
                              tensor.batch_stride};
    };
    const GemmOutput& c = args.c;
    const GemmEpilogueArgs& epilogue = args.epilogue;
    const bool by_rows = c.layout == gemm_layout::row_major;
    EpilogueWriter<Output, Functor> writer{
        .c = {c.data, by_rows ? c.stride : 1, by_rows ? 1 : c.stride, c.batch_stride},
        .m = static_cast<index_t>(args.m),
        .n = static_cast<index_t>(args.n),
        .c_is_float = size_of(c.type) == 4,
        .takes_bits = c.type == data_type::int32,
        .is_plain = epilogue.is_plain(),
        .present = (epilogue.a_scale.data ? 1U : 0) | (epilogue.b_scale.data ? 2U : 0) |
                   (epilogue.beta != 0 ? 4U : 0) | (epilogue.bias.data ? 8U : 0),
        .alpha = epilogue.alpha,
        .beta = epilogue.beta,
        .a_scale = untyped(epilogue.a_scale),
        .b_scale = untyped(epilogue.b_scale),
        .bias = untyped(epilogue.bias),
        .bias_is_float = epilogue.bias.type == data_type::fp32,
        .activation = epilogue.activation};
    for (index_t i = 0; i < Functor::Inputs::size; ++i)
        writer.inputs[i] = untyped(epilogue.functor.inputs[i]);
    __builtin_memcpy(writer.functor.data, epilogue.functor.state, sizeof(Functor));
    return writer;
}

/// Moves those terms out of `args.epilogue` that the kernel can apply to a whole tile. A term
/// stays if one that must come before it does.
template <class Output>
VectorTerms<Output> take_vector_terms(GemmArgs& args) {
    VectorTerms<Output> terms{
        .addends_are_float = args.epilogue.bias.type == data_type::fp32,
        .alpha = args.epilogue.alpha,
        .lengths = {static_cast<index_t>(args.m), static_cast<index_t>(args.n)}};
    terms.exist = std::exchange(args.epilogue.alpha, 1) != 1;
    const auto take = [&](GemmTensor& tensor, EpilogueVector(&pair)[2]) {
        const long_index_t strides[] = {tensor.row_stride, tensor.column_stride};
        for (index_t dim = 0; dim < 2 && tensor.data != nullptr; ++dim) {
            if (pair[dim].data != nullptr || strides[1 - dim] != 0) continue;
            pair[dim] = {tensor.data, strides[dim], tensor.batch_stride};
            tensor = {};
            terms.exist = true;
        }
        return tensor.data == nullptr;
    };
    // A scale for the whole tensor fits either place, so it chooses last.
    GemmTensor *first = &args.epilogue.a_scale, *second = &args.epilogue.b_scale;
    if (first->row_stride == 0 && first->column_stride == 0) std::swap(first, second);
    if (take(*first, terms.factors) && take(*second, terms.factors))
        take(args.epilogue.bias, terms.addends);
    return terms;
}

/// The widest access, up to 16 bytes, that suits every row of a C that is the bare product as
/// `type`. It is 0 for any other C.
inline index_t bare_product_alignment(const GemmArgs& args, data_type type) {
    const GemmOutput& c = args.c;
    if (!args.epilogue.is_plain() || c.type != type || c.layout != gemm_layout::row_major) return 0;
    const std::uintptr_t bytes = reinterpret_cast<std::uintptr_t>(c.data) |
                                 (c.stride | c.batch_stride | args.n) * size_of(type);
    return largest_power_of_two_factor(static_cast<index_t>(bytes % 16 + 16));
}

/// The C of `args` has `slices` matrices.
template <class Problem, GemmConfig Config, class Tile, class Epilogue, bool HasCopyEngine>
status set_gemm_store(GemmTileStore<Problem, Config, Tile, Epilogue, HasCopyEngine>& store,
                      GemmArgs args, index_t slices) {
    using Store = remove_cvref_t<decltype(store)>;
    using Output = typename Store::Output;
    using Rounded = typename Store::Rounded;
    using Sum = typename Store::Sum;
    const GemmOutput& c = args.c;
    store.partials = static_cast<Sum*>(args.workspace.data);
    store.terms = take_vector_terms<Rounded>(args);
    store.writer = make_gemm_writer<Output, typename Problem::Functor>(args);
    // Only the writers know that the terms leave floats in a tile of integers.
    const bool holds_bits = std::is_integral_v<Sum> && store.terms.exist;
    store.writer.takes_bits |= holds_bits;

    const bool is_within_reach = c.stride < (1L << 30) / (Config.tile.m * size_of(c.type));
    store.bare_alignment = holds_bits ? 0 : bare_product_alignment(args, data_type_of<Output>);
    store.is_simple = store.bare_alignment == 16 && is_within_reach;
    store.keeps_sums = !std::is_same_v<Output, Sum> && !store.terms.exist && is_within_reach &&
                       bare_product_alignment(args, data_type_of<Sum>) == 16;
    if constexpr (Config.is_flexible) {
        const GemmArgs turned = transposed(args);
        const bool turns_sums = !store.terms.exist && is_within_reach &&
                                bare_product_alignment(turned, data_type_of<Sum>) == 16;
        store.keeps_sums |= turns_sums;
        store.is_transposed =
            turns_sums ||
            (sizeof(Output) == 2 && bare_product_alignment(turned, data_type_of<Output>) == 16);
    }
    args.epilogue.activation = gemm_activation::none;
    store.only_activates = (std::is_same_v<Sum, float> || holds_bits) &&
                           bare_product_alignment(args, data_type_of<Rounded>) > 0;
    if constexpr (HasCopyEngine) {
        index_t rows = store.writer.m, columns = store.writer.n;
        if (store.is_transposed) std::swap(rows, columns);
        if (store.uses_bulk_c())
            return make_tile_source<typename Store::Bulk::Storer>(
                store.bulk_c, matrix_batch<Output>{static_cast<Output*>(c.data), rows, columns,
                                                   c.stride, slices, c.batch_stride});
    }
    return {};
}

} // namespace ck_tile::detail
