// The attention of docs/tutorial.md: one causal head, from the public steps.
#include "ck_tile/core.hpp"
#include "ck_tile/ops/fmha/steps.hpp"
#include "common/small_attention.hpp"

using namespace ck_tile;

template <target Target>
struct Attention {
    static constexpr index_t tall = traits_of(Target).matrix == matrix_unit::mfma ? 32 : 16;
    static constexpr index_t rows = 8 * tall, keys = 2 * tall, d = 128;
    using QK = BlockGemm<Target, bf16_t, bf16_t, BlockGemmConfig{rows, keys, d, 8, 1, tall}>;
    using PV = BlockGemm<Target, bf16_t, bf16_t, BlockGemmConfig{rows, d, keys, 8, 1, tall},
                         typename QK::c_distribution>;
    static constexpr load_method method =
        traits_of(Target).direct_load_bytes == 16 ? load_method::direct : load_method::registers;
    using LoadK = OperandLoader<QK, OperandLoaderConfig{gemm_operand::b, true, false, method}>;
    using LoadV = OperandLoader<PV, OperandLoaderConfig{gemm_operand::b, false, true, method}>;
    using Ring = stage_ring<2, LoadK, LoadV>;
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 8 * get_warp_size<Target>(), kLdsBytes = Ring::lds_bytes;

    CK_TILE_DEVICE void operator()(FmhaShape shape, const bf16_t* q, const bf16_t* k,
                                   const bf16_t* v, bf16_t* out) const {
        const index_t row = blockIdx.x * rows, m = shape.seqlen_q, n = shape.seqlen_k;
        const FmhaStandardVariant variant;
        const BlockMask mask(FmhaMask::causal(), FmhaSlice<>::locate(shape, {}, {}, 0, 0), variant);
        const auto q_tile = load_tile(make_tile_window(make_matrix_view<8>(q, m, d, d), {row, 0},
                                                       typename QK::a_distribution{}));
        LoadK k_tiles({k, n, d, d}, {});
        LoadV v_tiles({v, n, d, d}, {});
        Ring ring(get_block_lds<kLdsBytes>());
        OnlineSoftmax<typename QK::c_distribution, bf16_t> softmax(1 / sqrt(float{d}));
        typename PV::c_tile o{};
        ring.prime(k_tiles, v_tiles);
        s_waitcnt<0>(); // Without this, the wait for Q lands in the loop and drains the ring.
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

static int run(const ArgParser& flags) {
    const int m = example::read_integer(flags, "s", 1, 8192),
              n = example::read_integer(flags, "s_k", 1, 8192);
    auto q = example::normal_values(m * 128, 1), k = example::normal_values(n * 128, 2),
         v = example::normal_values(n * 128, 3), o = q;
    const DeviceMem memory[] = {DeviceMem(q), DeviceMem(k), DeviceMem(v), DeviceMem(o)};
    const auto at = [&](int i) { return memory[i].GetDeviceBuffer<bf16_t>(); };
    const status outcome = dispatch_target([&](auto device) {
        using Kernel = Attention<decltype(device)::value>;
        return make_kernel(Kernel{}, integer_divide_ceil(m, +Kernel::rows), Kernel::kBlockSize, 0,
                           FmhaShape{.seqlen_q = m, .seqlen_k = n}, at(0), at(1), at(2), at(3))
            .enqueue(nullptr);
    });
    if (!outcome.ok()) throw std::runtime_error(outcome.message());
    memory[3].FromDevice(o.data());
    reference::Attention causal;
    causal.is_visible = [&](reference::ScorePosition s) { return s.column <= s.row + n - m; };
    return example::report_attention(causal, 1, 128, q, k, v, o);
}

int main(int argc, char** argv) {
    return example::run(ArgParser().insert("s", "270", "queries").insert("s_k", "330", "keys"),
                        argc, argv, run);
}
