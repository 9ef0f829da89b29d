// The handle on a product that has been started. It knows what the hardware and the compiler need
// before the result is used.
#pragma once

#include "ck_tile/core/arch/mma.hpp"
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

    /// Waits for the products before this one, which goes on. Their results are not yet used.
    CK_TILE_DEVICE static void wait_for_earlier() {
        if constexpr (Gemm::is_asynchronous) detail::wgmma_wait<1>();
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

    /// `interleave` for reads that the very next product needs. They end a quarter before this one
    /// does, so that a single wait serves them all.
    template <auto Work>
    CK_TILE_DEVICE void interleave_and_await() const {
        constexpr index_t groups = min(+Gemm::atom_count, 8), reads = Work.operand_bytes / 16;
        schedule_group<instruction::lds_read, reads / 4>();
        static_for<0, groups>{}([](auto) {
            schedule_group<instruction::matrix, Gemm::atom_count / groups>();
            schedule_group<instruction::lds_read, integer_divide_ceil(+reads, +groups)>();
        });
        schedule_barrier();
        s_waitcnt<no_wait, no_wait, 0>();
        schedule_barrier();
        wait();
    }

    /// Keeps the product's own LDS reads a little ahead of the instructions that need them: far
    /// enough to hide their latency, and near enough to need few registers. B is in LDS.
    template <bool ReadsA, bool TransposesB = false>
    CK_TILE_DEVICE pending read_ahead() const {
        if constexpr (!Gemm::is_asynchronous &&
                      detail::has_matrix_instruction<Gemm::kTarget, typename Gemm::a_type,
                                                     typename Gemm::b_type>) {
            constexpr index_t bytes =
                sizeof(typename Gemm::b_tile) + (ReadsA ? sizeof(typename Gemm::a_tile) : 0);
            constexpr index_t vectors = bytes / 16;
            constexpr index_t finest = greatest_common_divisor(Gemm::atom_count, max(+vectors, 1));
            constexpr index_t groups = finest == vectors && finest % 2 == 0 ? finest / 2 : finest;
            constexpr index_t reads = bytes / groups / (TransposesB ? 8 : 16);
            schedule_group<instruction::lds_read, reads>();
            static_for<0, groups>{}([](auto) {
                schedule_group<instruction::lds_read, reads>();
                schedule_group<instruction::matrix, Gemm::atom_count / groups>();
            });
        }
        return *this;
    }
};

} // namespace ck_tile
