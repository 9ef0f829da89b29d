// Makes an MX operand bf16 on its way to LDS, for targets whose instructions take no scales. A
// value times a power of two needs no rounding.
#pragma once

#include "ck_tile/core/arch/dequantize.hpp"
#include "ck_tile/core/pipeline/source/register_loader.hpp"
#include "ck_tile/core/pipeline/source/walk_with_scales.hpp"

namespace ck_tile {

namespace detail {

/// How the threads share out the loads of an MX tile and of its scales.
template <target Target, class Element, auto Config>
struct mx_load_plan {
    static constexpr bool is_fp4 = std::is_same_v<Element, pk_fp4_t>;
    static constexpr index_t per_byte = is_fp4 ? 2 : 1, warp_size = get_warp_size<Target>();
    static constexpr index_t share = Config.rows * Config.columns / (Config.warps * warp_size);
    static_assert(share >= per_byte, "ck_tile: the tile must have a byte for each thread");
    /// The values of one load, which lie in one block.
    static constexpr index_t vector = greatest_common_divisor(
        greatest_common_divisor(share, Config.columns), min(Config.alignment, 16) * per_byte);
    using copy =
        distribution_of<plan_copy(Config.rows, Config.columns, 1, vector, warp_size, Config.warps)>;

    /// Where each load lies, in units of `Columns` values.
    template <index_t Columns>
    struct accesses {
        static constexpr index_t count = share / vector, per_piece = count;
        CK_TILE_DEVICE static multi_index<2> position(std::uint32_t thread, index_t i) {
            const multi_index<2> at =
                copy::element_of(thread / warp_size, thread % warp_size, i * vector);
            return {at[0], at[1] / Columns};
        }
        CK_TILE_DEVICE static index_t bias(index_t /*i*/) { return 0; }
    };

    using source = matrix_batch<const std::conditional_t<is_fp4, std::uint8_t, Element>>;
    using walk = walk_with_scales<
        tile_stream<source, loader_config{Config.rows, Config.columns / per_byte, 1, Config.warps},
                    accesses<per_byte>>,
        scale_stream<e8m0_t,
                     scale_loader_config{Config.rows, Config.columns, 1, mx_block_size,
                                         Config.warps},
                     accesses<mx_block_size>>,
        Element>;
};

} // namespace detail

/// A `registers` loader, across the columns, of an OCP 8-bit float or `pk_fp4_t`. The
/// `loader_config` and a place count values. `Reader` is as for a `source_loader`.
template <target Target, class Element, auto Config, class Reader>
class mx_widening_loader : public detail::mx_load_plan<Target, Element, Config>::walk {
    using plan = detail::mx_load_plan<Target, Element, Config>;
    using copy = typename plan::copy;
    using walk = typename plan::walk;
    using walk::values_, walk::scales_;
    static constexpr index_t per_byte = plan::per_byte, share = plan::share, vector = plan::vector;
    static constexpr index_t vector_bytes = vector / per_byte;

public:
    using source = typename plan::source;
    static constexpr loader_config config = Config;
    static constexpr load_method method = load_method::registers;
    static constexpr index_t lds_bytes = Config.rows * Config.columns * sizeof(bf16_t);
    static constexpr index_t load_count = 2 * share / vector;

    struct staging {
        array<array<std::uint32_t, (vector_bytes + 3) / 4>, share / vector> words;
        array<std::uint32_t, share / vector> scales;
    };

    CK_TILE_DEVICE mx_widening_loader(const source& values, const scale_grid<e8m0_t>& scales,
                                      const tile_place& place)
        : walk(values, scales, place) {}

    CK_TILE_DEVICE static auto view(char* lds) {
        return make_lds_view<
            bf16_t, lds_layout_for<Target, bf16_t, Config.rows, Config.columns, copy, Reader>>(lds);
    }

    CK_TILE_DEVICE void request(staging& tile) const {
        static_for<0, share / vector>{}([&](auto i) {
            const auto bits = values_.buffer(i).template load<vector_bytes>(values_.offset(i));
            if constexpr (vector_bytes < 4)
                tile.words[i][0] = bits;
            else
                detail::unpack(tile.words[i].data, bits);
            tile.scales[i] = scales_.buffer().template load<1>(scales_.offsets()[i]);
        });
    }
    CK_TILE_DEVICE static void deliver(char* lds, const staging& tile) {
        static_distributed_tensor<bf16_t, copy> wide;
        static_for<0, share / vector>{}([&](auto i) {
            CK_TILE_UNROLL
            for (index_t first = 0; first < vector; first += 4 * per_byte)
                widen(&wide.slots[i * vector + first], tile.words[i][first / (4 * per_byte)],
                      tile.scales[i]);
        });
        store_tile(view(lds), wide);
    }

    /// The same through the loader's own registers.
    CK_TILE_DEVICE void request() { request(staged_); }
    CK_TILE_DEVICE void deliver(char* lds) const { deliver(lds, staged_); }
    CK_TILE_DEVICE void deliver_here(char* lds) const { deliver(lds, opaque(staged_)); }

private:
    CK_TILE_DEVICE static void widen(bf16_t* out, std::uint32_t word, std::uint32_t scale) {
        std::uint32_t pairs[2 * per_byte];
        if constexpr (plan::is_fp4) {
            detail::dequantizer<bf16_t, pk_fp4_t>{scale}(pairs, word);
        } else {
            Element codes[4];
            half_t halves[4];
            detail::unpack(codes, word);
            detail::widen_elements(halves, codes);
            const auto scaled = [&](index_t i) {
                return bit_cast<std::uint32_t>(
                    type_convert<float>(halves[i]) *
                    static_cast<float>(e8m0_t{static_cast<std::uint8_t>(scale)}));
            };
            pairs[0] = detail::permute_bytes(scaled(0), scaled(1), {2, 3, 6, 7});
            pairs[1] = detail::permute_bytes(scaled(2), scaled(3), {2, 3, 6, 7});
        }
        __builtin_memcpy(static_cast<void*>(out), pairs, min(+vector, 4 * per_byte) * sizeof *out);
    }

    staging staged_;
};

} // namespace ck_tile
