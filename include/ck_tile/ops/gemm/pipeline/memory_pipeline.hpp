// The `memory` pipeline: the loads of `stages` steps wait in registers, of which a compute unit has
// several times more than LDS. It also serves unaligned operands and a pre-shuffled B.
#pragma once

#include "ck_tile/ops/gemm/pipeline/policy.hpp"
#include "ck_tile/ops/gemm/pipeline/preshuffled_loader.hpp"

namespace ck_tile::detail {

template <class Policy>
class MemoryGemmPipeline {
    static constexpr index_t stages = Policy::config.stages;
    using Gemm = typename Policy::template Product<>;
    static constexpr bool b_skips_lds =
        Policy::is_preshuffled && !Gemm::is_asynchronous &&
        !multiplies_on_vector_unit<Policy::kTarget, typename Policy::input_type>;

public:
    using ALoader = typename Policy::template ALoader<Gemm, load_method::registers>;
    using BLoader =
        std::conditional_t<Policy::is_preshuffled, PreshuffledLoader<Gemm, b_skips_lds>,
                           typename Policy::template BLoader<Gemm, load_method::registers>>;
    using c_tile = typename Gemm::c_tile;

private:
    // wgmma's swizzle looks at address bits up to 1 KiB.
    static constexpr index_t a_bytes = integer_least_multiple(+ALoader::lds_bytes, 1024);
    static constexpr index_t buffer_bytes =
        a_bytes + integer_least_multiple(+BLoader::lds_bytes, 1024);

public:
    static constexpr index_t kBlockSize = Policy::kBlockSize;
    static constexpr index_t kLdsBytes = 2 * buffer_bytes, kScratchBytes = kLdsBytes;

    CK_TILE_DEVICE explicit MemoryGemmPipeline(char* lds) : lds_(lds) {}

    CK_TILE_DEVICE c_tile operator()(const typename ALoader::source& a_source,
                                     const typename BLoader::source& b_source,
                                     const GemmWork& work) {
        ALoader a(a_source, Policy::a_place(work));
        BLoader b(b_source, Policy::b_place(work));
        typename ALoader::staging a_tiles[stages];
        typename BLoader::staging b_tiles[stages];
        CK_TILE_UNROLL
        for (index_t stage = 0; stage < stages; ++stage) {
            request(a, a_tiles[stage]);
            request(b, b_tiles[stage]);
        }

        const Gemm gemm;
        c_tile c{};
        index_t buffer = 0;
        // Loads go on past the end of K, where they read nothing, so every wait has one count.
        CK_TILE_NO_UNROLL
        for (index_t steps = Policy::steps(work); steps > 0; steps -= stages) {
            CK_TILE_UNROLL
            for (index_t stage = 0; stage < stages; ++stage) {
                char* const a_lds = lds_ + buffer;
                char* const b_lds = a_lds + a_bytes;
                buffer ^= buffer_bytes;
                ALoader::deliver(a_lds, a_tiles[stage]);
                request(a, a_tiles[stage]);
                if constexpr (!b_skips_lds) {
                    BLoader::deliver(b_lds, b_tiles[stage]);
                    request(b, b_tiles[stage]);
                }
                block_sync_lds();

                const auto a_view = as_operand<Policy::a_along_k>(ALoader::view(a_lds));
                if constexpr (b_skips_lds) {
                    if (stage < steps)
                        Policy::accumulate(gemm, c, a_view, BLoader::rounded(b_tiles[stage]));
                    request(b, b_tiles[stage]);
                } else if (stage < steps) {
                    Policy::accumulate(gemm, c, a_view,
                                       as_operand<Policy::b_along_k>(BLoader::view(b_lds)));
                }
                // The next request branches.
                wait_for_matrix_results<16, typename Policy::input_type>();
            }
        }
        block_sync_lds();
        return c;
    }

private:
    template <class Loader>
    CK_TILE_DEVICE static void request(Loader& loader, typename Loader::staging& tile) {
        loader.request(tile);
        loader.advance();
    }

    char* lds_;
};

} // namespace ck_tile::detail
