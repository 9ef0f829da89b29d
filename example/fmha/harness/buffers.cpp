// A run's device memory: where each tensor lies, and filling it.
#include "fmha/harness/run.hpp"

#include <numeric>
#include <random>

namespace fmha_example {
namespace {

using namespace ck_tile;

constexpr std::int64_t guard_elements = 256;

std::vector<int> starts_of(const Sequences& sequences) {
    std::vector<int> starts(sequences.allocated.size() + 1);
    std::partial_sum(sequences.allocated.begin(), sequences.allocated.end(), starts.begin() + 1);
    return starts;
}

std::vector<int> shuffled(int count, std::uint32_t seed) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, std::mt19937(seed));
    return order;
}

/// All rows of each matrix but the last `count`, or only those.
Heads split_rows(const Heads& heads, std::int64_t count, bool last) {
    Heads parts;
    for (const Matrix& whole : heads) {
        const std::int64_t old_rows = std::max<std::int64_t>(whole.rows - count, 0);
        Matrix& part = parts.emplace_back(last ? whole.rows - old_rows : old_rows, whole.columns);
        const std::int64_t first = last ? old_rows * whole.columns : 0;
        std::copy_n(whole.values.begin() + first, part.values.size(), part.values.begin());
    }
    return parts;
}

/// Each row of `keys` followed by that of `values`, each divided by its scale.
Heads side_by_side(const Heads& keys, const Heads& values, const Inputs& inputs) {
    Heads joined;
    for (std::size_t m = 0; m < keys.size(); ++m) {
        const Matrix &k = keys[m], &v = values[m];
        Matrix& both = joined.emplace_back(k.rows, k.columns + v.columns);
        for (std::int64_t i = 0; i < both.rows; ++i)
            for (std::int64_t j = 0; j < both.columns; ++j)
                both(i, j) = j < k.columns ? k(i, j) / scale_of(inputs.k_scales, m)
                                           : v(i, j - k.columns) / scale_of(inputs.v_scales, m);
    }
    return joined;
}

} // namespace

bool Run::is_written(const std::string& name) const {
    if (name == "k" || name == "v") return test_.appends();
    return name == "o" || name == "lse" || name == "rotated_q" || name.ends_with("workspace") ||
           (name.starts_with('d') && name != "do" && name != "dlse");
}

const DeviceTensor& Run::tensor(const std::string& name) const {
    static const DeviceTensor absent;
    const auto found = tensors_.find(name);
    return found != tensors_.end() ? found->second : absent;
}

bool Run::is_unseen(int b, std::int64_t key) const {
    const std::int64_t queries = test_.queries.used[b], keys = test_.keys.used[b];
    const std::int64_t first = test_.mask.corner == fmha_corner::top_left ? 0 : keys - queries;
    const bool is_early = test_.mask.left >= 0 && key < first - test_.mask.left;
    const bool is_late = test_.mask.right >= 0 && key > first + queries - 1 + test_.mask.right;
    return key < keys - test_.new_keys && (is_early || is_late);
}

Heads Run::with_unseen_rows(Heads tensor, const Heads& source) const {
    for (int m = 0; m < std::ssize(tensor); ++m)
        for (std::int64_t key = 0; key < tensor[m].rows; ++key)
            if (is_unseen(m / test_.heads_k, key))
                for (std::int64_t j = 0; j < tensor[m].columns; ++j)
                    tensor[m](key, j) = source.empty() ? test_.gap_value : source[m](key, j);
    return tensor;
}

