#pragma once

#include "ck_tile/host/data_type.hpp"

#include <span>

namespace tile_test {

/// c += a * transpose(b) on a batch of packed [size, k] and [size, size] matrices.
struct ProductCase {
    ck_tile::data_type a, b, c;
    int batch, size, k;
    void (*run)(const void* a, const void* b, void* c);
};

std::span<const ProductCase> product_cases();

/// c = a * transpose(b) for 128 x 64 operands, a warp at a time.
void product_128(const ck_tile::half_t* a, const ck_tile::half_t* b, float* c);

} // namespace tile_test
