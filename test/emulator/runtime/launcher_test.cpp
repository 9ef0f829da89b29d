// ck-emu as a user runs it: flags, output and exit status.
#include "../shell.hpp"
#include "support.hpp"

#include <nlohmann/json.hpp>

namespace {

void expect(const ShellOutcome& outcome, int status, std::initializer_list<std::string> parts) {
    EXPECT_EQ(outcome.status, status) << outcome.output;
    for (const std::string& part : parts)
        EXPECT_NE(outcome.output.find(part), std::string::npos) << part << "\n" << outcome.output;
}

class Launcher : public Emulator {
protected:
    static ShellOutcome ck_emu(const std::string& line) { return shell("'" EMULATOR "' " + line); }
    ShellOutcome run(const std::string& line) const {
        return ck_emu("--arch " + arch + " " + line);
    }
    ShellOutcome scenario(const std::string& name, const std::string& flags = "") const {
        return run(flags + " -- '" SCENARIO "' " + name);
    }
};

TEST_F(Launcher, BadCommandLinesNameTheFault) {
    expect(ck_emu("--help"), 0, {"--arch TARGET", "--async-landing"});
    expect(ck_emu("-- true"), 2, {"--arch is required"});
    expect(ck_emu("--arch gfx908 -- true"), 2, {"gfx12-generic, not 'gfx908'"});
    expect(run(""), 2, {"no command"});
    expect(run("--fast -- true"), 2, {"unknown flag --fast"});
    expect(run("--report -- true"), 2, {"--report needs a value"});
    expect(run("--threads=0 -- true"), 2, {"--threads takes a whole number from 1"});
    expect(run("--summary=no -- true"), 2, {"--summary takes no value"});
    expect(run("--summary false -- true"), 2, {"'false' is neither a flag"});
    expect(run("--arch gfx942 -- true"), 2, {"--arch is given twice"});
    expect(run("--wave-ahead first -- true"), 2, {"--wave-ahead takes none or a whole number"});
    expect(run("--wave-ahead 1 --wave-behind 1 -- true"), 2, {"the same wave"});
    expect(run("--seed 1 -- true"), 2, {"--seed needs"});
    expect(run("--no-check deadlock -- true"), 2, {"not 'deadlock'"});
    expect(run("--report /absent/report.json -- true"), 2, {"/absent/report.json"});
}

TEST_F(Launcher, PassesOnTheCommandsStatus) {
    expect(run("-- sh -c 'exit 9'"), 9, {});
    expect(run("-- sh -c 'kill -TERM $$'"), 143, {"signal"});
    expect(run("-- /absent/program"), 127, {"cannot run /absent/program"});
    expect(run("sh -c 'exit 8'"), 8, {});
    expect(run("-- true"), 0, {"no HIP call"});
}

TEST_F(Launcher, ACleanRunIsSilent) {
    const ShellOutcome outcome = scenario("copy");
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.output, "status hipSuccess, then hipSuccess, after a reset hipSuccess\n");
}

TEST_F(Launcher, FindingsSayWhereAndSetTheStatus) {
    expect(scenario("race"), 3,
           {"ck-emu: lds-race: ", "kernels::race(int*)", "kernels.hip:", "status hipSuccess"});
    expect(scenario("race", "--no-checks"), 0, {});
    expect(scenario("race", "--no-check hazard --no-check lds-race"), 0, {});
    expect(scenario("race", "--no-check hazard"), 3, {"lds-race"});
    expect(scenario("unawaited"), 3, {"lds-race"});
    expect(run("-- sh -c \"'" SCENARIO "' race; exit 0\""), 3, {"lds-race"});
}

TEST_F(Launcher, FaultsLastUntilAReset) {
    expect(
        scenario("overrun"), 3,
        {"ck-emu: out-of-bounds: ",
         "status hipErrorIllegalAddress, then hipErrorIllegalAddress, after a reset hipSuccess"});
    expect(scenario("freed"), 3, {"ck-emu: out-of-bounds: "});
    expect(scenario("spin", "--instruction-limit 1000"), 3,
           {"ck-emu: deadlock: ", "status hipErrorLaunchTimeOut"});
}

TEST_F(Launcher, AMissingCallFailsByName) {
    expect(scenario("missing"), 3,
           {"ck-emu: unsupported: the HIP call hipIpcCloseMemHandle", "hipErrorNotSupported"});
}

TEST_F(Launcher, DevicePrintfAndAssert) {
    const std::string rest = ": -7  1.50 a string that is longer than the fifty-six bytes of one "
                             "packet z 10000000000    9 %\n";
    expect(scenario("print"), 0, {"lane 0" + rest + "lane 1" + rest});
    expect(scenario("assert"), 3,
           {"kernels.hip:", "assertion `value == 1' failed", "status hipErrorLaunchFailure"});
}

TEST_F(Launcher, TheReportHoldsTheLaunchesOfEveryProcess) {
    const std::string path = MODULE_FOLDER "/" + arch + ".json";
    const std::string both = "'" SCENARIO "' copy; '" SCENARIO "' race";
    expect(run("--summary --report '" + path + "' -- sh -c \"" + both + "\""), 3,
           {"summary of kernels::copy", "2 x 1 x 1 workgroups of 64 x 1 x 1"});
    const auto report = nlohmann::json::parse(read_file(path));
    EXPECT_EQ(report.at("arch"), arch);
    ASSERT_EQ(report.at("launches").size(), 2U);
    const auto& copy = report["launches"][0];
    EXPECT_EQ(copy.at("kernel"), "kernels::copy(int*, int const*)");
    EXPECT_EQ(copy.at("global_bytes"), 2 * 64 * 8);
    EXPECT_GT(copy.at("vgprs"), 0);
    EXPECT_EQ(copy.at("instructions").at("vmem"), 2 * 2 * 64 / device.warpSize);
    for (const char* key : {"scratch_bytes", "lds_bytes", "matrix_flops", "matrix_cycles",
                            "lds_conflict_cycles", "load_cover_cycles"})
        EXPECT_EQ(copy.at(key), 0) << key;
    const auto& race = report["launches"][1];
    EXPECT_EQ(race.at("lds_bytes"), 512);
    EXPECT_EQ(race.at("findings").at(0).at("kind"), "lds-race");
}

TEST_F(Launcher, ServesProgramsLinkedAgainstRocm7) {
    EXPECT_EQ(shell("env -u LD_LIBRARY_PATH '" ROCM7_PROGRAM "'").status, 1);
    expect(run("-- '" ROCM7_PROGRAM "'"), 0, {});
}

TEST_F(Launcher, WithoutItThereIsNoDevice) {
    expect(shell("env -u CK_EMU_SETTINGS '" SCENARIO "'"), 0,
           {"status hipErrorNoDevice", "ck-emu --arch"});
}

} // namespace