/// Scatters the sequences over more slots and pages than they need.
void Run::place_cache() {
    FmhaKvCache& cache = forward.cache;
    const int slot_count = test_.batch + (test_.cache_slots ? 2 : 0);
    slots_ = shuffled(slot_count, test_.seed);
    if (test_.cache_slots) {
        slots_.resize(test_.batch);
        cache.entries = slot_count;
        std::vector<int> given = slots_;
        for (int b = 0; b < test_.batch; ++b)
            if (test_.vacancy == Vacancy::negative_slot && test_.keys.used[b] == 0) given[b] = -1;
        cache.batch_index = table<std::int32_t>("slots", given);
    } else {
        std::ranges::sort(slots_);
    }
    if (test_.row_list) return place_row_list();
    if (test_.page_size == 0) return;

    const auto pages_for = [&](int rows) { return (rows + test_.page_size - 1) / test_.page_size; };
    cache.page_size = test_.page_size;
    cache.page_table_stride = pages_for(test_.keys.longest) + 1;
    cache.entries = 2;
    for (const int rows : test_.keys.used) cache.entries += pages_for(rows);
    const std::vector<int> order = shuffled(cache.entries, test_.seed);
    pages_.assign(slot_count * cache.page_table_stride, 1 << 30);
    std::vector<int> given = pages_;
    for (int b = 0, next = 0; b < test_.batch; ++b) {
        for (int page = 0; page < pages_for(test_.keys.used[b]); ++page) {
            const std::int64_t entry = slots_[b] * cache.page_table_stride + page;
            bool is_freed = true;
            for (int key = page * test_.page_size;
                 key < std::min((page + 1) * test_.page_size, test_.keys.used[b]); ++key)
                is_freed &= is_unseen(b, key);
            pages_[entry] = order[next++];
            given[entry] = is_freed ? -1 : pages_[entry];
        }
    }
    cache.page_table = table<std::int32_t>("pages", given);
    cache.page_table_rows = test_.cache_slots ? slot_count : 0;
}

void Run::place_row_list() {
    const std::vector<int> starts = starts_of(test_.keys);
    const int entries = starts.back() + 2;
    pages_ = shuffled(entries, test_.seed);
    std::vector<int> given(std::max(starts.back(), 1), 1 << 30);
    for (int b = 0; b < test_.batch; ++b)
        for (int key = 0; key < test_.keys.used[b]; ++key)
            given[starts[b] + key] = is_unseen(b, key) ? -1 : pages_[starts[b] + key];
    forward.cache = {
        .entries = entries, .page_table = table<std::int32_t>("pages", given), .page_size = 1};
}

void Run::upload_lengths() {
    const auto describe = [&](const std::string& side, const Sequences& sequences, bool end_to_end,
                              int appended, Vacancy vacancy, std::vector<int>& starts) {
        FmhaLengths lengths;
        if (end_to_end) {
            starts = starts_of(sequences);
            lengths.cu_seqlens = table<std::int32_t>("starts " + side, starts);
            lengths.total_rows = starts.back();
        }
        std::vector<int> used = sequences.used;
        if (appended > 0 || vacancy != Vacancy::zero_length ||
            used !=
                (end_to_end ? sequences.allocated : std::vector(used.size(), sequences.longest))) {
            // Beside a negative slot, the length is what the slot's last sequence left.
            const int stale = appended > 0 ? 0 : sequences.longest;
            const int vacant = vacancy == Vacancy::negative_slot     ? stale
                               : vacancy == Vacancy::negative_length ? -1
                                                                     : 0;
            for (int& length : used) length = length > 0 ? length - appended : vacant;
            lengths.used = table<std::int32_t>("used " + side, used);
            lengths.appended = appended;
        }
        return lengths;
    };
    forward.queries =
        describe("q", test_.queries, test_.end_to_end, 0, Vacancy::zero_length, query_starts_);
    forward.keys =
        describe("k", test_.keys, test_.row_list || (test_.end_to_end && !keys_are_cached()),
                 test_.new_keys, test_.vacancy, key_starts_);
}

