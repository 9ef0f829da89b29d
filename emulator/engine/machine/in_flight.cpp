#include "engine/machine/in_flight.hpp"

#include "engine/machine/workgroup.hpp"

namespace ck_emu::engine {

Transfer& InFlight::prepare(Transfer::Kind kind) {
    Transfer& transfer = wave_.group.transfers.take();
    transfer.kind = kind;
    transfer.from_global = transfer.marked = false;
    transfer.instruction = wave_.current;
    transfer.lanes = wave_.exec();
    transfer.issued_at = wave_.matrix_cycles;
    transfer.bits = ~0U;
    return transfer;
}

Transfer& InFlight::prepare_load(unsigned first_register, unsigned count) {
    Transfer& transfer = prepare(Transfer::Kind::to_registers);
    transfer.first = sreg::count + first_register;
    transfer.count = count;
    return transfer;
}

void InFlight::count_awaited(const Transfer& transfer, int change) {
    awaited_total_ += change;
    u8* const counts = &awaited_[transfer.first];
    for_each_lane(low_bits(transfer.count), [&](unsigned i) { counts[i] += change; });
}

void InFlight::issue(Queue queue, Transfer* transfer) {
    Ring& ring = rings_[static_cast<unsigned>(queue)];
    if (ring.size == ring.entries.size() - 1) retire_oldest(ring, false);
    const unsigned place = (ring.head + ring.size++) % ring.entries.size();
    ring.entries[place] = transfer;
    ring.numbers[place] = issued_++;
    if (transfer == nullptr) return;
    if (transfer->kind == Transfer::Kind::to_registers) count_awaited(*transfer, 1);
    if (wave_.options.landing == Options::Landing::issue) land(*transfer);
}

void InFlight::drain() {
    for (Ring& ring : rings_)
        while (ring.size > 0) retire_oldest(ring, false);
    issued_ = 0;
}

void InFlight::land(const Transfer& transfer) {
    if (transfer.kind == Transfer::Kind::to_lds) {
        const auto* image = reinterpret_cast<const u8*>(transfer.data.data());
        transfer.for_each_lds_run([&](u32 address, u32 bytes) {
            std::memcpy(wave_.group.lds.data() + address, image + (address - transfer.lds_address),
                        bytes);
        });
    } else if (transfer.kind == Transfer::Kind::to_registers) {
        if (transfer.first < sreg::count)
            std::memcpy(&wave_.s[transfer.first], transfer.data.data(),
                        transfer.count * sizeof(u32));
        else
            for (unsigned i = 0; i < transfer.count; ++i)
                merge(wave_.v[transfer.first - sreg::count + i], transfer.data[i], wave_.lanes,
                      transfer.lanes, transfer.bits);
    }
}

void InFlight::retire_oldest(Ring& ring, bool by_wait) {
    Transfer* transfer = ring.at(0);
    ring.head = (ring.head + 1) % ring.entries.size();
    --ring.size;
    if (transfer == nullptr) return;
    if (wave_.options.landing == Options::Landing::wait) land(*transfer);
    if (transfer->kind == Transfer::Kind::to_registers) count_awaited(*transfer, -1);
    if (transfer->marked) wave_.group.races.complete(wave_, *transfer);
    if (by_wait && transfer->from_global && wave_.options.detailed_counters)
        ++wave_.group.load_cover[wave_.matrix_cycles - transfer->issued_at];
    wave_.group.transfers.give_back(*transfer);
}

void InFlight::diagnose(const Instruction& instruction, Use use) const {
    const bool all_lanes = !use.is_vector() || instruction.traits.reads_other_lanes;
    const u32 bits = (bit(use.halves, 0) ? 0xffffU : 0) | (bit(use.halves, 1) ? 0xffff0000 : 0);
    for_each([&](const Transfer& transfer) {
        if (transfer.kind != Transfer::Kind::to_registers ||
            !use.overlaps(transfer.first, transfer.count) || (transfer.bits & bits) == 0 ||
            (!all_lanes && (transfer.lanes & wave_.exec()) == 0))
            return;
        // Loads that complete in order may share a destination.
        if (use.role == Use::load_target && use.is_vector() &&
            transfer.instruction->category == instruction.category)
            return;
        wave_.report(FindingKind::missing_wait, [&] {
            return register_name(std::max<unsigned>(use.first, transfer.first)) +
                   (use.is_read() ? " is read" : " is overwritten") + " before a wait covers " +
                   wave_.describe(*transfer.instruction);
        });
    });
}

} // namespace ck_emu::engine
