// Loads tiles of keys or values from a cache that may be paged, or from memory of any alignment.
#pragma once

#include "ck_tile/core/pipeline/source/tile_loader.hpp"
#include "ck_tile/ops/fmha/block/key_rows.hpp"
#include "ck_tile/ops/fmha/block/mask.hpp"

namespace ck_tile::detail::fmha {

struct PagedLoaderConfig {
    index_t keys, columns; ///< Of a tile.
    index_t warps;
    bool paged = true;          ///< May be. The call decides.
    bool in_vectors = true;     ///< Needs adjacent columns that are aligned to 16 bytes.
    bool keys_in_lines = false; ///< Keys, rather than columns, are to be adjacent in LDS.
};

/// A loader for `register_ring` whose tiles are [key, column] and are read as `Reader`. Each warp
/// copies pieces of at most 16 keys, which never cross a page, so a page's address is a scalar.
template <target Target, class T, PagedLoaderConfig Config, class Reader>
class PagedLoader {
    static constexpr index_t warp_size = get_warp_size<Target>(), element_bytes = sizeof(T);
    static constexpr index_t warp_keys = Config.keys / Config.warps;
    static constexpr index_t piece_keys = min(warp_keys, 16), pieces = warp_keys / piece_keys;
    static_assert(Config.keys % Config.warps == 0 && is_power_of_two(warp_keys),
                  "ck_tile: a paged tile's keys must be its warps times a power of two");
    static constexpr index_t share = max(piece_keys * Config.columns / warp_size, 1);
    // To transpose, a thread takes a few keys, so that it can write 8 bytes at a time.
    static constexpr index_t run =
        Config.keys_in_lines ? greatest_common_divisor(min(8 / element_bytes, +piece_keys), share)
                             : 1;
    static constexpr index_t vector = greatest_common_divisor(16 / element_bytes, share / run);
    using copy = distribution_of<plan_copy(piece_keys, Config.columns, run, vector, warp_size, 1)>;

public:
    static constexpr load_method method = load_method::registers;
    static constexpr index_t lds_bytes = Config.keys * Config.columns * element_bytes;

    /// Walks `rows`, which have `columns` elements, from `key0` on. Only the pages of `wanted` are
    /// followed: zeros stand for later keys, and other keys of the first page for earlier ones.
    CK_TILE_DEVICE PagedLoader(const KeyRows<T, Config.paged>& rows, index_t columns, index_t key0,
                               FmhaBlocks wanted)
        : rows_(rows), columns_(columns), key_(key0 + get_warp_id() * warp_keys),
          first_piece_(wanted.first & -piece_keys), key_end_(wanted.end) {}

    CK_TILE_DEVICE static auto view(char* lds) {
        if constexpr (Config.keys_in_lines)
            return transposed(
                make_lds_view<T, lds_layout_for<Target, T, Config.columns, Config.keys,
                                                transposed_distribution<copy>,
                                                transposed_distribution<Reader>>>(lds));
        else
            return make_lds_view<
                T, lds_layout_for<Target, T, Config.keys, Config.columns, copy, Reader>>(lds);
    }

    CK_TILE_DEVICE void request() {
        if constexpr (Config.in_vectors) {
            CK_TILE_UNROLL
            for (index_t piece = 0; piece < pieces; ++piece) {
                const index_t key = wanted(key_ + piece * piece_keys);
                const auto matrix =
                    make_matrix_view<vector>(rows_.address(key, key < key_end_), key_end_ - key,
                                             columns_, row_stride<T>(rows_.strides()));
                load_tile(staged_[piece], make_tile_window(matrix, {0, 0}, copy{}));
            }
        } else {
            requested_key_ = key_;
        }
    }

    CK_TILE_DEVICE void deliver(char* lds) const {
        CK_TILE_UNROLL
        for (index_t piece = 0; piece < pieces; ++piece) {
            const auto part =
                subtile<piece_keys, Config.columns>(view(lds), get_warp_id() * pieces + piece, 0);
            if constexpr (Config.in_vectors)
                store_tile(part, staged_[piece]);
            else
                copy_elements(part, wanted(requested_key_ + piece * piece_keys));
        }
    }

    CK_TILE_DEVICE void advance(index_t tiles = 1) { key_ += tiles * Config.keys; }

private:
    CK_TILE_DEVICE index_t wanted(index_t key) const {
        return Config.paged ? max(key, first_piece_) : key;
    }

    /// Single elements would each hold a register while they wait, so they do not wait in any.
    template <class View>
    CK_TILE_DEVICE void copy_elements(const View& part, index_t key0) const {
        constexpr index_t count = piece_keys * Config.columns;
        constexpr index_t batch = greatest_common_divisor(share, 8);
        static_assert(count % warp_size == 0);
        const T* const first = rows_.address(key0, key0 < key_end_);
        const FmhaStrides& strides = rows_.strides();
        const auto place = [&](std::uint32_t i) {
            return strides.column == 1 ? make_multi_index(i / Config.columns, i % Config.columns)
                                       : make_multi_index(i % piece_keys, i / piece_keys);
        };
        CK_TILE_NO_UNROLL
        for (index_t i = opaque(get_lane_id()); i < count; i += batch * warp_size) {
            T elements[batch] = {};
            CK_TILE_UNROLL
            for (index_t j = 0; j < batch; ++j)
                if (const auto at = place(i + j * warp_size);
                    key0 + at[0] < key_end_ && at[1] < columns_)
                    elements[j] = first[at[0] * static_cast<index_t>(strides.row) +
                                        at[1] * static_cast<index_t>(strides.column)];
            CK_TILE_UNROLL
            for (index_t j = 0; j < batch; ++j)
                part.buffer.data[part.descriptor.calculate_offset(place(i + j * warp_size))] =
                    elements[j];
        }
    }

    KeyRows<T, Config.paged> rows_;
    index_t columns_;
    index_t key_, first_piece_, key_end_, requested_key_ = 0;
    static_distributed_tensor<T, copy> staged_[pieces];
};

} // namespace ck_tile::detail::fmha
