// ck-emu --estimate, on loops whose cycles can be worked out by hand. The expected numbers are
// written from the published facts in docs/emulator.md, and not taken from the model's table.
#include "../shell.hpp"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <fstream>
#include <unistd.h>

namespace {

using nlohmann::json;

const std::string arch = [] {
    const char* const target = std::getenv("ESTIMATED_TARGET");
    return target != nullptr ? target : "gfx942";
}();
double on(double gfx942, double gfx950) { return arch == "gfx942" ? gfx942 : gfx950; }

/// The cycles of a loop's own instructions.
constexpr double loop_cycles = 28;

ShellOutcome ck_emu(const std::string& line) { return shell("'" EMULATOR "' " + line); }

void expect_output(const ShellOutcome& outcome, int status,
                   std::initializer_list<std::string> parts) {
    EXPECT_EQ(outcome.status, status) << outcome.output;
    for (const std::string& part : parts)
        EXPECT_NE(outcome.output.find(part), std::string::npos) << part << "\n" << outcome.output;
}

/// `arguments` are run_loop's. Its loops compute nothing, so the checks are off.
ShellOutcome run(const std::string& arguments, const std::string& flags) {
    return ck_emu("--arch " + arch + " --no-checks " + flags + " -- '" RUN_LOOP "' " + arguments);
}

json launches(const std::string& arguments, const std::string& flags) {
    const std::string path = testing::TempDir() + "estimate" + std::to_string(getpid()) + ".json";
    expect_output(run(arguments, flags + " --report '" + path + "'"), 0, {});
    json report = json::parse(std::ifstream(path));
    std::remove(path.c_str());
    return report.at("launches");
}

json estimate(const std::string& arguments, const std::string& flags = "") {
    return launches(arguments, "--estimate " + flags).at(0).at("estimate");
}

double cycles(const json& estimate) { return estimate.at("cycles"); }

/// One trip in the steady state: the difference between two lengths.
struct Trip {
    double cycles = 0;
    std::string cause; ///< The largest.
};

Trip trip(const std::string& kernel, int waves = 4, const std::string& flags = "",
          int workgroups = 1) {
    const json both = launches(kernel + " " + std::to_string(workgroups) + " " +
                                   std::to_string(waves) + " 100 200",
                               "--estimate " + flags);
    const json &shorter = both.at(0).at("estimate"), &longer = both.at(1).at("estimate");
    Trip result{(cycles(longer) - cycles(shorter)) / 100, ""};
    double largest = 1;
    for (const auto& [cause, share] : longer.at("stalls").at("by_cause").items()) {
        const double earlier = shorter.at("stalls").at("by_cause").at(cause);
        const double growth = share.get<double>() * cycles(longer) - earlier * cycles(shorter);
        if (growth <= largest) continue;
        largest = growth;
        result.cause = cause;
    }
    return result;
}

/// Expects cycles within 1%, and the largest cause, which is empty if the matrix units never idle.
void expect_trip(const Trip& found, double cycles, const std::string& cause) {
    EXPECT_NEAR(found.cycles, cycles, cycles / 100) << cause;
    EXPECT_EQ(found.cause, cause);
}

TEST(Issue, MatrixInstructionsRunBackToBack) { expect_trip(trip("matrix"), 16 * 32, ""); }

TEST(Issue, SixVectorInstructionsHideBehindAMatrixInstruction) {
    expect_trip(trip("matrix_and_6_vector"), 17 * 32, "");
}

TEST(Issue, VectorWorkBeyondTheWindowStalls) {
    expect_trip(trip("matrix_and_10_vector"), 16 * (on(4, 8) + 10 * 4) + 32, "vector");
    expect_trip(trip("matrix_and_4_exponentials"), 16 * on(4 + 4 * 16, 8 + 4 * 8) + 32,
                "transcendental");
}

TEST(Issue, PackedWorkNeverOverlapsAMatrixInstruction) {
    expect_trip(trip("matrix_and_packed"), 16 * (32 + on(0, 12) + 4) + 32, "packed");
}

TEST(Issue, Fp32MatrixInstructionsLeaveNoWindow) {
    expect_trip(trip("f32_matrix_and_6_vector"), 16 * (64 + 6 * 4) + loop_cycles, "vector");
}

TEST(Issue, ScalarsNopsAndBranchesTakeTheirSlots) {
    expect_trip(trip("nothing"), loop_cycles, "branch");
    expect_trip(trip("scalars"), 64 * 4 + loop_cycles, "scalar");
    expect_trip(trip("nops"), 4 * 16 * 4 + loop_cycles, "nop");
    expect_trip(trip("scalar_load"), 100 + 4 + loop_cycles, "scalar_memory");
}

TEST(Issue, ASimdWithoutAWaveIsIdle) { expect_trip(trip("matrix", 1), 16 * 32, "no_wave"); }

TEST(Arbitration, WavesOfASimdShareItsPorts) {
    expect_trip(trip("matrix", 8), 2 * 16 * 32, "");
    EXPECT_GE(trip("scalars", 8).cycles, 2 * 66 * 4);
}

TEST(Arbitration, ASecondWaveFillsTheGapsUnlessBarriersKeepBothInOnePhase) {
    const double alone = trip("phases").cycles;
    EXPECT_LT(trip("phases", 8, "--estimate-set oldest_first=0").cycles, 0.85 * 2 * alone);
    EXPECT_GT(trip("phases_in_step", 8, "--estimate-set oldest_first=0").cycles, 0.95 * 2 * alone);
}

TEST(Arbitration, PriorityBeatsAge) {
    EXPECT_GT(trip("equal_priorities", 8).cycles, 16 * 32 + 64 * 4);
    EXPECT_LT(trip("matrix_has_priority", 8).cycles, 16 * 32 + 32);
}

TEST(Arbitration, ABarrierWaitsForTheSlowestWave) {
    const Trip found = trip("one_slow_wave");
    EXPECT_NEAR(found.cycles, 16 * 32, 16);
    EXPECT_EQ(found.cause, "barrier");
}

TEST(Arbitration, AsManyWorkgroupsRunTogetherAsFit) {
    const double alone = trip("phases").cycles;
    EXPECT_LT(trip("phases", 4, "--estimate-set oldest_first=0", 2).cycles, 0.85 * 2 * alone);
    EXPECT_DOUBLE_EQ(trip("phases_with_all_lds", 4, "--estimate-set oldest_first=0", 2).cycles,
                     2 * alone);
}

TEST(Lds, FourSimdsShareItsBandwidth) {
    expect_trip(trip("lds_reads"), 64 * on(32, 16), "lds_bandwidth");
}

TEST(Lds, ATwoWayConflictDoublesTheTime) {
    expect_trip(trip("lds_reads_two_way"), 2 * 64 * on(32, 16), "bank_conflict");
}

TEST(Lds, AReadTakes50To70Cycles) {
    const Trip found = trip("lds_read_and_wait");
    EXPECT_NEAR(found.cycles - 4 - loop_cycles, 60, 10);
    EXPECT_EQ(found.cause, "lds_latency");
}

TEST(Lds, AWideWriteHoldsItsWave20Cycles) {
    EXPECT_EQ(trip("lds_writes", 1).cycles, 16 * 20 + loop_cycles);
    expect_trip(trip("lds_writes"), 2 * 16 * 20, "lds_issue");
}

TEST(Memory, ALoadThatIsAwaitedAtOnceShowsItsLatency) {
    const Trip found = trip("load_and_wait");
    EXPECT_NEAR(found.cycles - 4 - loop_cycles, 400 + 1024 / 45., 4);
    EXPECT_EQ(found.cause, "memory_latency");
}

TEST(Memory, ACountedWaitLeavesTheNewestLoadInFlight) {
    expect_trip(trip("load_ahead"), 10 * 32 + 4, "memory_issue");
}

TEST(Memory, ASimdIssuesAWideLoadEvery64Cycles) {
    expect_trip(trip("reload"), 16 * 64, "memory_issue");
}

TEST(Memory, ALaunchThatFitsInTheCacheRunsAtItsRate) {
    expect_trip(trip("stream"), 4096 / 45., "memory_bandwidth");
    expect_trip(trip("stores"), 4096 / 45., "memory_bandwidth");
    EXPECT_EQ(estimate("stream 1 4 1024").at("memory_bytes"), 0);
}

TEST(Memory, HalfALineCostsAWholeOne) {
    expect_trip(trip("stream_half_lines"), 2 * 4096 / 45., "memory_bandwidth");
}

TEST(Memory, BytesInFlightAreLimited) {
    EXPECT_NEAR(trip("stream", 4, "--estimate-set cache_latency=4000").cycles, 4000 * 4096 / 32768.,
                25);
}

TEST(Memory, ALargerLaunchFetchesEachLineOnceAtItsShareOfMemory) {
    const double bytes = 8 << 20, rate = on(10.7, 16.7);
    const json once = estimate("stream 1 4 2048");
    EXPECT_EQ(once.at("memory_bytes"), bytes);
    EXPECT_NEAR(cycles(once), bytes / rate, bytes / rate / 100);
    const json twice = estimate("stream 2 4 2048");
    EXPECT_EQ(twice.at("memory_bytes"), bytes);
    EXPECT_NEAR(cycles(twice), cycles(once), cycles(once) / 100);
}

TEST(Memory, AtomicsHaveARateOfTheirOwn) {
    const double rate = on(3, 3.1);
    expect_trip(trip("atomics"), 1024 / rate, "atomic");
    expect_trip(trip("scattered_atomics"), 16 * 1024 / rate, "atomic");
    expect_trip(trip("scattered_atomics", 4, "--estimate-set atomic_whole_requests=0"), 1024 / rate,
                "atomic");
}

TEST(Report, SharesAddUpToOne) {
    const json launch = launches("phases_in_step 3 8 20", "--estimate").at(0);
    const json& found = launch.at("estimate");
    double total = found.at("matrix_busy");
    EXPECT_DOUBLE_EQ(total, launch.at("matrix_cycles").get<double>() / 4 / cycles(found));
    for (const double share : found.at("stalls").at("by_cause")) total += share;
    EXPECT_NEAR(total, 1, 1e-12);
    EXPECT_EQ(found.at("sampled"), 1);
}

TEST(Report, AStallNamesItsInstructionAndSourceLine) {
    const json stalls = estimate("load_and_wait 1 4 100").at("stalls");
    for (const char* list : {"by_instruction", "by_line"}) {
        const json& worst = stalls.at(list).at(0);
        EXPECT_EQ(worst.at("instruction"), "s_waitcnt vmcnt(0)");
        EXPECT_EQ(worst.at("cause"), "memory_latency");
        EXPECT_GT(worst.at("share"), 0.85);

        const std::string place = worst.at("source_line");
        std::ifstream source(place.substr(0, place.rfind(':')));
        std::string line;
        for (int n = std::stoi(place.substr(place.rfind(':') + 1)); n > 0; --n)
            std::getline(source, line);
        EXPECT_NE(line.find("load_and_wait"), std::string::npos) << place;
    }
}

TEST(Report, TheSummaryCallsItAnEstimate) {
    for (const char* flags : {"--estimate --summary", "--estimate"})
        expect_output(
            run("load_and_wait 1 4 100", flags), 0,
            {"estimate ", " cycles on one compute unit", "% memory_latency", "kernels.hip:"});
}

TEST(Report, WithoutTheFlagThereIsNone) {
    EXPECT_FALSE(launches("matrix 1 4 1", "").at(0).contains("estimate"));
    EXPECT_EQ(run("matrix 1 4 1", "--summary").output.find("  estimate "), std::string::npos);
}

TEST(Report, ALaunchThatStopsHasNone) {
    const ShellOutcome outcome =
        run("matrix 1 4 1000", "--estimate --summary --instruction-limit 100");
    expect_output(outcome, outcome.status, {"deadlock", "summary of matrix"});
    EXPECT_EQ(outcome.output.find("  estimate "), std::string::npos);
}

TEST(Sample, ALongLaunchIsScaledUpAndNoOrderChangesIt) {
    const std::string arguments = "uneven 120 4 25";
    const json found = estimate(arguments, "--threads 1");
    EXPECT_LT(found.at("sampled"), 0.7);
    const double scalar_cycles = 120 * 2 * 25 * 264 * 4;
    EXPECT_NEAR(cycles(found), scalar_cycles, scalar_cycles / 50);
    EXPECT_EQ(estimate(arguments, "--threads 3 --workgroup-order seeded"), found);
    EXPECT_EQ(
        estimate(arguments,
                 "--threads 2 --workgroup-order reverse --wave-order reverse --compute-units 1"),
        found);
}

TEST(Sample, ALongWaveIsCutAndScaledUp) {
    const json found = estimate("scalars 1 1 30000");
    EXPECT_LT(found.at("sampled"), 0.5);
    EXPECT_NEAR(cycles(found) / 30000, 64 * 4 + loop_cycles, 1);
}

TEST(Parameters, CanBeSetToANumberOrToAnEndOfTheirRange) {
    EXPECT_EQ(trip("nothing", 4, "--estimate-set branch_cycles=100").cycles, 12 + 100);
    EXPECT_EQ(trip("multiplies", 4,
                   "--estimate-set branch_cycles=low --estimate-set multiply_cycles=high")
                  .cycles,
              64 * 16 + 12 + 8);
}

TEST(Parameters, TheSweepGivesWhatSettingEachWould) {
    const std::string arguments = "load_and_wait 1 4 20";
    const json sweep = estimate(arguments, "--estimate-sweep").at("sweep");
    EXPECT_LT(sweep.at("cache_latency").at("low"), sweep.at("cache_latency").at("high"));
    EXPECT_FALSE(sweep.contains("lds_rate"));
    for (const std::string end : {"low", "high"})
        EXPECT_EQ(sweep.at("cache_latency").at(end),
                  estimate(arguments, "--estimate-set cache_latency=" + end).at("cycles"));
}

TEST(Flags, OtherTargetsAreRefusedByName) {
    for (const std::string other : {"gfx90a", "gfx1030", "gfx1100", "gfx1201"})
        expect_output(ck_emu("--estimate --arch " + other + " -- true"), 2, {"not for " + other});
}

TEST(Flags, BadOnesNameTheRule) {
    const auto expect_refused = [](const std::string& flags, const std::string& message) {
        expect_output(run("", flags), 2, {message});
    };
    expect_refused("--estimate-sweep", "--estimate-sweep needs --estimate");
    expect_refused("--estimate-set lds_rate=1", "--estimate-set needs --estimate");
    expect_refused("--estimate --estimate-set clock=2", "NAME is one of matrix_blocks_vector, ");
    expect_refused("--estimate --estimate-set lds_rate", "NAME=VALUE");
    for (const std::string value : {"0", "-1", "nan", "inf", "3x", ""})
        expect_refused("--estimate --estimate-set lds_rate=" + value, "a number from 0.01");
    expect_refused("--estimate --estimate-set oldest_first=0.5", "0 or 1");
}

} // namespace
