// Probes of buffers, direct loads and transposing reads.
#pragma once

#include "probes/probe.hpp"

namespace probes {

using detail::global_buffer;

template <target Target>
struct WideBuffer {
    static constexpr const char* assumption = "a buffer of 2 GiB may lie over a small allocation";
    static constexpr bool applies = true;

    CK_TILE_DEVICE static void run(std::uint32_t* memory, char* /*lds*/, Outcome& outcome) {
        outcome.expect(global_buffer(memory).load<4>(4 * get_lane_id()), get_lane_id() + 1);
    }
};

template <target Target>
struct BufferRange {
    static constexpr const char* assumption =
        "at an offset beyond a buffer, a load gives zeros and a store is dropped";
    static constexpr bool applies = true;

    CK_TILE_DEVICE static void run(std::uint32_t* memory, char* /*lds*/, Outcome& outcome) {
        // The base lies so far back that an offset beyond the buffer would reach this memory.
        const global_buffer buffer(reinterpret_cast<char*>(memory) - global_buffer::outside);
        const std::uint32_t offset = global_buffer::outside + 16 * get_lane_id();
        const auto loaded = buffer.load<16>(offset);
        outcome.expect(loaded.x | loaded.y | loaded.z | loaded.w, 0);
        buffer.store<4>(offset, 0);
        __threadfence();
        const volatile std::uint32_t* const words = memory;
        outcome.expect(words[4 * get_lane_id()], 4 * get_lane_id() + 1);
    }
};

template <target Target>
struct DirectLoads {
    static constexpr const char* assumption = "direct loads put the lanes' bytes side by side in "
                                              "LDS, with zeros for a lane beyond the buffer";
    static constexpr index_t bytes = traits_of(Target).direct_load_bytes;
    static constexpr bool applies = bytes > 0;

    CK_TILE_DEVICE static void run(std::uint32_t* memory, char* lds, Outcome& outcome) {
        constexpr index_t words = bytes / 4, lanes = get_warp_size<Target>(), copies = 2;
        constexpr index_t margin = global_buffer::direct_load_margin;
        auto* const landed = reinterpret_cast<std::uint32_t*>(lds);
        const index_t lane = get_lane_id();
        for (index_t i = lane; i < copies * lanes * words; i += lanes) landed[i] = 9999;
        block_sync_lds();

        // Every third piece is outside, and the others come from the far end of the memory.
        const auto source = [](index_t piece) { return memory_words - (piece + 1) * words; };
        std::uint32_t offsets[copies];
        for (index_t copy = 0; copy < copies; ++copy) {
            const index_t piece = copy * lanes + lane;
            offsets[copy] = piece % 3 == 0 ? global_buffer::outside
                                           : 4 * source(piece) + margin -
                                                 global_buffer::direct_load_skew<bytes>(copy);
        }
        global_buffer(reinterpret_cast<char*>(memory) - margin)
            .load_to_lds<bytes, copies>(offsets, lds);
        block_sync_lds_direct_load();
        for (index_t i = lane; i < copies * lanes * words; i += lanes)
            outcome.expect(landed[i], i / words % 3 == 0 ? 0 : source(i / words) + i % words + 1);
    }
};

template <target Target>
struct LaneExchange {
    static constexpr const char* assumption =
        "shuffles and lane swaps reach the lanes that they name";
    static constexpr bool applies = true;

    CK_TILE_DEVICE static void run(std::uint32_t* memory, char* /*lds*/, Outcome& outcome) {
        constexpr index_t lanes = get_warp_size<Target>();
        const index_t lane = get_lane_id();
        const std::uint32_t own = memory[lane] - 1;
        outcome.expect(warp_shuffle(own, (5 * lane + 3) % lanes), (5 * lane + 3) % lanes);
        static_for<0, integer_log2_floor(lanes)>{}([&]<index_t Bit>(number<Bit>) {
            constexpr index_t mask = 1 << Bit;
            outcome.expect(warp_shuffle_xor<mask>(own), lane ^ mask);
            outcome.expect(
                detail::combine_lane_pair<mask>(own, [](auto a, auto b) { return a + b; }),
                lane + (lane ^ mask));
        });
    }
};

template <target Target>
struct TransposingReads {
    static constexpr const char* assumption =
        "a transposing LDS read deals its 16 and 8-bit elements as the instruction set guide says";
    static constexpr bool applies = traits_of(Target).has_transpose_load;

    CK_TILE_DEVICE static void run(std::uint32_t* /*memory*/, char* lds, Outcome& outcome) {
        check<std::uint16_t>(lds, outcome);
        check<std::uint8_t>(lds, outcome);
    }

private:
    template <class T>
    CK_TILE_DEVICE static void check(char* lds, Outcome& outcome) {
        constexpr index_t run = 8 / sizeof(T);
        const index_t lane = get_lane_id();
        auto* const own = reinterpret_cast<T*>(lds) + run * lane;
        for (index_t i = 0; i < run; ++i) own[i] = static_cast<T>(run * lane + i);
        block_sync_lds();
        const auto received = bit_cast<array<T, run>>(detail::load_bits_transposed<sizeof(T)>(own));
        for (index_t i = 0; i < run; ++i)
            outcome.expect(std::uint32_t{received[i]},
                           static_cast<T>(run * (lane / 16 * 16) + 16 * i + lane % 16));
        block_sync_lds();
    }
};

} // namespace probes
