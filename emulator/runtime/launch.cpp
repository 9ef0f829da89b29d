#include "runtime/launch.hpp"

#include "runtime/report.hpp"

#include <algorithm>
#include <atomic>

namespace ck_emu {
namespace {

using Triple = std::array<std::uint32_t, 3>;
/// Where device malloc is told that its heap is. Nothing is there, and an access is explained.
constexpr Range absent_heap = {0xdea'd000'0000, 0xdea'd100'0000};

void check_limits(const Device& device, const Kernel& kernel, const Launch& launch,
                  const LaunchRequest& request) {
    const auto check = [&](std::uint64_t value, std::uint64_t least, std::uint64_t most,
                           const std::string& what, hipError_t code) {
        if (value < least || value > most)
            throw Error{code, "the launch of " + kernel.readable_name + " is refused: " + what +
                                  " is " + std::to_string(value) + ", and must be from " +
                                  std::to_string(least) + " to " + std::to_string(most)};
    };
    for (std::size_t i = 0; i < 3; ++i) {
        const std::string axis(1, "xyz"[i]);
        check(launch.block[i], 1, max_block_size, "blockDim." + axis, request.bad_shape);
        check(launch.grid[i], 1, max_grid_size[i], "gridDim." + axis, request.bad_shape);
        check(std::uint64_t{launch.grid[i]} * launch.block[i], 1, 0xffffffff,
              "gridDim * blockDim in " + axis, hipErrorInvalidConfiguration);
    }
    const unsigned threads = launch.block[0] * launch.block[1] * launch.block[2];
    check(threads, 1, max_block_size, "the block size", request.bad_shape);
    check(threads, 1, kernel.max_block_size, "the block size under its launch bounds",
          hipErrorLaunchFailure);
    check(request.dynamic_lds_bytes, 0, lds_capacity(device.arch) - kernel.lds_bytes,
          "the dynamic LDS size", hipErrorInvalidValue);
}

Bytes packed_arguments(void** extra) {
    const char* buffer = nullptr;
    const std::size_t* size = nullptr;
    for (; extra[0] != HIP_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER) {
            buffer = static_cast<const char*>(extra[1]);
        } else {
            require(extra[0] == HIP_LAUNCH_PARAM_BUFFER_SIZE);
            size = static_cast<const std::size_t*>(extra[1]);
        }
    }
    require(buffer != nullptr);
    return {buffer, pointee(size)};
}

/// Hidden arguments that are not named here (offsets, remainders, queues) are zero.
std::uint64_t hidden_argument(Device& device, const Launch& launch, const std::string& kind) {
    const unsigned axis = kind.back() - 'x';
    if (kind.starts_with("hidden_block_count_") && axis < 3) return launch.grid[axis];
    if (kind.starts_with("hidden_group_size_") && axis < 3) return launch.block[axis];
    if (kind == "hidden_grid_dims") {
        const auto spans = [&](int i) { return launch.grid[i] * launch.block[i] > 1; };
        return spans(2) ? 3 : spans(1) ? 2 : 1;
    }
    if (kind == "hidden_dynamic_lds_size") return launch.dynamic_lds_bytes;
    if (kind == "hidden_hostcall_buffer") return device.hostcall.buffer(device.memory);
    if (kind == "hidden_heap_v1") return absent_heap.begin;
    if (kind == "hidden_printf_buffer")
        unsupported("buffered printf in " + launch.kernel + "; build with -mprintf-kind=hostcall");
    return 0;
}

std::string kernarg_segment(Device& device, const Kernel& kernel, const Launch& launch,
                            const LaunchRequest& request) {
    require(request.parameters == nullptr || request.extra == nullptr);
    std::string segment(kernel.kernarg_bytes, '\0');
    const Bytes packed = request.extra != nullptr ? packed_arguments(request.extra) : Bytes{};
    packed.copy(segment.data(), kernel.kernarg_bytes);
    void** parameter = request.parameters;
    for (const KernelArgument& argument : kernel.arguments) {
        char* const slot = &segment[argument.offset];
        if (argument.hidden()) {
            const std::uint64_t value = hidden_argument(device, launch, argument.kind);
            std::memcpy(slot, &value, std::min<std::size_t>(argument.size, sizeof value));
        } else if (parameter != nullptr && *parameter != nullptr) {
            std::memcpy(slot, *parameter++, argument.size);
        } else if (argument.offset + argument.size > packed.size()) {
            throw Error{hipErrorInvalidValue, "the launch of " + launch.kernel +
                                                  " is refused: the argument at byte " +
                                                  std::to_string(argument.offset) + " is missing"};
        }
    }
    return segment;
}

/// The launching thread holds the device's lock, so the table of blocks stands still.
class LaunchHost final : public Host {
public:
    LaunchHost(Device& device, const Module& module) : device_(device), module_(module) {}

