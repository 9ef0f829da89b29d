// Some matrix units read fp16 subnormals as zero. That is harmless in an operand that also holds
// ordinary values, as what is lost lies below their last place. An operand whose values are all
// small is multiplied by a power of two first, which is exact, and the result is divided again.
#pragma once

#include "ck_tile/core/arch/mma_types.hpp"
#include "ck_tile/core/pipeline/source/sources.hpp"
#include "ck_tile/core/tensor/reduce.hpp"
#include "ck_tile/core/utility/type_traits.hpp"
#include "ck_tile/ops/fmha/block/mask.hpp"

namespace ck_tile {

/// A loader through registers that applies a `Prescale` on the way.
template <class Loader, class Scale>
class prescaling_loader : public Loader {
public:
    CK_TILE_DEVICE prescaling_loader(const Loader& loader, Scale scale)
        : Loader(loader), scale_(scale) {}

    CK_TILE_DEVICE void request() { Loader::request(tile_); }
    CK_TILE_DEVICE void deliver(char* lds) {
        auto tile = opaque(tile_); // See `deliver` of the loader, whose reason holds here too.
        if (__builtin_expect(scale_.factor() != 1, 0)) {
            keep_branch();
            tile = scale_.applied_to(tile);
        }
        Loader::deliver(lds, tile);
    }

private:
    Scale scale_;
    typename Loader::staging tile_;
};

/// The factor on one operand. Where nothing is flushed, it is 1 and costs nothing.
template <target Target, class T>
struct Prescale {
    static constexpr bool is_needed = flushes_subnormals_v<Target, T>;
    /// A subnormal is under a quarter of this number's last place.
    static constexpr float ordinary = 0.25F;
    /// Makes the least subnormal normal.
    static constexpr float lift = 1024;

    /// `is_small` is the same in all lanes.
    CK_TILE_DEVICE Prescale(bool is_small = false) : lifts_(is_small ? 1 : 0) {}

    CK_TILE_DEVICE float factor() const { return is_needed && lifts_ != 0 ? lift : 1; }
    CK_TILE_DEVICE float inverse() const { return is_needed && lifts_ != 0 ? 1 / lift : 1; }

    /// For a warp's own tile.
    template <class Tile>
    CK_TILE_DEVICE static Prescale of_tile([[maybe_unused]] const Tile& tile) {
        if constexpr (!is_needed) {
            return {};
        } else {
            bool found = false;
            tile_elementwise_inout([&](T x) { found |= is_ordinary(x); }, tile);
            return {!warp_any(found)};
        }
    }

    /// For some `keys` of a source of at most `MostColumns`. All the block's `Warps` call it, and
    /// stop at the first ordinary value, which is rarely far.
    /// An 8-bit float is never a subnormal in fp16.
    template <index_t Warps, index_t MostColumns, class Stored>
        requires(!is_needed || is_8bit_float_v<Stored>)
    CK_TILE_DEVICE static Prescale of_keys(const paged_rows<const Stored>& /*rows*/,
                                           FmhaBlocks /*keys*/, char* /*lds*/) {
        return {};
    }
    template <index_t Warps, index_t MostColumns>
        requires(is_needed)
    CK_TILE_DEVICE static Prescale of_keys(const paged_rows<const T>& rows, FmhaBlocks keys,
                                           char* lds) {
        constexpr index_t batch = 8; // Rows whose loads are in flight together.
        bool found = false;
        CK_TILE_NO_UNROLL
        for (index_t key = keys.first + batch * get_warp_id(); key < keys.end && !found;
             key += batch * Warps) {
            CK_TILE_UNROLL
            for (index_t i = 0; i < batch; ++i) {
                const T* row = rows.row_address({}, min(key + i, keys.end - 1));
                if (row == nullptr) row = rows.pool.data; // A missing page voids the result anyway.
                CK_TILE_UNROLL
                for (index_t column = 0; column < MostColumns; column += get_warp_size())
                    found |= is_ordinary(
                        row[min(column + get_lane_id(), rows.columns - 1) * rows.column_stride]);
            }
            found = warp_any(found);
        }
        return {block_all_reduce<Warps>(found ? 1.0F : 0.0F, detail::plus{}, lds) == 0};
    }

    template <class Tile>
    CK_TILE_DEVICE Tile applied_to(Tile tile) const {
        if constexpr (is_needed) {
            const auto multiplier = static_cast<T>(factor());
            tile_elementwise_inout([&](T& x) { x *= multiplier; }, tile);
        }
        return tile;
    }

    /// A loader through registers, made to scale its tiles.
    template <class Loader>
    using loader =
        std::conditional_t<is_needed && std::is_same_v<typename Loader::source::element, T>,
                           prescaling_loader<Loader, Prescale>, Loader>;
    template <class Loader>
    CK_TILE_DEVICE loader<Loader> applied_by(const Loader& plain) const {
        if constexpr (!std::is_same_v<loader<Loader>, Loader>)
            return {plain, *this};
        else
            return plain;
    }

    /// Scales a whole tile in LDS. All the block's `Threads` call it, and it ends with a barrier if
    /// it has written anything.
    template <index_t Threads, class View>
    CK_TILE_DEVICE void apply_in_lds([[maybe_unused]] const View& tile) const {
        if constexpr (is_needed) {
            if (__builtin_expect(lifts_ == 0, 1)) return;
            constexpr index_t vector = 4;
            CK_TILE_NO_UNROLL
            for (index_t i = vector * opaque(get_thread_id());
                 i < tile.descriptor.get_element_space_size(); i += vector * Threads) {
                T* const at = tile.buffer.data + i;
                auto run =
                    bit_cast<array<T, vector>>(detail::load_bits<8, address_space_enum::lds>(at));
                CK_TILE_UNROLL
                for (index_t j = 0; j < vector; ++j) run[j] *= static_cast<T>(lift);
                detail::store_bits<8, address_space_enum::lds>(at, bit_cast<detail::bits<8>>(run));
            }
            block_sync_lds();
        }
    }

private:
    CK_TILE_DEVICE static bool is_ordinary(T x) {
        return __builtin_fabsf(type_convert<float>(x)) >= ordinary;
    }

    index_t lifts_; ///< Not a `bool`: clang returns a struct of one `bool` through scratch memory.
};

} // namespace ck_tile