DeviceTensor& Run::allocate(const std::string& name, data_type type,
                            std::array<std::int64_t, 4> extents, Placement placement) {
    const auto [batches, heads, rows, columns] = extents;
    const bool is_row_values = name.ends_with("lse");
    const bool is_wide = name.ends_with("bias") || name.ends_with("workspace") ||
                         name == "dsinks" || name == "cos" || name == "sin";
    const bool heads_first = is_wide || (name == "o" || name == "do" ? test_.outputs_heads_first
                                                                     : test_.inputs_heads_first);
    // Tensors of one shape get different strides.
    const std::int64_t padding =
        test_.padding * (name == "sin" ? tensors_.size() : tensors_.size() + 1);
    const auto dense = heads_first ? FmhaStrides::bhsd : FmhaStrides::bshd;
    FmhaStrides strides = dense(heads, rows, columns + padding);
    if (is_row_values) {
        strides = FmhaStrides::bhsd(heads, rows + padding, 1);
    } else if (name == "v" && test_.v_column_major) {
        // Padded to whole vectors, unless the case is about misalignment.
        const std::int64_t pitch =
            (test_.misalignment > 0 ? rows : (rows + 15) / 16 * 16) + padding;
        strides = dense(heads, columns, pitch);
        std::swap(strides.row, strides.column);
    }
    if (test_.strides.contains(name)) strides = test_.strides.at(name);

    const std::int64_t guard = is_written(name) ? guard_elements : 0;
    const std::int64_t shift = name.ends_with("workspace") ? 0 : test_.misalignment;
    const double filler = is_written(name) ? NAN : test_.gap_value;
    return tensors_[name] = DeviceTensor({type, extents, strides, guard + shift, guard, filler},
                                         std::move(placement));
}

void Run::allocate_tensors() {
    const auto fixed = [](std::int64_t length) { return [length](int) { return length; }; };
    const auto query_rows = [this](int b) -> std::int64_t { return test_.queries.used[b]; };
    const auto key_rows = [this](int b) -> std::int64_t { return test_.keys.used[b]; };
    using Place = std::pair<std::int64_t, std::int64_t>;
    const auto in_place = [](int b, std::int64_t row) { return Place{b, row}; };
    const auto locate_query = [this](int b, std::int64_t row) {
        return query_starts_.empty() ? Place{b, row} : Place{0, query_starts_[b] + row};
    };
    const auto locate_key = [this, stride = forward.cache.page_table_stride](int b,
                                                                             std::int64_t row) {
        if (test_.row_list) return Place{pages_[key_starts_[b] + row], 0};
        if (const int size = test_.page_size; size > 0)
            return Place{pages_[slots_[b] * stride + row / size], row % size};
        return key_starts_.empty() ? Place{slots_[b], row} : Place{0, key_starts_[b] + row};
    };
    const int batch = test_.batch, heads = test_.heads, heads_k = test_.heads_k;
    const auto like_q = [&](const char* name, data_type type, int width) {
        const bool packed = !query_starts_.empty();
        allocate(name, type,
                 {packed ? 1 : batch, heads, packed ? query_starts_.back() : test_.queries.longest,
                  width},
                 {batch, heads, query_rows, fixed(width), locate_query});
    };
    const auto like_k = [&](const char* name, int width) {
        const bool packed = !key_starts_.empty();
        const int entries = keys_are_cached() ? forward.cache.entries : packed ? 1 : batch;
        const int rows = test_.page_size > 0 ? test_.page_size
                         : packed            ? key_starts_.back()
                                             : test_.keys.longest;
        allocate(name, test_.key_type(), {entries, heads_k, rows, width},
                 {batch, heads_k, key_rows, fixed(width), locate_key});
    };
    const auto dense = [&](const char* name, data_type type, int batches, int head_count, int rows,
                           int width) {
        allocate(name, type, {batches, head_count, rows, width},
                 {batches, head_count, fixed(rows), fixed(width), in_place});
    };

    like_q("q", test_.type, test_.head_dim);
    like_k("k", test_.head_dim + (test_.kv_in_row ? test_.head_dim_v : 0));
    if (!test_.v_in_k && !test_.kv_in_row) like_k("v", test_.head_dim_v);
    like_q("o", test_.output_type, test_.head_dim_v);
    if (test_.lse) like_q("lse", data_type::fp32, 1);
    if (!inputs_.bias.empty())
        dense("bias", bias_type(test_), inputs_.bias.size() / inputs_.bias_heads,
              inputs_.bias_heads, test_.queries.longest, test_.keys.longest);
    if (test_.appends()) {
        dense("new_k", test_.type, batch, heads_k, test_.new_keys, test_.head_dim);
        if (!test_.v_in_k)
            dense("new_v", test_.type, batch, heads_k, test_.new_keys, test_.head_dim_v);
    }
    if (test_.rotary_dim > 0) {
        dense("rotated_q", test_.type, batch, heads, test_.queries.longest, test_.head_dim);
        dense("cos", test_.type, 1, 1, inputs_.cos.rows, inputs_.cos.columns);
        dense("sin", test_.type, 1, 1, inputs_.cos.rows, inputs_.cos.columns);
    }
    if (test_.pass == Pass::forward) return;
    like_q("do", test_.type, test_.head_dim_v);
    like_q("dq", test_.type, test_.head_dim);
    like_k("dk", test_.head_dim);
    like_k("dv", test_.head_dim_v);
    if (test_.d_lse) like_q("dlse", data_type::fp32, 1);
    if (test_.sinks) dense("dsinks", data_type::fp32, 1, 1, 1, heads);
    if (test_.d_bias)
        allocate("dbias", test_.type, {batch, heads, test_.queries.longest, test_.keys.longest},
                 {batch, heads, query_rows, key_rows, in_place});
}

