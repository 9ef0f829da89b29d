// A set of places in one allocation.
#pragma once

#include "engine/check/global_log.hpp"

namespace ck_emu::engine {

/// A bit for each element of an allocation. An element is as wide as can be while no access splits
/// one, and a line is the 64 whose bits share a word. The system gives a large set memory as it is
/// written.
class ElementSet {
public:
    /// An empty set, for the records that `summary` sums up.
    ElementSet(Range range, AccessSummary summary);

    u64& of(u64 line) { return lines_[slot(line)]; }
    u64 of(u64 line) const { return lines_[slot(line)]; }
    /// In bytes from the allocation's start, of the first of these elements of a line.
    u64 offset_of(u64 line, u64 elements) const {
        return (64 * line + std::countr_zero(elements)) << shift_;
    }

    /// Whether the set has an element that a record touches.
    bool meets(const GlobalAccess& access) const;
    /// Adds those elements. Returns whether one was there already, or is touched twice.
    bool add(const GlobalAccess& access);

    /// Calls `visit(line, elements, number)` for all that a record touches.
    template <class F>
    void for_each_line(const GlobalAccess& access, F&& visit) const {
        const unsigned shift = shift_;
        for (u64 i = 0, count = access.count; i < count; ++i) {
            const u64 number = access.number_of(i);
            access.pattern->for_each_run(access.address_of(i) - begin_, [&](u64 at, u64 end) {
                const u64 first = at >> shift, last = (end - 1) >> shift;
                u64 line = first / 64, elements = ~u64{0} << first % 64;
                for (; line < last / 64; ++line, elements = ~u64{0}) visit(line, elements, number);
                visit(line, elements & (~u64{0} >> ~last % 64), number);
            });
        }
    }

private:
    /// Every 64 lines are followed by a gap, as the CPU is slow at strides that are powers of two.
    static u64 slot(u64 line) { return line + line / 64; }
    /// Calls `visit(word, bits)` for the same, on the set's own words or their halves.
    template <class F>
    void for_each_word(const GlobalAccess& access, F&& visit) const;

    u64 begin_;
    unsigned shift_; ///< From bytes to elements.
    std::unique_ptr<u64[], void (*)(void*)> lines_;
};

} // namespace ck_emu::engine
