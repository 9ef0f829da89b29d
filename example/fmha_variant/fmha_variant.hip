// Attention with a score function and a mask of one's own. Each query sees a few leading keys and a
// window before it, and scores fall with the logarithm of distance. Tiles in between are skipped.
#include "ck_tile/ops/fmha/api/fwd_instances.hpp"
#include "common/small_attention.hpp"

using namespace ck_tile;

namespace {

/// The call's own causal mask hides later keys, so this only has to hide earlier ones.
struct PrefixAndWindow {
    index_t prefix, window;

    CK_TILE_DEVICE float score(float s, FmhaPosition at) const {
        const auto distance = static_cast<float>(max(at.query - at.key, 0));
        return s - fast_log2(1 + distance) / static_cast<float>(4 + at.head);
    }
    CK_TILE_DEVICE bool is_visible(FmhaPosition at) const {
        return at.key < prefix || at.query - at.key < window;
    }
    CK_TILE_DEVICE fmha_visibility visibility(FmhaRegion tile) const {
        if (tile.last_key < prefix || tile.last_query - tile.first_key < window)
            return fmha_visibility::all;
        if (tile.first_key >= prefix && tile.first_query - tile.last_key >= window)
            return fmha_visibility::none;
        return fmha_visibility::some;
    }
};

constexpr index_t head_dim = 64;
using Problem = FmhaProblem<bf16_t, head_dim, head_dim, FmhaFeatures{}, PrefixAndWindow>;

int run(const ArgParser& flags) {
    const index_t heads = example::read_integer(flags, "h", 1, 64);
    const index_t length = example::read_integer(flags, "s", 1, 32768);
    const PrefixAndWindow variant{example::read_integer(flags, "prefix", 0, 32768),
                                  example::read_integer(flags, "window", 1, 32768)};

    const auto random = [&](int seed) {
        return example::normal_values(heads * length * head_dim, seed);
    };
    std::vector<bf16_t> q = random(1), k = random(2), v = random(3), o(q.size());
    const DeviceMem q_device(q), k_device(k), v_device(v), o_device(o);

    const auto strides = FmhaStrides::bhsd(heads, length, head_dim);
    const status outcome =
        fmha_fwd<Problem>({.shape = {.heads = heads, .seqlen_q = length, .head_dim = head_dim},
                           .q = {q_device.GetDeviceBuffer(), strides},
                           .k = {k_device.GetDeviceBuffer(), strides},
                           .v = {v_device.GetDeviceBuffer(), strides},
                           .o = {o_device.GetDeviceBuffer(), strides},
                           .mask = FmhaMask::causal(),
                           .variant = &variant});
    if (!outcome.ok()) throw std::runtime_error(outcome.message());
    o_device.FromDevice(o.data());

    reference::Attention expected;
    expected.score = [](double s, reference::ScorePosition at) {
        return s - std::log2(1 + std::abs(at.row - at.column)) / (4 + at.head);
    };
    expected.is_visible = [&](reference::ScorePosition at) {
        return at.column <= at.row &&
               (at.column < variant.prefix || at.column > at.row - variant.window);
    };
    return example::report_attention(expected, heads, head_dim, q, k, v, o);
}

} // namespace

int main(int argc, char** argv) {
    ArgParser flags;
    flags.insert("h", "2", "heads")
        .insert("s", "700", "sequence length")
        .insert("prefix", "20", "leading keys that every query sees")
        .insert("window", "100", "keys that a query sees, up to its own");
    return example::run(flags, argc, argv, run);
}
