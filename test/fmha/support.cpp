#include "fmha/support.hpp"

#include <cstring>

namespace fmha_test {
namespace {

/// Beside fp8 on a device without it, these are the only refusals that skip a test. A build with
/// all instances has none, and the smoke set serves every test outside the suite Long.
bool is_left_out_of_this_build([[maybe_unused]] const ck_tile::status& outcome) {
#ifdef FMHA_ALL_INSTANCES
    return false;
#else
    const std::string message = outcome.message();
    const std::string suite = testing::UnitTest::GetInstance()->current_test_suite()->name();
    if (outcome.code() != ck_tile::status_code::unsupported ||
        message.find("instance serves") == std::string::npos)
        return false;
#ifdef FMHA_SMOKE_INSTANCES
    return suite == "Long";
#else
    return true; // The build's options name fewer kernels than any test can count on.
#endif
#endif
}

} // namespace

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

Case narrow_case(const std::string& flags) {
    return case_of((std::strcmp(precision, "fp32") == 0 ? "-d=32 " : "-d=64 ") + flags);
}

bool device_has_type() {
    const ck_tile::runtime::device_info device = ck_tile::runtime::current_device();
    const bool has_fp8 = device.traits().fp8 != ck_tile::fp8_format::none;
    if (has_fp8 || std::strcmp(precision, "fp8") != 0) return true;
    [&] { GTEST_SKIP() << device.arch << " has no fp8"; }();
    return false;
}

bool started(Run& run) {
    if (!device_has_type()) return false;
    const ck_tile::status prepared = run.prepare();
    if (is_left_out_of_this_build(prepared)) {
        [&] { GTEST_SKIP() << "not among this build's instances: " << prepared.message(); }();
        return false;
    }
    const ck_tile::status outcome = prepared.ok() ? run.launch() : prepared;
    EXPECT_TRUE(succeeded(outcome));
    return outcome.ok();
}

void on_every_instance(const Case& test, const Inputs& inputs,
                       const std::function<void(Run&)>& check) {
    Run chosen(test, inputs);
    if (!started(chosen)) return;
    check(chosen);
    const auto try_each = [&]<class Instance>(std::vector<Instance> Kernels::* list) {
        for (const Instance& instance : linked_kernels().*list) {
            // Wider instances share their code with these, and are slow to emulate.
            if (instance.serves.type != test.type || instance.serves.head_dim > 128 ||
                chosen.kernel_name().starts_with(fmha_name(instance).text))
                continue;
            Kernels kernels = linked_kernels();
            kernels.*list = {instance};
            Run run(test, inputs, kernels);
            if (run.prepare().code() == ck_tile::status_code::unsupported) continue;
            ASSERT_TRUE(succeeded(run.launch())) << run.kernel_name();
            check(run);
        }
    };
    pass == Pass::forward ? try_each(&Kernels::forward) : try_each(&Kernels::backward);
}

void expect_every_instance_matches(const Case& test, const Inputs& inputs) {
    on_every_instance(test, inputs, [](const Run& run) { EXPECT_TRUE(matches(run)); });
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

testing::AssertionResult all_nan(const Heads& tensor) {
    for (const Matrix& matrix : tensor)
        for (const double x : matrix.values)
            if (!std::isnan(x)) return testing::AssertionFailure() << "an element is " << x;
    return testing::AssertionResult(!tensor.empty());
}

} // namespace fmha_test
