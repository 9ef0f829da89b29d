// A run's calls: their arguments, the choice of kernels, and launching them.
#include "fmha/harness/run.hpp"

namespace fmha_example {
namespace {

using namespace ck_tile;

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
    FmhaOutput v = tensor(test_.v_in_k || test_.kv_in_row ? "k" : "v").output();
    if (test_.kv_in_row && v.data != nullptr)
        v.data =
            static_cast<char*>(v.data) + std::ptrdiff_t{test_.head_dim} * size_of(test_.key_type());
    forward = {.type = test_.type,
               .output_type = test_.output_type,
               .shape = {test_.batch, test_.heads, test_.heads_k, test_.queries.longest,
                         test_.keys.longest, test_.head_dim, test_.head_dim_v},
               .q = tensor(test_.rotary_dim > 0 ? "rotated_q" : "q").input(),
               .k = tensor("k").input(),
               .v = {v.data, v.strides},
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
               .splits = test_.splits,
               .deterministic = test_.deterministic};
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
              .v = v,
              .used = forward.keys.used,
              .cache = forward.cache,
              .rotary = {test_.rotary_dim, test_.rotary_interleaved, tensor("cos").data(),
                         tensor("sin").data(), static_cast<index_t>(inputs_.cos.rows),
                         tensor("cos").input().strides.row},
              .q = test_.rotary_dim > 0 ? tensor("q").input() : FmhaInput{},
              .rotated_q = tensor("rotated_q").output(),
              .queries_advance = test_.mask.enabled(),
              .cu_seqlens = test_.row_list ? forward.keys.cu_seqlens : nullptr,
              .total_rows = test_.row_list ? forward.keys.total_rows : 0};
    if (test_.fp8_cache) {
        forward.cache_type = append.cache_type = test_.key_type();
        append.k_scales = forward.scales.k;
        append.v_scales = forward.scales.v;
    }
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

} // namespace fmha_example
