// Seeded sweeps over the features of each linked instance. Each case is a line of example flags.
#include "fmha/support.hpp"

#include <random>
#include <set>

namespace fmha_test {
namespace {

using ck_tile::data_type, ck_tile::FmhaCoverage, std::to_string;
using Levels = std::vector<std::string>;

struct Subject {
    std::string name;
    FmhaCoverage serves;
    int tile_q, tile_k;
    bool has_mode; ///< Can split, or is deterministic.
};

std::vector<Subject> subjects() {
    const ck_tile::target family = ck_tile::runtime::current_device().chip()->family;
    const data_type type = case_of("-s=1").type;
    std::vector<Subject> found;
    const auto add = [&](const auto& instance, bool has_mode) {
        if (instance.arch == family && instance.serves.type == type && !instance.serves.has_variant)
            found.push_back({fmha_name(instance).text, instance.serves, instance.tile_q,
                             instance.tile_k, has_mode});
    };
    if (pass == Pass::forward)
        for (const auto& instance : linked_kernels().forward) add(instance, instance.can_split);
    else
        for (const auto& instance : linked_kernels().backward)
            add(instance, instance.is_deterministic);
    return found;
}

/// The first three factors are the arrangement and the two lengths; the others are flags.
std::vector<Levels> factors_of(const Subject& subject) {
    const FmhaCoverage& serves = subject.serves;
    const ck_tile::FmhaFeatures& has = serves.features;
    const bool forward = pass == Pass::forward;
    const int q = subject.tile_q, k = subject.tile_k,
              vector = has.fp8_cache ? 16 : 16 / size_of(serves.type);
    const auto dims = [](int d, int d_v) {
        return "-d=" + to_string(std::max(d, 1)) + " -d_v=" + to_string(std::max(d_v, 1));
    };
    const auto less = [&](int d, int vectors) { return std::max(d - vectors * vector, vector); };
    const int d = serves.head_dim, d_v = serves.head_dim_v;
    // The dimension that a block loops over gets enough steps to go round its buffers.
    const auto lengths = [](int tile, bool is_looped) {
        return Levels{to_string(tile + 5), "1", to_string(tile - 3),
                      to_string(is_looped ? 3 * tile : tile),
                      to_string(is_looped ? 5 * tile + 17 : 7)};
    };
    const std::string scale = forward ? "-scale_s=" : "-scale=";
    std::vector<Levels> factors = {
        {"batch", "used", "packed", "padded", "long"},
        lengths(q, !forward),
        lengths(k, forward),
        {"-h=1", "-h=2", "-h=3 -h_k=1", "-h=4 -h_k=2"},
        {"", "-mask=t", "-mask=b", "-mask=b:" + to_string(k + 9) + ",3", "-mask=t:20,-1"},
        {dims(d, d_v), dims(less(d, 1), less(d_v, 1)), dims(less(d, 3), d_v),
         dims(d, less(d_v, 5))},
        {"", "-iperm=0", "-operm=0 -pad=" + to_string(vector), "-iperm=0 -operm=0 -gaps=inf"},
        {"", "-sinks=1"},
        {"", scale + "0.3", scale + "-0.2"},
        {"", forward ? "-lse=1" : "-dlse=1"}};
    if (has.unaligned) {
        factors[5].push_back(dims(d - 3, d_v - 7));
        factors[6].push_back("-misalign=1 -pad=1");
    }
    if (forward) factors[0].insert(factors[0].end(), {"vacant length", "vacant slot"});
    // Keys are then V's contiguous dimension, so they come in whole vectors.
    const bool keys_are_aligned = has.v_column_major && !has.unaligned;
    if (keys_are_aligned) {
        factors[0] = {"batch"};
        for (std::string& keys : factors[2])
            keys = to_string((std::stoi(keys) + vector - 1) / vector * vector);
    }
    Levels biases{"-bias=n"};
    if (has.bias)
        biases.insert(biases.end(), {"-bias=e", forward ? "-bias=e:2" : "-bias=e:2 -dbias=1"});
    if (has.alibi) biases.emplace_back("-bias=a:1");
    if (has.bias && has.alibi) biases.emplace_back(forward ? "-bias=ea" : "-bias=ea -dbias=1");
    factors.push_back(biases);
    Levels values{"", "-values=sink"};
    // Scales hide the size of fp8 values, and the sums of sm_90a are too short for huge scores.
    if (size_of(serves.type) > 1)
        values.insert(values.end(), {"-values=small", "-values=huge_scores"});
    if (!forward) values.insert(values.end(), {"-values=small_do", "-values=large_do"});
    if (has.bias) values.emplace_back("-values=left_padded");
    factors.push_back(values);
    if (has.block_sparse) {
        factors.push_back({"-block_q=128", "-block_q=16 -block_k=48", "-block_q=64 -block_k=128",
                           "-block_q=256 -block_k=32"});
        factors.push_back({"-block_density=0.6", "-block_density=0.3 -block_lists=1",
                           "-block_density=0.6 -block_lists=2"});
    }
    if (has.soft_cap) factors.push_back({"", "-logits_soft_cap=1.5"});
    if (has.dropout)
        factors.push_back(
            {"", "-p_drop=0.2 -drop_seed=18446744073709551557 -drop_offset=4294967299",
             "-p_drop=0.6 -drop_seed=21474836487 -drop_offset=8589934599 -drop_prefs=1"});
    if (!forward) {
        factors.push_back({subject.has_mode ? "-deterministic=1" : ""});
        return factors;
    }
    factors.push_back(has.v_column_major ? Levels{"-vlayout=c"}
                      : has.v_in_k       ? Levels{"-v_in_k=1"}
                                         : Levels{"", "-kv_in_row=1"});
    if (subject.has_mode)
        factors.push_back({"", "-num_splits=2", "-num_splits=7", "-num_splits=0"});
    factors.push_back({"", "-deterministic=1"});
    factors.push_back({"", "-cache_batch_idx=1"});
    if (has.paged) {
        factors.push_back(
            {"", "-page_block_size=16", "-page_block_size=48", "-page_block_size=256"});
        if (serves.any_page_size)
            factors.back().insert(factors.back().end(),
                                  {"-page_block_size=1", "-page_block_size=7", "-row_list=1"});
    }
    if (has.fp8_cache)
        factors.push_back(
            {"-cache_prec=fp8", "-qscale=ph -cache_prec=fp8", "-qscale=n -cache_prec=fp8"});
    if (size_of(serves.type) == 1) {
        factors.push_back({"-prec=fp8bf16", "-prec=fp8fp32", "-prec=fp8"});
        factors.push_back({"-qscale=pt", "-qscale=ph", "-qscale=n"});
    } else {
        factors.push_back({std::string("-prec=") + precision});
    }
    if (linked_kernels().append_kv != nullptr && !keys_are_aligned) {
        factors.push_back({"", "-s_knew=-1"});
        if (size_of(serves.type) > 1)
            factors.back().insert(
                factors.back().end(),
                {"-s_knew=-1 -rotary_dim=2", "-s_knew=-1 -rotary_dim=4 -rotary_interleaved=0"});
    }
    return factors;
}

/// Under a soft cap, a huge score has a gradient only where its terms cancel to less than their
/// rounding errors, so no result there is the right one.
bool excludes(const std::string& a, const std::string& b) {
    return (pass == Pass::backward && a == "-values=huge_scores" &&
            b.starts_with("-logits_soft_cap")) ||
           ((a == "packed" || a == "padded") && b.starts_with("-s_knew")) ||
           (a == "-row_list=1" && (b == "-cache_batch_idx=1" || b == "vacant slot")) ||
           // Without scales, fp8 cannot hold these.
           (a.starts_with("-qscale=n") && (b == "-values=small" || b == "-values=huge_scores")) ||
           (a == "-values=left_padded" && b.starts_with("-bias") && !b.starts_with("-bias=e"));
}

bool conflict(const std::string& a, const std::string& b) {
    return excludes(a, b) || excludes(b, a);
}

/// Rows of levels in which every two levels that can meet do.
std::vector<Levels> cover_pairs(const std::vector<Levels>& factors, std::mt19937& random) {
    using Pair = std::array<std::size_t, 4>; // factor, level, a later factor, level
    std::set<Pair> missing;
    for (std::size_t f = 0; f < factors.size(); ++f)
        for (std::size_t g = f + 1; g < factors.size(); ++g)
            for (std::size_t i = 0; i < factors[f].size(); ++i)
                for (std::size_t j = 0; j < factors[g].size(); ++j)
                    if (!conflict(factors[f][i], factors[g][j])) missing.insert({f, i, g, j});
    const auto pair_of = [](std::size_t f, std::size_t i, std::size_t g, std::size_t j) {
        return f < g ? Pair{f, i, g, j} : Pair{g, j, f, i};
    };

    std::vector<Levels> rows;
    while (!missing.empty()) {
        const Pair start = *std::next(missing.begin(), random() % missing.size());
        std::map<std::size_t, std::size_t> chosen{{start[0], start[1]}, {start[2], start[3]}};
        for (std::size_t f = 0; f < factors.size(); ++f) {
            std::pair<std::int64_t, std::size_t> best{-1, 0};
            for (std::size_t i = 0; i < factors[f].size(); ++i) {
                std::int64_t gain = random() % 64;
                for (const auto& [g, j] : chosen)
                    gain += conflict(factors[f][i], factors[g][j])
                                ? -(1 << 20)
                                : 64 * missing.count(pair_of(f, i, g, j));
                best = std::max(best, {gain, i});
            }
            chosen.try_emplace(f, best.second);
        }
        Levels& row = rows.emplace_back();
        for (const auto& [f, i] : chosen) {
            row.push_back(factors[f][i]);
            for (const auto& [g, j] : chosen) missing.erase(pair_of(f, i, g, j));
        }
    }
    return rows;
}

std::string flags_of(const Levels& row) {
    const int s = std::stoi(row[1]), s_k = std::stoi(row[2]);
    const auto list = [](std::initializer_list<int> lengths) {
        std::string text;
        for (const int length : lengths) text += (text.empty() ? "" : ",") + to_string(length);
        return text;
    };
    std::string flags = "-b=2 -s=" + row[1] + " -s_k=" + row[2];
    if (row[0] == "used")
        flags += " -q_eff_lens=" + list({s / 3, s}) + " -kv_eff_lens=" + list({s_k, (s_k + 2) / 3});
    if (row[0] == "long")
        flags = "-b=1 -s=" + to_string(1 + s % 16) + " -s_k=" + to_string(2048 + s_k);
    if (row[0].starts_with("vacant"))
        flags += " -kv_eff_lens=" + list({0, s_k}) + " -vacant=" + row[0].substr(7);
    if (row[0] == "packed")
        flags = "-mode=1 -s=" + list({3, 0, s, 2}) + " -s_k=" + list({0, 9, s_k, 11});
    if (row[0] == "padded")
        flags = "-mode=1 -s=" + list({s, s / 4}) + " -s_k=" + list({s_k / 2, s_k}) +
                " -s_qpad=" + to_string(s + 3) + " -s_kpad=" + to_string(s_k + 5);
    for (std::size_t f = 3; f < row.size(); ++f) flags += row[f].empty() ? "" : " " + row[f];
    return pass == Pass::forward ? flags : flags + " -prec=" + precision;
}

/// With one key, a row's LSE is a single score. Now and then hundreds of huge terms cancel in it,
/// to less than fp32 can resolve. So for wide heads, such a row of levels becomes one with each of
/// the two.
void part_huge_scores_from_one_key(std::vector<Levels>& rows) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
        Levels ordinary = rows[i];
        if (ordinary[2] != "1" || std::erase(ordinary, "-values=huge_scores") == 0) continue;
        rows[i][2] = "29";
        rows.push_back(ordinary);
    }
}

