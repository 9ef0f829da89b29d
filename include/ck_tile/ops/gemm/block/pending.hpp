// The handle on a product that has been started. It knows what the hardware and the compiler need
// before the result is used.
#pragma once

#include "ck_tile/core/arch/nvidia/wgmma.hpp"
#include "ck_tile/core/arch/sync.hpp"

namespace ck_tile {

/// Memory work for a later product, which is to go on during this one.
struct overlap {
    index_t operand_bytes;      ///< That each lane reads from LDS.
    bool is_transposed = false; ///< Some of those reads transpose, and so are half as wide.
    index_t staged_loads = 0;   ///< A ring's `staged_loads()`, if it was filled too.
};

/// A product of `Gemm` that has been started. Only wgmma is really asynchronous, but portable code
/// waits before it touches the result or releases the operands.
template <class Gemm>
struct [[nodiscard]] pending {
    typename Gemm::c_tile& result;

    /// Waits until at most `Younger` products of this warp are still running.
    template <index_t Younger = 0>
    CK_TILE_DEVICE void wait() const {
        if constexpr (Gemm::is_asynchronous) {
            detail::wgmma_wait<Younger>();
            detail::pin_registers(result.slots.data);
        }
    }

    /// `wait`, for a product that must run here. Otherwise the compiler may move its instructions
    /// past barriers and hints, to where the result is next used.
    CK_TILE_DEVICE void pin() const {
        wait();
        CK_TILE_UNROLL
        for (const auto sum : result.slots.data) compute_here(sum);
    }

    /// `wait`, for a result that is used soon after a branch. On CDNA, clang can leave too few wait
    /// states after an MFMA when a branch follows.
    CK_TILE_DEVICE void wait_before_branch() const {
        wait();
        wait_for_matrix_results<Gemm::config.instruction, typename Gemm::a_type>();
    }

    /// `wait`, having spread the `overlap` that precedes the product among its instructions: first
    /// the LDS reads, then each LDS write and the load that refills its registers.
    template <auto Work>
    CK_TILE_DEVICE void interleave() const {
        constexpr index_t reads = Work.operand_bytes / 16;
        constexpr index_t gap = max(Gemm::atom_count / (2 * max(reads, +Work.staged_loads)), 1);
        CK_TILE_UNROLL
        for (index_t i = 0; i < reads; ++i) {
            schedule_group<instruction::lds_read, Work.is_transposed ? 2 : 1>();
            schedule_group<instruction::matrix, gap>();
        }
        CK_TILE_UNROLL
        for (index_t i = 0; i < Work.staged_loads; ++i) {
            schedule_group<instruction::lds_write, 1>();
            schedule_group<instruction::global_load, 1>();
            schedule_group<instruction::matrix, gap>();
        }
        schedule_barrier();
        wait();
    }
};

} // namespace ck_tile
