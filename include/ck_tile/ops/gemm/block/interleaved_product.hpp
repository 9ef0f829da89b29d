// A product on MFMA that a warp runs one instruction at a time, with LDS reads and a share of some
// vector work behind each. The order is that of the source, so no heuristic of the compiler decides
// what overlaps:
//
//   interleaved_product first(First{}, b), second(Second{}, d);
//   first.start();
//   first.mma(c, a, no_work{}, second).wait();   // Its last instructions start `second`.
//   second.mma(e, f, [&](auto share, auto shares) { ... }).wait();
#pragma once

#include "ck_tile/core/tensor/slice.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"

namespace ck_tile {

/// Nothing to do beside a product.
struct no_work {
    CK_TILE_DEVICE void operator()(index_t /*share*/, index_t /*shares*/) const {}
};

/// A tile of 16-bit elements that is computed a pair at a time. As elements, the compiler would
/// take the pairs apart and join them again.
template <class Distribution>
struct tile_of_pairs {
    using distribution = Distribution;
    array<std::uint32_t, Distribution::slot_count / 2> words;
};

/// Puts an operand that a loop uses throughout in the upper half of a warp's 512 registers, which
/// only matrix and memory instructions reach. The compiler would copy it back for each use.
template <register_tile Tile>
CK_TILE_DEVICE Tile in_accumulation_registers(const Tile& tile) {
    auto pairs = bit_cast<array<std::uint64_t, sizeof(Tile) / 8>>(tile);
    CK_TILE_UNROLL
    for (std::uint64_t& pair : pairs.data) detail::move_to_accumulation_registers(pair);
    return bit_cast<Tile>(pairs);
}

/// `Gemm` is a `BlockGemm` of 16-bit operands. Its B is in LDS, and its A too if a view is given.
template <class Gemm, class ViewB, class ViewA = std::nullptr_t>
class interleaved_product {
    using atom = typename Gemm::atom;
    using a_chunk = typename Gemm::a_chunk;
    using c_tile = typename Gemm::c_tile;
    using T = typename a_chunk::DataType;
    using word = std::uint32_t;
    static_assert(traits_of(Gemm::kTarget).matrix == matrix_unit::mfma && sizeof(T) == 2,
                  "ck_tile: an interleaved_product needs MFMA and 16-bit operands");
    static constexpr bool reads_a = detail::any_view<ViewA>;
    static constexpr index_t chunk_k = Gemm::chunk_k, steps = Gemm::steps;
    static constexpr index_t repeats_m = Gemm::repeats_m, repeats_n = Gemm::repeats_n;

    // B is read in parts of some rows, by one chunk of K.
    using b_chunk = typename Gemm::b_chunk::distribution;
    static constexpr index_t part_rows = Gemm::part_rows;
    static constexpr index_t chunk_parts = Gemm::config.n / part_rows;
    static constexpr index_t parts = Gemm::chunks * chunk_parts, part_n = repeats_n / chunk_parts;
    static constexpr index_t part_instructions = Gemm::atom_count / parts;
    static constexpr bool is_transposed = ViewB::descriptor_type::contiguous_dim == 0;
    /// Without transposing reads, lanes read along the rows and pair up k with byte permutes.
    static constexpr bool permutes = is_transposed && !Gemm::reads_any_major;
    CK_TILE_HOST_DEVICE static constexpr detail::digit_map part_map(bool along_rows) {
        detail::digit_map map =
            detail::slice_plan<b_chunk, sequence<0, 0>, sequence<part_rows, chunk_k>>::map();
        if (along_rows) map.slots = map.slots.along(0).push(map.slots.along(1));
        return map;
    }
    using b_part = static_distributed_tensor<T, detail::distribution_of<part_map(permutes)>>;

    /// A read comes so many instructions before its use. One of n rows takes n cycles or more.
    static constexpr index_t lead = (permutes ? 160 : 96) / atom::m;

public:
    /// The product's instructions. They take the `chunks` of K in turn.
    static constexpr index_t instructions = Gemm::atom_count, chunks = Gemm::chunks;
    /// Those that `finish_mma` runs.
    static constexpr index_t last_instructions = min(64 / atom::m, instructions / 2);

    /// What has been read so far. A loop that starts its next product carries this over.
    struct {
        array<word, sizeof(b_part) / 4> b[parts];
        array<word, sizeof(a_chunk) / 4> a[reads_a ? chunks : 1];
    } read_ahead;

    CK_TILE_DEVICE interleaved_product(Gemm /*product*/, const ViewB& b, const ViewA& a = {})
        : b_(b), a_(a) {}

    /// Begins the reads, for a product that is no other's `next`.
    CK_TILE_DEVICE void start() { read_due<-lead, 0>(); }

