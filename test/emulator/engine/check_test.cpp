// The checks, the orders and the counters, as a user of the ck-emu command sees them.
#include "../shell.hpp"
#include "device.hpp"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <regex.h>
#include <sstream>
#include <unistd.h>

namespace {

struct Outcome : ShellOutcome {
    std::vector<int> data;

    bool matches(const std::string& pattern) const {
        regex_t compiled;
        EXPECT_EQ(regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB), 0);
        const bool found = regexec(&compiled, output.c_str(), 0, nullptr, 0) == 0;
        regfree(&compiled);
        return found;
    }
    /// What a kernel appended to its log.
    std::vector<int> log() const { return {data.begin() + 1, data.begin() + 1 + data.at(0)}; }
};

Outcome run(const std::string& kernel, int argument, const std::string& flags = "",
            int workgroups = 1) {
    const std::string command = "'" EMULATOR "' --arch " + arch() + " " + flags +
                                " -- '" RUN_KERNEL "' " + kernel + " " + std::to_string(argument) +
                                " " + std::to_string(workgroups);
    Outcome outcome{shell(command), {}};
    if (const std::size_t at = outcome.output.find("data:"); at != std::string::npos) {
        std::istringstream numbers(outcome.output.substr(at + 5));
        for (int value = 0; numbers >> value;) outcome.data.push_back(value);
    }
    return outcome;
}

struct Fault {
    const char* kernel;
    const char* kind;
    const char* message; ///< A regular expression.
    const char* targets = "gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1201";
};
constexpr const char* cdna = "gfx90a gfx942 gfx950";
constexpr const char* loads_to_lds = "gfx90a gfx942 gfx950 gfx1030";

