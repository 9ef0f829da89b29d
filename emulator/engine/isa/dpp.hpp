// Data-parallel primitives: a first source that is read from another lane.
#pragma once

#include "engine/decode/text.hpp"

namespace ck_emu::engine {

class Dpp {
public:
    /// Takes the DPP modifiers of an instruction; null if it has none. Instructions with equal
    /// modifiers share one object, which therefore stays in the cache.
    static const Dpp* take(Text& text);

    /// Permutes a row, and returns the lanes of `exec` that may write their result.
    u64 apply(const Row& from, Row& to, unsigned lanes, u64 exec) const;
    /// Whether every lane writes its result when all are active.
    bool writes_all_lanes() const { return writers(has_source_) == ~u64{0}; }

    auto operator<=>(const Dpp&) const = default;

private:
    u64 writers(u64 valid) const { return enabled_ & (zero_if_missing_ ? ~u64{0} : valid); }

    std::array<u8, max_lanes> source_{};
    u64 has_source_ = 0;
    u64 enabled_ = 0;
    bool zero_if_missing_ = false;
    bool reads_inactive_ = false;
};

} // namespace ck_emu::engine
