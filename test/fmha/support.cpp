#include "fmha/support.hpp"

#include <cstring>

namespace fmha_test {

bool add_test(const char* precisions, const char* suite, const char* name, const char* file,
              int line, void (*body)()) {
    struct Test : testing::Test {
        explicit Test(void (*function)()) : body(function) {}
        void TestBody() override { body(); }
        void (*body)();
    };
    if (std::strstr(precisions, precision) == nullptr) return false;
    testing::RegisterTest(suite, name, nullptr, nullptr, file, line,
                          [body] { return new Test(body); });
    return true;
}

Case case_of(const std::string& flags) {
    const std::string type = std::strcmp(precision, "fp8") == 0 ? "fp8bf16" : precision;
    return read_case("-init=nf -prec=" + type + " " + flags, pass);
}

bool started(Run& run) {
    const ck_tile::status prepared = run.prepare();
#ifndef FMHA_ALL_INSTANCES
    if (prepared.code() == ck_tile::status_code::unsupported) {
        [&] { GTEST_SKIP() << "not among this build's instances: " << prepared.message(); }();
        return false;
    }
#endif
    const ck_tile::status outcome = prepared.ok() ? run.launch() : prepared;
    EXPECT_TRUE(succeeded(outcome));
    return outcome.ok();
}

testing::AssertionResult matches(const Run& run) {
    const Judgement judgement = run.judge();
    return testing::AssertionResult(judgement.ok) << run.kernel_name() << "\n" << judgement.text;
}

testing::AssertionResult succeeded(const ck_tile::status& outcome) {
    return testing::AssertionResult(outcome.ok()) << outcome.message();
}

testing::AssertionResult identical(const AttentionResult& a, const AttentionResult& b) {
    using R = AttentionResult;
    for (const auto& [name, output] : {std::pair{"o", &R::o},
                                       {"lse", &R::lse},
                                       {"dq", &R::d_q},
                                       {"dk", &R::d_k},
                                       {"dv", &R::d_v},
                                       {"dbias", &R::d_bias},
                                       {"dsinks", &R::d_sinks}})
        if (a.*output != b.*output)
            return testing::AssertionFailure() << name << " differs, or holds NaN";
    return testing::AssertionSuccess();
}

void fill(Heads& tensor, double value) {
    for (Matrix& matrix : tensor) std::ranges::fill(matrix.values, value);
}

testing::AssertionResult all_near(const Heads& tensor, double value, double tolerance) {
    for (const Matrix& matrix : tensor)
        for (const double x : matrix.values)
            if (!std::isfinite(x) || std::abs(x - value) > tolerance)
                return testing::AssertionFailure() << "an element is " << x;
    return testing::AssertionResult(!tensor.empty());
}

} // namespace fmha_test
