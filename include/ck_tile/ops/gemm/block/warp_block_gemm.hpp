// A block product in which each warp reads its operands into registers and repeats one atom.
#pragma once

#include "ck_tile/core/tensor/convert_layout.hpp"
#include "ck_tile/core/tensor/load_transpose.hpp"
#include "ck_tile/core/tensor/slice.hpp"
#include "ck_tile/ops/gemm/block/block_gemm_config.hpp"
#include "ck_tile/ops/gemm/block/pending.hpp"
#include "ck_tile/ops/gemm/warp/product_plan.hpp"

namespace ck_tile {
template <class Gemm, class ViewB, class ViewA, index_t AheadBytes>
class interleaved_product;
} // namespace ck_tile

namespace ck_tile::detail {

template <target Target, class A, class B, BlockGemmConfig Config, class Source>
class WarpBlockGemm {
    using chosen = typename oriented_atom<Target, A, B, max(Config.instruction, 16), Config.k,
                                          Config.form, Config.transpose_c>::type;
    using atom = usable_atom<Target, chosen>;
    static_assert(require_warps_divide<Config.m, Config.warps_m, atom::m>::value &&
                  require_warps_divide<Config.n, Config.warps_n, atom::n>::value);

    CK_TILE_HOST_DEVICE static constexpr digit_list source_lanes() {
        if constexpr (std::is_void_v<Source>)
            return {};
        else
            return Source::map().lanes;
    }
    static constexpr product_plan plan =
        computed_once<plan_product(layout_of_atom<atom>(),
                                   {{Config.m, Config.n},
                                    Config.k,
                                    {Config.warps_m, Config.warps_n},
                                    Config.run,
                                    max<index_t>(Config.read_bytes / sizeof(storage_t<A>), 1),
                                    {Config.a_run, Config.b_run},
                                    Config.interleaves_warps},
                                   source_lanes())>;
    static constexpr index_t chunk_k = plan.chunk_k, chunks = Config.k / chunk_k,
                             steps = plan.steps;
    static constexpr index_t repeats_m = plan.repeats[0], repeats_n = plan.repeats[1];
    using a_chunk = static_distributed_tensor<storage_t<A>, distribution_of<plan.chunk[0]>>;
    using b_chunk = static_distributed_tensor<storage_t<B>, distribution_of<plan.chunk[1]>>;

public:
    using a_type = A;
    using b_type = B;
    using a_distribution = distribution_of<plan.whole[0]>;
    using b_distribution = distribution_of<plan.whole[1]>;
    using c_distribution = distribution_of<plan.c>;
    using a_tile = static_distributed_tensor<storage_t<A>, a_distribution>;
    using b_tile = static_distributed_tensor<storage_t<B>, b_distribution>;
    using c_tile = static_distributed_tensor<accumulator_t<A>, c_distribution>;
    /// What one read of an operand takes. On the vector unit, no read spans two chunks.
    template <index_t Side>
    using read_distribution =
        distribution_of<atom::k == fma_depth<A> && !has_matrix_instruction<Target, A, B>
                            ? plan.chunk[Side]
                            : plan.whole[Side]>;
    static constexpr target kTarget = Target;
    static constexpr BlockGemmConfig config = Config;
    static constexpr bool is_asynchronous = false;
    /// Whether an operand in LDS is read at full width although K is not its contiguous dimension.
    static constexpr bool reads_any_major = has_transpose_load_v<A, Target>;
    /// Instructions a warp issues for one product, for scheduling hints.
    static constexpr index_t atom_count = chunks * steps * repeats_m * repeats_n;

    /// An operand from LDS, to use more than once or to load ahead.
    template <any_view View>
    CK_TILE_DEVICE static a_tile load_a(const View& a) {
        return read<a_tile>(a);
    }
    template <any_view View>
    CK_TILE_DEVICE static b_tile load_b(const View& b) {
        return read<b_tile>(b);
    }

    /// A computed tile as the A of this product. The vector unit finishes it first, or the compiler
    /// would fetch B meanwhile, into more registers than there are.
    template <register_tile Tile>
    CK_TILE_DEVICE static a_tile pack_a(const Tile& a) {
        a_tile packed = convert_layout<a_distribution>(a);
        if constexpr (Config.form == mma_form::fma_shuffle) {
            packed = opaque(packed);
            schedule_barrier();
        }
        return packed;
    }

