#include "estimate/footprint.hpp"

#include <bit>

namespace ck_emu::estimate {

void Footprint::add(std::uint32_t operation, std::uint64_t address, unsigned bytes) {
    Moved& moved = moved_[operation];
    const std::uint64_t line = address / line_bytes;
    moved.bytes += bytes;
    moved.lines[line / 64] |= std::uint64_t{1} << line % 64;
}

void Footprint::add(const Footprint& other) {
    for (const auto& [operation, theirs] : other.moved_) {
        Moved& moved = moved_[operation];
        moved.bytes += theirs.bytes;
        for (const auto& [run, lines] : theirs.lines) moved.lines[run] |= lines;
    }
}

std::vector<Traffic> Footprint::traffic(std::span<const Operation> operations) const {
    std::vector<std::uint32_t> order;
    order.reserve(moved_.size());
    for (const auto& [operation, moved] : moved_) order.push_back(operation);
    std::ranges::sort(order, {}, [&](std::uint32_t index) { return operations[index].pc; });

    std::vector<Traffic> result(operations.size());
    Lines loaded, stored;
    for (const std::uint32_t index : order) {
        const Moved& moved = moved_.at(index);
        Lines& counted = operations[index].kind == Operation::Kind::load ? loaded : stored;
        result[index].bytes = moved.bytes;
        for (const auto& [run, lines] : moved.lines) {
            std::uint64_t& known = counted[run];
            result[index].distinct_bytes += line_bytes * std::popcount(lines & ~known);
            known |= lines;
        }
    }
    return result;
}

} // namespace ck_emu::estimate
