// Tests, one at a time, the facts about AMD hardware that the library and the emulator both assume.
// They could be wrong together, and only a GPU can show that.
#include "ck_tile/host.hpp"
#include "common/program.hpp"
#include "probes/arithmetic_probes.hpp"
#include "probes/memory_probes.hpp"

#include <numeric>
#include <vector>

namespace probes {
namespace {

template <target Target, class Probe>
struct ProbeKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = get_warp_size<Target>(), kLdsBytes = lds_bytes;

    CK_TILE_DEVICE void operator()(std::uint32_t* memory, Outcome* outcomes) const {
        Outcome outcome;
        Probe::run(memory, get_block_lds<kLdsBytes>(), outcome);
        outcomes[get_lane_id()] = outcome;
    }
};

/// Every block adds 1 to each lane's float, through a buffer.
template <target Target>
struct AddKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = get_warp_size<Target>();

    CK_TILE_DEVICE void operator()(float* sums) const {
        using row = detail::distribution_of<detail::plan_copy(1, kBlockSize, 1, 1, kBlockSize, 1)>;
        auto ones = make_static_distributed_tensor<float>(row{});
        set_tile(ones, 1.0F);
        update_tile<memory_operation_enum::atomic_add>(
            make_tile_window(make_matrix_view(sums, 1, kBlockSize, kBlockSize), {0, 0}, row{}),
            ones);
    }
};

/// The assumption is printed first, since a wrong one may end the program with a fault.
void announce(const char* assumption) {
    std::printf("%s: ", assumption);
    std::fflush(stdout);
}

bool report(const std::vector<Outcome>& lanes) {
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
        const Outcome& outcome = lanes[lane];
        if (outcome.failures == 0 && outcome.comparisons > 0) continue;
        std::printf("FAILS: lane %zu found %.9g, not %.9g\n", lane, outcome.found, outcome.assumed);
        return false;
    }
    std::printf("holds\n");
    return true;
}

template <target Target, template <target> class Probe>
bool holds() {
    if constexpr (Probe<Target>::applies) {
        using Kernel = ProbeKernel<Target, Probe<Target>>;
        announce(Probe<Target>::assumption);
        std::vector<std::uint32_t> words(memory_words);
        std::iota(words.begin(), words.end(), 1);
        std::vector<Outcome> lanes(Kernel::kBlockSize);
        const DeviceMem memory(words), outcomes(lanes);
        launch_kernel({}, make_kernel(Kernel{}, 1, Kernel::kBlockSize, 0,
                                      memory.GetDeviceBuffer<std::uint32_t>(),
                                      outcomes.GetDeviceBuffer<Outcome>()));
        outcomes.FromDevice(lanes.data());
        return report(lanes);
    }
    return true;
}

template <target Target>
bool atomics_hold() {
    using Kernel = AddKernel<Target>;
    constexpr index_t blocks = 4096;
    announce("atomic additions from all compute units count");
    std::vector<float> sums(Kernel::kBlockSize);
    const DeviceMem memory(sums);
    launch_kernel(
        {}, make_kernel(Kernel{}, blocks, Kernel::kBlockSize, 0, memory.GetDeviceBuffer<float>()));
    memory.FromDevice(sums.data());
    std::vector<Outcome> lanes;
    lanes.reserve(sums.size());
    for (const float sum : sums) lanes.push_back({1, sum == blocks ? 0 : 1, sum, blocks});
    return report(lanes);
}

template <target Target, template <target> class... Probes>
bool all_hold() {
    bool all = true;
    ((all &= holds<Target, Probes>()), ...);
    return atomics_hold<Target>() && all;
}

int run(const ArgParser& /*flags*/) {
    std::printf("Probing %s%s\n", runtime::current_device().arch,
                runtime::is_emulated() ? " (emulated)" : "");
    bool all = false;
    const status outcome = dispatch_target([&]<target Target>(constant<Target>) {
        all = all_hold<Target, WideBuffer, BufferRange, DirectLoads, LaneExchange, TransposingReads,
                       LaneLayouts, Subnormals, SumsOfIntegers, Fp8Format>();
        return status{};
    });
    if (!outcome.ok()) throw std::runtime_error(outcome.message());
    std::printf("valid:%c\n", all ? 'y' : 'n');
    return all ? 0 : example::other_failure;
}

} // namespace
} // namespace probes

int main(int argc, char** argv) { return example::run({}, argc, argv, probes::run); }
