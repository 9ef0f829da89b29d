#include "fmha/harness/run.hpp"

#include "ck_tile/reference/fmha/accuracy.hpp"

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
        Matrix& part = parts.emplace_back(last ? count : whole.rows - count, whole.columns);
        const std::int64_t first = last ? (whole.rows - count) * whole.columns : 0;
        std::copy_n(whole.values.begin() + first, part.values.size(), part.values.begin());
    }
    return parts;
}

/// Keeps the instance of exactly this name, or else those that have `text` in theirs.
template <class Instance>
void keep_named(std::vector<Instance>& instances, const std::string& text) {
    const auto name = [](const Instance& instance) {
        return std::string(fmha_name(instance).text);
    };
    const bool is_exact = std::ranges::count(instances, text, name) > 0;
    std::string known;
    for (const Instance& instance : instances) known += "\n  " + name(instance);
    std::erase_if(instances, [&](const Instance& instance) {
        return is_exact ? name(instance) != text : name(instance).find(text) == std::string::npos;
    });
    if (instances.empty() && !text.empty())
        throw std::invalid_argument("-instance=" + text + ": it is in none of the names" + known);
}

} // namespace

Run::Run(Case test, Inputs inputs, Kernels kernels)
    : test_(std::move(test)), inputs_(std::move(inputs)), kernels_(std::move(kernels)) {
    if (test_.pass == Pass::forward)
        keep_named(kernels_.forward, test_.instance);
    else
        keep_named(kernels_.backward, test_.instance);
    place_cache();
    upload_lengths();
    allocate_tensors();
    describe_calls();
    reload(test_, std::move(inputs_));
}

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

/// A small array on the device, which keeps its address when it is given again. Null if empty.
template <class T, class From>
const T* Run::table(const std::string& name, const std::vector<From>& values) {
    const std::vector<T> converted(values.begin(), values.end());
    const DeviceMem& memory = tables_.try_emplace(name, converted).first->second;
    memory.ToDevice(converted.data());
    return memory.GetDeviceBuffer<T>();
}

/// Scatters the sequences over more slots and pages than they need.
void Run::place_cache() {
    FmhaKvCache& cache = forward.cache;
    const int slot_count = test_.batch + (test_.cache_slots ? 2 : 0);
    slots_ = shuffled(slot_count, test_.seed);
    if (test_.cache_slots) {
        slots_.resize(test_.batch);
        cache.entries = slot_count;
        cache.batch_index = table<std::int32_t>("slots", slots_);
    } else {
        std::ranges::sort(slots_);
    }
    if (test_.page_size == 0) return;

    const auto pages_for = [&](int rows) { return (rows + test_.page_size - 1) / test_.page_size; };
    cache.page_size = test_.page_size;
    cache.page_table_stride = pages_for(test_.keys.longest) + 1;
    cache.entries = 2;
    for (const int rows : test_.keys.used) cache.entries += pages_for(rows);
    const std::vector<int> order = shuffled(cache.entries, test_.seed);
    pages_.assign(slot_count * cache.page_table_stride, 1 << 30); // faults if followed
    for (int b = 0, next = 0; b < test_.batch; ++b)
        for (int page = 0; page < pages_for(test_.keys.used[b]); ++page)
            pages_[slots_[b] * cache.page_table_stride + page] = order[next++];
    cache.page_table = table<std::int32_t>("pages", pages_);
}

