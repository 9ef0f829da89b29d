// Loads to scalar registers.
#include "engine/isa/address.hpp"

#include <algorithm>

namespace ck_emu::engine {
namespace {

class ScalarLoad final : public Instruction {
public:
    ScalarLoad(Text& text, bool from_buffer, Width width)
        : from_buffer_(from_buffer), width_(width), result_(text.operand(0).index),
          base_(text.operand(1).index) {
        if (!text.operand(0).is_scalar() || !text.operand(1).is_scalar())
            throw Unsupported{"these operands"};
        offset_ = text.take_number("offset").value_or(0);
        if (text.operands.size() > 2 && text.operand(2).is_scalar())
            scalar_offset_ = {text.operand(2), Type::u32};
        else if (text.operands.size() > 2)
            offset_ += text.operand(2).integer;
        bypasses_cache_ = text.take_flag("glc") || text.take_flag("scope");
        for (const char* hint : {"dlc", "nv", "th"}) text.take(hint);
        for (std::size_t i = 0; i < text.operands.size(); ++i)
            note(text.operands[i], i == 0 ? Use::load_target : Use::read);
    }

    void execute(Wave& wave) const override {
        const u32* base = &wave.s[base_];
        const u64 offset = offset_ + scalar_offset_.read(wave),
                  unit = std::min<u64>(width_.bytes, 4);
        const u64 address =
            (join(base[0], from_buffer_ ? base[1] & 0xffff : base[1]) + offset) & ~(unit - 1);
        u64 bytes = width_.bytes;
        if (from_buffer_)
            bytes = offset < base[2] ? std::min(bytes, (base[2] - offset) / unit * unit) : 0;
        // The compiler widens a load to a word, or three words to four, where alignment makes it
        // safe.
        if (bytes != 0)
            require_allocated(wave, std::nullopt, address, bytes, bytes >= 16 ? 16 : unit);

        Transfer& transfer = wave.in_flight.prepare(Transfer::Kind::to_registers);
        transfer.first = result_;
        transfer.count = width_.registers();
        Row& words = transfer.data[0];
        std::memset(&words, 0, 16 * sizeof(u32));
        if (bytes != 0) std::memcpy(&words, pointer_to(address), bytes);
        if (width_.is_signed) words[0] = sign_extend(words[0], 8 * width_.bytes);
        wave.polled |= bypasses_cache_;
        wave.in_flight.issue(Queue::scalar, &transfer);
    }

private:
    bool from_buffer_, bypasses_cache_ = false;
    Width width_;
    unsigned result_, base_;
    i64 offset_ = 0;
    Uniform scalar_offset_;
};

} // namespace

Decoded decode_scalar_memory(Text& text) {
    std::string_view name = text.mnemonic;
    const bool from_buffer = consume(name, "s_buffer_load_");
    if (!from_buffer && !consume(name, "s_load_")) return nullptr;
    const std::optional<Width> width = is_one_of(name, "dwordx8 b256")    ? Width{32}
                                       : is_one_of(name, "dwordx16 b512") ? Width{64}
                                                                          : parse_width(name);
    return width ? std::make_unique<ScalarLoad>(text, from_buffer, *width) : nullptr;
}

} // namespace ck_emu::engine
