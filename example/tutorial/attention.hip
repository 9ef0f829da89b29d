// The attention of docs/tutorial.md: one causal head, from the public steps.
#include "ck_tile/core.hpp"
#include "ck_tile/ops/fmha/steps.hpp"
#include "common/small_attention.hpp"

using namespace ck_tile;

template <target Target>
struct Attention {
    static constexpr index_t keys = get_warp_size<Target>(), rows = 4 * keys, d = 128;
    static constexpr bool by_fma = multiplies_on_vector_unit<Target, bf16_t>;
    static constexpr mma_form form = by_fma ? mma_form::fma_shuffle : mma_form::automatic;
    using QK = BlockGemm<Target, bf16_t, bf16_t, BlockGemmConfig{rows, keys, d, 8, 1, 16, form}>;
    using PV = BlockGemm<Target, bf16_t, bf16_t, BlockGemmConfig{rows, d, keys, 8, 1, 16, form},
                         typename QK::c_distribution>;
    static constexpr load_method method = best_lane_load_method(Target);
    using LoadQ = OperandLoader<QK, OperandLoaderConfig{gemm_operand::a}>;
    using LoadK = OperandLoader<QK, OperandLoaderConfig{gemm_operand::b, true, false, method}>;
    using LoadV = OperandLoader<PV, OperandLoaderConfig{gemm_operand::b, false, true, method}>;
    using Ring = stage_ring<2, LoadK, LoadV>;
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 8 * get_warp_size<Target>();
    static constexpr index_t kLdsBytes = Ring::lds_bytes + (by_fma ? LoadQ::lds_bytes : 0);

    CK_TILE_DEVICE void operator()(FmhaShape shape, const bf16_t* q, const bf16_t* k,
                                   const bf16_t* v, bf16_t* out) const {
        const index_t row = blockIdx.x * rows, m = shape.seqlen_q, n = shape.seqlen_k;
        const FmhaStandardVariant variant;
        const BlockMask mask(FmhaMask::causal(), FmhaSlice<>::locate(shape, {}, {}, 0, 0), variant);
        char* const lds = get_block_lds<kLdsBytes>();
        const auto q_tile = [&] {
            if constexpr (by_fma) // Q would not fit in registers.
                return held_tile(LoadQ({q, m, d, d}, {.row = row}), lds + Ring::lds_bytes).view();
            else
                return load_tile(make_tile_window(make_matrix_view<8>(q, m, d, d), {row, 0},
                                                  typename QK::a_distribution{}));
        }();
        LoadK k_tiles({k, n, d, d}, {});
        LoadV v_tiles({v, n, d, d}, {});
        Ring ring(lds);
        OnlineSoftmax<typename QK::c_distribution, bf16_t> softmax(1 / sqrt(float{d}));
        typename PV::c_tile o{};
        ring.prime(k_tiles, v_tiles);
        ring.await_other_loads(); // Otherwise the wait for Q lands in the loop and drains the ring.
        for (index_t key = 0; key < mask.key_blocks<keys>(row, rows).end * keys; key += keys) {
            const auto [k_tile, v_tile] = ring.acquire(k_tiles, v_tiles);
            ring.fill(k_tiles, v_tiles);
            typename QK::c_tile s;
            QK{}.multiply(s, q_tile, k_tile).wait_before_branch();
            mask.apply(s, row, key);
            softmax.update(s, o);
            const auto p = convert_layout<typename PV::a_distribution>(cast_tile<bf16_t>(s));
            PV{}.mma(o, p, as_operand<false>(v_tile)).wait_before_branch();
            ring.release();
        }
        ring.drain();
        softmax.finish(o);
        store_tile(make_tile_window(make_matrix_view<8>(out, m, d, d), o.get_lengths(), {row, 0}),
                   cast_tile<bf16_t>(o));
    }
};

static status attend(int m, int n, const bf16_t* q, const bf16_t* k, const bf16_t* v, bf16_t* o) {
    return dispatch_target([&](auto device) {
        using Kernel = Attention<decltype(device)::value>;
        return make_kernel(Kernel{}, integer_divide_ceil(m, +Kernel::rows), Kernel::kBlockSize, 0,
                           FmhaShape{.seqlen_q = m, .seqlen_k = n}, q, k, v, o)
            .enqueue(nullptr);
    });
}

int main(int argc, char** argv) { return example::run_causal_head(argc, argv, attend); }