constexpr Fault faults[] = {
    {"load_not_awaited", "missing-wait", "v[0-9]+ is read before a wait covers `global_load"},
    {"wait_count_too_high", "missing-wait", "v[0-9]+ is read"},
    {"load_overwritten", "missing-wait", "v[0-9]+ is overwritten"},
    {"wrong_counter", "missing-wait", "v[0-9]+ is read before a wait covers `ds_"},
    {"scalar_load_counted", "missing-wait", "s[0-9]+ is read before a wait covers `s_load"},
    {"lds_write_not_awaited", "missing-wait",
     "LDS byte .* did not wait before the barrier for `ds_"},
    {"load_to_lds_not_awaited", "missing-wait", "LDS byte 0 is read before a wait", loads_to_lds},
    {"load_to_lds_awaited_after_barrier", "missing-wait",
     "LDS byte .* did not wait before the barrier", loads_to_lds},
    {"load_to_lds_over_live_data", "lds-race", "LDS byte .* no barrier", loads_to_lds},
    {"waves_load_to_one_place", "lds-race", "LDS byte 0 is written here and written", loads_to_lds},
    {"shared_load_read_early", "missing-wait", "LDS byte 0 is read before a wait", loads_to_lds},
    {"shared_load_over_write", "lds-race", "LDS byte 0 is written here and written", loads_to_lds},
    {"read_after_write", "lds-race", "LDS byte .* no barrier"},
    {"write_after_read", "lds-race", "LDS byte .* no barrier"},
    {"write_after_write", "lds-race", "LDS byte 0 is written here and written by wave"},
    {"read_among_atomics", "lds-race", "LDS byte 0 "},
    {"ping_pong", "lds-race", "LDS byte .* no barrier"},
    {"global_store_past_end", "out-of-bounds",
     "lane (31|63) .* offset 16384 of an allocation of 16384 bytes"},
    {"global_load_before_start", "out-of-bounds", "lane 0 .* offset -4 of an allocation"},
    {"scalar_load_past_end", "out-of-bounds", "the wave accesses 4 bytes"},
    {"buffer_longer_than_allocation", "out-of-bounds", "lane 6 accesses 4 bytes"},
    {"lds_past_end", "out-of-bounds", "lane .* LDS address 1024, but the workgroup has 1024 bytes"},
    {"scratch_past_end", "out-of-bounds", "lane .* scratch offset"},
    {"mfma_result_read", "hazard", "v17 is the result of `v_mfma", cdna},
    {"mfma_result_stored", "hazard", "v17 is the result of `v_mfma", cdna},
    {"mfma_accumulator_overlaps", "hazard", "v18 is the result of `v_mfma", cdna},
    {"mfma_accumulator_overwritten", "hazard", "v41 is still being read .* 6, needed: 7", cdna},
    {"valu_result_to_mfma", "hazard", "v8 is the result of .* 1, needed: 2", cdna},
    {"valu_result_to_dpp", "hazard", "v8 is the result of .* 1, needed: 2", cdna},
    {"valu_result_to_lane_swap", "hazard", "v8 is the result of .* 1, needed: 2", "gfx950"},
    {"lane_swap_result_to_lane_swap", "hazard", "v9 is the result of .* 1, needed: 2", "gfx950"},
    {"mfma_result_read_after_packed", "hazard", "v17 is the result of .* 11, needed: 12", "gfx950"},
    {"valu_sgpr_to_memory", "hazard", "s20 is the result of .* 4, needed: 5", cdna},
    {"m0_to_lds_load", "hazard", "m0 is the result of .* 0, needed: 1", "gfx90a"},
    {"mfma_result_read_after_stall", "hazard",
     "v17 is the result of `v_mfma.* 1[01], needed: 1[12]", cdna},
    {"store_data_overwritten", "hazard", "v9 is still being read by `global_store", cdna},
    {"transcendental_result_read", "hazard", "v8 is the result of `v_exp", "gfx942 gfx950"},
    {"partial_result_read", "hazard", "v8 is the result of `v_mov_b32_sdwa", "gfx942 gfx950"},
    {"hazard_across_branch", "hazard", "v8 is the result of .* 1, needed: 2", cdna},
    {"transpose_with_idle_lanes", "hazard", "a transposing load needs all lanes", "gfx950"},
    {"wmma_halves_differ", "hazard", "lanes 16-31 must hold the same A", "gfx1100"},
    {"wmma_result_to_wmma", "hazard", "v16 is the result of `v_wmma", "gfx1100"},
    {"validity_in_scalar_offset", "unportable", "lane 8 .* scalar offset", cdna},
    {"word_straddles_end", "unportable", "lane 7 .* straddles"},
    {"flag_never_set", "deadlock", ".* 100000 instructions"},
    {"endless_loop", "deadlock", "the wave has not ended after 100000 instructions"},
    {"graphics_instruction", "unsupported", ".* v_cubeid_f32"}};

const char* const limit = "--instruction-limit 100000 ";

TEST(Checks, EachPlantedFaultIsReportedWithItsPlace) {
    for (const Fault& fault : faults) {
        if (!runs_on(fault.targets)) continue;
        const Outcome outcome = run(fault.kernel, 1, limit);
        SCOPED_TRACE(std::string(fault.kernel) + "\n" + outcome.output);
        EXPECT_NE(outcome.status, 0);
        EXPECT_TRUE(outcome.matches(std::string("^ck-emu: ") + fault.kind + ": " + fault.message));
#ifdef KERNELS_BY_CLANG_23 // It gives no line to some instructions of a loop that is cut short.
        if (std::string(fault.kind) == "deadlock") continue;
#endif
        EXPECT_TRUE(outcome.matches(std::string("kernel ") + fault.kernel +
                                    ", workgroup \\(0, 0, 0\\), wave [0-3]\n  instruction "
                                    "[a-z][^\n]+\n  at [^\n]+:[0-9]+"));
    }
}

TEST(Checks, EachMendedTwinIsClean) {
    for (const Fault& fault : faults) {
        if (!runs_on(fault.targets)) continue;
        const Outcome outcome = run(fault.kernel, 0, limit);
        EXPECT_EQ(outcome.status, 0) << fault.kernel << "\n" << outcome.output;
    }
}

