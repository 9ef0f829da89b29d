#include "engine/check/hazard.hpp"

#include "engine/machine/wave.hpp"

namespace ck_emu::engine {
namespace {

constexpr unsigned longest_hazard = 20;

/// One register use in an earlier instruction and an overlapping one in a later.
struct Pair {
    Arch arch;
    const Instruction& first;
    Use first_use;
    const Instruction& second;
    Use second_use;

    bool after(Category category, Use::Role role) const {
        return first.category == category && first_use.role == role;
    }
    bool read_by(Category category) const {
        return second.category == category && second_use.is_read();
    }
    bool overwritten_by_valu() const {
        return second.category == Category::valu && second_use.role == Use::write;
    }
    bool is_cdna3() const { return arch != Arch::gfx90a; }
};

unsigned after_matrix_result(const Pair& p) {
    if (!p.after(Category::matrix, Use::write)) return 0;
    const unsigned passes = p.first.passes, cdna4 = p.arch == Arch::gfx950;
    const bool f32 = p.first.traits.f32_matrix && p.is_cdna3();
    if (p.second_use.role == Use::accumulator) {
        if (p.first_use.first == p.second_use.first && p.first_use.count == p.second_use.count)
            return 0;
        if (f32) return p.second.traits.f32_matrix ? passes : 0;
        return p.is_cdna3() ? passes + 1 + cdna4 : passes;
    }
    if (!p.second_use.is_read() && !p.overwritten_by_valu()) return 0;
    return f32 ? passes + 2 : passes + 3 + cdna4;
}

unsigned after_accumulator_read(const Pair& p) {
    if (!p.after(Category::matrix, Use::accumulator) || !p.overwritten_by_valu()) return 0;
    return p.first.traits.f32_matrix && p.is_cdna3() ? 0 : p.first.passes - 1;
}

unsigned after_valu_result(const Pair& p) {
    if (!p.after(Category::valu, Use::write) || !p.second_use.is_read()) return 0;
    if (!p.first_use.is_vector()) return p.read_by(Category::vmem) ? 5 : 0;
    if (p.read_by(Category::matrix) || p.second.traits.dpp || p.second.traits.lane_swap) return 2;
    if (!p.is_cdna3() || !p.read_by(Category::valu)) return 0;
    return p.first.traits.partial_write ||
           (p.first.traits.transcendental && !p.second.traits.transcendental);
}

unsigned after_m0_write(const Pair& p) {
    return p.after(Category::salu, Use::write) && p.first_use.first == sreg::m0 &&
           p.second.traits.loads_to_lds;
}

unsigned after_wide_store(const Pair& p) {
    if (!p.after(Category::vmem, Use::store_data) || !p.first.traits.holds_store_data) return 0;
    return p.overwritten_by_valu() ? 1 + p.is_cdna3() : 0;
}

constexpr struct {
    unsigned (*wait_states)(const Pair&);
    const char* what;
} cdna_rules[] = {{after_matrix_result, "is the result of"},
                  {after_accumulator_read, "is still being read as the accumulator of"},
                  {after_valu_result, "is the result of"},
                  {after_m0_write, "is the result of"},
                  {after_wide_store, "is still being read by"}};

/// Returns whether the pair, `distance` wait states apart, is safe.
bool check_cdna(const Wave& wave, const Pair& pair, unsigned distance) {
    for (const auto& rule : cdna_rules) {
        const unsigned needed = rule.wait_states(pair);
        if (distance >= needed) continue;
        wave.report(FindingKind::hazard, [&] {
            return register_name(std::max(pair.first_use.first, pair.second_use.first)) + " " +
                   rule.what + " " + wave.describe(pair.first) +
                   "; wait states between them: " + std::to_string(distance) +
                   ", needed: " + std::to_string(needed);
        });
        return false;
    }
    return true;
}

bool check_rdna(const Wave& wave, const Pair& pair) {
    if (!pair.after(Category::matrix, Use::write) || pair.second.category != Category::matrix ||
        pair.second_use.role != Use::read)
        return true;
    wave.report(FindingKind::hazard, [&] {
        return register_name(std::max(pair.first_use.first, pair.second_use.first)) +
               " is the result of " + wave.describe(pair.first) +
               "; a VALU instruction must come between them";
    });
    return false;
}

} // namespace

void Path::examine(const Wave& wave, const Instruction& instruction) const {
    const bool cdna = is_cdna(wave.arch);
    bool safe = true;
    for (const Use use : instruction.uses()) {
        if (instruction.category == Category::salu ||
            (!cdna && instruction.category != Category::matrix))
            break;
        unsigned distance = 0;
        for (u64 back = 1; back <= length_ && distance < longest_hazard; ++back) {
            const Instruction& earlier = *recent_[(length_ - back) % recent_.size()];
            bool superseded = false;
            for (const Use earlier_use : earlier.uses()) {
                if (!use.overlaps(earlier_use.first, earlier_use.count)) continue;
                const Pair pair{wave.arch, earlier, earlier_use, instruction, use};
                safe &= cdna ? check_cdna(wave, pair, distance) : check_rdna(wave, pair);
                superseded |= pair.after(Category::matrix, Use::write);
            }
            if (superseded || (!cdna && earlier.category <= Category::valu)) break;
            distance += earlier.wait_states;
        }
    }
    if (!safe) return;
    auto& known = instruction.safe_paths;
    known[1].store(known[0].load(std::memory_order_relaxed), std::memory_order_relaxed);
    known[0].store(hash_, std::memory_order_relaxed);
}

} // namespace ck_emu::engine
