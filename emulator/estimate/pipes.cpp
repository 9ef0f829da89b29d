#include "estimate/pipes.hpp"

#include <cmath>

namespace ck_emu::estimate {
namespace {

/// One word from each lane of a wave.
constexpr double row_bytes = 256;

} // namespace

Event Queue::admit(Event arrival, double size, double capacity) {
    while (!held_.empty() && used_ + size > capacity) {
        arrival = later(arrival, held_.front().second);
        used_ -= held_.front().first;
        held_.pop_front();
    }
    return arrival;
}

void Queue::hold(double size, Event until) {
    if (size == 0) return;
    held_.emplace_back(size, until);
    used_ += size;
}

Service LdsPipe::request(double now, unsigned simd, const Operation& operation, Step step) {
    const Parameters& p = parameters_;
    Pair& pair = pairs_[simd / 2];
    Event accepted = pair.queue.admit({now, Cause::lds_issue}, 1, p.lds_queue);
    const double entered = accepted.time;
    // A write holds its wave while the addresses, and then each word, cross the bus.
    if (operation.words_out != 0)
        accepted.time =
            pair.to_lds.serve(entered, 4 + p.lds_write_word_cycles * operation.words_out);

    const double bank_cycles =
        std::max(operation.words_in, operation.words_out) * row_bytes / p.lds_rate;
    const double bus_cycles = operation.words_in * row_bytes / (p.lds_rate / 2);
    // The banks and the bus work on one request at once, so it takes the longer of their times.
    const double served = banks_.serve(entered, bank_cycles + step.amount);
    const double sent =
        std::max({served, accepted.time, pair.from_lds.serve(served - bank_cycles, bus_cycles)});
    if (step.amount != 0) conflicts_end_ = served;
    const Cause bound = now < conflicts_end_ ? Cause::bank_conflict : Cause::lds_bandwidth;
    pair.queue.hold(1, {sent, bound});

    const double delay = sent - accepted.time - bus_cycles;
    const bool is_late = delay > p.lds_latency / 2;
    return {accepted, {sent - bus_cycles + p.lds_latency, is_late ? bound : Cause::lds_latency}};
}

void LdsPipe::fill(double now, unsigned words) {
    banks_.serve(now, words * row_bytes / parameters_.lds_rate);
}

std::uint64_t memory_bytes(const Parameters& parameters, const Trace& trace) {
    std::uint64_t bytes = 0;
    for (const Traffic& traffic : trace.traffic) bytes += traffic.distinct_bytes;
    return bytes > parameters.cache_bytes ? bytes : 0;
}

MemoryPipe::MemoryPipe(const Parameters& parameters, const Trace& trace)
    : parameters_(parameters), trace_(trace), fits_in_cache_(memory_bytes(parameters, trace) == 0) {
}

Event MemoryPipe::transfer(Event start, double bytes, const Traffic& traffic) {
    const Parameters& p = parameters_;
    if (bytes == 0) return {start.time + p.first_level_latency, Cause::memory_latency};
    // On a chip the workgroups that share a line run together, so all of them bear its one miss.
    const double miss_share =
        fits_in_cache_ ? 0 : traffic.distinct_bytes / std::max<double>(traffic.bytes, 1);
    const double moved = std::max(cache_.serve(start.time, bytes / p.cache_rate),
                                  memory_.serve(start.time, bytes * miss_share / p.memory_rate));
    const double latency = std::lerp(p.cache_latency, p.memory_latency, std::min(miss_share, 1.0));
    const bool queued = start.cause == Cause::memory_bandwidth || moved - start.time > latency / 2;
    return {moved + latency, queued ? Cause::memory_bandwidth : Cause::memory_latency};
}

Service MemoryPipe::request(double now, const Operation& operation, Step step) {
    const Parameters& p = parameters_;
    const bool is_atomic = operation.kind == Operation::Kind::atomic;
    const unsigned words = std::max(operation.words_in, operation.words_out);
    double bytes =
        step.fetched * (operation.kind == Operation::Kind::load ? line_bytes : request_bytes);
    // The hardware interleaves the lanes' scratch, so an access to it is contiguous.
    if (operation.in_scratch) bytes = words * row_bytes;
    if (is_atomic) bytes = p.atomic_whole_requests != 0 ? step.pieces * request_bytes : step.amount;

    const Event accepted = requests_.admit({now, Cause::memory_issue}, 1, p.memory_queue);
    // Requests start in order, so one that waits for room holds up those behind it.
    started_ = in_flight_.admit(later({accepted.time, Cause::memory_issue}, started_), bytes,
                                p.in_flight_bytes);
    // The address unit takes 16 lanes a cycle with one word each, else four, and one line a cycle.
    const double address_cycles = std::max<unsigned>(words == 1 ? 4 : 16, step.pieces);
    const double addressed = addresses_.serve(started_.time, address_cycles);
    requests_.hold(1, {addressed, started_.cause});

    const Event start{addressed - address_cycles, started_.cause};
    const Event done =
        is_atomic ? Event{atomics_.serve(start.time, bytes / p.atomic_rate) + p.atomic_latency,
                          Cause::atomic}
                  : transfer(start, bytes, trace_.traffic[step.operation]);
    in_flight_.hold(bytes, {done.time, is_atomic ? Cause::atomic : Cause::memory_bandwidth});
    return {accepted, done};
}

} // namespace ck_emu::estimate