TEST(Checks, M0NeedsNoWaitStateAfterGfx90a) {
    if (!runs_on("gfx942 gfx950")) GTEST_SKIP() << "only gfx942 and gfx950 are known to need none";
    EXPECT_EQ(run("m0_to_lds_load", 1).status, 0);
}

TEST(Checks, WavesMayLoadTheSameBytesInAnyOrder) {
    if (!runs_on(loads_to_lds)) GTEST_SKIP() << "the target has no loads to LDS";
    for (const char* flags :
         {"--wave-order lockstep", "--wave-order seeded --async-landing issue"}) {
        const Outcome shared = run("waves_load_to_one_place", 0, flags);
        EXPECT_EQ(shared.status, 0) << shared.output;
        EXPECT_EQ(shared.data.at(5), 2 * 1029);
        EXPECT_TRUE(run("waves_load_to_one_place", 1, flags).matches("lds-race"));
    }
}

TEST(AllPaths, AHazardIsFoundWhereNoWaveGoes) {
    if (!is_cdna()) GTEST_SKIP() << "the planted hazards are gfx9's";
    for (const std::string kernel :
         {"short_arm", "short_arm_after_far_jump", "short_arm_in_function"}) {
        EXPECT_EQ(run(kernel, 0).status, 0) << kernel;
        const Outcome walked = run(kernel, 0, "--all-paths");
        EXPECT_EQ(walked.status, 3) << kernel;
        EXPECT_TRUE(walked.matches("^ck-emu: hazard: v17 is the result of `v_mfma.* no wave took"))
            << walked.output;
    }
    EXPECT_EQ(run("long_arms", 0, "--all-paths").status, 0);
    EXPECT_EQ(run("short_arm", 0, "--all-paths --no-check hazard").status, 0);
}

TEST(AllPaths, AWmmaHazardIsFoundWhereNoWaveGoes) {
    if (!runs_on("gfx1100")) GTEST_SKIP() << "the planted hazard is gfx11's";
    EXPECT_TRUE(
        run("wmma_result_to_wmma", 0, "--all-paths").matches("hazard: v16 .* no wave took"));
}

constexpr Fault races[] = {
    {"neighbour_read", "global-race",
     "byte [0-9]+ of an allocation of 16384 bytes is .* no release and acquire"},
    {"neighbour_read_by_scalar_load", "global-race", ".*s_load"},
    {"loop_reads_too_far", "global-race",
     "byte 4000 .* is read here and written by workgroup \\(0, 0, 0\\) .* workgroup \\(3, 0, 0\\)"},
    {"same_byte_written", "global-race", "byte 0 .* is written here and written by"},
    {"scattered_words_overlap", "global-race", "byte 8 .* is written here and written by"},
    {"scattered_byte_in_run", "global-race", "byte 4383 .* is written here and written by"},
    {"partial_store_overlaps", "global-race", "byte 8 .* is written here and written by"},
    {"sum_read_among_atomics", "global-race", "byte 0 .* updated"},
    {"read_before_own_atomic", "global-race", "byte 0 .* read"},
    {"plain_update", "global-race", "byte 0 "},
    {"atomic_of_workgroup_scope", "global-race", ".* scope is narrower than the device", "gfx1201"},
    {"turns_without_first_barrier", "global-race", ".* a release is missing"},
    {"turns_without_release", "global-race", ".* a release is missing"},
    {"turns_without_write_back", "global-race", ".* a release is missing", "gfx942 gfx950"},
    {"turns_without_acquire", "global-race", ".* an acquire is missing"},
    {"turns_without_outer_acquire", "global-race", ".* an acquire is missing"},
    {"turns_without_last_barrier", "global-race", ".* no release and acquire"},
    {"write_after_release", "global-race", ".* a release is missing"},
    {"place_freed_before_read", "global-race", ".* is written here and read by"},
    {"last_workgroup_sums", "global-race", ".* is read here and written by"},
    {"read_outside_lock", "global-race", "byte 4 "}};

