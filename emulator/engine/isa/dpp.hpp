// Data-parallel primitives: a first source that is read from another lane.
#pragma once

#include "engine/decode/text.hpp"

namespace ck_emu::engine {

class Dpp {
public:
    /// Takes the DPP modifiers of an instruction; null if it has none.
    static std::unique_ptr<Dpp> take(Text& text);

    /// Permutes a row, and returns the lanes of `exec` that may write their result.
    u64 apply(const Row& from, Row& to, unsigned lanes, u64 exec) const;

private:
    std::array<u8, max_lanes> source_{};
    u64 has_source_ = 0;
    u64 enabled_ = 0;
    bool zero_if_missing_ = false;
    bool reads_inactive_ = false;
};

} // namespace ck_emu::engine
