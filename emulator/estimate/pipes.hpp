// The LDS and the path to global memory, which a compute unit's waves share. Both serve requests in
// the order of issue, so a request's times are known as soon as it is made.
#pragma once

#include "estimate/cause.hpp"
#include "estimate/parameters.hpp"
#include "estimate/trace.hpp"

#include <deque>

namespace ck_emu::estimate {

/// A time in cycles, and what is to blame for a wait until then.
struct Event {
    double time = 0;
    Cause cause = Cause::no_wave;
};
constexpr Event later(Event a, Event b) { return b.time > a.time ? b : a; }

struct Service {
    Event accepted; ///< When the wave may go on.
    Event done;     ///< When the wave's counter falls.
};

/// A unit that does one thing at a time.
class Server {
public:
    /// Returns when work that arrives at `time` ends.
    double serve(double time, double cycles) { return free_ = std::max(free_, time) + cycles; }

private:
    double free_ = 0;
};

/// Room that requests hold for a while, and give back in order.
class Queue {
public:
    /// The first moment from `arrival` on at which `size` more fits in `capacity`, or it is empty.
    Event admit(Event arrival, double size, double capacity);
    void hold(double size, Event until);

private:
    std::deque<std::pair<double, Event>> held_;
    double used_ = 0;
};

class LdsPipe {
public:
    explicit LdsPipe(const Parameters& parameters) : parameters_(parameters) {}

    Service request(double now, unsigned simd, const Operation& operation, Step step);
    /// A direct load's data takes its turn at the banks.
    void fill(double now, unsigned words);

private:
    /// Two SIMDs share a queue, and a bus in each direction.
    struct Pair {
        Queue queue;
        Server to_lds, from_lds;
    };
    const Parameters& parameters_;
    std::array<Pair, 2> pairs_;
    Server banks_;
    double conflicts_end_ = 0; ///< When the last request with bank conflicts is served.
};

class MemoryPipe {
public:
    MemoryPipe(const Parameters& parameters, const Trace& trace);

    Service request(double now, const Operation& operation, Step step);

private:
    Event transfer(Event start, double bytes, const Traffic& traffic);

    const Parameters& parameters_;
    const Trace& trace_;
    bool fits_in_cache_;
    Queue requests_, in_flight_;
    Server addresses_, cache_, memory_, atomics_;
    Event started_;
};

/// The bytes that the launch moves to and from memory: each distinct line once, or none if all fit
/// in the cache.
std::uint64_t memory_bytes(const Parameters& parameters, const Trace& trace);

} // namespace ck_emu::estimate
