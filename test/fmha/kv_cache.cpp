// Page tables, slots and lengths as servers leave them, and as they never should.
#include "fmha/support.hpp"

namespace fmha_test {
namespace {

using namespace ck_tile;

void overwrite(const std::int32_t* on_device, std::int32_t value) {
    runtime::check(runtime::copy(const_cast<std::int32_t*>(on_device), &value, sizeof value,
                                 runtime::direction::to_device),
                   "changing an index");
}

/// Launches again, and expects NaN in all of the first sequence's O and the second's as it was.
void expect_first_is_void(Run& run) {
    const AttentionResult before = run.results();
    ASSERT_TRUE(succeeded(run.launch()));
    const AttentionResult after = run.results();
    EXPECT_TRUE(all_nan({after.o[0], after.lse[0]})) << run.kernel_name();
    EXPECT_TRUE(after.o[1] == before.o[1]) << run.kernel_name();
    EXPECT_EQ(run.judge().text.find("written"), std::string::npos) << run.judge().text;
}

// The harness gives such pages an entry of -1, and fills them with NaN.
FMHA_TEST(FMHA_EVERY_TYPE, Pages, BeforeTheWindowMayBeFreed) {
    if (!device_has_type()) return;
    for (const std::string flags : {"-s=1", "-s=1 -num_splits=3", "-s=130"}) {
        SCOPED_TRACE(flags);
        const Case test =
            narrow_case("-b=1 -h=2 -h_k=1 -s_k=320 -mask=b:90,0 -page_block_size=16 " + flags);
        expect_every_instance_matches(test, make_inputs(test));
    }
}

// Under the causal mask, only the last queries see the bad page.
FMHA_TEST("bf16 fp8", Pages, OutsideThePoolVoidTheirSequence) {
    if (!device_has_type()) return;
    for (const std::string flags : {"-s=1 -num_splits=2", "-s=300"}) {
        for (const bool is_negative : {true, false}) {
            Run run(narrow_case("-b=2 -h=1 -s_k=300 -mask=b -lse=1 -page_block_size=16 " + flags));
            if (!started(run)) return;
            overwrite(run.forward.cache.page_table + 18,
                      is_negative ? -1 : run.forward.cache.entries);
            expect_first_is_void(run);
        }
    }
}

FMHA_TEST("bf16", Pages, OfOneRowOutsideThePoolVoidTheirSequence) {
    for (const std::string flags : {"-page_block_size=1", "-row_list=1 -s_knew=2"}) {
        for (const bool is_negative : {true, false}) {
            Run run(narrow_case("-b=2 -h=1 -s=2 -s_k=70 -lse=1 " + flags));
            if (!started(run)) return;
            overwrite(run.forward.cache.page_table + 69,
                      is_negative ? -1 : run.forward.cache.entries);
            expect_first_is_void(run);
        }
    }
}

FMHA_TEST("bf16", RowList, ThatStartsOutsideItselfVoidsTheSequence) {
    for (const std::int32_t start : {-3, 0x7fffffff}) {
        Run run(narrow_case("-b=2 -h=1 -s=2 -s_k=40 -s_knew=2 -lse=1 -row_list=1"));
        if (!started(run)) return;
        overwrite(run.forward.keys.cu_seqlens, start);
        expect_first_is_void(run);
    }
}

FMHA_TEST("bf16", Fp8Cache, OfTheOtherFormatIsRefused) {
    Run run(narrow_case("-b=1 -h=1 -s=1 -s_k=8 -s_knew=1 -cache_prec=fp8"));
    if (!started(run)) return;
    const data_type other =
        device_fp8() == data_type::fp8_ocp ? data_type::fp8_fnuz : data_type::fp8_ocp;
    for (auto* type : {&run.forward.cache_type, &run.append.cache_type}) {
        *type = other;
        EXPECT_TRUE(std::string(run.launch().message()).starts_with("cache_type is fp8"));
        *type = device_fp8();
    }
}

FMHA_TEST("bf16", Fp8Cache, AppendedValuesSaturate) {
    const Case test = narrow_case("-b=1 -h=2 -s=1 -s_k=8 -s_knew=3 -cache_prec=fp8 -qscale=ph");
    Inputs inputs = make_inputs(test);
    inputs.k[0](7, 3) = -0x1p20;
    inputs.v[1](5, 9) = HUGE_VAL;
    Run run(test, inputs);
    if (!started(run)) return;
    EXPECT_TRUE(matches(run));
    EXPECT_EQ(run.attended().v[1](5, 9), largest_finite(device_fp8()) * inputs.v_scales[1]);
}

FMHA_TEST("bf16", PaddedBatch, NegativeSlotsAndLengthsAreEmptySequences) {
    const std::string sizes = "-b=3 -h=2 -s=2 -s_k=40 -kv_eff_lens=0,33,0 -lse=1";
    for (const char* vacant : {" -vacant=length", " -vacant=slot"}) {
        for (const char* flags :
             {"", " -s_knew=2", " -s_knew=2 -page_block_size=16 -rotary_dim=16"}) {
            Run run(narrow_case(sizes + vacant + flags));
            if (!started(run)) return;
            EXPECT_TRUE(matches(run)) << vacant << flags;
        }
    }
}

FMHA_TEST("bf16", Append, WritesNothingOutsideTheCache) {
    const std::string flags = "-b=2 -h=1 -s=4 -s_k=32 -s_knew=4 -lse=1 ";
    for (const char* paging : {"", " -page_block_size=16"}) {
        Run run(narrow_case(flags + "-cache_batch_idx=1" + paging));
        if (!started(run)) return;
        overwrite(run.forward.cache.batch_index, 4); // The harness has two spare slots.
        expect_first_is_void(run);
    }
    for (const bool is_negative : {true, false}) {
        Run run(narrow_case(flags + "-page_block_size=16"));
        if (!started(run)) return;
        overwrite(run.forward.cache.page_table + 1, is_negative ? -1 : run.forward.cache.entries);
        expect_first_is_void(run);
    }
}

FMHA_TEST("bf16", Append, PastTheCapacityVoidsTheSequence) {
    for (const std::int32_t used : {30, 0x7fffffff}) {
        Run run(narrow_case("-b=2 -h=1 -s=4 -s_k=32 -s_knew=4 -lse=1"));
        if (!started(run)) return;
        overwrite(run.forward.keys.used, used);
        expect_first_is_void(run);
    }
}

} // namespace
} // namespace fmha_test
