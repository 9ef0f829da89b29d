// Narrows the search for global races to the few bytes that could be in one.
#pragma once

#include "engine/check/global_log.hpp"

namespace ck_emu::engine {

using Accesses = std::vector<const GlobalAccess*>;
using BitWords = std::unique_ptr<u64[], void (*)(void*)>;

/// Memory is examined in lines of 64 bytes, so that a set of a line's bytes is one word.
inline constexpr u64 line_bytes = 64;

/// Calls `visit(line, bytes, number)` for all that a record touches.
template <class F>
void for_each_line(const GlobalAccess& access, F&& visit) {
    for (u64 i = 0, count = access.count; i < count; ++i) {
        const u64 number = access.number_of(i);
        access.pattern->for_each_run(access.address_of(i), [&](u64 at, u64 end) {
            u64 line = at / line_bytes, bytes = ~u64{0} << at % line_bytes;
            for (; line < (end - 1) / line_bytes; ++line, bytes = ~u64{0})
                visit(line, bytes, number);
            visit(line, bytes & (~u64{0} >> -end % line_bytes), number);
        });
    }
}

/// A bit for each byte of an allocation. The system gives a large set memory as it is written.
class ByteSet {
public:
    explicit ByteSet(Range range);

    u64& of(u64 line) { return words_[line - first_line_]; }
    u64 of(u64 line) const { return words_[line - first_line_]; }
    /// Adds all that a record touches.
    void add(const GlobalAccess& access);

private:
    u64 first_line_;
    BitWords words_;
};

/// The bytes of an allocation that several workgroups touch, with a write and a plain access among
/// them. Most launches have none. Each workgroup's accesses must be next to each other.
std::optional<ByteSet> find_contested_bytes(Range range, AccessSummary summary,
                                            const Accesses& all);

} // namespace ck_emu::engine