    /// c += a * transpose(b). After each instruction this calls `beside(share, shares)` with two
    /// `number`s. The last instructions start the `next` product, if there is one.
    template <class A, class Beside, class... Next>
    CK_TILE_DEVICE pending<Gemm> mma(c_tile& c, const A& a, Beside beside, Next&... next) {
        return run<0, instructions>(c, a, beside, next...);
    }
    /// The same in two calls, of which the second no longer needs the LDS. A barrier between them
    /// then leaves some instructions to hide the first reads of `next`.
    template <class A, class Beside>
    CK_TILE_DEVICE pending<Gemm> begin_mma(c_tile& c, const A& a, Beside beside) {
        return run<0, instructions - last_instructions>(c, a, beside);
    }
    template <class A, class Beside, class Next>
    CK_TILE_DEVICE pending<Gemm> finish_mma(c_tile& c, const A& a, Beside beside, Next& next) {
        return run<instructions - last_instructions, instructions>(c, a, beside, next);
    }

private:
    template <class, class, class>
    friend class interleaved_product;
    static constexpr index_t a_words = atom::a().slots.size() / 2;
    static constexpr index_t b_words = atom::b().slots.size() / 2;
    static constexpr index_t c_slots = atom::c().slots.size(), part_operands = part_n * steps;

    template <index_t First, index_t End, class A, class Beside, class... Next>
    CK_TILE_DEVICE pending<Gemm> run(c_tile& c, const A& a, Beside beside, Next&... next) {
        if constexpr (!reads_a)
            static_assert(
                detail::same_placement<typename A::distribution, typename Gemm::a_distribution>,
                "ck_tile: an interleaved_product takes A in its own a_distribution");
        if constexpr (First == 0) arrange(0);
        static_for<First, End>{}([&](auto at) {
            constexpr index_t i = at;
            const void* left = &a;
            if constexpr (reads_a) left = read_ahead.a;
            add(c, static_cast<const word*>(left), i);
            // The next operand is arranged early, as a permute's result is not ready at once.
            if constexpr (i % repeats_m == 0 && i + repeats_m < instructions)
                arrange(i / repeats_m + 1);
            read_due<i, i + 1>();
            (next.template read_due<(i == First ? -Next::lead : i - instructions),
                                    i + 1 - instructions>(),
             ...);
            schedule_barrier();
            beside(number<i - First>{}, number<End - First>{});
        });
        return {c};
    }

    /// Makes the reads that follow instructions `First` up to `End`, which may be negative.
    template <index_t First, index_t End>
    CK_TILE_DEVICE void read_due() {
        constexpr index_t part = integer_divide_ceil(max(First + lead, 0), +part_instructions);
        if constexpr (part < parts && part * part_instructions < End + lead) {
            read(part);
            read_due<(part + 1) * part_instructions - lead, End>();
        }
    }
    CK_TILE_DEVICE void read(index_t part) {
        const index_t chunk = part / chunk_parts;
        if constexpr (reads_a) {
            if (part % chunk_parts == 0) {
                a_chunk tile;
                load_tile(tile, subtile<Gemm::config.m, chunk_k>(a_, 0, chunk));
                __builtin_memcpy(read_ahead.a[chunk].data, &tile, sizeof tile);
            }
        }
        const auto view = subtile<part_rows, chunk_k>(b_, part % chunk_parts, chunk);
        b_part tile;
        if constexpr (is_transposed && !permutes)
            load_tile_transpose(tile, transposed(view));
        else
            load_tile(tile, view);
        __builtin_memcpy(read_ahead.b[part].data, &tile, sizeof tile);
    }

    /// Takes a B from its part. Each serves `repeats_m` consecutive instructions.
    CK_TILE_DEVICE void arrange(index_t operand) {
        constexpr auto source =
            detail::match_slots<b_part::slot_count>(part_map(false), part_map(permutes));
        const word* const part = read_ahead.b[operand / part_operands].data;
        const index_t first =
            (operand % part_n * steps + operand % part_operands / part_n) * b_words;
        CK_TILE_UNROLL
        for (index_t i = 0; i < b_words; ++i)
            operands_[operand % 2][i] =
                permutes ? detail::gather_word<2>(part, source.data + 2 * (first + i))
                         : part[first + i];
    }
    CK_TILE_DEVICE void add(c_tile& c, const word* a, index_t i) const {
        const index_t part = i / part_instructions, m = i % repeats_m, operand = i / repeats_m;
        const index_t n = part % chunk_parts * part_n + operand % part_n;
        const index_t step = operand % part_operands / part_n;
        float* const sums = c.slots.data + (m * repeats_n + n) * c_slots;
        const word* const left =
            a + ((part / chunk_parts * repeats_m + m) * steps + step) * a_words;
        schedule_barrier();
        atom::run(sums, reinterpret_cast<const T*>(left),
                  reinterpret_cast<const T*>(operands_[operand % 2]));
        compute_in_this_block(sums[0]);
        schedule_barrier();
    }

    word operands_[2][b_words];
    ViewB b_;
    ViewA a_;
};

} // namespace ck_tile