/// Runs the first `most_cases` of the cases that cover all pairs of the subject's features.
void sweep(const Subject& subject, std::size_t most_cases) {
    std::seed_seq seed(subject.name.begin(), subject.name.end());
    std::mt19937 random(seed);
    std::size_t ran = 0;
    int failures = 0;
    std::vector<Levels> rows = cover_pairs(factors_of(subject), random);
    if (subject.serves.head_dim > 256) part_huge_scores_from_one_key(rows);
    for (const Levels& row : rows) {
        if (ran == most_cases || failures == 3) break;
        const std::string flags = flags_of(row) +
                                  " -init=nf -seed=" + to_string(1 + random() % 9999) +
                                  " -instance=" + subject.name;
        // Said first, because a kernel that faults ends the program.
        std::printf("%s\n", flags.c_str());
        std::fflush(stdout);
        Run run(read_case(flags, pass));
        ck_tile::status outcome = run.prepare();
        ++ran;
        if (outcome.ok()) outcome = run.launch();
        const testing::AssertionResult result = outcome.ok() ? matches(run) : succeeded(outcome);
        EXPECT_TRUE(result) << flags;
        failures += result ? 0 : 1;
    }
}

std::size_t breadth(const Subject& subject) {
    std::size_t levels = 0;
    for (const Levels& factor : factors_of(subject)) levels += factor.size();
    return levels;
}

/// All pairs on the instance that has the most features, and a few cases on every other.
FMHA_TEST(FMHA_EVERY_TYPE, Sweep, Features) {
    if (!device_has_type()) return;
    const std::vector<Subject> all = subjects();
    ASSERT_FALSE(all.empty());
    const auto widest = std::ranges::max_element(all, {}, [](const Subject& subject) {
        return std::pair{breadth(subject),
                         -subject.tile_q * subject.tile_k * subject.serves.head_dim};
    });
    for (const Subject& subject : all)
        sweep(subject, &subject == &*widest ? SIZE_MAX : all.size() > 8 ? 1 : 4);
}

FMHA_TEST(FMHA_EVERY_TYPE, Long, AllPairsOnEveryInstance) {
    if (!device_has_type()) return;
    const std::vector<Subject> all = subjects();
    ASSERT_FALSE(all.empty());
    for (const Subject& subject : all) sweep(subject, SIZE_MAX);
}

} // namespace
} // namespace fmha_test
