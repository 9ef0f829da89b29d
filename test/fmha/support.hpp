// The attention tests are compiled once. Each program runs those of its own type.
#pragma once

#include "fmha/harness/run.hpp"

#include <gtest/gtest.h>

namespace fmha_test {

using namespace fmha_example;

/// "fp32", "fp16", "bf16" or "fp8".
extern const char* const precision;
extern const Pass pass;

/// Registers `body` if `precisions` names this program's.
bool add_test(const char* precisions, const char* suite, const char* name, const char* file,
              int line, void (*body)());

/// The case that `flags` describe, in this program's pass and type, with N(0, 1) values.
Case case_of(const std::string& flags);

/// The case at the widest head dimension that every build has all features for.
Case narrow_case(const std::string& flags);

/// Skips the test, and says so, if this is an fp8 program and the device has no fp8.
[[nodiscard]] bool device_has_type();

/// Prepares and launches `run`. False after a failure, or after one of the expected skips.
[[nodiscard]] bool started(Run& run);

/// Calls `check` with a launched run of each instance that serves the case, as every tile shape and
/// schedule has code of its own. It is a failure if there is none.
void on_every_instance(const Case& test, const Inputs& inputs,
                       const std::function<void(Run&)>& check);
/// The same, checking that the results match the reference's.
void expect_every_instance_matches(const Case& test, const Inputs& inputs);

testing::AssertionResult matches(const Run& run);
testing::AssertionResult succeeded(const ck_tile::status& outcome);

/// Whether two sets of results have the same values, exactly.
testing::AssertionResult identical(const AttentionResult& a, const AttentionResult& b);

void fill(Heads& tensor, double value);

/// Whether every element is finite and within `tolerance` of `value`.
testing::AssertionResult all_near(const Heads& tensor, double value, double tolerance);

testing::AssertionResult all_nan(const Heads& tensor);

} // namespace fmha_test

#define FMHA_TEST(precisions, suite, name)                                                         \
    void suite##_##name();                                                                         \
    [[maybe_unused]] const bool suite##_##name##_added =                                           \
        ::fmha_test::add_test(precisions, #suite, #name, __FILE__, __LINE__, suite##_##name);      \
    void suite##_##name()

#define FMHA_EVERY_TYPE "fp32 fp16 bf16 fp8"
