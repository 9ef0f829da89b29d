// One lane-wise operation with its operands: how sources are fetched and the result is written.
#pragma once

#include "engine/isa/dpp.hpp"
#include "engine/isa/lanewise.hpp"
#include "engine/machine/wave.hpp"

namespace ck_emu::engine {

/// Some of the bits of a register.
struct Part {
    u8 shift = 0;
    u8 width = 32;
    bool is_signed = false;

    u32 mask() const { return low_bits(width) << shift; }
    u8 halves() const { return ((mask() & 0xffff) != 0 ? 1 : 0) | (mask() >> 16 != 0 ? 2 : 0); }
};

struct Source {
    Type type = Type::none;
    bool in_vector = false;
    bool is_plain = false; ///< The kernel takes the value as it is.
    u16 index = 0;
    Part part;
    bool widens_f16 = false;
    /// For a pair of halves, the shifts that bring each into place.
    u8 low_shift = 0, high_shift = 16;
    u32 cleared = 0, flipped = 0; ///< Sign bits, in the top word.
    Uniform uniform;

    bool is_modified() const {
        return part.shift != 0 || (part.width < (is_narrow(type) ? 16 : 32)) || widens_f16 ||
               low_shift != 0 || high_shift != 16 || (cleared | flipped) != 0;
    }
};

struct Destination {
    bool in_vector = true;
    bool is_plain = false; ///< The kernel can write the registers directly.
    u16 index = 0;
    Part part;
    bool keeps_rest = false;
    bool clamps = false;
    float factor = 1;
    Uniform uniform;
};

/// The usual operation, from whole registers and constants to vector registers, in few enough
/// bytes that a long unrolled loop stays in the cache.
struct Shortcut {
    void (*kernel)(const Rows&) = nullptr; ///< Null if the operation is not of this kind.
    const Dpp* dpp = nullptr;
    std::array<u16, 3> sources{};
    u16 result = 0;
    /// What goes into the wave's first spare rows, where `sources` then find it.
    u8 uniform_count = 0;
    std::array<Uniform::Word, Wave::spare_rows - 1> uniforms{};

    /// Does nothing, and returns false, unless all lanes are active and the modes are the usual.
    [[gnu::always_inline]] bool try_execute(Wave& wave) const {
        if (kernel == nullptr || wave.exec() != wave.all_lanes || !wave.in_usual_mode())
            return false;
        Rows rows;
        rows.lanes = wave.lanes;
        for (unsigned n = 0, count = uniform_count; n < count; ++n)
            generate(wave.v[Wave::first_spare_row + n], rows.lanes,
                     [value = uniforms[n].read(wave)](unsigned) { return value; });
        for (unsigned n = 0; n < sources.size(); ++n) rows.in[n] = wave.v[sources[n]].lane;
        if (dpp != nullptr) {
            dpp->apply(wave.v[sources[0]], wave.v.back(), wave.lanes, wave.all_lanes);
            rows.in[0] = wave.v.back().lane;
        }
        rows.out = wave.v[result].lane;
        kernel(rows);
        return true;
    }
};

class VectorOperation {
public:
    struct Output {
        std::array<Row, 2> value;
        Row flag;
        u64 lanes;
        bool written; ///< The value is already in its registers.
    };

    /// Works out the fast paths, once the operands are final.
    void prepare();
    /// With `may_write`, the value may go straight to its registers.
    void compute(Wave& wave, Output& output, bool may_write) const;
    void commit(Wave& wave, Output& output) const;
    [[gnu::always_inline]] void execute(Wave& wave) const {
        if (!shortcut.try_execute(wave)) execute_in_full(wave);
    }
    /// Whether this reads a register that `earlier` writes.
    bool depends_on(const VectorOperation& earlier) const;

    Shortcut shortcut;
    Operation operation;
    Destination destination;
    std::array<Source, max_sources> sources;
    Uniform flag;
    bool flag_to_exec = false;
    bool flag_to_scc = false;
    const Dpp* dpp = nullptr;

private:
    Shortcut find_shortcut() const;
    // These are apart from their callers, which then need few registers and little stack.
    [[gnu::noinline]] void execute_in_full(Wave& wave) const;
    /// Source `n` as the kernel takes it, in its registers or in `copy`.
    [[gnu::noinline]] const Row* fetch(const Wave& wave, unsigned n, std::array<Row, 2>& copy,
                                       u64& lanes) const;
    [[gnu::noinline]] void write_result(Wave& wave, Output& output) const;
    void apply_output_modifiers(const Wave& wave, Output& output) const;
};

} // namespace ck_emu::engine