void Run::upload_lengths() {
    const auto describe = [&](const std::string& side, const Sequences& sequences, bool end_to_end,
                              int appended, std::vector<int>& starts) {
        FmhaLengths lengths;
        if (end_to_end) {
            starts = starts_of(sequences);
            lengths.cu_seqlens = table<std::int32_t>("starts " + side, starts);
            lengths.total_rows = starts.back();
        }
        std::vector<int> used = sequences.used;
        if (appended > 0 || used != (end_to_end ? sequences.allocated
                                                : std::vector(used.size(), sequences.longest))) {
            for (int& length : used) length -= appended;
            lengths.used = table<std::int32_t>("used " + side, used);
            lengths.appended = appended;
        }
        return lengths;
    };
    forward.queries = describe("q", test_.queries, test_.end_to_end, 0, query_starts_);
    forward.keys = describe("k", test_.keys, test_.end_to_end && !keys_are_cached(), test_.new_keys,
                            key_starts_);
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
        allocate(name, test_.type, {entries, heads_k, rows, width},
                 {batch, heads_k, key_rows, fixed(width), locate_key});
    };
    const auto dense = [&](const char* name, data_type type, int batches, int head_count, int rows,
                           int width) {
        allocate(name, type, {batches, head_count, rows, width},
                 {batches, head_count, fixed(rows), fixed(width), in_place});
    };

    like_q("q", test_.type, test_.head_dim);
    like_k("k", test_.head_dim);
    like_k("v", test_.head_dim_v);
    like_q("o", test_.output_type, test_.head_dim_v);
    if (test_.lse) like_q("lse", data_type::fp32, 1);
    if (!inputs_.bias.empty())
        dense("bias", bias_type(test_), inputs_.bias.size() / inputs_.bias_heads,
              inputs_.bias_heads, test_.queries.longest, test_.keys.longest);
    if (test_.appends()) {
        dense("new_k", test_.type, batch, heads_k, test_.new_keys, test_.head_dim);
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

void Run::describe_calls() {
    const auto head_values = [&](const char* name, const std::vector<double>& values) {
        return FmhaHeadValues{table<float>(name, values),
                              std::ssize(values) > test_.heads ? test_.heads : 0,
                              values.size() > 1 ? 1 : 0};
    };
    FmhaInput bias = tensor("bias").input();
    if (inputs_.bias_heads == 1) bias.strides.head = 0;
    if (std::ssize(inputs_.bias) == inputs_.bias_heads) bias.strides.batch = 0;
    FmhaDropout dropout = test_.dropout;
    if (test_.dropout_state_on_device) {
        const auto* state =
            table<std::uint64_t>("dropout", std::vector{dropout.seed, dropout.offset});
        dropout = {
            .probability = dropout.probability, .seed_pointer = state, .offset_pointer = state + 1};
    }
    forward = {.type = test_.type,
               .output_type = test_.output_type,
               .shape = {test_.batch, test_.heads, test_.heads_k, test_.queries.longest,
                         test_.keys.longest, test_.head_dim, test_.head_dim_v},
               .q = tensor(test_.rotary_dim > 0 ? "rotated_q" : "q").input(),
               .k = tensor("k").input(),
               .v = tensor("v").input(),
               .o = tensor("o").output(),
               .lse = tensor("lse").row_values<float>(),
               .mask = test_.mask,
               .scores = {.scale = test_.scale,
                          .soft_cap = test_.soft_cap,
                          .bias = bias,
                          .alibi_slopes = head_values("slopes", inputs_.alibi_slopes),
                          .sinks = table<float>("sinks", inputs_.sinks)},
               .dropout = dropout,
               .queries = forward.queries,
               .keys = forward.keys,
               .cache = forward.cache,
               .scales = {head_values("q scales", inputs_.q_scales),
                          head_values("k scales", inputs_.k_scales),
                          head_values("v scales", inputs_.v_scales),
                          head_values("o scales", inputs_.o_scales)},
               .splits = test_.splits};
    backward = {.d_o = tensor("do").input(),
                .d_lse = tensor("dlse").row_values<const float>(),
                .d_q = tensor("dq").output(),
                .d_k = tensor("dk").output(),
                .d_v = tensor("dv").output(),
                .d_bias = tensor("dbias").output(),
                .d_sinks = static_cast<float*>(tensor("dsinks").data()),
                .deterministic = test_.deterministic};
    append = {.type = test_.type,
              .shape = forward.shape,
              .new_rows = test_.new_keys,
              .new_k = tensor("new_k").input(),
              .new_v = tensor("new_v").input(),
              .k = tensor("k").output(),
              .v = tensor("v").output(),
              .used = forward.keys.used,
              .cache = forward.cache,
              .rotary = {test_.rotary_dim, test_.rotary_interleaved, tensor("cos").data(),
                         tensor("sin").data(), static_cast<index_t>(inputs_.cos.rows),
                         tensor("cos").input().strides.row},
              .q = test_.rotary_dim > 0 ? tensor("q").input() : FmhaInput{},
              .rotated_q = tensor("rotated_q").output(),
              .queries_advance = test_.mask.enabled()};
}

void Run::reload(const Case& test, Inputs inputs) {
    test_.queries = test.queries;
    test_.keys = test.keys;
    inputs_ = std::move(inputs);
    upload_lengths();
    const int fresh = test_.new_keys;
    for (auto& [name, device] : tensors_) {
        if (name == "q")
            device.write(inputs_.q, inputs_.q_scales);
        else if (name == "k")
            device.write(split_rows(inputs_.k, fresh, false), inputs_.k_scales);
        else if (name == "v")
            device.write(split_rows(inputs_.v, fresh, false), inputs_.v_scales);
        else if (name == "new_k")
            device.write(split_rows(inputs_.k, fresh, true), inputs_.k_scales);
        else if (name == "new_v")
            device.write(split_rows(inputs_.v, fresh, true), inputs_.v_scales);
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
    if (test_.pass == Pass::backward && kernels_.forward.empty()) {
        reference::Attention without_gradients = inputs_;
        without_gradients.d_o.clear();
        const AttentionResult exact = reference::attention(without_gradients);
        tensors_["o"].write(exact.o);
        tensors_["lse"].write(exact.lse);
    }
}

FmhaWorkspace Run::allocate_workspace(const std::string& name, std::size_t bytes) {
    const auto words = static_cast<std::int64_t>((bytes + 3) / 4);
    DeviceTensor& workspace = allocate(name, data_type::fp32, {1, 1, 1, words},
                                       {1, 1, [](int) { return 1; }, [words](int) { return words; },
                                        [](int, std::int64_t) { return std::pair{0, 0}; }});
    workspace.write({});
    return {workspace.data(), bytes};
}

status Run::prepare() {
    const auto name_of_plan = [](const auto& plan) {
        return std::string(plan.instance != nullptr ? fmha_name(*plan.instance).text : "none");
    };
    if (test_.appends() && kernels_.append_kv == nullptr)
        return {status_code::unsupported, "this program was built without fmha_append_kv"};
    if (test_.pass == Pass::forward || !kernels_.forward.empty()) {
        const FmhaFwdPlan plan = fmha_fwd_plan(forward, kernels_.forward);
        CK_TILE_RETURN_IF_FAILED(plan.outcome);
        forward.workspace = allocate_workspace("forward workspace", plan.workspace_bytes);
        kernel_name_ = name_of_plan(plan);
        if (plan.args.splits > 1)
            kernel_name_ += " in " + std::to_string(plan.args.splits) + " splits";
    }
    if (test_.pass == Pass::forward) return {};
    backward.forward = forward;
    const FmhaBwdPlan plan = fmha_bwd_plan(backward, kernels_.backward);
    CK_TILE_RETURN_IF_FAILED(plan.outcome);
    backward.workspace = allocate_workspace("backward workspace", plan.workspace_bytes);
    kernel_name_ = name_of_plan(plan);
    return {};
}

status Run::launch_forward(runtime::stream_t stream) const {
    if (test_.pass == Pass::backward && kernels_.forward.empty()) return {};
    if (test_.appends()) CK_TILE_RETURN_IF_FAILED(kernels_.append_kv(append, stream));
    return fmha_fwd(forward, kernels_.forward, stream);
}

status Run::launch_backward(runtime::stream_t stream) const {
    FmhaBwdArgs args = backward;
    args.forward = forward;
    return fmha_bwd(args, kernels_.backward, stream);
}

status Run::launch(runtime::stream_t stream) const {
    CK_TILE_RETURN_IF_FAILED(launch_forward(stream));
    return test_.pass == Pass::backward ? launch_backward(stream) : status{};
}

AttentionResult Run::results() const {
    runtime::check(runtime::synchronize(), "running the kernels");
    const auto read = [&](const char* name) {
        return tensors_.contains(name) ? tensor(name).read() : Heads{};
    };
    return {tensor("o").read(inputs_.o_scales),
            read("lse"),
            read("dq"),
            read("dk"),
            read("dv"),
            read("dbias"),
            read("dsinks")};
}

Inputs Run::attended() const {
    Inputs seen = inputs_;
    if (!test_.appends()) return seen;
    runtime::check(runtime::synchronize(), "running the kernels");
    seen.k = tensor("k").read(inputs_.k_scales);
    seen.v = tensor("v").read(inputs_.v_scales);
    if (test_.rotary_dim == 0) return seen;
    const Heads rotated = tensor("rotated_q").read();
    for (std::size_t m = 0; m < seen.q.size(); ++m)
        std::copy_n(rotated[m].values.begin(), seen.q[m].values.size(), seen.q[m].values.begin());
    return seen;
}

Judgement Run::judge() const {
    const Inputs seen = attended();
    const double o_scale = inputs_.o_scales.empty() ? 1 : std::ranges::max(inputs_.o_scales);
    std::vector<reference::Verdict> verdicts = reference::check_attention(
        seen, results(), {precision_of(test_.type), precision_of(test_.output_type), o_scale});
    if (test_.appends()) {
        Heads q = inputs_.q, k = inputs_.k;
        const auto rotate = [&](double& row, std::int64_t position) {
            reference::rotate(&row, inputs_.cos, inputs_.sin,
                              std::min(position, inputs_.cos.rows - 1), test_.rotary_interleaved);
        };
        for (Matrix& keys : k)
            for (std::int64_t j = keys.rows - test_.new_keys; j < keys.rows; ++j)
                rotate(keys(j, 0), j);
        for (int m = 0; m < std::ssize(q); ++m)
            for (std::int64_t i = 0; i < q[m].rows; ++i)
                rotate(q[m](i, 0), test_.keys.used[m / test_.heads] - test_.new_keys +
                                       (append.queries_advance ? i : 0));
        // A rotation is two fp32 products and their sum, rounded to the type. A copy is exact.
        const double products =
            0x1p-22 * std::max(reference::detail::largest(q), reference::detail::largest(k));
        const auto rounded = [&, precision = precision_of(test_.type)](auto, auto, double x) {
            return test_.rotary_dim > 0 ? precision.ulp(x) / 2 + products : 0;
        };
        verdicts.push_back(reference::compare("rotated q", seen.q, q, rounded));
        verdicts.push_back(reference::compare("cached k", seen.k, k, rounded));
        verdicts.push_back(
            reference::compare("cached v", seen.v, inputs_.v, [](auto...) { return 0; }));
    }

    Judgement judgement;
    for (const reference::Verdict& verdict : verdicts) {
        judgement.ok &= verdict.ok();
        judgement.text += verdict.to_string() + "\n";
    }
    for (const auto& [name, device] : tensors_) {
        if (!device.was_damaged(is_written(name))) continue;
        judgement.ok = false;
        judgement.text += name + (is_written(name) ? ": written outside its elements\n"
                                                   : ": an input was written\n");
    }
    return judgement;
}

} // namespace fmha_example
