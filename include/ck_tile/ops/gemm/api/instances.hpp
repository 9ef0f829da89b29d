// Compiles the GEMM kernels of a problem, and the calls that do so implicitly.
#pragma once

#include "ck_tile/ops/gemm/api/calls.hpp"
#include "ck_tile/ops/gemm/api/launch.hpp"
#include "ck_tile/ops/gemm/pipeline/block_scaled.hpp"
#include "ck_tile/ops/gemm/pipeline/four_bit.hpp"
#include "ck_tile/ops/gemm/pipeline/microscaled.hpp"
#include "ck_tile/ops/gemm/problem.hpp"

namespace ck_tile {
namespace detail {

template <target Target, class Input>
constexpr bool target_takes_input() {
    // A target without 8-bit floats widens those that `fp8_t` and `bf8_t` stand for.
    if (is_8bit_float_v<Input> && traits_of(Target).fp8 == fp8_format::none)
        return is_fnuz_v<Input> == is_fnuz_v<fp8_t>;
    return gemm_type_obstacle(Target, data_type_of<Input>) == nullptr;
}

/// An 8-bit float of any format is widened to the 16-bit one beside it, on its way through
/// registers.
template <target Target, class A, class B>
constexpr bool target_takes_inputs(GemmInputs<A, B> /*inputs*/, gemm_pipeline pipeline) {
    if (sizeof(A) != sizeof(B))
        return pipeline == gemm_pipeline::automatic || stages_in_registers(pipeline);
    return target_takes_input<Target, A>() && target_takes_input<Target, B>();
}

template <class... Types>
void note_functor_inputs(GemmInstance& instance, EpilogueInputs<Types...>) {
    ((instance.functor_inputs[instance.functor_input_count++] = data_type_of<Types>), ...);
}

template <class Operand, class Loader>
constexpr GemmScaling gemm_scaling_of() {
    GemmScaling scaling;
    if constexpr (is_scaled_v<Operand>) {
        scaling = GemmScaling{.type = data_type_of<typename Operand::Scale>,
                              .block_mn = Operand::block_mn,
                              .block_k = Operand::block_k,
                              .has_zero_points = !std::is_void_v<typename Operand::ZeroPoint>,
                              .alignment = Loader::scale_alignment};
        if constexpr (!std::is_void_v<typename Operand::ZeroPoint>)
            scaling.zero_point_type = data_type_of<typename Operand::ZeroPoint>;
    }
    return scaling;
}

/// `Stored` is the `GemmInputs` of the call, where the kernel reads widened copies.
template <target Target, class Problem, GemmConfig Config,
          class Stored = typename Problem::KernelInput>
GemmInstance make_gemm_instance() {
    using Kernel = GemmKernel<Target, Problem, Config>;
    using Pipeline = typename Kernel::Pipeline;
    using Functor = typename Problem::Functor;
    using A = typename Problem::KernelInput::A;
    using B = typename Problem::KernelInput::B;
    constexpr data_type a = data_type_of<gemm_element_t<A>>, b = data_type_of<gemm_element_t<B>>;
    constexpr bool is_bulk = Pipeline::ALoader::method == load_method::bulk;
    constexpr index_t longest = max(max(Config.tile.m, Config.tile.n), Config.tile.k);
    GemmInstance instance{
        .where = Target,
        .config = Config,
        .input = a,
        .b_input = b,
        .output = data_type_of<typename Problem::Output>,
        .a_layout = Problem::KernelALayout::value,
        .b_layout = Problem::KernelBLayout::value,
        .grouping = Problem::grouping,
        .functor = std::is_same_v<Functor, PassThrough> ? nullptr : &gemm_functor_identity<Functor>,
        .functor_inputs = {},
        .functor_input_count = 0,
        .threads = Kernel::kBlockSize,
        .lds_bytes = Kernel::kLdsBytes,
        .alignment =
            Config.tile_class == gemm_tile_class::unaligned ? min(size_of(a), size_of(b)) : 16,
        .has_ragged_rows = is_bulk,
        .can_persist = Kernel::kCanPersist,
        .max_stride_bytes = is_bulk ? (1L << 40) - 1 : ((1L << 31) - 16384) / longest,
        .launch = &copy_and_launch_gemm<Target, Problem, Config, Stored>,
        .a_scaling = gemm_scaling_of<A, typename Pipeline::ALoader>(),
        .b_scaling = gemm_scaling_of<B, typename Pipeline::BLoader>()};
    note_functor_inputs(instance, typename Functor::Inputs{});
    return instance;
}

/// Adds the 16-bit kernel that runs on widened copies of `Problem`'s operands, if `Target` widens
/// any.
template <target Target, class Problem, GemmConfig Config, class List>
void add_widened_instance(List& list) {
    using Stored = typename Problem::KernelInput;
    using A = typename Stored::A;
    using B = typename Stored::B;
    using Wide = computed_t<Target, A, B>;
    using ALayout = typename Problem::KernelALayout;
    using BLayout = typename Problem::KernelBLayout;
    if constexpr (sizeof(Wide) == 2 && sizeof(A) + sizeof(B) < 4 &&
                  target_takes_inputs<Target>(Stored{}, gemm_pipeline::automatic) &&
                  gemm_pipeline_obstacle(Target, Config.pipeline) == nullptr &&
                  Problem::grouping == gemm_grouping::none &&
                  BLayout::value != gemm_layout::preshuffled) {
        using WideProblem = GemmProblem<Wide, typename Problem::Output, ALayout, BLayout,
                                        tensor_layout::gemm::RowMajor, typename Problem::Functor>;
        constexpr GemmConfig config = [] {
            GemmConfig plain = Config;
            plain.widens_first = false;
            return resolve_gemm_config<Target, Wide>(plain, ALayout::value, BLayout::value);
        }();
        GemmInstance instance = make_gemm_instance<Target, WideProblem, config, Stored>();
        instance.input = data_type_of<A>;
        instance.b_input = data_type_of<B>;
        instance.config.widens_first = true;
        list.push(instance);
    }
}

/// Where `config` defaults to `staged_ping_pong`, the `compute` kernel of its class, which has the
/// larger MFMA and half the K step. Otherwise `config` itself.
template <target Target, class Problem>
constexpr GemmConfig rival_gemm_config(GemmConfig config) {
    if (config.pipeline == gemm_pipeline::automatic && !config.widens_first &&
        resolve_gemm_config<Target, typename Problem::KernelInput>(
            config, Problem::KernelALayout::value, Problem::KernelBLayout::value)
                .pipeline == gemm_pipeline::staged_ping_pong)
        config.pipeline = gemm_pipeline::compute;
    return config;
}

template <target Target, class Problem, bool WithRivals, GemmConfig... Configs, class List>
void add_gemm_instances(List& list) {
    using Input = typename Problem::KernelInput;
    const auto add = [&list]<GemmConfig Config>() {
        if constexpr (is_quantized_v<Input>) {
            constexpr GemmConfig resolved =
                QuantizedGemm<typename Input::A, typename Input::B>::template resolve<Target>(
                    Config, Problem::KernelALayout::value, Problem::KernelBLayout::value,
                    Problem::grouping);
            if constexpr (resolved.tile.m != 0)
                list.push(make_gemm_instance<Target, Problem, resolved>());
        } else if constexpr (Config.widens_first) {
            add_widened_instance<Target, Problem, Config>(list);
        } else if constexpr (target_takes_inputs<Target>(Input{}, Config.pipeline) &&
                             gemm_pipeline_obstacle(Target, Config.pipeline) == nullptr &&
                             (!Config.lane_shuffles ||
                              multiplies_on_vector_unit<Target, typename Input::A>)) {
            constexpr gemm_layout a = Problem::KernelALayout::value,
                                  b = Problem::KernelBLayout::value;
            list.push(make_gemm_instance<Target, Problem,
                                         resolve_gemm_config<Target, Input>(Config, a, b)>());
        }
    };
    (add.template operator()<Configs>(), ...);
    if constexpr (WithRivals && !is_quantized_v<Input>)
        (add.template operator()<rival_gemm_config<Target, Problem>(Configs)>(), ...);
}

/// A tile between `large` and `medium`, or `large` itself for a problem that no copy engine feeds.
/// Such kernels run one block to a compute unit, so much depends on how the tiles fill the last
/// turn.
template <class Problem, target... Targets>
constexpr GemmConfig narrower_bulk_config(GemmConfig narrower, target_list<Targets...>) {
    narrower.pipeline = gemm_pipeline::producer_consumer;
    const bool is_fed = ((resolve_gemm_config<Targets, typename Problem::KernelInput>(
                              {}, Problem::KernelALayout::value, Problem::KernelBLayout::value)
                              .pipeline == narrower.pipeline) ||
                         ...);
    return is_fed ? narrower : GemmConfig{};
}

/// Whether one flexible kernel serves `Problem` in place of all the aligned tiles.
template <class Problem, target... Targets>
constexpr bool suits_flexible_kernel(target_list<Targets...>) {
    using Input = typename Problem::KernelInput;
    return sizeof(storage_t<typename Input::A>) == 2 && Problem::grouping == gemm_grouping::none &&
           ((resolve_gemm_config<Targets, Input>({}, Problem::KernelALayout::value,
                                                 Problem::KernelBLayout::value)
                 .pipeline == gemm_pipeline::producer_consumer) &&
            ...);
}

template <class Problem, bool WithRivals, GemmConfig... Configs, target... Targets>
GemmInstances gemm_instances_for(target_list<Targets...>) {
    static const auto list = [] {
        instance_list<GemmInstance, (1 + WithRivals) * sizeof...(Configs) * sizeof...(Targets)>
            made{};
        (add_gemm_instances<Targets, Problem, WithRivals, Configs...>(made), ...);
        return made;
    }();
    return list;
}

template <class Problem, GemmConfig... Configs>
GemmInstances gemm_instances_of(gemm_configs<Configs...> /*configs*/) {
    return gemm_instances_for<Problem, false, Configs...>(listed_targets{});
}

} // namespace detail

/// One kernel for each of `Configs`, as `gemm_instances` compiles. Beside a default that is
/// `staged_ping_pong` it adds the `compute` kernel of that tile class, for a tuning table to name.
template <class Problem, GemmConfig... Configs>
GemmInstances gemm_instances_to_tune() {
    static_assert(sizeof...(Configs) > 0, "ck_tile: without Configs, call gemm_instances");
    return detail::gemm_instances_for<Problem, true, Configs...>(listed_targets{});
}

/// Compiles one kernel of `Problem` for each of `Configs` and each listed target that can run it.
/// Without `Configs` it compiles the default of each `gemm_tile_class` for tuning, and for a copy
/// engine two more tiles or, in 16 bits, one flexible kernel instead. Together they suit any call.
template <class Problem, GemmConfig... Configs>
GemmInstances gemm_instances() {
    using Input = typename Problem::KernelInput;
    if constexpr (sizeof...(Configs) > 0)
        return detail::gemm_instances_of<Problem>(gemm_configs<Configs...>{});
    else if constexpr (is_quantized_v<Input>)
        return detail::gemm_instances_of<Problem>(
            typename QuantizedGemm<typename Input::A, typename Input::B>::defaults{});
    else if constexpr (detail::suits_flexible_kernel<Problem>(listed_targets{}))
        return gemm_instances<
            Problem, GemmConfig{.pipeline = gemm_pipeline::producer_consumer, .is_flexible = true},
            GemmConfig{gemm_tile_class::unaligned}>();
    else
        return gemm_instances_to_tune<
            Problem, GemmConfig{gemm_tile_class::large},
            detail::narrower_bulk_config<Problem>({.tile = {.n = 192}, .cluster = 2},
                                                  listed_targets{}),
            detail::narrower_bulk_config<Problem>({.tile = {.n = 128}, .stages = 6},
                                                  listed_targets{}),
            GemmConfig{gemm_tile_class::medium}, GemmConfig{gemm_tile_class::skinny},
            GemmConfig{gemm_tile_class::unaligned}, GemmConfig{.widens_first = true}>();
}

/// `gemm` and `gemm_workspace_bytes` over `gemm_instances<Problem, Configs...>()`.
template <class Problem, GemmConfig... Configs>
status gemm(const GemmArgs& args, runtime::stream_t stream = nullptr) {
    return gemm(args, gemm_instances<Problem, Configs...>(), stream);
}
template <class Problem, GemmConfig... Configs>
std::size_t gemm_workspace_bytes(const GemmArgs& args) {
    return gemm_workspace_bytes(args, gemm_instances<Problem, Configs...>());
}

/// Enqueues a copy of the `batch` matrices `b`, each `k` x `n` of `T`, in pre-shuffled order.
/// `shuffled` must be aligned to 16 bytes and hold `batch * gemm_preshuffled_size(...)` elements.
template <class T>
status gemm_preshuffle(void* shuffled, GemmInput b, long_index_t k, long_index_t n,
                       long_index_t batch = 1, runtime::stream_t stream = nullptr) {
    using Element = detail::bits<sizeof(storage_t<T>)>;
    using Kernel = detail::GemmPreshuffleKernel<Element>;
    CK_TILE_REQUIRE(min(min(k, n), batch) >= 0 && max(max(k, n), batch) <= gemm_max_size,
                    "gemm_preshuffle: k, n and batch must be from 0 to 2^30");
    CK_TILE_REQUIRE(b.type == data_type_of<T> && !has_panels(b.layout),
                    "gemm_preshuffle: b must be a row or column major matrix of %s",
                    name_of(data_type_of<T>));
    CK_TILE_REQUIRE(values_in(b.type) == 1 || (k % 2 == 0 && b.layout == gemm_layout::column_major),
                    "gemm_preshuffle: for %s, k must be even and b column major", name_of(b.type));
    CK_TILE_RETURN_IF_FAILED(detail::resolve_gemm_matrix('b', b, k, n, batch));
    k /= values_in(b.type);
    if (k == 0 || n == 0 || batch == 0) return {};
    CK_TILE_REQUIRE(b.data && shuffled && shuffled != b.data && detail::is_aligned(shuffled, 16),
                    "gemm_preshuffle: b.data and shuffled must be two buffers, the second aligned "
                    "to 16 bytes");
    const bool by_rows = b.layout == gemm_layout::row_major;
    const double runs = 1.0 * batch * gemm_preshuffled_size(k, n, sizeof(Element)) / Kernel::run;
    const auto blocks = static_cast<unsigned>(min(runs / Kernel::kBlockSize + 1, 65536.0));
    return make_kernel(Kernel{}, blocks, Kernel::kBlockSize, 0,
                       typename Kernel::Arguments{static_cast<const Element*>(b.data),
                                                  static_cast<Element*>(shuffled), k, n, batch,
                                                  by_rows ? b.stride : 1, by_rows ? 1 : b.stride,
                                                  b.batch_stride})
        .enqueue(stream);
}

} // namespace ck_tile
