// A block product on wgmma, which reads LDS by itself and runs while the warps do other work.
#pragma once

#include "ck_tile/core/tensor/convert_layout.hpp"
#include "ck_tile/core/tensor/load_store.hpp"
#include "ck_tile/ops/gemm/block/block_gemm_config.hpp"
#include "ck_tile/ops/gemm/block/pending.hpp"

namespace ck_tile::detail {

template <target Target, class A, class B, BlockGemmConfig Config>
class WarpgroupBlockGemm {
    // Each warp's 16 rows lie as in mma.sync.
    using rows = mma_sync_atom<A, B>;
    static constexpr index_t groups_m = Config.warps_m / 4, n = Config.n / Config.warps_n;
    static constexpr index_t repeats = Config.m / (64 * max(groups_m, 1)),
                             steps = Config.k / rows::k;
    static constexpr index_t element_bytes = sizeof(storage_t<A>);
    static_assert(
        Config.warps_m % 4 == 0 && Config.transpose_c && n <= 256 && Config.k % rows::k == 0,
        "ck_tile: wgmma needs warps_m a multiple of 4, transpose_c, at most 256 columns a "
        "warpgroup and k a multiple of 32 bytes; set instruction = 16 for mma.sync");
    static_assert(require_warps_divide<Config.m, Config.warps_m, 16>::value &&
                  require_warps_divide<Config.n, Config.warps_n, 16>::value);

    /// A warp's map repeated along its second dimension, then over repeats and warps.
    CK_TILE_HOST_DEVICE static constexpr digit_map spread(digit_map map, digit across,
                                                          digit warps_n) {
        map.slots.push(across).push({0, repeats, 64});
        map.warps = make_digits(digit{0, 4, 16}, digit{0, groups_m, 64 * repeats}, warps_n);
        return map;
    }

public:
    using a_type = A;
    using b_type = B;
    using a_distribution =
        distribution_of<spread(rows::a(), {1, steps, rows::k}, {replicated, Config.warps_n})>;
    /// B is never in registers; this only tells loaders that K should be contiguous.
    using b_distribution = distribution_of<rows::b()>;
    using c_distribution =
        distribution_of<spread(rows::c(), {1, n / 8, 8}, {1, Config.warps_n, n})>;
    using a_tile = static_distributed_tensor<storage_t<A>, a_distribution>;
    using c_tile = static_distributed_tensor<accumulator_t<A>, c_distribution>;
    static constexpr target kTarget = Target;
    static constexpr BlockGemmConfig config = Config;
    static constexpr bool is_asynchronous = true;
    static constexpr bool reads_any_major = element_bytes == 2;
    static constexpr index_t atom_count = repeats * steps;

    /// All lanes must be active.
    CK_TILE_DEVICE WarpgroupBlockGemm()
        : group_(groups_m * Config.warps_n > 1 ? static_cast<uint32_t>(get_uniform_warp_id()) / 4 %
                                                     (groups_m * Config.warps_n)
                                               : 0) {}

    template <any_view View>
    CK_TILE_DEVICE static a_tile load_a(const View& a) {
        return load_tile(a, a_distribution{});
    }

    /// A register A as whole words. Keep this form across a loop: the compiler would take a tile
    /// apart into its elements and pack it again among the products, which serialises them.
    struct packed_a {
        using DataType = storage_t<A>;
        array<uint32_t, sizeof(a_tile) / 4> words;
    };

    template <register_tile Tile>
    CK_TILE_DEVICE static packed_a pack_a(const Tile& a) {
        require_operand<Tile, A, Config.m, Config.k>();
        const auto arranged = convert_layout<a_distribution>(a);
        packed_a packed;
        CK_TILE_UNROLL
        for (index_t i = 0; i < packed.words.size(); ++i)
            packed.words[i] = pack<uint32_t>(&arranged.slots[i * 4 / element_bytes]);
        pin_registers(packed.words.data);
        return packed;
    }

    /// Clears `c` within a loop. After `clear_tile`, the compiler would keep the zeros in separate
    /// registers.
    CK_TILE_DEVICE static void clear(c_tile& c) {
        clear_tile(c);
        pin_registers(c.slots.data);
    }