TEST(GlobalRaces, EachPlantedRaceIsReportedAndItsTwinIsClean) {
    for (const Fault& race : races) {
        if (!runs_on(race.targets)) continue;
        SCOPED_TRACE(race.kernel);
        const Outcome planted = run(race.kernel, 1, "--threads 1", 4);
        EXPECT_EQ(planted.status, 3);
        EXPECT_TRUE(planted.matches(std::string("^ck-emu: global-race: ") + race.message))
            << planted.output;
        const Outcome mended = run(race.kernel, 0, "--threads 2 --workgroup-order reverse", 4);
        EXPECT_EQ(mended.status, 0) << mended.output;
    }
}

TEST(GlobalRaces, FindingsDoNotDependOnThreadsOrOrder) {
    const auto findings = [](const char* kernel, const char* flags) {
        const std::string output = run(kernel, 1, flags, 4).output;
        return output.substr(0, output.find("data:"));
    };
    for (const char* kernel : {"neighbour_read", "loop_reads_too_far", "turns_without_acquire"}) {
        const std::string first = findings(kernel, "--threads 1");
        EXPECT_NE(first, "");
        for (const char* flags : {"--threads 1 --workgroup-order reverse",
                                  "--threads 4 --workgroup-order seeded --wave-order reverse"})
            EXPECT_EQ(findings(kernel, flags), first) << flags;
    }
}

TEST(GlobalRaces, TheCheckCanBeTurnedOff) {
    EXPECT_EQ(run("neighbour_read", 1, "--no-check global-race", 4).status, 0);
}

TEST(Checks, InvalidCodeStopsTheLaunchOnlyIfReached) {
    EXPECT_EQ(run("invalid_operand", 0).status, 0);
    if (!runs_on("gfx90a gfx942")) return;
    EXPECT_TRUE(run("invalid_operand", 1)
                    .matches("^ck-emu: unsupported: .* 0xe050a733, which is no instruction"));
}

TEST(Checks, TheErrorIsThatOfTheFindingWhichStoppedTheLaunch) {
    const Outcome outcome = run("lds_past_end_then_endless_loop", 1, limit);
    EXPECT_TRUE(outcome.matches("out-of-bounds: .*deadlock: .*failed: hipErrorLaunchTimeOut"))
        << outcome.output;
}

TEST(Checks, DeviceMallocIsUnsupportedByName) {
    EXPECT_EQ(run("device_malloc", 0).status, 0);
    EXPECT_TRUE(
        run("device_malloc", 1)
            .matches("^ck-emu: unsupported: malloc or new .*failed: hipErrorLaunchFailure"));
}

TEST(Checks, RacesDoNotDependOnTheOrderOrTheLanding) {
    for (const char* flags : {"--wave-order reverse", "--wave-order seeded --seed 5",
                              "--wave-ahead 2 --wave-behind 0", "--async-landing issue"}) {
        SCOPED_TRACE(flags);
        EXPECT_TRUE(run("ping_pong", 1, flags).matches("lds-race"));
        const Outcome mended = run("ping_pong", 0, flags);
        EXPECT_EQ(mended.status, 0) << mended.output;
        EXPECT_EQ(mended.data.at(0), 28);
    }
}

TEST(Checks, EachCanBeTurnedOffAlone) {
    for (const auto& [kernel, kind] : {std::pair{"load_not_awaited", "missing-wait"},
                                       {"read_after_write", "lds-race"},
                                       {"lds_past_end", "out-of-bounds"},
                                       {"word_straddles_end", "unportable"}}) {
        EXPECT_EQ(run(kernel, 1, std::string("--no-check ") + kind).status, 0) << kernel;
        EXPECT_NE(run(kernel, 1, "--no-check hazard").status, 0) << kernel;
    }
    EXPECT_EQ(run("mfma_result_read", 1, "--no-check hazard").status, 0);
}

TEST(Checks, RdnaCountsTheScalarOffsetBeyondDispute) {
    const Outcome outcome = run("validity_in_scalar_offset", 1);
    EXPECT_EQ(outcome.status != 0, is_cdna());
    EXPECT_EQ(outcome.data.at(7), 15);
    EXPECT_EQ(outcome.data.at(8), 0);
}

