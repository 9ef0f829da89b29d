// MFMA and WMMA: D = A * B + C.
#include "engine/isa/matrix_product.hpp"
#include "engine/isa/number.hpp"
#include "engine/machine/workgroup.hpp"

#include <algorithm>
#include <charconv>

namespace ck_emu::engine {
namespace {

class Matrix final : public Instruction {
public:
    Matrix(Text& text, std::string_view name);

    void execute(Wave& wave) const override {
        if (wave.arch == Arch::gfx1100)
            for (unsigned i = 0; i < 2; ++i) check_halves(wave, factors_[i], "AB"[i]);
        alignas(64) std::array<float, max_matrix_size * max_matrix_size> product;
        if (wave.arch == Arch::gfx1100 && result_type_ != Type::i32) {
            accumulate_in_pairs(wave, product.data());
        } else {
            multiply(wave, factors_, shape_, product.data());
            accumulate(wave, product.data());
        }
        wave.matrix_cycles += 4 * passes;
        wave.group.counters.matrix_flops += 2 * shape_.size * shape_.size * shape_.depth;
        wave.progressed = true;
    }

private:
    void take_elements(Text& text, std::string_view types);
    void lay_out(Arch arch);
    void check_halves(const Wave& wave, const Factor& factor, char name) const;
    void accumulate(Wave& wave, const float* product) const;
    void accumulate_in_pairs(Wave& wave, float* sums) const;

    /// Sets each element of D to `add(C's word, product)`.
    template <class F>
    void combine(Wave& wave, const float* product, F add) const {
        // C is copied first where D overlaps it out of step, or where it is a constant.
        std::array<Row, 16> copy;
        const Row* c = &wave.v[accumulator_];
        if (copies_accumulator_) {
            for (unsigned r = 0; r < registers_; ++r)
                generate(copy[r], wave.lanes,
                         [&](unsigned i) { return constant_ ? *constant_ : c[r][i]; });
            c = copy.data();
        }
        Row* d = &wave.v[result_];
        for (unsigned piece = 0, count = shape_.size * shape_.size / 16; piece < count; ++piece) {
            const Place place = places_[piece];
            const auto from = load<Piece>(&c[place.word][place.lane]);
            const auto terms = load<std::array<float, 16>>(product + 16 * piece);
            auto to = load<Piece>(&d[place.word][place.lane]);
            for (unsigned i = 0; i < 16; ++i) to[i] = add(from[i], terms[i], to[i], place.shift);
            store(&d[place.word][place.lane], to);
        }
    }

    using Piece = std::array<u32, 16>;
    /// Where 16 consecutive elements of D are.
    struct Place {
        u8 word, lane, shift;
    };

