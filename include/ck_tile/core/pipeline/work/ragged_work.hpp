// Work that is cut on the device: the tiles of sequences whose lengths the host does not know.
//
// One block lists the sequences, longest first, and cuts the steps of those that would outlast the
// rest into pieces. A later kernel finds its items in that list. The tiles of a sequence stay
// together, so those that run at the same time share operands in the cache.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/pipeline/work/ragged_list.hpp"

namespace ck_tile {

/// The work of one sequence. The default is none.
struct ragged_size {
    index_t tiles = 0; ///< Over all its heads.
    index_t steps = 0; ///< Of its longest tile.
    /// Into how many pieces each of its tiles must and may be cut.
    index_t least_pieces = 1, most_pieces = 1;
    index_t results = 0; ///< What must be joined if it is cut, such as its rows.
};

/// One of a sequence's `tiles * pieces` items, or one of its results.
struct ragged_item {
    index_t sequence = -1; ///< -1 past the last.
    index_t number = 0;    ///< Within the sequence. What it stands for is up to the kernel.
    index_t pieces = 1;
    index_t first_partial = 0; ///< As in `ragged_entry`.
};

/// The next number from a `counter` that the blocks of a launch share. All lanes of one warp call
/// this.
CK_TILE_DEVICE index_t take_ticket(index_t* counter) {
    return warp_uniform(get_lane_id() == 0 ? atomicAdd(counter, 1) : 0);
}

struct ragged_work {
    /// `ragged_list_bytes(sequences)` of workspace, which need not be cleared.
    ragged_header* list = nullptr;
    index_t sequences = 0;

    /// The LDS that `build` needs.
    static constexpr index_t lds_bytes = (4 * ragged_most_threads + 3 * 32) * sizeof(index_t);

    CK_TILE_HOST_DEVICE constexpr bool exists() const { return list != nullptr; }

    /// Writes the list, for later kernels to read. All of a block's `ragged_threads(sequences)`
    /// threads call this. `size_of(sequence)` gives a `ragged_size`.
    template <class SizeOf>
    CK_TILE_DEVICE void build(const ragged_limits& limits, SizeOf size_of, char* lds) const {
        const index_t thread = get_thread_id(), threads = get_block_size();
        auto* const sorted = reinterpret_cast<counts*>(lds);
        auto* const buckets = reinterpret_cast<index_t*>(sorted + ragged_most_threads);
        void* const scratch = buckets + ragged_most_threads;

        // A thread keeps its first size. Its others wait in the list, until that is written.
        ragged_size own{};
        load all{};
        CK_TILE_NO_UNROLL
        for (index_t sequence = thread; sequence < sequences; sequence += threads) {
            const ragged_size size = size_of(sequence);
            all = all + load::of(size);
            if (sequence == thread)
                own = size;
            else
                entries()[sequence] = bit_cast<ragged_entry>(size);
        }
        const auto for_each_size = [&](auto visit) {
            ragged_size size = own;
            CK_TILE_NO_UNROLL
            for (index_t sequence = thread;; sequence += threads) {
                visit(sequence, size);
                if (sequence - thread + threads >= sequences) return;
                size = {};
                if (sequence + threads < sequences)
                    size = bit_cast<ragged_size>(entries()[sequence + threads]);
            }
        };
        all = block_scan(all, scratch).total;

        float piece = longest_piece(all, limits);
        for (;; piece *= 1.25F) {
            counts needed{};
            for_each_size([&](index_t, const ragged_size& size) {
                needed = needed + counts::of(size, pieces_of(size, piece));
            });
            needed = block_scan(needed, scratch).total;
            const bool fits = needed.items <= static_cast<word>(limits.most_items) &&
                              needed.partials <= static_cast<word>(limits.most_partials);
            if (!fits && piece < all.longest) continue;
            if (thread == 0)
                *list = {fits ? static_cast<index_t>(needed.items) : -1,
                         fits ? static_cast<index_t>(needed.results) : 0, 0};
            break;
        }

        // A counting sort with a bucket for each thread. The order within a bucket does not matter.
        const float buckets_per_step = static_cast<float>(threads) / min(piece, all.longest + 1);
        counts earlier{};
        for_each_size([&](index_t sequence, const ragged_size& size) {
            const index_t pieces = pieces_of(size, piece);
            const float height = static_cast<float>(size.steps) / pieces * buckets_per_step;
            const index_t bucket = threads - 1 - static_cast<index_t>(min(height, threads - 1.0F));
            const bool is_real = sequence < sequences;
            buckets[thread] = 0;
            sorted[thread] = {};
            block_sync_lds();
            const index_t in_bucket = is_real ? atomicAdd(buckets + bucket, 1) : 0;
            block_sync_lds();
            buckets[thread] = block_scan(buckets[thread], scratch).before;
            block_sync_lds();
            const index_t place = buckets[bucket] + in_bucket;
            if (is_real) sorted[place] = counts::of(size, pieces);
            block_sync_lds();
            const scanned<counts> sums = block_scan(sorted[thread], scratch);
            sorted[thread] = earlier + sums.before;
            earlier = earlier + sums.total;
            block_sync_lds();
            if (is_real) {
                const counts first = sorted[place];
                entries()[sequence - thread + place] = {
                    sequence, pieces, static_cast<index_t>(first.items),
                    static_cast<index_t>(first.results), static_cast<index_t>(first.partials)};
            }
            block_sync_lds();
        });
    }