TEST(Landing, ALoadLandsAtItsWaitUnlessAskedToAtItsIssue) {
    for (const char* kernel : {"load_not_awaited", "load_to_lds_not_awaited"}) {
        SCOPED_TRACE(kernel);
        EXPECT_EQ(run(kernel, 0).data.at(0), 100);
        EXPECT_EQ(run(kernel, 1, "--no-checks").data.at(0), -1);
        EXPECT_EQ(run(kernel, 1, "--no-checks --async-landing issue").data.at(0), 100);
        EXPECT_TRUE(run(kernel, 1, "--async-landing issue").matches("missing-wait"));
        if (!runs_on(loads_to_lds)) break;
    }
}

using Log = std::vector<int>;

TEST(Order, OfWaves) {
    EXPECT_EQ(run("log_waves", 0).log(), (Log{0, 1, 2, 3, 0, 1, 2, 3}));
    EXPECT_EQ(run("log_waves", 0, "--wave-order reverse").log(), (Log{3, 2, 1, 0, 3, 2, 1, 0}));
    const Log seeded = run("log_waves", 0, "--wave-order seeded --seed 1").log();
    EXPECT_EQ(run("log_waves", 0, "--wave-order seeded --seed 1").log(), seeded);
    EXPECT_NE(run("log_waves", 0, "--wave-order seeded --seed 2").log(), seeded);
    EXPECT_TRUE(std::is_permutation(seeded.begin(), seeded.begin() + 4, Log{0, 1, 2, 3}.begin()));
}

TEST(Order, WavesInLockstepAdvanceTogether) {
    EXPECT_EQ(run("log_steps", 0).log(), (Log{0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3}));
    EXPECT_EQ(run("log_steps", 0, "--wave-order lockstep").log(),
              (Log{0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3}));
    EXPECT_EQ(run("log_steps", 0, "--workgroup-order lockstep").status, 2);
}

TEST(Order, OneWaveRunsAsFarAheadOrBehindAsBarriersAllow) {
    const Log log =
        run("log_waves", 30000, "--wave-order seeded --wave-ahead 2 --wave-behind 1").log();
    ASSERT_EQ(log.size(), 8U);
    EXPECT_EQ((Log{log[0], log[3], log[4], log[7]}), (Log{2, 1, 2, 1}));
}

TEST(Order, TheChosenWaveIsTakenModuloTheWaveCount) {
    EXPECT_EQ(run("log_waves", 0, "--wave-ahead 6").log(), (Log{2, 0, 1, 3, 2, 0, 1, 3}));
}

TEST(Order, OfWorkgroups) {
    const auto log = [](const std::string& flags) {
        return run("log_workgroups", 0, "--threads 1 " + flags, 21).log();
    };
    Log forward(21);
    std::iota(forward.begin(), forward.end(), 0);
    EXPECT_EQ(log(""), forward);
    EXPECT_EQ(log("--workgroup-order reverse"), Log(forward.rbegin(), forward.rend()));
    const Log seeded = log("--workgroup-order seeded --seed 1");
    EXPECT_TRUE(std::ranges::is_permutation(seeded, forward));
    EXPECT_EQ(log("--workgroup-order seeded --seed 1"), seeded);
    EXPECT_NE(log("--workgroup-order seeded --seed 2"), seeded);
}

TEST(Order, WorkgroupsCanWaitForEachOther) {
    for (const char* flags : {"--threads 3", "--threads 1 --workgroup-order reverse",
                              "--threads 2 --workgroup-order seeded --wave-ahead 0",
                              "--threads 1 --workgroup-order reverse --wave-order lockstep"})
        for (const int sleeps : {0, 1})
            EXPECT_EQ(run("take_turns", sleeps, flags, 12).data.at(0), 12) << flags;
}