    Shape shape_;
    std::array<Factor, 2> factors_;
    Type result_type_ = Type::f32;
    unsigned result_ = 0, accumulator_ = 0, registers_ = 0;
    std::optional<u32> constant_;
    bool copies_accumulator_ = false, saturates_ = false, high_half_ = false;
    std::array<Place, max_matrix_size * max_matrix_size / 16> places_{};
};

/// `name` is like `f32_32x32x8_f16`.
Matrix::Matrix(Text& text, std::string_view name) {
    category = Category::matrix;
    traits.reads_other_lanes = true;
    const auto number = [&](std::string_view after) {
        unsigned value = 0;
        name.remove_prefix(std::from_chars(name.begin(), name.end(), value).ptr - name.begin());
        consume(name, after);
        return value;
    };
    result_type_ = consume(name, "f32_")    ? Type::f32
                   : consume(name, "i32_")  ? Type::i32
                   : consume(name, "f16_")  ? Type::f16
                   : consume(name, "bf16_") ? Type::bf16
                                            : Type::none;
    shape_.size = number("x");
    number("x");
    shape_.depth = number("_");
    const Operand& result = text.operand(0);
    const unsigned lanes = wave_size(text.arch);
    // The others compute several small blocks at once, or in double precision.
    if (result_type_ == Type::none || shape_.size < 16 ||
        result.count * lanes > shape_.size * shape_.size)
        throw Unsupported{"the instruction " + text.mnemonic};
    shape_.groups = text.arch == Arch::gfx1100 ? 1 : lanes / shape_.size;
    take_elements(text, name);

    result_ = text.vector(0);
    registers_ = result.count;
    const Operand& c = text.operand(3);
    if (c.is_scalar()) throw Unsupported{"an accumulator in scalar registers"};
    accumulator_ = c.index;
    if (!c.is_vector())
        constant_ = is_narrow(result_type_) ? (c.bits(result_type_) & 0xffff) * 0x10001
                                            : c.bits(result_type_);
    copies_accumulator_ =
        constant_ || (accumulator_ != result_ && accumulator_ < result_ + registers_ &&
                      result_ < accumulator_ + registers_);
    saturates_ = result_type_ == Type::i32 && text.take_flag("clamp");
    if (text.arch == Arch::gfx1100 && is_narrow(result_type_))
        high_half_ = bit(text.take_bits("op_sel"), 2);
    for (unsigned i = 0; i < 2; ++i) factors_[i].first = text.vector(1 + i);
    for (std::size_t i = 0; i < text.operands.size(); ++i)
        note(text.operands[i], i == 0 ? Use::write : i == 3 ? Use::accumulator : Use::read);
    lay_out(text.arch);
}

void Matrix::take_elements(Text& text, std::string_view types) {
    const bool fnuz = text.arch == Arch::gfx942;
    const unsigned signs = types.starts_with("iu") ? text.take_bits("neg_lo") : 0;
    const bool scaled = text.mnemonic.starts_with("v_mfma_scale");
    const unsigned low = scaled ? text.take_bits("op_sel") : 0,
                   high = scaled ? text.take_bits("op_sel_hi") : 0;
    for (unsigned i = 0; i < 2; ++i) {
        Element& element = factors_[i].element;
        const std::string_view type =
            types.size() == 7 && types[3] == '_' ? types.substr(4 * i, 3) : types;
        if (type == "f8f6f4") {
            constexpr std::array formats = {Element::fp8, Element::bf8, Element::fp6, Element::bf6,
                                            Element::fp4};
            const u64 format = text.take_number(i == 0 ? "cbsz" : "blgp").value_or(0);
            if (format >= formats.size()) throw Unsupported{"this operand format"};
            element = formats[format];
        } else {
            const std::pair<std::string_view, Element> spellings[] = {
                {"f32", Element::f32},
                {"xf32", Element::xf32},
                {"f16", Element::f16},
                {"bf16 bf16_1k", Element::bf16},
                {"i8", Element::i8},
                {"iu8", bit(signs, i) ? Element::i8 : Element::u8},
                {"iu4", bit(signs, i) ? Element::i4 : Element::u4},
                {"fp8", fnuz ? Element::fp8_fnuz : Element::fp8},
                {"bf8", fnuz ? Element::bf8_fnuz : Element::bf8}};
            const auto* found =
                std::find_if(std::begin(spellings), std::end(spellings),
                             [&](const auto& entry) { return is_one_of(type, entry.first); });
            if (found == std::end(spellings)) throw Unsupported{"the instruction " + text.mnemonic};
            element = found->second;
        }
        if (!scaled) continue;
        factors_[i].scale = text.operand(4 + i);
        factors_[i].scale_shift = 8 * (bit(low, i) + 2 * bit(high, i));
    }
}

void Matrix::lay_out(Arch arch) {
    const auto [size, depth, groups] = shape_;
    for (Factor& factor : factors_) {
        const unsigned bits = bits_of(factor.element);
        factor.per_lane = depth / groups;
        factor.run = std::min(factor.per_lane, bits == 8                             ? 16U
                                               : arch == Arch::gfx1201 && bits == 16 ? 4U
                                                                                     : 32U);
    }
    // The groups of lanes take turns at runs of D's rows, too.
    const unsigned run = is_cdna(arch)           ? 4
                         : arch == Arch::gfx1100 ? 1
                                                 : 8,
                   turn = run * wave_size(arch) / size;
    const bool packed = arch == Arch::gfx1201 && is_narrow(result_type_);
    for (unsigned at = 0; at < size * size; at += 16) {
        const unsigned row = at / size, n = row / turn * run + row % run;
        places_[at / 16] = {static_cast<u8>(packed ? n / 2 : n),
                            static_cast<u8>(row % turn / run * size + at % size),
                            static_cast<u8>((packed ? n % 2 == 1 : high_half_) ? 16 : 0)};
    }

    const unsigned bits = std::max(bits_of(factors_[0].element), bits_of(factors_[1].element));
    traits.f32_matrix = factors_[0].element == Element::f32;
    if (!is_cdna(arch)) {
        passes = arch == Arch::gfx1100 ? (bits == 4 ? 4 : 8) : bits == 16 ? 4 : 2;
    } else {
        // 16 x 16 takes four passes and 32 x 32 eight, or twice that for the slower kinds.
        const bool slow = arch == Arch::gfx90a || traits.f32_matrix ||
                          (bits == 8 && depth * size == max_factor_elements);
        passes = size / 4 * (slow ? 2 : 1);
    }
}

void Matrix::check_halves(const Wave& wave, const Factor& factor, char name) const {
    for (unsigned r = 0; r < factor.per_lane * bits_of(factor.element) / 32; ++r) {
        const Row& row = wave.v[factor.first + r];
        if (std::memcmp(&row[0], &row[16], 16 * sizeof(u32)) == 0) continue;
        return wave.report(FindingKind::hazard, [&] {
            return std::string("lanes 16-31 must hold the same ") + name +
                   " operand as lanes 0-15, but " + register_name(sreg::count + factor.first + r) +
                   " differs";
        });
    }
}

u32 in_half(u32 old, u32 value, unsigned shift) {
    return (old & ~(0xffffU << shift)) | value << shift;
}

/// On gfx11 the sum starts from C, because each step's rounding depends on it.
void Matrix::accumulate_in_pairs(Wave& wave, float* sums) const {
    const auto run = [&](gfx11::Format format, auto widen, auto narrow) {
        for (unsigned piece = 0; piece < shape_.size; ++piece) {
            const Place place = places_[piece];
            Piece c;
            if (constant_)
                c.fill(*constant_);
            else
                c = load<Piece>(&wave.v[accumulator_ + place.word][place.lane]);
            for (unsigned i = 0; i < 16; ++i) sums[16 * piece + i] = widen(c[i] >> place.shift);
        }
        add_product_in_pairs(wave, factors_, shape_, format, sums);
        combine(wave, sums, [&](u32, float sum, u32 old, unsigned shift) {
            return format == gfx11::Format::f32 ? narrow(sum) : in_half(old, narrow(sum), shift);
        });
    };
    if (result_type_ == Type::f16) return run(gfx11::Format::f16, from_f16, to_f16);
    if (result_type_ == Type::bf16) return run(gfx11::Format::bf16, from_bf16, to_bf16);
    run(gfx11::Format::f32, [](u32 x) { return as_float(x); }, [](float x) { return as_bits(x); });
}

void Matrix::accumulate(Wave& wave, const float* product) const {
    if (result_type_ == Type::f32 && (wave.arch != Arch::gfx90a || traits.f32_matrix))
        combine(wave, product,
                [](u32 c, float p, u32, unsigned) { return as_bits(as_float(c) + p); });
    else if (result_type_ == Type::f32)
        combine(wave, product, [](u32 c, float p, u32, unsigned) {
            return as_bits(flush_subnormal(flush_subnormal(as_float(c)) + p));
        });
    else if (result_type_ == Type::f16)
        combine(wave, product, [](u32 c, float p, u32 old, unsigned shift) {
            return in_half(old, to_f16(from_f16(c >> shift) + p), shift);
        });
    else if (result_type_ == Type::bf16)
        combine(wave, product, [](u32 c, float p, u32 old, unsigned shift) {
            return in_half(old, to_bf16(from_bf16(c >> shift) + p), shift);
        });
    else
        combine(wave, product, [saturates = saturates_](u32 c, float p, u32, unsigned) {
            const u32 term = static_cast<i32>(p), sum = c + term;
            const bool overflows = static_cast<i32>((sum ^ c) & (sum ^ term)) < 0;
            return saturates && overflows ? 0x7fffffff + (c >> 31) : sum;
        });
}

} // namespace

Decoded decode_matrix(Text& text) {
    std::string_view name = text.mnemonic;
    if (!consume(name, "v_mfma_scale_") && !consume(name, "v_mfma_") && !consume(name, "v_wmma_"))
        return nullptr;
    return std::make_unique<Matrix>(text, name);
}

} // namespace ck_emu::engine
