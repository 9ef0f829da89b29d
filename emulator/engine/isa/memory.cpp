// Buffer, global, flat and scratch instructions.
#include "engine/isa/address.hpp"
#include "engine/isa/cache.hpp"
#include "engine/machine/workgroup.hpp"

namespace ck_emu::engine {
namespace {

class Memory final : public Instruction {
public:
    enum class Action : u8 { load, load_to_lds, store, atomic };

    Memory(Text& text, Space space, Action action, Width width, Atomic atomic)
        : action_(action), width_(width), atomic_(atomic) {
        category = Category::vmem;
        const bool is_buffer = space == Space::buffer, has_data = action >= Action::store;
        bypasses_cache_ = take_cache_policy(text, touch(), traits);
        has_result_ = action == Action::load || traits.returns_old_value;
        // A buffer instruction names its data first, and an atomic returns its result there. The
        // others name their result, address, data and base, as far as they have them.
        std::size_t next = 0;
        const Operand result =
            has_result_ ? text.operand(is_buffer && has_data ? 0 : next++) : Operand{};
        Operand data = is_buffer && has_data ? text.operand(next++) : Operand{};
        const Operand vector = text.operand(next++);
        if (!is_buffer && has_data) data = text.operand(next++);
        const Operand descriptor = is_buffer ? text.operand(next++) : Operand{};
        const Operand scalar = space != Space::flat ? text.operand(next++) : Operand{};
        if (next != text.operands.size() || (is_buffer && descriptor.count != 4))
            throw Unsupported{"these operands"};

        text.take("offen");
        address_ = {.space = space,
                    .vector_words = static_cast<u8>(vector.is_vector() ? vector.count : 0),
                    .indexed = is_buffer && text.take_flag("idxen"),
                    .vector = static_cast<u16>(vector.index),
                    .descriptor = static_cast<u16>(descriptor.index),
                    .offset =
                        static_cast<i32>(sign_extend(text.take_number("offset").value_or(0), 24)),
                    .scalar = {scalar, Type::u32}};
        result_ = result.index;
        data_ = data.index;
        for (const Operand& operand : {vector, descriptor, scalar}) note(operand, Use::read);
        note(data, Use::store_data, width.halves());
        note(result, Use::load_target, width.halves());
        if (action == Action::load_to_lds) note(Operand::scalar(sreg::m0), Use::read);
        traits.compare_and_swap = atomic.has_second;
        traits.float_atomic = atomic.on_floats;
        traits.loads_to_lds = action == Action::load_to_lds;
        traits.holds_store_data = data.count > 2 && !(is_buffer && scalar.is_scalar());
    }

    void execute(Wave& wave) const override {
        Places places;
        const Address::Found found =
            address_.locate(wave, touch(), width_.bytes, &wave.v[data_], places);
        wave.group.counters.global_bytes += found.global_bytes;
        Transfer* transfer = nullptr;
        wave.group.global_log.perform(
            wave, [&] { transfer = move_data(wave, places, found.global_bytes); });
        if (transfer != nullptr)
            transfer->from_global = found.global_bytes != 0 && touch() == Touch::read;
        issue(wave, transfer, found.only_lds);
    }

private:
    Touch touch() const {
        return action_ == Action::store    ? Touch::write
               : action_ == Action::atomic ? Touch::atomic
                                           : Touch::read;
    }

    /// Returns the transfer that a wait must cover, if there is one.
    Transfer* move_data(Wave& wave, const Places& places, u64 global_bytes) const {
        if (action_ == Action::load_to_lds) return &load_to_lds(wave, places);
        if (action_ == Action::load) {
            wave.polled |= bypasses_cache_;
            return &load_registers(wave, places, width_, result_);
        }
        const Row* data = &wave.v[data_];
        if (action_ == Action::store) {
            scatter(wave, places, width_, data);
            wave.progressed |= global_bytes != 0;
            return nullptr;
        }
        wave.group.counters.atomic_bytes += global_bytes;
        std::array<Row, 2> unused;
        Transfer* transfer =
            has_result_ ? &wave.in_flight.prepare_load(result_, width_.registers()) : nullptr;
        atomic_.apply(wave, places, data, data + width_.registers(),
                      has_result_ ? transfer->data.data() : unused.data());
        return transfer;
    }

