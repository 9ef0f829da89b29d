// Copies new keys and values into a cache, and rotates and quantises them on the way.
#pragma once

#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/layout/encoding.hpp"
#include "ck_tile/core/tensor/distribution_patterns.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"
#include "ck_tile/core/tensor/load_store.hpp"
#include "ck_tile/ops/fmha/parameters.hpp"

namespace ck_tile::detail::fmha {

/// Some tokens of one sequence, as a matrix with a row for each token and head.
template <index_t Vector>
struct token_descriptor {
    static constexpr index_t rank = 2;

    FmhaStrides strides;
    FmhaKvCache cache;
    index_t slot = 0;
    index_t heads = 1, tokens = 0;
    index_t first_row = 0;         ///< The first token's row in the tensor.
    index_t last_row = 0x7fffffff; ///< Later tokens repeat this row.
    index_t first_column = 0, columns = 0;
    index_t spread = 1; ///< With 2, every other vector of columns is left out.

    CK_TILE_DEVICE auto get_lengths() const { return make_tuple(tokens * heads, columns); }
    CK_TILE_HOST_DEVICE static constexpr index_t vector_length(index_t dim) {
        return dim == 1 ? Vector : 1;
    }
    CK_TILE_DEVICE bool contains(const multi_index<2>& at) const {
        return at[0] / heads < tokens && at[1] < columns &&
               (!cache.paged() || cache.has_page(page_of(row_of(at))));
    }
    CK_TILE_DEVICE index_t row_of(const multi_index<2>& at) const {
        return min(first_row + at[0] / heads, last_row);
    }
    CK_TILE_DEVICE index_t page_of(index_t row) const {
        return cache.page_table[slot * cache.page_table_stride + row / cache.page_size];
    }
    CK_TILE_DEVICE long_index_t calculate_offset(const multi_index<2>& at) const {
        index_t entry = slot, row = row_of(at);
        if (cache.paged()) {
            entry = page_of(row);
            row %= cache.page_size;
        }
        return strides.offset(entry, at[0] % heads, row) +
               (first_column + spread * at[1]) * strides.column;
    }
    CK_TILE_HOST_DEVICE constexpr long_index_t get_element_space_size() const { return 1LL << 62; }
};

/// One tensor to copy, for every sequence.
struct token_copy {
    FmhaInput from;
    FmhaOutput to;
    index_t heads, tokens, columns;
    bool into_cache;
    bool advances;           ///< Whether each token has its own position.
    FmhaHeadValues scales{}; ///< Of a cache that is quantised.
};

struct append_parameters {
    token_copy keys, values, queries;
    const std::int32_t* used;
    index_t capacity;
    FmhaKvCache cache;
    FmhaRotary rotary;
    FmhaLengths list; ///< Divides a flat list of rows among the sequences.
    bool quantises;   ///< The cache holds the target's e4m3 type.
};

/// Every address, stride and column count is a multiple of `Vector` elements.
template <class T, index_t Vector>
struct append_kernel {
    static constexpr index_t kBlockSize = 256, rows = 16, columns = 16 * Vector;

    CK_TILE_HOST_DEVICE static constexpr index_t blocks_of(const token_copy& copy) {
        return (copy.heads * copy.tokens + rows - 1) / rows;
    }
    CK_TILE_HOST_DEVICE static constexpr index_t blocks_per_sequence(const append_parameters& p) {
        return blocks_of(p.keys) + blocks_of(p.values) + blocks_of(p.queries);
    }

    CK_TILE_DEVICE void operator()(const append_parameters& p) const {
        const index_t batch = get_block_id() / blocks_per_sequence(p);
        const index_t block = get_block_id() % blocks_per_sequence(p);
        const index_t values_at = blocks_of(p.keys), queries_at = values_at + blocks_of(p.values);
        if (block < values_at)
            move<true>(p, p.keys, batch, block);
        else if (block < queries_at)
            move<false>(p, p.values, batch, block - values_at);
        else
            move<true>(p, p.queries, batch, block - queries_at);
    }

private:
    /// Where packed FMAs are at fault, keeps the compiler from computing `value` as one of a pair.
    CK_TILE_DEVICE static float unpacked(float value) {
        constexpr bool is_needed = traits_of(compiling_target).has_faulty_packed_fma;
        return is_needed ? opaque(value) : value;
    }

