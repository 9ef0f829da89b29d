// Prepares, on the host, what a tile loader reads from.
#pragma once

#include "ck_tile/core/pipeline/source/flexible_bulk_loader.hpp"
#include "ck_tile/core/pipeline/source/tile_loader.hpp"
#include "ck_tile/host/runtime.hpp"
#include "ck_tile/host/status.hpp"

#if defined(CK_TILE_RUNTIME_CUDA)
#include <cuda.h>
#endif

namespace ck_tile {
namespace detail {

#if defined(CK_TILE_RUNTIME_CUDA)
template <class Element, class T>
status encode_tensor_map(bulk_source& source, const matrix_batch<const T>& matrix, index_t box_rows,
                         index_t box_columns) {
    // Asking the runtime for the driver's function spares programs from linking the driver.
    static const auto encode = [] {
        void* function = nullptr;
        cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                         cudaEnableDefault);
        return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
    }();
    // This also gives a new thread the context that the encoder needs.
    runtime::device_info device{};
    if (const auto error = runtime::get_device_info(&device); error != runtime::success)
        return {status_code::runtime_error, "%s", runtime::error_string(error)};
    source = {{}, matrix.rows, matrix.columns, matrix.inner_stride != 0, matrix.outer_stride != 0};
    if (matrix.rows == 0 || matrix.columns == 0) return {}; // Such a source is never read.

