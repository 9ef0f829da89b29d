// Loads, stores and atomics through scalar registers.
#include "engine/isa/address.hpp"
#include "engine/isa/cache.hpp"
#include "engine/machine/workgroup.hpp"

#include <algorithm>

namespace ck_emu::engine {
namespace {

class ScalarMemory final : public Instruction {
public:
    ScalarMemory(Text& text, bool in_buffer, Touch touch, Width width, Atomic atomic)
        : in_buffer_(in_buffer), touch_(touch), width_(width), atomic_(atomic),
          data_(text.operand(0).index), base_(text.operand(1).index) {
        if (!text.operand(0).is_scalar() || !text.operand(1).is_scalar())
            throw Unsupported{"these operands"};
        offset_ = text.take_number("offset").value_or(0);
        if (text.operands.size() > 2 && text.operand(2).is_scalar())
            scalar_offset_ = {text.operand(2), Type::u32};
        else if (text.operands.size() > 2)
            offset_ += text.operand(2).integer;
        coherent_ = take_cache_policy(text, touch, traits);
        traits.compare_and_swap = atomic.has_second;
        has_result_ = touch == Touch::read || traits.returns_old_value;
        if (has_result_) note(Operand::scalar(data_, width.registers()), Use::load_target);
        for (std::size_t i = touch == Touch::read ? 1 : 0; i < text.operands.size(); ++i)
            note(text.operands[i], Use::read);
    }

    void execute(Wave& wave) const override {
        const auto [address, bytes] = locate(wave);
        Transfer* transfer = nullptr;
        Words unused;
        u32* result = unused.data();
        if (has_result_) {
            transfer = &wave.in_flight.prepare(Transfer::Kind::to_registers);
            transfer->first = data_;
            transfer->count = width_.registers();
            result = transfer->data[0].lane;
            store(result, Words{});
        }
        if (bytes != 0) {
            GlobalLog& log = wave.group.global_log;
            // The compiler widens a load to a word, or three words to four, where alignment makes
            // it safe.
            const unsigned granule = touch_ != Touch::read ? 1 : bytes >= 16 ? 16 : unit();
            const Range range = require_allocated(wave, std::nullopt, address, bytes, granule);
            if (!wave.group.dispatch.is_argument(address))
                log.access(wave, touch_, range, address, {1, bytes, {}});
            log.perform(wave, [&] { move_data(wave, pointer_to(address), bytes, result); });
        }
        wave.polled |= touch_ == Touch::read && coherent_;
        wave.in_flight.issue(Queue::scalar, transfer);
    }

private:
    using Words = std::array<u32, 16>;

    void move_data(Wave& wave, u8* at, u64 bytes, u32* result) const {
        const u32* data = &wave.s[data_];
        if (touch_ == Touch::read) {
            std::memcpy(result, at, bytes);
            if (width_.is_signed) result[0] = sign_extend(result[0], 8 * width_.bytes);
        } else if (touch_ == Touch::write) {
            std::memcpy(at, data, bytes);
            wave.progressed = true;
        } else {
            store(result,
                  atomic_.update(wave, at, load<u64>(data), load<u64>(data + width_.registers())));
            wave.group.counters.atomic_bytes += bytes;
        }
    }

    u64 unit() const { return std::min<u64>(width_.bytes, 4); }

    /// The address, and how many bytes from there are in range.
    std::pair<u64, u32> locate(Wave& wave) const {
        const u32* base = &wave.s[base_];
        const u64 offset = offset_ + scalar_offset_.read(wave);
        const u64 address =
            (join(base[0], in_buffer_ ? base[1] & 0xffff : base[1]) + offset) & ~(unit() - 1);
        u64 bytes = width_.bytes;
        if (in_buffer_) {
            const u64 step = touch_ == Touch::atomic ? bytes : unit();
            bytes = offset < base[2] ? std::min(bytes, (base[2] - offset) / step * step) : 0;
        }
        return {address, bytes};
    }

    bool in_buffer_, coherent_ = false, has_result_ = false;
    Touch touch_;
    Width width_;
    Atomic atomic_;
    unsigned data_, base_;
    i64 offset_ = 0;
    Uniform scalar_offset_;
};

} // namespace

Decoded decode_scalar_memory(Text& text) {
    std::string_view name = text.mnemonic;
    if (!consume(name, "s_")) return nullptr;
    const bool in_buffer = consume(name, "buffer_");
    if (consume(name, "atomic_")) {
        const std::optional<Atomic> atomic = parse_atomic(name, false);
        if (!atomic) return nullptr;
        return std::make_unique<ScalarMemory>(text, in_buffer, Touch::atomic, Width{atomic->bytes},
                                              *atomic);
    }
    const bool stores = consume(name, "store_");
    if (!stores && !consume(name, "load_")) return nullptr;
    const std::optional<Width> width = is_one_of(name, "dwordx8 b256")    ? Width{32}
                                       : is_one_of(name, "dwordx16 b512") ? Width{64}
                                                                          : parse_width(name);
    if (!width) return nullptr;
    return std::make_unique<ScalarMemory>(text, in_buffer, stores ? Touch::write : Touch::read,
                                          *width, Atomic{});
}

} // namespace ck_emu::engine
