#include "engine/check/flags.hpp"

#include "engine/machine/workgroup.hpp"

#include <unordered_map>

namespace ck_emu::engine {
namespace {

template <class F>
void for_each_word(u64 address, const LanePattern& pattern, F&& visit) {
    pattern.for_each_run(address, [&](u64 begin, u64 end) {
        for (u64 word = begin / 4; word < divide_up(end, 4); ++word) visit(word);
    });
}

} // namespace

FlagLog::Write& FlagLog::write(Flags& flags, const Wave& wave, u64 address,
                               const LanePattern& pattern, Write* previous) {
    if (!flags.have_news.load(std::memory_order_relaxed)) flags.have_news = true;
    const bool replaces = previous != nullptr && previous->address == address &&
                          previous->pattern == &pattern &&
                          previous->release.workgroup == wave.group.number &&
                          previous->reads_before >= flags.last_read;
    Write& write = replaces ? *previous : writes_.emplace_back(&flags, address, &pattern);
    write.reads_before = read_count_;
    wave.group.memory_order.release(wave, write.release);
    return write;
}

const LazyClock* FlagLog::read(Flags& flags, const Wave& wave, u64 address,
                               const LanePattern& pattern, bool also_writes) {
    if (flags.have_news.exchange(false)) flags.known_reads.clear();
    if (!also_writes &&
        !flags.known_reads.emplace(wave.group.number, wave.index, wave.current, address, &pattern)
             .second)
        return nullptr;
    flags.last_read = ++read_count_;
    return &reads_.emplace_back(address, &pattern, flags.last_read).told;
}

void FlagLog::resolve(std::span<FlagLog* const> logs) {
    std::vector<Read*> reads;
    std::vector<const Write*> writes;
    for (FlagLog* log : logs) {
        for (Read& read : log->reads_) reads.push_back(&read);
        for (const Write& write : log->writes_)
            if (write.reads_before < write.flags->last_read) writes.push_back(&write);
    }
    std::ranges::sort(reads, {}, &Read::number);
    std::ranges::sort(writes, {}, &Write::reads_before);

    // What the writers have released so far, for each word that is ever read.
    std::unordered_map<u64, VectorClock> words;
    for (const Read* read : reads)
        for_each_word(read->address, *read->pattern, [&](u64 word) { words.try_emplace(word); });
    const auto add = [&](const Write& write) {
        std::optional<VectorClock> released;
        for_each_word(write.address, *write.pattern, [&](u64 word) {
            const auto found = words.find(word);
            if (found == words.end()) return;
            if (!released) released = write.release.clock();
            found->second.join(*released);
        });
    };
    auto next = writes.begin();
    for (Read* read : reads) {
        while (next != writes.end() && (*next)->reads_before < read->number) add(**next++);
        VectorClock sum;
        for_each_word(read->address, *read->pattern, [&](u64 word) { sum.join(words[word]); });
        read->told = LazyClock(std::move(sum));
    }
}

} // namespace ck_emu::engine