    const auto count = [](index_t length, long_index_t stride) -> cuuint64_t {
        return stride == 0 ? 1 : max(length, 1);
    };
    // The stride of a dimension of one element is never used, but must be valid.
    const auto bytes = [](index_t length, long_index_t stride) -> cuuint64_t {
        return stride == 0 || length <= 1 ? 16 : stride * sizeof(T);
    };
    const cuuint64_t lengths[] = {count(matrix.columns, 1), count(matrix.rows, 1),
                                  count(matrix.inner_count, matrix.inner_stride),
                                  count(matrix.outer_count, matrix.outer_stride)};
    const cuuint64_t strides[] = {matrix.rows > 1 ? matrix.row_stride * sizeof(T) : 16,
                                  bytes(matrix.inner_count, matrix.inner_stride),
                                  bytes(matrix.outer_count, matrix.outer_stride)};
    const cuuint32_t box[] = {static_cast<cuuint32_t>(box_columns),
                              static_cast<cuuint32_t>(box_rows), 1, 1};
    const cuuint32_t ones[] = {1, 1, 1, 1};
    // The type matters only to bulk additions and to the rounding of tf32.
    const CUtensorMapDataType type = std::is_same_v<Element, tf32_t>
                                         ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                                     : std::is_same_v<T, float>  ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32
                                     : std::is_same_v<T, bf16_t> ? CU_TENSOR_MAP_DATA_TYPE_BFLOAT16
                                     : sizeof(T) == 4            ? CU_TENSOR_MAP_DATA_TYPE_INT32
                                     : sizeof(T) == 2            ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16
                                                                 : CU_TENSOR_MAP_DATA_TYPE_UINT8;
    const std::size_t row_bytes = box_columns * sizeof(T);
    const CUtensorMapSwizzle swizzle = row_bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                                       : row_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                       : row_bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                                         : CU_TENSOR_MAP_SWIZZLE_NONE;
    const CUresult result =
        encode == nullptr
            ? CUDA_ERROR_NOT_FOUND
            : encode(reinterpret_cast<CUtensorMap*>(&source.map), type, 4,
                     const_cast<T*>(matrix.data), lengths, strides, box, ones,
                     CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                     CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (result == CUDA_SUCCESS) return {};
    return {status_code::runtime_error,
            "the driver refused a tensor map (error %d): the address and strides must be multiples "
            "of 16 bytes, and strides under 2^40",
            static_cast<int>(result)};
}
#endif

/// Lanes reach `rows` rows by 32-bit offsets.
template <class T>
status require_short_span(const char* what, long_index_t rows, long_index_t row_stride) {
    constexpr long_index_t most = (1LL << 31) - 8192;
    CK_TILE_REQUIRE(row_stride >= 0 &&
                        (rows <= 1 || row_stride < most / (rows * long_index_t{sizeof(T)})),
                    "row stride %lld: it must not be negative, and %s of %lld rows must "
                    "span less than 2 GiB",
                    static_cast<long long>(row_stride), what, static_cast<long long>(rows));
    return {};
}

} // namespace detail

/// Sets `source`, which must then be passed as a kernel argument, for a `Loader` that walks
/// `matrix`. A loader of pages takes one too. A `flexible_bulk_source` must have its `length`.
template <class Loader, class T, class Source>
status make_tile_source(Source& source, const matrix_batch<T>& matrix) {
    const matrix_batch<const T> readable{
        matrix.data,        matrix.rows,         matrix.columns,     matrix.row_stride,
        matrix.inner_count, matrix.inner_stride, matrix.outer_count, matrix.outer_stride};
    if constexpr (detail::is_paged<Source>) {
        source = {{}, nullptr, matrix.rows, 0, matrix.columns};
        if constexpr (Loader::method == load_method::bulk)
            return make_tile_source<typename Loader::dense>(source.pool, matrix);
        else
            return make_tile_source<Loader>(source.pool, matrix);
    } else if constexpr (std::is_same_v<Source, flexible_bulk_source>) {
#if defined(CK_TILE_RUNTIME_CUDA)
        using Dense = typename Loader::dense;
        const auto encode = [&](bulk_source& encoded, index_t box_rows) {
            return detail::encode_tensor_map<typename Loader::element>(encoded, readable, box_rows,
                                                                       Dense::box_columns);
        };
        if (Dense::config.along == 0) return encode(source.whole, Dense::box_rows);
        const index_t last_rows = matrix.rows % source.length;
        CK_TILE_RETURN_IF_FAILED(encode(source.whole, last_rows > 0 ? last_rows : source.length));
        source.edge = source.whole.map;
        if (last_rows > 0 && last_rows < matrix.rows) return encode(source.whole, source.length);
#endif
    } else if constexpr (Loader::method == load_method::bulk) {
#if defined(CK_TILE_RUNTIME_CUDA)
        return detail::encode_tensor_map<typename Loader::element>(
            source, readable, Loader::box_rows, Loader::box_columns);
#endif
    } else {
        CK_TILE_RETURN_IF_FAILED(detail::require_short_span<T>(
            "a tile", min(matrix.rows, +Loader::config.rows), matrix.row_stride));
        source = readable;
    }
    return {};
}

/// The same for the other sources.
template <class Loader, class T>
status make_tile_source(typename Loader::source& source, const gathered_rows<T>& rows) {
    CK_TILE_REQUIRE(rows.indices || rows.rows == 0, "gathered rows: indices is null");
    CK_TILE_REQUIRE(rows.columns <= rows.matrix.columns,
                    "gathered rows: columns exceeds the matrix's");
    CK_TILE_RETURN_IF_FAILED(detail::require_short_span<T>("a gathered matrix", rows.matrix.rows,
                                                           rows.matrix.row_stride));
    source = rows;
    return {};
}

template <class Loader, class T, index_t Granule>
status make_tile_source(typename Loader::source& source,
                        const paged_rows<T, matrix_batch<T>, Granule>& rows) {
    constexpr index_t granule = Loader::config.by_element ? 1 : Loader::source::granule;
    CK_TILE_REQUIRE(rows.table, "paged rows: table is null");
    CK_TILE_REQUIRE(rows.pool.rows > 0 && rows.pool.rows % granule == 0,
                    "paged rows: pool.rows is %d, but a page has a positive multiple of %d rows",
                    rows.pool.rows, granule);
    CK_TILE_REQUIRE(rows.columns <= rows.pool.columns, "paged rows: columns exceeds the pool's");
    CK_TILE_REQUIRE(rows.pool.inner_stride > 0,
                    "paged rows: pool.inner_stride is %lld, but it must be positive",
                    static_cast<long long>(rows.pool.inner_stride));
    CK_TILE_REQUIRE(rows.column_stride == 1 ||
                        (Loader::config.by_element && rows.column_stride > 0 &&
                         rows.column_stride < (1LL << 30) / max(rows.columns, 1)),
                    "paged rows: column_stride is %lld; any but 1 needs by_element, and a row "
                    "that spans under 2^30 elements",
                    static_cast<long long>(rows.column_stride));
    source = {{}, rows.table, rows.rows, rows.table_stride, rows.columns, rows.column_stride};
    matrix_batch<T> pool = rows.pool;
    pool.columns = rows.columns;
    return make_tile_source<Loader>(source.pool, pool);
}

template <class Loader, class T>
status make_tile_source(typename Loader::source& source, const preshuffled_rows<T>& rows) {
    CK_TILE_RETURN_IF_FAILED(detail::require_short_span<T>(
        "a tile", min(rows.rows, +Loader::config.rows), rows.panel_stride / rows.panel));
    source = rows;
    return {};
}

} // namespace ck_tile
