#include "estimate/trace.hpp"

#include <bit>

namespace ck_emu::estimate {
namespace {

/// These bound the memory and the time of an estimate. Longer waves are cut, and scaled up.
constexpr std::uint64_t sample_steps = 4'000'000, longest_wave = 1'000'000;
/// The first-level cache holds 32 KiB.
constexpr unsigned first_level_lines = 256;

/// The distinct aligned pieces of memory that one instruction touches, by number.
class Pieces {
public:
    Pieces(std::span<std::uint8_t* const> places, std::uint64_t lanes, unsigned bytes,
           unsigned piece_bytes) {
        for (; lanes != 0; lanes &= lanes - 1) {
            const std::uint64_t address = address_of(places[std::countr_zero(lanes)]);
            add(address / piece_bytes);
            add((address + bytes - 1) / piece_bytes);
        }
    }
    std::span<const std::uint64_t> numbers() const { return {numbers_.data(), count_}; }

private:
    void add(std::uint64_t number) {
        // Neighbouring lanes usually share a piece, so the search starts with the newest.
        for (unsigned i = count_; i-- > 0;)
            if (numbers_[i] == number) return;
        numbers_[count_++] = number;
    }
    std::array<std::uint64_t, 128> numbers_;
    unsigned count_ = 0;
};

/// A wave's part of the first-level cache: the lines that it fetched last. The engine runs waves in
/// long turns, so a cache that they shared would see an order that no GPU has.
class RecentLines {
public:
    /// Looks among the last `reach` lines, and adds `line` if it is not there.
    bool hit(std::uint64_t line, unsigned reach) {
        for (unsigned age = 1; age <= reach; ++age)
            if (lines_[(next_ - age) % lines_.size()] == line) return true;
        lines_[next_++ % lines_.size()] = line;
        return false;
    }

private:
    std::array<std::uint64_t, first_level_lines> lines_{};
    unsigned next_ = 0;
};

} // namespace

class Recorder::WorkgroupRecorder final : public Listener {
public:
    WorkgroupRecorder(Recorder& recorder, std::uint64_t number)
        : recorder_(recorder), workgroup_{number, {}}, recent_(recorder.waves_),
          longest_(scramble(number) < recorder.sample_end_ ? longest_wave : 0) {
        workgroup_.waves.resize(recorder.waves_);
    }

    void executes(unsigned wave, std::uint64_t pc) override {
        ++steps_;
        wave_ = wave;
        pc_ = pc;
        std::vector<Step>& steps = workgroup_.waves[wave];
        step_ = steps.size() < longest_ ? &steps.emplace_back(Step{current().index}) : &discarded_;
    }

    void accesses_lds(unsigned conflict_cycles) override { step_->amount += conflict_cycles; }

    void accesses_global(std::span<std::uint8_t* const> places, std::uint64_t lanes,
                         unsigned bytes) override {
        const auto [index, kind] = current();
        const bool loads = kind == Operation::Kind::load;
        const unsigned piece_bytes = loads ? line_bytes : request_bytes;
        const Pieces pieces(places, lanes, bytes, piece_bytes);
        const unsigned count = pieces.numbers().size();
        step_->pieces = count;
        if (kind == Operation::Kind::atomic) {
            step_->amount = bytes * std::popcount(lanes);
            return;
        }
        const unsigned reach = std::max(first_level_lines / recorder_.waves_, count);
        for (const std::uint64_t piece : pieces.numbers()) {
            if (loads && recent_[wave_].hit(piece, reach)) continue;
            ++step_->fetched;
            footprint_.add(index, piece * piece_bytes, piece_bytes);
        }
    }

    void ends() override {
        const std::scoped_lock lock(recorder_.mutex_);
        recorder_.steps_ += steps_;
        recorder_.footprint_.add(footprint_);
        recorder_.add_to_sample(std::move(workgroup_));
    }

private:
    struct Known {
        std::uint32_t index;
        Operation::Kind kind;
    };

    /// Keeps its own table, so that host threads seldom take the lock.
    Known current() {
        const auto [entry, is_new] = known_.try_emplace(pc_);
        if (is_new) std::tie(entry->second.index, entry->second.kind) = recorder_.look_up(pc_);
        return entry->second;
    }

    Recorder& recorder_;
    WorkgroupTrace workgroup_;
    std::vector<RecentLines> recent_;
    std::uint64_t longest_;
    std::unordered_map<std::uint64_t, Known> known_;
    Footprint footprint_;
    std::uint64_t steps_ = 0;

    unsigned wave_ = 0;
    std::uint64_t pc_ = 0;
    Step* step_ = nullptr;
    Step discarded_{};
};

std::uint64_t WorkgroupTrace::steps() const {
    std::uint64_t count = 0;
    for (const std::vector<Step>& wave : waves) count += wave.size();
    return count;
}

Recorder::Recorder(const Launch& launch, unsigned waves, unsigned resident)
    : launch_(launch), waves_(waves), resident_(resident) {}

std::unique_ptr<Listener> Recorder::listen(std::uint64_t workgroup) {
    return std::make_unique<WorkgroupRecorder>(*this, workgroup);
}

std::pair<std::uint32_t, Operation::Kind> Recorder::look_up(std::uint64_t pc) {
    const std::scoped_lock lock(mutex_);
    const auto [entry, is_new] = indices_.try_emplace(pc, trace_.operations.size());
    if (is_new) trace_.operations.push_back(classify(*launch_.program, pc));
    return {entry->second, trace_.operations[entry->second].kind};
}

void Recorder::add_to_sample(WorkgroupTrace workgroup) {
    const std::uint64_t key = scramble(workgroup.number);
    if (key >= sample_end_) return;
    sampled_steps_ += workgroup.steps();
    sample_.emplace(key, std::move(workgroup));
    while (sampled_steps_ > sample_steps && sample_.size() > resident_) {
        const auto last = std::prev(sample_.end());
        sample_end_ = last->first;
        sampled_steps_ -= last->second.steps();
        sample_.erase(last);
    }
}

Trace Recorder::finish() {
    // A last round that half fills the compute unit would be scaled up with the rest.
    const bool is_whole = sample_end_ == ~std::uint64_t{0};
    const std::size_t count = is_whole ? sample_.size() : sample_.size() / resident_ * resident_;
    std::uint64_t kept_steps = 0;
    for (auto& [key, workgroup] : sample_) {
        if (trace_.sample.size() == count) break;
        kept_steps += workgroup.steps();
        trace_.sample.push_back(std::move(workgroup));
    }
    std::ranges::sort(trace_.sample, {}, &WorkgroupTrace::number);
    trace_.scale = static_cast<double>(steps_) / static_cast<double>(kept_steps);
    trace_.traffic = footprint_.traffic(trace_.operations);
    return std::move(trace_);
}

} // namespace ck_emu::estimate