void Run::reload(const Case& test, Inputs inputs) {
    test_.queries = test.queries;
    test_.keys = test.keys;
    inputs_ = std::move(inputs);
    upload_lengths();
    upload_block_lists();
    const int fresh = test_.new_keys;
    const auto cached = [&](const Heads& all) {
        return split_rows(with_unseen_rows(all), fresh, false);
    };
    const auto fresh_scales = [&](const std::vector<double>& scales) {
        return test_.fp8_cache ? std::vector<double>{} : scales;
    };
    for (auto& [name, device] : tensors_) {
        if (name == "q")
            device.write(inputs_.q, inputs_.q_scales);
        else if (name == "k" && test_.kv_in_row)
            device.write(side_by_side(cached(inputs_.k), cached(inputs_.v), inputs_));
        else if (name == "k")
            device.write(cached(inputs_.k), inputs_.k_scales);
        else if (name == "v")
            device.write(cached(inputs_.v), inputs_.v_scales);
        else if (name == "new_k")
            device.write(split_rows(inputs_.k, fresh, true), fresh_scales(inputs_.k_scales));
        else if (name == "new_v")
            device.write(split_rows(inputs_.v, fresh, true), fresh_scales(inputs_.v_scales));
        else if (name == "bias")
            device.write(inputs_.bias);
        else if (name == "cos")
            device.write({inputs_.cos});
        else if (name == "sin")
            device.write({inputs_.sin});
        else if (name == "do")
            device.write(inputs_.d_o);
        else if (name == "dlse")
            device.write(inputs_.d_lse);
        else if (!name.ends_with("workspace"))
            device.write({});
    }
    if (test_.pass == Pass::backward && kernels_.forward.empty()) write_reference_outputs();
}

FmhaWorkspace Run::allocate_workspace(const std::string& name, std::size_t bytes) {
    const auto words = static_cast<std::int64_t>((bytes + 3) / 4);
    DeviceTensor& workspace = allocate(name, data_type::fp32, {1, 1, 1, words},
                                       {1, 1, [](int) { return 1; }, [words](int) { return words; },
                                        [](int, std::int64_t) { return std::pair{0, 0}; }});
    workspace.write({});
    return {workspace.data(), bytes};
}

} // namespace fmha_example
