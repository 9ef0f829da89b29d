#include "fmha/harness/sizes.hpp"

#include "common/program.hpp"

#include <algorithm>
#include <numeric>

namespace fmha_example {
namespace {

using ck_tile::ArgParser;
using example::read_integer, example::require;

/// For a flag whose -1 means "as that other one".
int read_integer_or(const ArgParser& flags, const std::string& name, int other, int most) {
    return flags.get_int(name) == -1 ? other : read_integer(flags, name, 1, most);
}

/// One length for each sequence. A single value stands for all.
std::vector<int> read_lengths(const ArgParser& flags, const std::string& name, int batch) {
    std::vector<int> lengths = flags.get_int_vec(name);
    require(lengths.size() == 1 || std::ssize(lengths) == batch, flags, name,
            "expected one length, or one for each of the " + std::to_string(batch) + " sequences");
    for (const int length : lengths)
        require(length >= 0 && length <= most_rows, flags, name, "a length must be 0 to 2^28");
    lengths.resize(batch, lengths[0]);
    return lengths;
}

double total(const std::vector<int>& lengths) {
    return std::accumulate(lengths.begin(), lengths.end(), 0.0);
}

void read_padding_of(Sequences& sequences, const Case& test, const ArgParser& flags,
                     const std::string& padded, const std::string& effective) {
    if (flags.get_str(padded) != "-1") {
        require(test.end_to_end, flags, padded,
                "it needs -mode=1; in batch mode use -" + effective);
        sequences.allocated = read_lengths(flags, padded, test.batch);
    }
    if (!flags.get_str(effective).empty()) {
        require(!test.end_to_end, flags, effective,
                "it needs -mode=0; in group mode use -" + padded);
        sequences.used = read_lengths(flags, effective, test.batch);
    }
    for (int b = 0; b < test.batch; ++b)
        require(sequences.used[b] <= sequences.allocated[b], flags,
                test.end_to_end ? padded : effective, "a sequence is longer than its allocation");
    require(total(sequences.allocated) < 0x1p31 || !test.end_to_end, flags, "mode",
            "sequences that lie end to end must total under 2^31 rows");
    sequences.longest = std::ranges::max(test.end_to_end ? sequences.used : sequences.allocated);
}

} // namespace

void read_sizes(Case& test, const ArgParser& flags, std::mt19937& random) {
    test.end_to_end = read_integer(flags, "mode", 0, 1) == 1;
    const std::size_t listed =
        std::max(flags.get_int_vec("s").size(), flags.get_int_vec("s_k").size());
    test.batch = listed > 1 && !flags.was_set("b") ? listed : read_integer(flags, "b", 1, 1 << 30);
    test.heads = read_integer(flags, "h", 1, 1 << 30);
    test.heads_k = read_integer_or(flags, "h_k", test.heads, test.heads);
    require(test.heads % test.heads_k == 0, flags, "h_k", "it must divide -h");
    test.head_dim = read_integer(flags, "d", 1, 576);
    test.head_dim_v = read_integer_or(flags, "d_v", std::min(test.head_dim, 512), 512);
    require_memory_for_heads(test.batch, test.heads);

    const auto read = [&](const std::string& name, const std::string& padded_name) {
        std::vector<int> lengths = read_lengths(flags, name, test.batch);
        const bool is_list = flags.get_int_vec(name).size() > 1;
        require(!is_list || test.end_to_end, flags, name, "a list needs -mode=1");
        if (!test.end_to_end || is_list || flags.get_str(padded_name) != "-1") return lengths;
        for (int b = 0; b + 1 < test.batch; b += 2) { // keeps the average
            const auto moved = static_cast<int>(random() % (lengths[b] / 2 + 1));
            lengths[b] -= moved;
            lengths[b + 1] += moved;
        }
        return lengths;
    };
    test.queries.allocated = test.queries.used = read("s", "s_qpad");
    test.keys.allocated = test.keys.used =
        flags.get_str("s_k") == "-1" ? test.queries.used : read("s_k", "s_kpad");
}

void require_sizes_agree(const Case& test, const ArgParser& flags) {
    const auto agree = [&](const char* name, const std::vector<int>& in_file) {
        const std::vector<int> given = flags.get_int_vec(name);
        const bool same =
            given == in_file ||
            (given.size() == 1 && std::ranges::count(in_file, given[0]) == std::ssize(in_file));
        require(!flags.was_set(name) || same || given == std::vector{-1}, flags, name,
                test.load + " says otherwise; with -load, sizes come from the file");
    };
    agree("mode", {test.end_to_end ? 1 : 0});
    agree("b", {test.batch});
    agree("h", {test.heads});
    agree("h_k", {test.heads_k});
    agree("s", test.queries.allocated);
    agree("s_k", test.keys.allocated);
    agree("d", {test.head_dim});
    agree("d_v", {test.head_dim_v});
}

void read_padding(Case& test, const ArgParser& flags) {
    read_padding_of(test.queries, test, flags, "s_qpad", "q_eff_lens");
    read_padding_of(test.keys, test, flags, "s_kpad", "kv_eff_lens");
}

void require_memory_for_heads(double batch, double heads) {
    example::require_host_memory("-b and -h", 1024 * batch * heads);
}

void require_memory_for(const Case& test, bool is_saved) {
    const double queries = total(test.queries.allocated), keys = total(test.keys.allocated);
    // A cache of slots gives every slot the rows of the longest.
    const double key_rows =
        test.cache_slots && test.page_size == 0 ? (test.batch + 2.0) * test.keys.longest : keys;
    double elements =
        (test.heads * queries + test.heads_k * (key_rows + 1.0 * test.batch * test.page_size)) *
        (test.head_dim + test.head_dim_v + 8.0 * test.padding);
    const double scores = 1.0 * test.queries.longest * test.keys.longest;
    if (test.bias != Spread::none)
        elements += scores * (test.bias == Spread::shared ? 1 : test.heads);
    if (test.bias == Spread::per_batch_and_head || test.d_bias)
        elements += scores * test.heads * test.batch;
    const double bytes = elements * (test.pass == Pass::forward ? 16 : 32);
    example::require_host_memory("-b, -h, -s, -s_k and -d", bytes);
    if (!is_saved) return;

    // In a file, sequences that lie end to end have scores for every query against every key.
    const double saved_scores = test.end_to_end ? queries * keys : scores * test.batch;
    double saved_heads = (test.dropout.enabled() ? test.heads : 0) + (test.d_bias ? test.heads : 0);
    if (test.bias != Spread::none && test.end_to_end)
        saved_heads += test.bias == Spread::shared ? 1 : test.heads;
    example::require_host_memory("the [s, s_k] tensors that -save writes",
                                 bytes + 20 * saved_scores * saved_heads);
}

} // namespace fmha_example
