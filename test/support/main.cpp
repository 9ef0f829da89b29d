// GoogleTest's main, except that a run which tested nothing does not count as a pass.
#include <gtest/gtest.h>

#include <cstdio>

int main(int argc, char** argv) {
    constexpr int skipped = 77;
    testing::InitGoogleTest(&argc, argv);
    const int status = RUN_ALL_TESTS();
    const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
    if (status != 0 || GTEST_FLAG_GET(list_tests)) return status;
    if (tests.test_to_run_count() == 0) {
        std::fputs("error: no test was selected\n", stderr);
        return 1;
    }
    return tests.successful_test_count() == 0 ? skipped : 0;
}