    /// The number of items, or -1.
    CK_TILE_DEVICE index_t size() const { return warp_uniform(list->items); }
    /// Whether the sequences passed the limits even uncut. The list then has no items.
    CK_TILE_DEVICE bool has_overflowed() const { return size() < 0; }

    /// All lanes of a warp call these two together, with the same `position`.
    CK_TILE_DEVICE ragged_item operator[](index_t position) const {
        return find<&ragged_entry::first_item>(position, size());
    }
    /// The results of the sequences that are cut, for the kernel that joins their pieces.
    CK_TILE_DEVICE ragged_item result(index_t position) const {
        return find<&ragged_entry::first_result>(position, warp_uniform(list->results));
    }

    /// The position that a persistent block takes in `round` 0, 1 and so on. After two rounds the
    /// positions go to whichever block asks first, so a list serves one such launch. All lanes of
    /// one warp call this.
    CK_TILE_DEVICE index_t take(index_t round, index_t block, index_t blocks) const {
        if (round < 2) return round == 0 ? block : 2 * blocks - 1 - block;
        return 2 * blocks + take_ticket(&list->taken);
    }

private:
    using word = std::uint32_t;

    /// Of all sequences, uncut. A tile's start and end count as a step.
    struct load {
        float tiles, steps, longest;

        CK_TILE_DEVICE static load of(const ragged_size& size) {
            const auto count = static_cast<float>(size.tiles),
                       each = static_cast<float>(size.steps);
            return {count, count * (each + 1), each};
        }
        CK_TILE_DEVICE load operator+(const load& other) const {
            return {tiles + other.tiles, steps + other.steps, max(longest, other.longest)};
        }
    };

    /// These stop at 2^31 - 1, so that no lengths can wrap them back under a limit.
    struct counts {
        word items, results, partials;

        CK_TILE_DEVICE static word limited(std::uint64_t count) {
            return static_cast<word>(min<std::uint64_t>(count, 0x7fffffff));
        }
        CK_TILE_DEVICE static counts of(const ragged_size& size, word pieces) {
            const word joined = pieces > 1 ? size.results : 0;
            return {limited(std::uint64_t{pieces} * static_cast<word>(size.tiles)), joined,
                    limited(std::uint64_t{pieces} * joined)};
        }
        CK_TILE_DEVICE counts operator+(const counts& other) const {
            return {limited(items + other.items), limited(results + other.results),
                    limited(partials + other.partials)};
        }
    };

    /// The steps that an item should not exceed.
    CK_TILE_DEVICE static float longest_piece(const load& all, const ragged_limits& limits) {
        const auto blocks = static_cast<float>(limits.resident_blocks);
        const float share = all.steps / blocks;
        if (limits.is_memory_bound) {
            // Long items run from start to end, while short ones take turns beside them.
            if (all.longest * all.tiles > 1.25F * all.steps)
                return max(all.steps / max(blocks - all.tiles, 0.8F * blocks), 1.0F);
            // Items that are alike would all start and end together, so they get one round.
            if (all.tiles <= blocks)
                return max(__builtin_ceilf(all.longest / __builtin_floorf(blocks / all.tiles)),
                           1.0F);
        }
        // Rounding up adds under one piece to each tile, so these pieces all run at once.
        if (4 * all.tiles <= blocks) return max(all.steps / (blocks - all.tiles), 1.0F);
        if (all.tiles <= blocks && all.longest <= 1.15F * share) return all.longest + 1;
        // Otherwise the short items at the end of the list level what the long ones leave.
        return max(0.6F * share, 1.0F);
    }

    CK_TILE_DEVICE static index_t pieces_of(const ragged_size& size, float piece) {
        const auto wanted = static_cast<index_t>(__builtin_ceilf(size.steps / piece));
        return max(min(wanted, size.most_pieces), size.least_pieces);
    }

    /// `warp_scan` with + over a block. `scratch` has room for a value from each warp.
    template <class T>
    CK_TILE_DEVICE static scanned<T> block_scan(T value, void* scratch) {
        const auto plus = [](const T& x, const T& y) { return x + y; };
        const scanned<T> lanes = warp_scan(value, T{}, plus);
        const index_t warp = get_uniform_warp_id(), warps = get_block_size() / get_warp_size();
        if (get_lane_id() == 0) static_cast<T*>(scratch)[warp] = lanes.total;
        block_sync_lds();
        scanned<T> all{lanes.before, T{}};
        CK_TILE_NO_UNROLL
        for (index_t other = 0; other < warps; ++other) {
            if (other == warp) all.before = all.total + lanes.before;
            all.total = all.total + static_cast<T*>(scratch)[other];
        }
        block_sync_lds();
        return all;
    }

    CK_TILE_DEVICE ragged_entry* entries() const {
        return reinterpret_cast<ragged_entry*>(list + 1);
    }

    /// In the last entry that starts at or before `position`. Each round of the search costs one
    /// load, and narrows it by as many times as there are lanes.
    template <index_t ragged_entry::* First>
    CK_TILE_DEVICE ragged_item find(index_t position, index_t end) const {
        if (position >= end) return {};
        const ragged_entry* entry = entries();
        CK_TILE_NO_UNROLL
        for (word count = sequences; count > 1;) {
            const word stride = (count + get_warp_size() - 1) / get_warp_size();
            const word probe = get_lane_id() * stride;
            const word passed =
                (warp_count(probe < count && entry[probe].*First <= position) - 1) * stride;
            entry += passed;
            count = min(stride, count - passed);
        }
        return warp_uniform(ragged_item{entry->sequence, position - entry->*First, entry->pieces,
                                        entry->first_partial});
    }
};

} // namespace ck_tile
