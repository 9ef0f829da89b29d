// Launching and timing kernel functors.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/core/container/tuple.hpp"
#include "ck_tile/host/runtime.hpp"
#include "ck_tile/host/status.hpp"
#include "ck_tile/host/timer.hpp"

namespace ck_tile {

namespace detail {

template <class Kernel>
constexpr index_t block_size_of() {
    if constexpr (requires { Kernel::kBlockSize; })
        return Kernel::kBlockSize;
    else
        return 256;
}

template <class Kernel>
constexpr index_t cluster_size_of() {
    if constexpr (requires { Kernel::kClusterSize; })
        return Kernel::kClusterSize;
    else
        return 1;
}

/// The same functor under another name, so that the linker keeps one kernel for each `Tag`.
template <class Kernel, class Tag>
struct tagged_kernel : Kernel {};

template <index_t MaxThreads, index_t MinBlocks, class Kernel, class... Arguments>
struct kernel_launcher {
    dim3 grid, block;
    std::size_t dynamic_lds_bytes;
    tuple<Arguments...> arguments;
    index_t cluster_size = cluster_size_of<Kernel>();

    /// On sm_90a, for a kernel that leaves the size of its clusters to the launch.
    kernel_launcher& in_clusters_of(index_t blocks) {
        cluster_size = blocks;
        return *this;
    }

    /// Launches on `stream`.
    status enqueue(runtime::stream_t stream) const {
        const runtime::error_t error = enqueue(stream, make_index_sequence<sizeof...(Arguments)>{});
        if (error == runtime::success) return {};
        return {status_code::runtime_error,
                "launching %u x %u x %u blocks of %u threads: %s",
                grid.x,
                grid.y,
                grid.z,
                block.x * block.y * block.z,
                runtime::error_string(error)};
    }

    /// Launches, and throws `runtime::failure` if that fails.
    void operator()(const stream_config& config) const {
        if (config.log_level_ > 0)
            std::printf("grid {%u, %u, %u}, block {%u, %u, %u}\n", grid.x, grid.y, grid.z, block.x,
                        block.y, block.z);
        runtime::check(enqueue(config.stream_id_, make_index_sequence<sizeof...(Arguments)>{}),
                       "launching a kernel");
    }

private:
    template <index_t... Positions>
    runtime::error_t enqueue(runtime::stream_t stream, sequence<Positions...>) const {
        const auto* const function =
            reinterpret_cast<const void*>(&entry<MaxThreads, MinBlocks, Kernel, Arguments...>);
        void* pointers[] = {
            const_cast<void*>(static_cast<const void*>(&arguments.template get<Positions>()))...,
            nullptr};
        std::size_t lds_bytes = dynamic_lds_bytes;
#if defined(CK_TILE_RUNTIME_CUDA)
        if constexpr (requires { Kernel::kLdsBytes; }) lds_bytes += Kernel::kLdsBytes;
        if (lds_bytes > 48 * 1024)
            if (const auto error =
                    runtime::allow_dynamic_lds(function, static_cast<int>(lds_bytes));
                error != runtime::success)
                return error;
        cudaLaunchAttribute attributes[2] = {};
        cudaLaunchConfig_t launch{grid, block, lds_bytes, stream, attributes, 0};
        if (cluster_size > 1) {
            attributes[launch.numAttrs].id = cudaLaunchAttributeClusterDimension;
            attributes[launch.numAttrs++].val.clusterDim = {static_cast<unsigned>(cluster_size), 1,
                                                            1};
        }
        if constexpr (requires { Kernel::kWaitsOnDevice; } || requires { Kernel::kWaitsItself; }) {
            attributes[launch.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
            attributes[launch.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
        }
        if (launch.numAttrs > 0) return cudaLaunchKernelExC(&launch, function, pointers);
#endif
        return runtime::launch(function, grid, block, pointers, lds_bytes, stream);
    }
};

} // namespace detail

/// A launcher for `Kernel{}(arguments...)`, compiled for blocks of at most `MaxThreads` of which
/// `MinBlocksPerCu` fit a compute unit. Give it to `launch_kernel`, or call its `enqueue(stream)`
/// for a `status`. The functor may declare `kLdsBytes` (for `get_block_lds`), `kClusterSize`,
/// `kWaitsOnDevice` or `kWaitsItself` (see `wait_for_previous_kernel`), and
/// `kTarget`, the one target for which its body is compiled.
template <index_t MaxThreads, index_t MinBlocksPerCu, class Kernel, class... Arguments>
auto make_kernel(Kernel /*kernel*/, dim3 grid, dim3 block, std::size_t dynamic_lds_bytes,
                 const Arguments&... arguments) {
    static_assert(std::is_empty_v<Kernel>,
                  "ck_tile: a kernel functor has no data members; pass them as arguments");
    return detail::kernel_launcher<MaxThreads, MinBlocksPerCu, Kernel,
                                   std::decay_t<const Arguments>...>{
        grid, block, dynamic_lds_bytes, {arguments...}};
}

/// The same for blocks of `Kernel::kBlockSize` threads, or 256. `Arch` tells apart the instances in
/// files that are compiled for different targets.
template <index_t MinBlocksPerCu = 1, class Arch = void, class Kernel, class... Arguments>
auto make_kernel(Kernel /*kernel*/, dim3 grid, dim3 block, std::size_t dynamic_lds_bytes,
                 const Arguments&... arguments) {
    using named =
        std::conditional_t<std::is_void_v<Arch>, Kernel, detail::tagged_kernel<Kernel, Arch>>;
    return make_kernel<detail::block_size_of<Kernel>(), MinBlocksPerCu>(
        named{}, grid, block, dynamic_lds_bytes, arguments...);
}

/// Runs the launchers in order. Returns the mean milliseconds of a repeat, or 0 when timing is off.
/// On the emulator, where time means nothing, it runs them once and returns 0.
template <class... Launchers>
float launch_kernel(const stream_config& config, const Launchers&... launchers) {
    const auto launch = [&] { (launchers(config), ...); };
    if (config.time_kernel_ && !runtime::is_emulated()) return mean_milliseconds(config, launch);
    launch();
    return 0;
}

/// Calls `function(constant<Target>{})`, which returns a status, for the listed target that is
/// the current device's family.
template <class Function, target... Targets>
status dispatch_target(Function&& function, target_list<Targets...> /*targets*/) {
    runtime::device_info device{};
    if (const auto error = runtime::get_device_info(&device); error != runtime::success)
        return {status_code::runtime_error, "%s", runtime::error_string(error)};
    const chip_traits* const chip = device.chip();
    if (chip == nullptr || !target_list<Targets...>::contains(chip->family))
        return {status_code::unsupported, "%s", runtime::explain_missing_code(device.arch)};
    status outcome;
    static_cast<void>(
        ((chip->family == Targets && (outcome = function(constant<Targets>{}), true)) || ...));
    return outcome;
}

/// The same among `listed_targets`.
template <class Function>
status dispatch_target(Function&& function) {
    return dispatch_target(function, listed_targets{});
}

} // namespace ck_tile
