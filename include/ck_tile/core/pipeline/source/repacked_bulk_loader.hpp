// Repacked 4-bit weights that the copy engine brings to LDS as they are, and that each warp then
// dequantises into the A of wgmma.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/arch/nvidia/wgmma.hpp"
#include "ck_tile/core/pipeline/source/repacked_loader.hpp"

namespace ck_tile {

/// A loader for `bulk_ring::produce`, of whole panels by 64 or 128 along K.
template <class Element, loader_config Config>
class repacked_bulk_loader {
    static constexpr index_t panels = Config.rows / repacked::panel,
                             runs = Config.columns / repacked::run;
    static_assert(Config.rows % repacked::panel == 0 && (runs == 2 || runs == 4),
                  "ck_tile: the copy engine takes repacked weights in multiples of 128 columns of "
                  "B, and 64 or 128 along K");

public:
    using source = repacked_rows<Element>;

private:
    static constexpr index_t value_bytes = runs * source::run_bytes;
    static constexpr index_t scale_bytes = (source::is_mx ? 1 : runs) * source::span_bytes;

public:
    static constexpr loader_config config = Config;
    static constexpr load_method method = load_method::bulk;
    static constexpr index_t lds_bytes = panels * (value_bytes + scale_bytes);

    CK_TILE_DEVICE repacked_bulk_loader(const source& matrix, const tile_place& place)
        : matrix_(matrix), first_(place.row / repacked::panel), column_(place.column) {
        matrix_.values += place.inner * matrix.inner_bytes;
        matrix_.scales += place.inner * matrix.inner_bytes;
    }

    CK_TILE_DEVICE static const char* view(const char* lds) { return lds; }

    /// The last panel stands in for those that are missing.
    CK_TILE_DEVICE void request(char* lds, phase_barrier& landed) const {
        CK_TILE_UNROLL
        for (index_t i = 0; i < panels; ++i, lds += value_bytes + scale_bytes) {
            const index_t panel = min(first_ + i, matrix_.panels - 1);
            detail::bulk_load_run<Config.is_read_once>(
                lds,
                matrix_.values + panel * matrix_.panel_bytes +
                    column_ / repacked::run * source::run_bytes,
                value_bytes, landed);
            detail::bulk_load_run<Config.is_read_once>(
                lds + value_bytes,
                matrix_.scales + panel * matrix_.scale_panel_bytes +
                    (column_ >> matrix_.span_shift()) * source::span_bytes,
                scale_bytes, landed);
        }
    }
    CK_TILE_DEVICE void advance(index_t tiles = 1) { column_ += tiles * Config.columns; }

    /// A warp's 16 rows of a tile, still packed. `HasOneScale` promises that the tile lies within
    /// one span of int4.
    template <class T, bool HasOneScale>
    class warp_rows {
    public:
        /// `column` is where the tile starts.
        CK_TILE_DEVICE warp_rows(const source& matrix, const char* tile, uint32_t warp,
                                 uint32_t column) {
            constexpr index_t panel_warps = repacked::panel / 16;
            const uint32_t lane = get_lane_id(), row = warp % panel_warps * 16;
            if constexpr (panels > 1) tile += warp / panel_warps * (value_bytes + scale_bytes);
            CK_TILE_UNROLL
            for (index_t run = 0; run < runs; run += 2)
                detail::unpack(words_[run], detail::load_matrices<false>(
                                                tile + (run + lane / 16) * source::run_bytes +
                                                (row + lane % 16) * 16));
            const char* const scales = tile + value_bytes + (row + lane / 4) * 4;
            CK_TILE_UNROLL
            for (index_t i = 0; i < 2 * runs; ++i) {
                const index_t run = i / 2, half = i % 2;
                const index_t span =
                    source::is_mx || HasOneScale ? 0 : run * repacked::run >> matrix.span_shift();
                scales_[run][half] = detail::load_bits<4, address_space_enum::lds>(
                    scales + span * source::span_bytes + half * 32);
                if constexpr (source::is_mx)
                    scales_[run][half] >>= runs == 4 ? 8 * run : column / 4 % 32 + 8 * run;
            }
        }

        /// Part `part` of the tile along K, as the `packed_a` of `Product`.
        template <class Product>
        CK_TILE_DEVICE auto dequantized(index_t part) const {
            auto a =
                has_short_scales() ? convert<Product, true>(part) : convert<Product, false>(part);
            detail::pin_registers(a.words.data);
            return a;
        }

    private:
        using dequantizer = detail::dequantizer<T, Element>;

        /// Of all the warp's rows. Most checkpoints' scales have the type of their activations.
        CK_TILE_DEVICE bool has_short_scales() const {
            if constexpr (source::is_mx) {
                return false;
            } else {
                bool has_long = false;
                CK_TILE_UNROLL
                for (index_t i = 0; i < (HasOneScale ? 2 : 2 * runs); ++i)
                    has_long |= !dequantizer{scales_[i / 2][i % 2]}.has_short_scale();
                return !warp_any(has_long);
            }
        }

        template <class Product, bool HasShortScales>
        CK_TILE_DEVICE auto convert(index_t part) const {
            constexpr index_t part_runs = Product::config.k / repacked::run;
            typename Product::packed_a a;
            CK_TILE_UNROLL
            for (index_t i = 0; i < 2 * part_runs; ++i) {
                const index_t run = part * part_runs + i / 2, half = i % 2;
                const dequantizer dequantize{scales_[HasOneScale ? 0 : run][half]};
                uint32_t pairs[4];
                if constexpr (HasShortScales && !source::is_mx)
                    dequantize(pairs, words_[run][half], true);
                else
                    dequantize(pairs, words_[run][half]);
                CK_TILE_UNROLL
                for (index_t pair = 0; pair < 4; ++pair)
                    a.words[i / 2 * 8 + 2 * pair + half] = pairs[pair];
            }
            return a;
        }

        uint32_t words_[runs][2], scales_[runs][2]; ///< Of a lane's two rows.
    };

private:
    source matrix_;
    index_t first_;
    uint32_t column_;
};

} // namespace ck_tile
