// gfx950's conversions between 32 floats and their 6-bit codes, which fill six registers.
#include "engine/isa/number.hpp"
#include "engine/machine/wave.hpp"

namespace ck_emu::engine {
namespace {

constexpr unsigned converted_elements = 32;

/// One side of a conversion. Element i lies at bit i * bits of the lane's registers.
struct Packed {
    unsigned bits;
    const Minifloat* codes = nullptr;
    bool is_bf16 = false;

    static std::optional<Packed> parse(std::string_view name) {
        if (name == "fp6" || name == "bf6") return Packed{6, name == "fp6" ? &e2m3 : &e3m2};
        if (name == "f16" || name == "bf16") return Packed{16, nullptr, name == "bf16"};
        return name == "f32" ? std::optional(Packed{32}) : std::nullopt;
    }
    unsigned registers() const { return bits * converted_elements / 32; }

    float read(const Row* rows, unsigned lane, unsigned element) const {
        const unsigned word = element * bits / 32;
        const auto raw = static_cast<u32>(
            field(join(rows[word][lane], rows[word + 1][lane]), element * bits % 32, bits));
        if (codes != nullptr) return codes->decode(raw);
        return bits == 32 ? as_float(raw) : is_bf16 ? from_bf16(raw) : from_f16(raw);
    }
    u32 encode(float value) const {
        if (codes != nullptr) return codes->encode(value);
        return bits == 32 ? as_bits(value) : is_bf16 ? to_bf16(value) : to_f16(value);
    }
};

/// A 32-bit operand in any kind of register, or a constant.
class LaneValue {
public:
    LaneValue(const Operand& operand, Type type)
        : in_vector_(operand.is_vector()), index_(operand.index),
          uniform_(in_vector_ ? Uniform{} : Uniform(operand, type)) {}
    u32 read(const Wave& wave, unsigned lane) const {
        return in_vector_ ? wave.v[index_][lane] : static_cast<u32>(uniform_.read(wave));
    }

private:
    bool in_vector_;
    unsigned index_;
    Uniform uniform_;
};

class SixBitConversion final : public Instruction {
public:
    /// With `interleaves`, two sources give the even and the odd elements.
    SixBitConversion(const Text& text, Packed to, Packed from, bool interleaves, bool stochastic)
        : to_(to), from_(from), interleaves_(interleaves), result_(text.vector(0)),
          sources_{text.vector(1), text.vector(interleaves ? 2 : 1)},
          scale_(text.operands.back(), Type::f32) {
        category = Category::valu;
        if (stochastic) random_.emplace(text.operand(2), Type::u32);
        for (std::size_t i = 0; i < text.operands.size(); ++i) {
            const Operand& operand = text.operands[i];
            if (operand.negate || operand.absolute)
                throw Unsupported{"an operand modifier in " + text.mnemonic};
            note(operand, i == 0 ? Use::write : Use::read);
        }
    }

    void execute(Wave& wave) const override {
        if (wave.indexed_operands != 0)
            wave.stop(FindingKind::unsupported, "the emulator does not index a 6-bit conversion");
        for_each_lane(wave.exec(), [&](unsigned lane) {
            const float scale = exponent_scale(as_float(scale_.read(wave, lane)));
            u32 random = random_ ? random_->read(wave, lane) : 0;
            std::array<u32, converted_elements + 1> words{};
            for (unsigned i = 0; i < converted_elements; ++i, random = next_random(random)) {
                float value = from_.read(&wave.v[sources_[i % 2]], lane, interleaves_ ? i / 2 : i);
                if (from_.bits == 32 && wave.flushes_f32()) value = flush_subnormal(value);
                value = to_.codes != nullptr ? value / scale : value * scale;
                if (to_.bits == 32 && wave.flushes_f32()) value = flush_subnormal(value);
                const u64 code =
                    random_ ? to_.codes->encode_stochastic(value, random) : to_.encode(value);
                const unsigned word = i * to_.bits / 32, shift = i * to_.bits % 32;
                words[word] |= static_cast<u32>(code << shift);
                words[word + 1] |= code << shift >> 32;
            }
            for (unsigned r = 0; r < to_.registers(); ++r) wave.v[result_ + r][lane] = words[r];
        });
    }

private:
    Packed to_, from_;
    bool interleaves_;
    unsigned result_;
    std::array<unsigned, 2> sources_;
    LaneValue scale_;
    std::optional<LaneValue> random_;
};

} // namespace

Decoded decode_six_bit_conversion(Text& text) {
    std::string_view name = text.mnemonic;
    if (!consume(name, "v_cvt_scalef32_")) return nullptr;
    const bool stochastic = consume(name, "sr_"), interleaves = consume(name, "2xpk16_");
    if (!interleaves && !consume(name, "pk32_")) return nullptr;
    const std::size_t split = name.find('_');
    const auto to = Packed::parse(name.substr(0, split)),
               from = Packed::parse(name.substr(split + 1));
    if (!to || !from) return nullptr;
    return std::make_unique<SixBitConversion>(text, *to, *from, interleaves, stochastic);
}

} // namespace ck_emu::engine