    /// Leaves whatever the registers hold in `c`, for a product that does not accumulate.
    CK_TILE_DEVICE static void forget(c_tile& c) { forget_registers(c.slots.data); }

    /// Starts c += a * transpose(b), or c = a * transpose(b) unless `accumulate`. B is a swizzled
    /// LDS view, and A one, a register tile or a `packed_a`. Only a warpgroup's first `Columns`, a
    /// multiple of 8, are multiplied.
    template <index_t Columns = n, class OperandA, any_view OperandB>
    CK_TILE_DEVICE pending<WarpgroupBlockGemm> mma(c_tile& c, const OperandA& a, const OperandB& b,
                                                   bool accumulate = true) const {
        if constexpr (any_view<OperandA>) require_operand<OperandA, A, Config.m, Config.k>();
        require_operand<OperandB, B, Config.n, Config.k>();
        using text = wgmma_text<A, B, Columns, home<OperandA>(), home<OperandB>()>;
        const uint64_t right = describe(b, group_ / groups_m * n);
        auto left = prepare_a(a);
        pin_registers<c_tile::slot_count - (n - Columns) / 2>(c.slots.data);
        wgmma_begin();
        CK_TILE_UNROLL
        for (index_t step = 0; step < steps; ++step) {
            CK_TILE_UNROLL
            for (index_t repeat = 0; repeat < repeats; ++repeat) {
                auto* const sums = c.slots.data + repeat * (n / 2);
                const uint64_t columns = moved<OperandB>(right, 0, step);
                if constexpr (!any_view<OperandA>)
                    issue_wgmma<text, Columns / 2>(
                        sums, pack<bits<16>>(&left.words[(repeat * steps + step) * 4]), columns,
                        accumulate || step > 0);
                else
                    issue_wgmma<text, Columns / 2>(sums, moved<OperandA>(left, 64 * repeat, step),
                                                   columns, accumulate || step > 0);
            }
        }
        wgmma_commit();
        return {c};
    }

    template <class OperandA, any_view OperandB>
    CK_TILE_DEVICE pending<WarpgroupBlockGemm> multiply(c_tile& c, const OperandA& a,
                                                        const OperandB& b) const {
        return mma(c, a, b, false);
    }

private:
    template <class Operand>
    CK_TILE_HOST_DEVICE static constexpr operand_home home() {
        if constexpr (!any_view<Operand>) {
            return operand_home::registers;
        } else {
            constexpr bool k_major = Operand::descriptor_type::contiguous_dim == 1;
            constexpr lds_layout layout = Operand::descriptor_type::layout();
            constexpr lds_layout needed =
                make_lds_layout(layout.rows, layout.columns, element_bytes);
            static_assert(k_major || reads_any_major,
                          "ck_tile: wgmma needs K contiguous in LDS unless elements are 16-bit");
            static_assert(layout.panel == needed.panel && layout.swizzle == needed.swizzle &&
                              layout.panel * element_bytes >= 32,
                          "ck_tile: wgmma reads only the layout of make_lds_layout");
            return k_major ? operand_home::lds_k_major : operand_home::lds_mn_major;
        }
    }

    /// Corners lie on multiples of eight rows, where the swizzle is zero.
    template <class View>
    CK_TILE_DEVICE static uint64_t describe(const View& view, index_t first) {
        constexpr lds_layout layout = View::descriptor_type::layout();
        return wgmma_descriptor(view.buffer.data + view.descriptor.calculate_offset({first, 0}),
                                layout.panel * element_bytes, layout.rows);
    }
    template <class View>
    CK_TILE_DEVICE static uint64_t moved(uint64_t descriptor, index_t row, index_t step) {
        const index_t offset =
            typename View::descriptor_type{}.calculate_offset({row, step * rows::k});
        return advance_descriptor(descriptor, offset * element_bytes);
    }

    template <class Operand>
    CK_TILE_DEVICE auto prepare_a(const Operand& a) const {
        if constexpr (register_tile<Operand>)
            return pack_a(a); // A's registers must be final before the first wgmma of the group.
        else if constexpr (any_view<Operand>)
            return describe(a, group_ % groups_m * (64 * repeats));
        else
            return a;
    }

    uint32_t group_;
};

} // namespace ck_tile::detail
