// A product that a warp runs one instruction at a time, with LDS reads and a share of some vector
// work behind each. It keeps the matrix unit busy from one product to the next with few registers.
// The order is that of the source, so no heuristic of the compiler decides what overlaps:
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

/// Tells an `interleaved_product` how far to read ahead.
template <index_t Bytes>
struct ahead_bytes {};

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

namespace detail {
/// The `next` of a product that has none.
struct no_product {
    static constexpr index_t lead = 0;
    template <index_t First, index_t End>
    CK_TILE_DEVICE static void read_due() {}
};
} // namespace detail

/// `Gemm` is a `BlockGemm` that does not use wgmma. Its B is in LDS, and its A too if a view is
/// given. A lane reads about `AheadBytes` of B ahead, or with 0 just enough to hide LDS's latency.
template <class Gemm, class ViewB, class ViewA = std::nullptr_t, index_t AheadBytes = 0>
class interleaved_product {
    static_assert(!Gemm::is_asynchronous, "ck_tile: an interleaved_product cannot use wgmma");
    using atom = typename Gemm::atom;
    using a_chunk = typename Gemm::a_chunk;
    using c_tile = typename Gemm::c_tile;
    using A = typename a_chunk::DataType;
    using B = typename Gemm::b_chunk::DataType;
    using word = std::uint32_t;
    static constexpr bool reads_a = detail::any_view<ViewA>;
    static constexpr index_t chunk_k = Gemm::chunk_k, steps = Gemm::steps;
    static constexpr index_t repeats_m = Gemm::repeats_m, repeats_n = Gemm::repeats_n;

    // B is read in parts: the fewest consecutive rows that are whole registers, by one chunk of K.
    using b_chunk = typename Gemm::b_chunk::distribution;
    static constexpr index_t part_rows = detail::thread_period(b_chunk::map(), 0);
    static constexpr index_t chunk_parts = Gemm::config.n / part_rows;
    static constexpr index_t parts = Gemm::chunks * chunk_parts, part_n = repeats_n / chunk_parts;
    static constexpr index_t part_instructions = Gemm::atom_count / parts;
    static constexpr bool is_transposed = ViewB::descriptor_type::contiguous_dim == 0;
    /// Without transposing reads, lanes read along the rows and pair up k with byte permutes.
    static constexpr bool permutes = is_transposed && !Gemm::reads_any_major && sizeof(B) == 2;
    CK_TILE_HOST_DEVICE static constexpr detail::digit_map part_map(bool along_rows) {
        detail::digit_map map =
            detail::slice_plan<b_chunk, sequence<0, 0>, sequence<part_rows, chunk_k>>::map();
        if (along_rows) map.slots = map.slots.along(0).push(map.slots.along(1));
        return map;
    }
    using b_part = static_distributed_tensor<B, detail::distribution_of<part_map(permutes)>>;

    static constexpr index_t parts_ahead =
        min(max(AheadBytes / index_t{sizeof(b_part)}, 2), +parts);
    /// A read comes so many instructions before its use. One of n rows takes n cycles or more.
    static constexpr index_t lead = AheadBytes > 0 ? (parts_ahead - 1) * part_instructions + 1
                                                   : (permutes ? 160 : 96) / atom::m;

public:
    /// The product's instructions. They take the `chunks` of K in turn.
    static constexpr index_t instructions = Gemm::atom_count, chunks = Gemm::chunks;
    /// Those that `finish_mma` runs.
    static constexpr index_t last_instructions = AheadBytes > 0
                                                     ? parts_ahead / 2 * part_instructions
                                                     : min(64 / atom::m, instructions / 2);

    /// What has been read so far. A loop that starts its next product carries this over.
    struct {
        array<word, sizeof(b_part) / 4> b[parts];
        array<word, sizeof(a_chunk) / 4> a[reads_a ? chunks : 1];
    } read_ahead;

    CK_TILE_DEVICE interleaved_product(Gemm /*product*/, const ViewB& b, const ViewA& a = {})
        : b_(b), a_(a) {}
    CK_TILE_DEVICE interleaved_product(Gemm /*product*/, const ViewB& b, ahead_bytes<AheadBytes>)
        : b_(b), a_() {}

    /// Begins the reads, for a product that is no other's `next`.
    CK_TILE_DEVICE void start() {
        schedule_barrier();
        read_due<-lead, 0>();
        schedule_barrier();
    }

    /// c += a * transpose(b). After each instruction this calls `beside(share, shares)` with two
    /// `number`s. The last instructions start the `next` product, if there is one.
    template <class Left, class Beside = no_work, class Next = detail::no_product>
    CK_TILE_DEVICE pending<Gemm> mma(c_tile& c, const Left& a, Beside beside = {},
                                     Next&& next = {}) {
        return run<0>(make_index_sequence<instructions>{}, c, a, beside, next);
    }
    /// The same in two calls, of which the second no longer needs the LDS. A barrier between them
    /// then leaves some instructions to hide the first reads of `next`.
    template <class Left, class Beside = no_work>
    CK_TILE_DEVICE pending<Gemm> begin_mma(c_tile& c, const Left& a, Beside beside = {}) {
        detail::no_product next;
        return run<0>(make_index_sequence<instructions - last_instructions>{}, c, a, beside, next);
    }
    template <class Left, class Beside = no_work, class Next = detail::no_product>
    CK_TILE_DEVICE pending<Gemm> finish_mma(c_tile& c, const Left& a, Beside beside = {},
                                            Next&& next = {}) {
        return run<instructions - last_instructions>(make_index_sequence<last_instructions>{}, c, a,
                                                     beside, next);
    }

private:
    template <class, class, class, index_t>
    friend class interleaved_product;
    static constexpr index_t a_slots = atom::a().slots.size();
    static constexpr index_t b_words = atom::b().slots.size() * sizeof(B) / 4;
    static constexpr index_t c_slots = atom::c().slots.size(), part_operands = part_n * steps;