    /// Lane i writes at M0 + offset + i * stride. Narrow elements are widened to a word.
    Transfer& load_to_lds(Wave& wave, const Places& places) const {
        Transfer& transfer = wave.in_flight.prepare(Transfer::Kind::to_lds);
        const u32 stride = transfer.stride = width_.bytes > 4 ? 16 : 4;
        const u32 first = transfer.lds_address =
            field(wave.s[sreg::m0], 0, wave.arch == Arch::gfx950 ? 18 : 16) + address_.offset;
        transfer.lane_bytes = 4 * width_.registers();
        Row address;
        generate(address, wave.lanes, [&](unsigned lane) { return first + lane * stride; });
        transfer.lanes = lanes_inside_lds(wave, address, transfer.lanes, transfer.lane_bytes);
        auto* image = reinterpret_cast<u8*>(transfer.data.data());
        if (width_.bytes == 16)
            for (unsigned lane = 0; lane < max_lanes; ++lane)
                std::memcpy(image + 16 * lane, places.at[lane], 16);
        else if (width_.bytes == 12)
            for (unsigned lane = 0; lane < max_lanes; ++lane)
                std::memcpy(image + 16 * lane, places.at[lane], 12);
        else
            gather(wave, places, width_, transfer.data.data());
        wave.group.races.begin_load(wave, transfer, places.at.data());
        return transfer;
    }

    void issue(Wave& wave, Transfer* transfer, bool only_lds) const {
        InFlight& in_flight = wave.in_flight;
        const bool is_flat = address_.space == Space::flat;
        if (is_cdna(wave.arch)) {
            // Stores share the loads' counter. Flat instructions complete out of order.
            if (!is_flat)
                in_flight.issue(Queue::memory, transfer);
            else if (transfer != nullptr || !only_lds)
                in_flight.issue(only_lds ? Queue::scalar : Queue::unordered_memory, transfer);
            return;
        }
        // Stores have a counter of their own, and a flat instruction also counts as an LDS one.
        if (transfer != nullptr)
            in_flight.issue(Queue::memory, only_lds ? nullptr : transfer);
        else
            in_flight.issue(Queue::stores, nullptr);
        if (is_flat) in_flight.issue(Queue::lds, only_lds ? transfer : nullptr);
    }

    Action action_;
    Width width_;
    bool has_result_ = false, bypasses_cache_ = false;
    u16 result_ = 0, data_ = 0;
    Address address_;
    Atomic atomic_;
};

} // namespace

Decoded decode_memory(Text& text) {
    using Action = Memory::Action;
    static constexpr std::pair<std::string_view, Space> spaces[] = {{"buffer_", Space::buffer},
                                                                    {"global_", Space::global},
                                                                    {"flat_", Space::flat},
                                                                    {"scratch_", Space::scratch}};
    for (const auto& [prefix, space] : spaces) {
        std::string_view name = text.mnemonic;
        if (!consume(name, prefix)) continue;
        if (consume(name, "atomic_")) {
            const std::optional<Atomic> atomic = parse_atomic(name, false);
            if (!atomic) return nullptr;
            return std::make_unique<Memory>(text, space, Action::atomic, Width{atomic->bytes},
                                            *atomic);
        }
        const bool stores = consume(name, "store_");
        if (!stores && !consume(name, "load_")) return nullptr;
        const bool to_lds = !stores && (consume(name, "lds_") || text.take_flag("lds"));
        const std::optional<Width> width = parse_width(name);
        if (!width) return nullptr;
        return std::make_unique<Memory>(text, space,
                                        stores   ? Action::store
                                        : to_lds ? Action::load_to_lds
                                                 : Action::load,
                                        *width, Atomic{});
    }
    return nullptr;
}

} // namespace ck_emu::engine