TEST(Order, ABarrierIgnoresWavesThatHaveEnded) {
    EXPECT_EQ(run("barrier_after_exit", 0).data.at(0), 42);
    EXPECT_EQ(run("barrier_after_exit", 0, "--wave-behind 1").data.at(0), 42);
}

nlohmann::json report(const std::string& kernel, int argument, int workgroups = 1) {
    const std::string path =
        testing::TempDir() + "engine_report_" + std::to_string(getpid()) + ".json";
    const Outcome outcome = run(kernel, argument, "--report '" + path + "'", workgroups);
    EXPECT_EQ(outcome.status, 0) << outcome.output;
    nlohmann::json launch = nlohmann::json::parse(std::ifstream(path))["launches"][0];
    std::remove(path.c_str());
    return launch;
}

TEST(Counters, MatrixWorkLoadCoverAndOccupancy) {
    const int waves = 3 * 4, products = runs_on("gfx1030") ? 0 : 5,
              cycles = runs_on("gfx90a gfx1100") ? 32 : 16;
    const nlohmann::json counters = report("covered_load", 5, 3);
    EXPECT_EQ(counters["instructions"]["matrix"], waves * products);
    EXPECT_EQ(counters["instructions"]["vmem"], waves);
    EXPECT_EQ(counters["matrix_flops"], waves * products * 2 * 16 * 16 * 16);
    EXPECT_EQ(counters["matrix_cycles"], waves * products * cycles);
    EXPECT_EQ(counters["load_cover_cycles"], products * cycles);
    EXPECT_EQ(counters["global_bytes"], waves * wave_size() * 4);
    EXPECT_EQ(counters["vgprs"], 128);
    const bool has_192_kib =
        runs_on("gfx1201") || arch() == "gfx1100" || arch() == "gfx1101" || arch() == "gfx1151";
    EXPECT_EQ(counters["occupancy"], is_cdna() ? 4 : has_192_kib ? 10 : 8);
}

TEST(Counters, AtomicBytesAndTheBusiestWorkgroup) {
    const auto total = [](const nlohmann::json& counters) {
        int sum = 0;
        for (const int count : counters["instructions"]) sum += count;
        return sum;
    };
    const nlohmann::json one = report("uneven_atomics", 9, 1),
                         five = report("uneven_atomics", 9, 5);
    EXPECT_EQ(five["atomic_bytes"], (9 + 4) * 4 * wave_size() * 4);
    EXPECT_EQ(one["busiest_workgroup"], total(one));
    EXPECT_EQ(five["busiest_workgroup"], total(five) - 4 * total(one));
    EXPECT_EQ(report("covered_load", 1)["atomic_bytes"], 0);
}

TEST(Counters, BankConflictsFollowTheTargetsLaneGroups) {
    const auto per_wave = [](const char* kernel, int stride) {
        return report(kernel, stride)["lds_conflict_cycles"].get<int>() / 4;
    };
    const bool gfx950 = runs_on("gfx950");
    const int halves = wave_size() / 32;
    EXPECT_EQ(per_wave("strided_read_b32", 0), 0); // A broadcast.
    EXPECT_EQ(per_wave("strided_read_b32", 4), 0);
    // All of a group of 32 in one bank; on gfx950 all 64 lanes in two.
    EXPECT_EQ(per_wave("strided_read_b32", 128), gfx950 ? 31 : 31 * halves);
    EXPECT_EQ(per_wave("strided_read_b128", 16), 0);
    // Groups of 8, or on gfx950 of 16, each in the same four banks.
    EXPECT_EQ(per_wave("strided_read_b128", 256), gfx950 ? 4 * 15 : 4 * 7 * halves);
}

TEST(Counters, LdsLimitsOccupancy) {
    const nlohmann::json counters = report("strided_read_b32", 4);
    EXPECT_EQ(counters["lds_bytes"], 32768);
    EXPECT_EQ(counters["instructions"]["lds"], 4);
    EXPECT_EQ(counters["occupancy"], runs_on("gfx950") ? 5 : is_cdna() ? 2 : 4);
}

} // namespace