    /// c += a * transpose(b). Each operand is a register tile, a swizzled LDS view or, where LDS
    /// is too small, a window on global memory.
    template <class OperandA, class OperandB>
    CK_TILE_DEVICE pending<WarpBlockGemm> mma(c_tile& c, const OperandA& a,
                                              const OperandB& b) const {
        require_operand<OperandA, A, Config.m, Config.k>();
        require_operand<OperandB, B, Config.n, Config.k>();
        const auto left = arranged<a_distribution>(a);
        const auto right = arranged<b_distribution>(b);
        // A chunk on the vector unit is hundreds of instructions already, and each unrolled chunk
        // of a window would keep offsets of its own in registers.
        constexpr bool is_vector = atom::k == fma_depth<A>;
        if constexpr ((is_vector || any_window<OperandA> || any_window<OperandB>) &&
                      !register_tile<OperandA> && !register_tile<OperandB>) {
            CK_TILE_NO_UNROLL
            for (index_t chunk = 0; chunk < chunks; ++chunk) add_chunk(c, left, right, chunk);
        } else {
            CK_TILE_UNROLL
            for (index_t chunk = 0; chunk < chunks; ++chunk) add_chunk(c, left, right, chunk);
            // Or the sums sink past later branches, and their operands wait in registers.
            if constexpr (is_vector || Config.fence > 0)
                tile_elementwise_inout([](auto& x) { x = opaque(x); }, c);
        }
        return {c};
    }

    /// c = a * transpose(b).
    template <class OperandA, class OperandB>
    CK_TILE_DEVICE pending<WarpBlockGemm> multiply(c_tile& c, const OperandA& a,
                                                   const OperandB& b) const {
        clear_tile(c);
        return mma(c, a, b);
    }

private:
    template <class, class, class, index_t>
    friend class ck_tile::interleaved_product;

    /// Reads vectors along the rows, then pairs up k with one byte permute a word.
    template <class Tile, class View>
    CK_TILE_DEVICE static Tile read_across(const View& view) {
        constexpr digit_map to = Tile::distribution::map();
        constexpr digit_map from{2, to.slots.along(0).push(to.slots.along(1)), to.lanes, to.warps};
        if constexpr (to.run_length(0) == 1) {
            return load_tile(view, typename Tile::distribution{});
        } else {
            using words = array<uint32_t, Tile::slot_count / 2>;
            constexpr auto source = match_slots<Tile::slot_count>(to, from);
            const auto given = bit_cast<words>(load_tile(view, distribution_of<from>{}));
            words wanted;
            CK_TILE_UNROLL
            for (index_t i = 0; i < words::size(); ++i)
                wanted[i] = gather_word<2>(given.data, source.data + 2 * i);
            return bit_cast<Tile>(wanted);
        }
    }

    template <class Tile, class View>
    CK_TILE_DEVICE static Tile read(const View& view) {
        Tile tile;
        if constexpr (View::descriptor_type::contiguous_dim == 1)
            load_tile(tile, view);
        else if constexpr (Config.a_run * Config.b_run > 1 && sizeof(A) == 2 &&
                           !has_transpose_load_v<A, Target>)
            tile = read_across<Tile>(view);
        else
            load_tile_transpose(tile, transposed(view));
        return tile;
    }

    template <class Distribution, class Operand>
    CK_TILE_DEVICE static auto arranged(const Operand& operand) {
        if constexpr (register_tile<Operand>)
            return convert_layout<Distribution>(operand);
        else
            return operand;
    }

    template <class Chunk, class Operand>
    CK_TILE_DEVICE static Chunk chunk_of(const Operand& operand, index_t chunk) {
        if constexpr (register_tile<Operand>) {
            return pack<Chunk>(operand.slots.data + chunk * Chunk::slot_count);
        } else if constexpr (any_window<Operand>) {
            const multi_index<2> origin{operand.origin[0], operand.origin[1] + chunk * chunk_k};
            return load_tile(
                make_tile_window(operand.view, origin, typename Chunk::distribution{}));
        } else {
            constexpr index_t rows = Chunk::distribution::lengths::at(0);
            return read<Chunk>(subtile<rows, chunk_k>(operand, 0, chunk));
        }
    }

    template <class OperandA, class OperandB>
    CK_TILE_DEVICE static void add_chunk(c_tile& c, const OperandA& a, const OperandB& b,
                                         index_t chunk) {
        const auto left = chunk_of<a_chunk>(a, chunk);
        const auto right = chunk_of<b_chunk>(b, chunk);
        multiply_chunk<atom, repeats_m, repeats_n, steps>(c.slots.data, left.slots.data,
                                                          right.slots.data);
        // Or the compiler gathers the operands of many chunks at once, and runs out of registers.
        if (atom::k == fma_depth<A> ||
            (Config.fence > 0 && (chunk + 1) % max(Config.fence, 1) == 0))
            schedule_barrier();
    }

    static_assert(require_warp_gemm<Target, !std::is_same_v<chosen, no_atom>>::value);
};

} // namespace ck_tile::detail