    std::optional<Range> find_allocation(std::uint64_t address) override {
        if (const Memory::Block* block = device_.memory.find(address)) return block->range;
        if (address >= absent_heap.begin && address < absent_heap.end) wanted_heap = true;
        return std::nullopt;
    }
    std::string source_line(std::uint64_t pc) override {
        return module_.object.source_lines({&pc, 1}).front();
    }
    void service_hostcalls() override { device_.hostcall.serve(); }
    std::uint64_t hostcall_buffer() override { return device_.hostcall.address(); }
    std::unique_ptr<Listener> listen(std::uint64_t workgroup) override {
        return estimator ? estimator->listen(workgroup) : nullptr;
    }

    std::optional<estimate::Estimator> estimator;
    std::atomic<bool> wanted_heap = false;

private:
    Device& device_;
    const Module& module_;
};

/// Renames the finding that stopped a launch which touched `absent_heap`.
void blame_device_malloc(Result& result) {
    if (result.status != Result::Status::out_of_bounds) return;
    result.status = Result::Status::unsupported;
    Finding& finding =
        *std::find_if(result.findings.rbegin(), result.findings.rend(), [](const Finding& found) {
            return found.kind == FindingKind::out_of_bounds;
        });
    finding.kind = FindingKind::unsupported;
    finding.message = "malloc or new in device code";
}

void throw_if_stopped(const Launch& launch, const Result& result) {
    if (result.status == Result::Status::completed) return;
    if (result.status == Result::Status::trapped)
        report_failure(launch.kernel + " was ended by a trap or an assertion");
    require(result.status != Result::Status::out_of_bounds, hipErrorIllegalAddress);
    require(result.status != Result::Status::deadlock, hipErrorLaunchTimeOut);
    throw Error{hipErrorLaunchFailure};
}

} // namespace

Work prepare_launch(Device& device, const LaunchRequest& request) {
    const Function& function = device.functions[request.function];
    const Kernel& kernel = *function.kernel;
    Launch launch{.program = &function.module->program,
                  .kernel = kernel.readable_name,
                  .descriptor = kernel.descriptor,
                  .grid = Triple{request.grid.x, request.grid.y, request.grid.z},
                  .block = Triple{request.block.x, request.block.y, request.block.z},
                  .dynamic_lds_bytes = static_cast<std::uint32_t>(request.dynamic_lds_bytes),
                  .dynamic_stack_bytes = static_cast<std::uint32_t>(device.stack_bytes)};
    check_limits(device, kernel, launch, request);
    launch.arguments = kernarg_segment(device, kernel, launch, request);

    return [&device, &kernel, module = function.module->shared_from_this(),
            launch = std::move(launch)](const Settings& settings) {
        LaunchHost host(device, *module);
        if (settings.estimate.wanted)
            host.estimator.emplace(
                device.arch, launch,
                resident_blocks(device, kernel, launch.block[0] * launch.block[1] * launch.block[2],
                                launch.dynamic_lds_bytes));
        Result result = run(launch, settings.engine, host);
        if (host.wanted_heap) blame_device_malloc(result);
        std::optional<estimate::Estimate> estimate;
        if (host.estimator && result.status == Result::Status::completed)
            estimate = host.estimator->finish(result.counters, settings.estimate, [&](auto pcs) {
                return module->object.source_lines(pcs);
            });
        report_launch(launch, kernel, result, estimate, settings);
        if (!result.all_reads_checked)
            report_note(launch.kernel + " made too many irregular reads of memory that it also "
                                        "writes; not all were checked for global races");
        throw_if_stopped(launch, result);
    };
}

int resident_blocks(const Device& device, const Kernel& kernel, unsigned block_size,
                    std::size_t dynamic_lds_bytes) {
    if (block_size > kernel.max_block_size ||
        dynamic_lds_bytes > lds_capacity(device.arch) - kernel.lds_bytes)
        return 0;
    return device.chip.compute_unit().resident_workgroups(
        divide_up(block_size, wave_size(device.arch)), kernel.registers,
        kernel.lds_bytes + dynamic_lds_bytes);
}

} // namespace ck_emu