    template <bool MayRotate>
    CK_TILE_DEVICE static void move(const append_parameters& p, const token_copy& copy,
                                    index_t batch, index_t block) {
        using descriptor = token_descriptor<Vector>;
        const index_t used = min(max(p.used[batch], 0), p.capacity);
        const FmhaSequence room = p.list.sequence(batch, p.capacity);
        const bool starts_outside = p.list.cu_seqlens != nullptr && p.list.cu_seqlens[batch] < 0;
        if (copy.into_cache && (p.used[batch] < 0 || used >= room.length || starts_outside ||
                                !p.cache.has_slot(p.cache.slot(batch))))
            return;
        const index_t tokens = copy.into_cache ? min(copy.tokens, room.length - used) : copy.tokens;
        const descriptor from{copy.from.strides, {}, batch, copy.heads, tokens};
        const descriptor to = copy.into_cache
                                  ? descriptor{copy.to.strides, p.cache, p.cache.slot(batch),
                                               copy.heads,      tokens,  room.first_row + used}
                                  : descriptor{copy.to.strides, {}, batch, copy.heads, tokens};
        const auto* const source = static_cast<const T*>(copy.from.data);

        // The block's rows, from column `at` of a run of `count` that starts at `first`.
        const auto window = [&](auto* data, descriptor part, index_t at, index_t first,
                                index_t count, index_t spread = 1) {
            part.first_column = first, part.columns = count, part.spread = spread;
            using pattern =
                tile_distribution_encoding_pattern_2d<kBlockSize, rows, columns, Vector,
                                                      tile_distribution_pattern::thread_raked>;
            return make_tile_window(make_tensor_view<address_space_enum::global>(data, part),
                                    {block * rows, at},
                                    pattern::make_2d_static_tile_distribution());
        };

        // `place` is as for `window`.
        const auto store = [&]<class Tile>(const Tile& tile, auto... place) {
            if constexpr (sizeof(T) == 2) {
                if (p.quantises && copy.into_cache) {
                    using Stored = native_fp8_t<compiling_target>;
                    auto values = cast_tile<float>(tile);
                    const index_t row = block * rows + Tile::distribution::calculate_index()[0];
                    for_each_element(values, [&](float& x, const auto& at) {
                        x /= copy.scales.value_or(1, batch, (row + at[0]) % copy.heads);
                    });
                    return store_tile(window(static_cast<Stored*>(copy.to.data), to, place...),
                                      cast_tile<Stored>(values));
                }
            }
            store_tile(window(static_cast<T*>(copy.to.data), to, place...), cast_tile<T>(tile));
        };

        const index_t pairs = MayRotate ? p.rotary.dim / 2 : 0, rest = copy.columns - 2 * pairs;
        for (index_t at = 0; at < rest; at += columns)
            store(load_tile(window(source, from, at, 2 * pairs, rest)), at, 2 * pairs, rest);

        if constexpr (MayRotate && sizeof(T) > 1) {
            const index_t last = p.rotary.positions - 1;
            const descriptor angles{
                {.row = p.rotary.row_stride},          {}, 0, copy.heads, tokens, used,
                copy.advances ? last : min(used, last)};
            // A thread takes two vectors that hold whole pairs, so a tensor can be rotated in
            // place.
            const bool interleaved = p.rotary.interleaved;
            const index_t second = interleaved ? Vector : pairs, spread = interleaved ? 2 : 1;
            for (index_t at = 0; at < pairs; at += columns) {
                const auto load = [&](const void* data, const descriptor& part, index_t first,
                                      index_t step) {
                    return cast_tile<float>(load_tile(
                        window(static_cast<const T*>(data), part, at, first, pairs, step)));
                };
                auto low = load(source, from, 0, spread), high = load(source, from, second, spread);
                const auto cos = load(p.rotary.cos, angles, 0, 1),
                           sin = load(p.rotary.sin, angles, 0, 1);
                const auto element = [&](index_t i) -> float& {
                    return i < Vector ? low.slots[i] : high.slots[i - Vector];
                };
                const auto rotate = [&](float& x, float& y, index_t i) {
                    const float rotated_x = unpacked(x * cos.slots[i] - unpacked(y * sin.slots[i]));
                    y = unpacked(x * sin.slots[i] + unpacked(y * cos.slots[i]));
                    x = rotated_x;
                };
                if (interleaved)
                    static_for<0, Vector, 1>{}(
                        [&](index_t i) { rotate(element(2 * i), element(2 * i + 1), i); });
                else
                    static_for<0, Vector, 1>{}(
                        [&](index_t i) { rotate(low.slots[i], high.slots[i], i); });
                store(low, at, 0, pairs, spread);
                store(high, at, second, pairs, spread);
            }
        }
    }
};

} // namespace ck_tile::detail::fmha