    template <index_t First, index_t... Shares, class Left, class Beside, class Next>
    CK_TILE_DEVICE pending<Gemm> run(sequence<Shares...>, c_tile& c, const Left& a,
                                     [[maybe_unused]] Beside& beside, [[maybe_unused]] Next& next) {
        [[maybe_unused]] const void* left = &a;
        if constexpr (reads_a)
            left = read_ahead.a;
        else
            static_assert(
                detail::same_placement<typename Left::distribution, typename Gemm::a_distribution>,
                "ck_tile: an interleaved_product takes A in its own a_distribution");
        if constexpr (First == 0 && permutes) arrange<0>(read_ahead.b[0].data, operands_[0]);
        // The next product counts its instructions from the end of these.
        constexpr index_t early = -Next::lead, from = First - instructions;
        [[maybe_unused]] const bool calls[] = {
            (step<First + Shares>(c, static_cast<const A*>(left)),
             next.template read_due<(Shares == 0 ? early : max(from + Shares, early)),
                                    max(from + Shares + 1, early)>(),
             schedule_barrier(), beside(number<Shares>{}, number<index_t{sizeof...(Shares)}>{}),
             true)...,
            true};
        return {c};
    }

    /// Runs instruction `I`, and what prepares later ones. Each B serves `repeats_m` in a row.
    template <index_t I>
    CK_TILE_DEVICE void step(c_tile& c, const A* a) {
        constexpr index_t part = I / part_instructions, m = I % repeats_m, operand = I / repeats_m;
        constexpr index_t n = part % chunk_parts * part_n + operand % part_n;
        constexpr index_t k = operand % part_operands / part_n, first = first_word(operand);
        add(c.slots.data + (m * repeats_n + n) * c_slots,
            a + ((part / chunk_parts * repeats_m + m) * steps + k) * a_slots,
            permutes ? operands_[operand % 2] : read_ahead.b[part].data + first);
        // The next operand is arranged early, as a permute's result is not ready at once.
        if constexpr (permutes && m == 0 && I + repeats_m < instructions)
            arrange<first_word(operand + 1)>(read_ahead.b[(operand + 1) / part_operands].data,
                                             operands_[(operand + 1) % 2]);
        if constexpr ((I + lead) % part_instructions == 0 && I + lead < instructions)
            read((I + lead) / part_instructions);
    }
    CK_TILE_DEVICE_REPEATED static void add(typename c_tile::DataType* sums, const A* a,
                                            const word* b) {
        schedule_barrier();
        atom::run(sums, a, reinterpret_cast<const B*>(b));
        compute_in_this_block(sums[0]);
        schedule_barrier();
    }

    /// Makes the reads that follow instructions `First` up to `End`, which are negative.
    template <index_t First, index_t End>
    CK_TILE_DEVICE void read_due() {
        constexpr index_t part = integer_divide_ceil(First + lead, +part_instructions);
        if constexpr (part < parts && part * part_instructions < End + lead) {
            read(part);
            read_due<(part + 1) * part_instructions - lead, End>();
        }
    }
    CK_TILE_DEVICE void read(index_t part) {
        if constexpr (reads_a)
            if (part % chunk_parts == 0)
                read_a(a_, part / chunk_parts, read_ahead.a[part / chunk_parts].data);
        read_b(b_, part % chunk_parts, part / chunk_parts, read_ahead.b[part].data);
    }
    CK_TILE_DEVICE_REPEATED static void read_a(const ViewA& a, index_t chunk, word* to) {
        a_chunk tile;
        load_tile(tile, subtile<Gemm::config.m, chunk_k>(a, 0, chunk));
        __builtin_memcpy(to, &tile, sizeof tile);
    }
    CK_TILE_DEVICE_REPEATED static void read_b(const ViewB& b, index_t rows, index_t chunk,
                                               word* to) {
        const auto view = subtile<part_rows, chunk_k>(b, rows, chunk);
        b_part tile;
        if constexpr (is_transposed && !permutes)
            load_tile_transpose(tile, transposed(view));
        else
            load_tile(tile, view);
        __builtin_memcpy(to, &tile, sizeof tile);
    }

    /// Where an instruction's B begins in its part, once that is in the product's order.
    CK_TILE_HOST_DEVICE static constexpr index_t first_word(index_t operand) {
        return (operand % part_n * steps + operand % part_operands / part_n) * b_words;
    }
    template <index_t FirstWord>
    CK_TILE_DEVICE_REPEATED static void arrange(const word* part, word* operand) {
        constexpr auto source =
            detail::match_slots<b_part::slot_count>(part_map(false), part_map(true));
        CK_TILE_UNROLL
        for (index_t i = 0; i < b_words; ++i)
            operand[i] = detail::gather_word<2>(part, source.data + 2 * (FirstWord + i));
    }

    word operands_[2][b_words];
    ViewB b_;
    ViewA a_;
};

} // namespace ck_tile
