// How buffer, global, flat and scratch instructions find each lane's bytes.
#pragma once

#include "engine/engine.hpp"
#include "engine/isa/access.hpp"

namespace ck_emu::engine {

enum class Space : u8 { buffer, global, flat, scratch };

/// The address operands of an instruction.
struct Address {
    Space space = Space::global;
    u8 vector_words = 0;  ///< How many registers, from `vector`, the lane's part has.
    bool indexed = false; ///< The first of them is the number of a record in a buffer.
    u16 vector = 0;
    u16 descriptor = 0; ///< Of a buffer.
    i32 offset = 0;
    Uniform scalar; ///< The base, or a buffer's scalar offset.

    struct Found {
        u64 global_bytes = 0;
        bool only_lds = false;
    };
    /// Locates and logs `bytes` for each active lane. An access outside every allocation stops the
    /// launch. For a write, `data` is needed where only some of a lane's words are in a buffer's
    /// range.
    Found locate(Wave& wave, Touch touch, unsigned bytes, const Row* data, Places& places) const;
};

/// Stops the launch unless the bytes lie in one allocation, whose end is rounded up to `granule`, a
/// power of two. Returns that allocation.
Range require_allocated(Wave& wave, std::optional<unsigned> lane, u64 address, unsigned bytes,
                        unsigned granule = 1);

} // namespace ck_emu::engine
