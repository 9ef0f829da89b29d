#include "engine/check/hazard.hpp"

#include "engine/machine/dispatch.hpp"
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

/// The guides of later families ask for this too, but most of the kernels that AMD ships for them
/// leave it out.
unsigned after_m0_write(const Pair& p) {
    return !p.is_cdna3() && p.after(Category::salu, Use::write) && p.first_use.first == sreg::m0 &&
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

/// RDNA's one rule needs a VALU instruction in between, and not a number of wait states.
bool feeds_next_wmma(const Pair& pair) {
    return pair.after(Category::matrix, Use::write) && pair.second.category == Category::matrix &&
           pair.second_use.role == Use::read;
}

} // namespace

std::string Hazard::message(const Dispatch& dispatch) const {
    const std::string start =
        register_name(number) + " " + relation + " " + dispatch.describe(*earlier);
    if (needed == 0) return start + "; a VALU instruction must come between them";
    return start + "; wait states between them: " + std::to_string(distance) +
           ", needed: " + std::to_string(needed);
}

/// Counts the stalls that are certain. Those at barriers and waits depend on other waves and on
/// memory, so they may be none.
unsigned Path::distance_with_stalls(Arch arch, u64 back, const Instruction& instruction) const {
    constexpr unsigned packed_delay = 3, lane_swap_issue = 2;
    // In wait states, each as long as a pass, from the issue of the first instruction.
    unsigned issue = 0, matrix_free = 0, packed_free = 0, vector_free = 0;
    for (; back > 0; --back) {
        const Instruction& issued = earlier(back);
        if (issued.category == Category::matrix) matrix_free = issue + issued.passes;
        if (issued.category == Category::matrix && arch != Arch::gfx90a)
            packed_free = matrix_free + packed_delay;
        if (issued.traits.lane_swap) vector_free = issue + lane_swap_issue;

        const Instruction& next = back > 1 ? earlier(back - 1) : instruction;
        issue = std::max({issue + issued.wait_states,
                          next.category == Category::matrix ? matrix_free : 0,
                          next.traits.packed_f32 ? packed_free : 0,
                          next.category <= Category::valu ? vector_free : 0});
    }
    return issue - 1;
}

std::optional<Hazard> Path::examine(Arch arch, const Instruction& instruction) const {
    for (const std::atomic<u64>& older : instruction.older_safe_paths)
        if (older.load(std::memory_order_relaxed) == hash_) return std::nullopt;
    const bool cdna = is_cdna(arch);
    for (const Use use : instruction.uses()) {
        if (instruction.category == Category::salu ||
            (!cdna && instruction.category != Category::matrix))
            break;
        unsigned at_least = 0;
        for (u64 back = 1; back <= length_ && at_least < longest_hazard; ++back) {
            const Instruction& first = earlier(back);
            bool superseded = false;
            for (const Use first_use : first.uses()) {
                if (!use.overlaps(first_use.first, first_use.count)) continue;
                const Pair pair{arch, first, first_use, instruction, use};
                const unsigned number = std::max(first_use.first, use.first);
                superseded |= pair.after(Category::matrix, Use::write);
                if (!cdna && feeds_next_wmma(pair))
                    return Hazard{&first, number, "is the result of", 0, 0};
                if (!cdna) continue;
                for (const auto& rule : cdna_rules) {
                    const unsigned needed = rule.wait_states(pair);
                    if (at_least >= needed) continue;
                    const unsigned distance = distance_with_stalls(arch, back, instruction);
                    if (distance < needed)
                        return Hazard{&first, number, rule.what, distance, needed};
                }
            }
            if (superseded || (!cdna && first.category <= Category::valu)) break;
            at_least += first.wait_states;
        }
    }
    u64 newer = hash_;
    for (auto& known : instruction.safe_paths) newer = known.exchange(newer);
    for (auto& known : instruction.older_safe_paths) newer = known.exchange(newer);
    return std::nullopt;
}

u64 Path::fingerprint() const {
    u64 hash = 0;
    unsigned at_least = 0;
    for (u64 back = 1; back <= length_ && at_least < longest_hazard; ++back) {
        hash = scramble(hash + earlier(back).tag);
        at_least += earlier(back).wait_states;
    }
    return hash;
}

} // namespace ck_emu::engine
