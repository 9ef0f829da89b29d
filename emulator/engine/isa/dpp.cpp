#include "engine/isa/dpp.hpp"

#include <immintrin.h>

#include <mutex>
#include <set>

namespace ck_emu::engine {
namespace {

constexpr int no_lane = -1;

int within_row(int lane, int offset) {
    return lane % 16 + offset >= 0 && lane % 16 + offset < 16 ? lane + offset : no_lane;
}

/// The lane that `lane` reads, given the modifier's number.
constexpr struct {
    std::string_view name;
    int (*source)(int lane, int n);
} patterns[] = {{"row_shl", [](int lane, int n) { return within_row(lane, n); }},
                {"row_shr", [](int lane, int n) { return within_row(lane, -n); }},
                {"row_ror", [](int lane, int n) { return (lane & ~15) | ((lane - n) & 15); }},
                {"row_mirror", [](int lane, int) { return lane ^ 15; }},
                {"row_half_mirror", [](int lane, int) { return lane ^ 7; }},
                {"row_xmask", [](int lane, int n) { return lane ^ n; }},
                {"row_share", [](int lane, int n) { return (lane & ~15) | n; }},
                {"row_newbcast", [](int lane, int n) { return (lane & ~15) | n; }},
                {"row_bcast", [](int lane, int n) { return (lane & ~n) - 1; }},
                {"wave_shl", [](int lane, int) { return lane < 63 ? lane + 1 : no_lane; }},
                {"wave_shr", [](int lane, int) { return lane - 1; }},
                {"wave_rol", [](int lane, int) { return (lane + 1) & 63; }},
                {"wave_ror", [](int lane, int) { return (lane - 1) & 63; }}};

} // namespace

const Dpp* Dpp::take(Text& text) {
    std::vector<unsigned> list = text.take_list("dpp8");
    const bool dpp8 = !list.empty();
    if (!dpp8) list = text.take_list("quad_perm");
    std::vector<int> sources;
    for (unsigned lane = 0; lane < max_lanes && !list.empty(); ++lane)
        sources.push_back(static_cast<int>(lane - lane % list.size() + list[lane % list.size()]));
    for (const auto& pattern : patterns) {
        const std::optional<std::string_view> value = text.take(pattern.name);
        if (!value) continue;
        const int n = value->empty() ? 0 : std::stoi(std::string(*value));
        for (int lane = 0; lane < int{max_lanes}; ++lane)
            sources.push_back(pattern.source(lane, n));
    }
    if (sources.empty()) return nullptr;

    Dpp dpp;
    const i64 rows = text.take_number("row_mask").value_or(15),
              banks = text.take_number("bank_mask").value_or(15);
    for (unsigned lane = 0; lane < max_lanes; ++lane) {
        dpp.source_[lane] = sources[lane] == no_lane ? lane : sources[lane];
        dpp.has_source_ |= u64{sources[lane] != no_lane} << lane;
        dpp.enabled_ |= u64{bit(rows, lane / 16) && bit(banks, lane / 4 % 4)} << lane;
    }
    dpp.zero_if_missing_ = text.take_flag("bound_ctrl") || dpp8;
    dpp.reads_inactive_ = text.take_number("fi").value_or(0) != 0;

    // Never destroyed: queued work may still run as the program exits.
    static auto& known = *new std::set<Dpp>;
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    return &*known.insert(dpp).first;
}

[[gnu::noinline]] u64 Dpp::apply(const Row& from, Row& to, unsigned lanes, u64 exec) const {
    u64 valid = has_source_;
    if (exec != low_bits(lanes) && !reads_inactive_)
        for (unsigned lane = 0; lane < lanes; ++lane)
            valid &= ~(u64{!bit(exec, source_[lane])} << lane);
    // In every pattern, a block of eight lanes reads only the blocks that its first and last read.
    for (unsigned lane = 0; lane < lanes; lane += 8) {
        const __m256i sources = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<i64>(&source_[lane])));
        const int first = source_[lane] / 8, last = source_[lane + 7] / 8;
        const auto pick = [&](int block) {
            return _mm256_permutevar8x32_epi32(load<__m256i>(&from[8 * block]), sources);
        };
        const __m256i in_first =
            _mm256_cmpeq_epi32(_mm256_srli_epi32(sources, 3), _mm256_set1_epi32(first));
        store(&to[lane], _mm256_blendv_epi8(pick(last), pick(first), in_first));
    }
    if (valid != ~u64{0})
        generate(to, lanes, [&](unsigned lane) { return to[lane] & lane_bits(valid, lane); });
    return exec & writers(valid);
}

} // namespace ck_emu::engine
