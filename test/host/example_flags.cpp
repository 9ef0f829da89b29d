// What the example programs share in reading their flags.
#include "common/flags.hpp"

#include "support/messages.hpp"

#include <gtest/gtest.h>

namespace {

using namespace example;

ArgParser parsed(std::initializer_list<std::string> words) {
    ArgParser flags;
    flags.insert("n", "8", "")
        .insert("save", "", "")
        .insert("json", "0", "")
        .insert("jsonfile", "results.json", "");
    for (const std::string& word : words) {
        const char* const argument = word.c_str();
        EXPECT_TRUE(flags.parse(1, &argument, 0));
    }
    return flags;
}

TEST(ExampleFlags, AnIntegerIsCheckedBeforeItIsNarrowed) {
    EXPECT_EQ(read_integer(parsed({"-n=16"}), "n", 8, 16, 8), 16);
    for (const std::string flag : {"-n=0", "-n=12", "-n=24", "-n=4294967304"})
        EXPECT_EQ(exception_of([&] { read_integer(parsed({flag}), "n", 8, 16, 8); }),
                  flag + ": expected a multiple of 8 from 8 to 16");
}

TEST(ExampleFlags, AnOutputIsCheckedWithoutBeingMade) {
    const std::string path = testing::TempDir() + "ck_tile_" + std::to_string(getpid()) + ".out";
    EXPECT_EQ(read_output_path(parsed({"-save=" + path}), "save"), path);
    EXPECT_NE(access(path.c_str(), F_OK), 0);
    for (const auto& [bad, error] : {std::pair{path + "/file", ENOENT},
                                     {path + "/", ENOENT},
                                     {testing::TempDir(), EISDIR},
                                     {"/dev/null/file", ENOTDIR}}) {
        const ArgParser flags = parsed({"-save=" + bad});
        EXPECT_EQ(exception_of([&] { read_output_path(flags, "save"); }),
                  "-save=" + bad + ": cannot write it: " + std::strerror(error));
    }
}

TEST(ExampleFlags, AJsonFileIsNeverSilentlyLeftUnwritten) {
    EXPECT_EQ(read_json_path(parsed({"-json=1", "-jsonfile=/dev/null"})), "/dev/null");
    EXPECT_EQ(exception_of([] { read_json_path(parsed({"-jsonfile=x"})); }),
              "-jsonfile=x: it needs -json=1");
    EXPECT_EQ(standard_error_of([] { read_json_path(parsed({"-json=0", "-jsonfile=x"})); }),
              "note: -jsonfile has no effect with -json=0\n");
    EXPECT_EQ(standard_error_of([] { read_json_path(parsed({"-json=0"})); }), "");
}

} // namespace
