// The examples' flags, and what -load and -save make of files.
#include "common/safetensors.hpp"
#include "fmha/harness/inputs.hpp"

#include <gtest/gtest.h>

#include <unistd.h>

#include <numeric>

namespace {

using namespace fmha_example;
using safetensors::Tensor;

void expect_refusal(const std::string& flags, const std::string& words, Pass pass = Pass::forward) {
    try {
        make_inputs(read_case(flags, pass));
        ADD_FAILURE() << flags << " was accepted";
    } catch (const std::invalid_argument& refusal) {
        EXPECT_NE(std::string(refusal.what()).find(words), std::string::npos) << refusal.what();
    }
}

TEST(Flags, MasksMeanWhatTheManualSays) {
    for (const auto& [text, left, right, top_left] : {std::tuple{"1", -1, 0, true},
                                                      {"b", -1, 0, false},
                                                      {"t:3,-1", 3, -1, true},
                                                      {"xb:8", 4, 3, false},
                                                      {"xt:1", 0, 0, true},
                                                      {"xt:-5", -1, 0, true}}) {
        const ck_tile::FmhaMask mask = read_case(std::string("-mask=") + text, Pass::forward).mask;
        EXPECT_EQ(std::tuple(mask.left, mask.right, mask.corner == ck_tile::fmha_corner::top_left),
                  std::tuple(left, right, top_left))
            << text;
    }
}

TEST(Flags, RefusalsNameTheFlag) {
    for (const std::string flag : {"-mask=g:1,2",
                                   "-mask=t:3",
                                   "-mask=b:1,2x",
                                   "-mask=t:-2,0",
                                   "-bias=e:3",
                                   "-prec=int4",
                                   "-d=513",
                                   "-d=577",
                                   "-d_v=513",
                                   "-h_k=3",
                                   "-b=0",
                                   "-s=-4",
                                   "-s=3,4",
                                   "-p_drop=1",
                                   "-values=left_padded",
                                   "-s_kpad=4000",
                                   "-kv_eff_lens=9999",
                                   "-q_eff_lens=1,2,3",
                                   "-page_block_size=-1",
                                   "-rotary_dim=8",
                                   "-s_knew=4000",
                                   "-squant=1",
                                   "-num_splits=129",
                                   "-vlayout=x",
                                   "-init=x"})
        expect_refusal(flag, flag + ":");
    expect_refusal("-row_list=1 -page_block_size=16", "-row_list=1:");
    expect_refusal("-cache_prec=fp8 -prec=fp32", "-cache_prec=fp8:");
    expect_refusal("-kv_in_row=1 -vlayout=c", "-kv_in_row=1:");
    expect_refusal("-dbias=1", "-dbias=1:", Pass::backward);
    expect_refusal("-prec=fp8", "-prec=fp8:", Pass::backward);
    expect_refusal("-b=100000 -s=200000000", "GiB of host memory");
}

TEST(Flags, ScoresThatAreOnlyMadeToBeSavedCountAsMemory) {
    for (const std::string flags :
         {"-b=1 -s=1000000 -p_drop=0.1", "-mode=1 -b=1000 -s=1000 -bias=e"}) {
        EXPECT_NO_THROW(read_case("-h=1 -d=8 " + flags, Pass::forward)) << flags;
        expect_refusal("-h=1 -d=8 -save=x " + flags, "that -save writes");
    }
}

class Files : public testing::Test {
protected:
    void TearDown() override { std::remove(path.c_str()); }

    static Tensor ones(const std::vector<std::int64_t>& shape, const char* dtype = "F16") {
        std::int64_t count = 1;
        for (const std::int64_t length : shape) count *= length;
        return Tensor::from_values(dtype, shape, std::vector(count, 1.0));
    }

    /// Each element holds its own position.
    static Tensor counting(const std::vector<std::int64_t>& shape) {
        std::vector<double> values = ones(shape).values();
        std::iota(values.begin(), values.end(), 0);
        return Tensor::from_values("F16", shape, values);
    }

    static Tensor integers(const std::vector<double>& values) {
        return Tensor::from_values("I32", {std::ssize(values)}, values);
    }

    /// Flags that load a small valid file, but for `changes`.
    std::string load_with(std::map<std::string, Tensor> changes) const {
        changes.insert(
            {{"q", ones({1, 4, 5, 8})}, {"k", ones({1, 2, 7, 8})}, {"v", ones({1, 2, 7, 3})}});
        std::erase_if(changes, [](const auto& entry) { return entry.second.dtype.empty(); });
        safetensors::write(path, changes);
        return "-load=" + path;
    }

    Inputs load(const std::map<std::string, Tensor>& changes, const std::string& flags = "",
                Pass pass = Pass::forward) const {
        return make_inputs(read_case(load_with(changes) + flags, pass));
    }

    const std::string path =
        testing::TempDir() + "fmha_" + std::to_string(getpid()) + ".safetensors";
};

TEST_F(Files, WhatIsSavedLoadsAsTheSameProblem) {
    for (const std::string flags :
         {"-b=2 -s=5 -s_k=7 -bias=e -prec=bf16", "-b=2 -s=5 -bias=e:1 -prec=fp32 -sinks=1 -dlse=1",
          "-b=2 -s=5 -s_k=7 -bias=e:2 -q_eff_lens=2,5 -kv_eff_lens=7,0", "-b=2 -s=3 -bias=a:1",
          "-mode=1 -s=3,0,4 -s_k=2,5,6 -s_qpad=9 -bias=ea"}) {
        const Case test = read_case("-h=4 -h_k=2 -d=8 -d_v=3 " + flags, Pass::backward);
        const Inputs inputs = make_inputs(test);
        const AttentionResult results = ck_tile::reference::attention(inputs);
        save(path, test, inputs, results);
        const Case loaded = read_case("-seed=5 -load=" + path, Pass::backward);
        EXPECT_EQ(loaded.type, test.type);
        const AttentionResult again = ck_tile::reference::attention(make_inputs(loaded));
        EXPECT_TRUE(again.o == results.o && again.d_q == results.d_q && again.d_v == results.d_v)
            << flags;
    }
}

TEST_F(Files, SequencesLieEndToEnd) {
    const Case test =
        read_case("-mode=1 -h=2 -d=8 -s=3,4 -s_k=2,6 -s_kpad=9 -p_drop=0.5", Pass::forward);
    const Inputs inputs = make_inputs(test);
    save(path, test, inputs, ck_tile::reference::attention(inputs));
    const safetensors::Reader file(path);
    EXPECT_EQ(file.read("cu_seqlens_k").values(), (std::vector<double>{0, 2, 8}));
    EXPECT_EQ(file.read("k").values()[((8 + 2) + 1) * 8 + 5], inputs.k[3](1, 5));
    EXPECT_EQ(safetensors::to_string(file.read("lse").shape), "[1, 2, 7]");
    EXPECT_EQ(safetensors::to_string(file.read("dropout").shape), "[1, 2, 7, 8]");
}

TEST_F(Files, RefusalsNameTheTensor) {
    EXPECT_EQ(read_case(load_with({}), Pass::forward).head_dim_v, 3);
    expect_refusal(load_with({{"v", {}}}), "'v'");
    expect_refusal(load_with({}), "'do'", Pass::backward);
    expect_refusal(load_with({{"k", ones({1, 2, 7, 9})}}), "'k' is [1, 2, 7, 9]");
    expect_refusal(load_with({{"v", ones({1, 2, 6, 3})}}), "'v' is [1, 2, 6, 3]");
    expect_refusal(load_with({{"q", ones({1, 3, 5, 8})}}), "heads that divides");
    expect_refusal(load_with({{"q", ones({4, 5, 8})}}), "'q'");
    expect_refusal(load_with({{"k", ones({1, 2, 7, 8}, "BF16")}}), "'k' is BF16");
    expect_refusal(load_with({{"bias", ones({1, 2, 5, 7})}}), "'bias' is [1, 2, 5, 7]");
    expect_refusal(load_with({{"cu_seqlens_q", integers({0, 5})}}), "cu_seqlens_k");
    expect_refusal(load_with({{"cu_seqlens_q", integers({0, 4, 3, 5})},
                              {"cu_seqlens_k", integers({0, 1, 2, 7})}}),
                   "'cu_seqlens_q' must rise");
    const auto q_of = [](double x) {
        return Tensor::from_values("F32", {1, 2, 1, 8}, std::vector(16, x));
    };
    expect_refusal(load_with({{"q", q_of(NAN)}}) + " -prec=fp16", "'q' holds");
    expect_refusal(load_with({{"q", q_of(1e6)}}) + " -prec=fp16", "beyond the range of fp16");
    expect_refusal(load_with({}) + " -s=6", "-s=6:");
    const Tensor empty = ones({1 << 14, 1 << 14, 0, 8});
    if (sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) < 0x1p38)
        expect_refusal(load_with({{"q", empty}, {"k", empty}, {"v", empty}}), "host memory");
}

TEST_F(Files, ABoolBiasIsAMask) {
    const Tensor keep = Tensor::from_values("BOOL", {7}, {1, 0, 1, 1, 1, 1, 0});
    const Inputs inputs = load({{"bias", keep}});
    EXPECT_EQ(inputs.bias[0](4, 0), 0);
    EXPECT_EQ(inputs.bias[0](4, 1), -INFINITY);
    expect_refusal(load_with({{"bias", ones({5, 7}, "I64")}}), "BOOL for a mask");
}

TEST_F(Files, ABiasIsBroadcastAsInPyTorch) {
    for (const auto& [shape, last] : {std::pair<std::vector<std::int64_t>, int>{{2, 1, 1, 7}, 13},
                                      {{1, 4, 5, 1}, 19},
                                      {{4, 1, 7}, 27},
                                      {{5, 7}, 34},
                                      {{}, 0}}) {
        const Inputs inputs = load({{"q", ones({2, 4, 5, 8})},
                                    {"k", ones({2, 2, 7, 8})},
                                    {"v", ones({2, 2, 7, 3})},
                                    {"bias", counting(shape)}});
        EXPECT_EQ(inputs.bias.front()(0, 0), 0);
        EXPECT_EQ(inputs.bias.back()(4, 6), last) << safetensors::to_string(shape);
    }
    const Tensor long_rows = ones({1, 1, 1 << 20, 1});
    expect_refusal(
        load_with({{"q", long_rows}, {"k", long_rows}, {"v", long_rows}, {"bias", ones({1})}}),
        "host memory");
}

TEST_F(Files, AWiderTypesLowestBiasBecomesTheLowestOfQsType) {
    const double lowest = std::numeric_limits<float>::lowest();
    const Tensor bias = Tensor::from_values("F32", {7}, {lowest, -INFINITY, -2, 0, 0, 0, 0});
    for (const auto& [flag, expected] :
         {std::pair{"", -65504.0}, {" -prec=bf16", -0x1.fep127}, {" -prec=fp32", lowest}}) {
        const Matrix loaded = load({{"bias", bias}}, flag).bias[0];
        EXPECT_EQ(std::tuple(loaded(0, 0), loaded(0, 1), loaded(0, 2)),
                  std::tuple(expected, -INFINITY, -2));
    }
    expect_refusal(load_with({{"bias", Tensor::from_values("F32", {}, {-lowest})}}), "beyond");
}

TEST_F(Files, RowsMayComeFirstBesideCuSeqlens) {
    std::map<std::string, Tensor> tensors{
        {"q", counting({5, 4, 8})}, {"k", counting({5, 2, 8})},
        {"v", counting({5, 2, 3})}, {"do", counting({5, 4, 3})},
        {"dlse", counting({4, 5})}, {"cu_seqlens_q", integers({0, 2, 5})}};
    const Inputs inputs = load(tensors, "", Pass::backward);
    // Row 1 of the second sequence is row 3 of the file.
    EXPECT_EQ(inputs.q[4 + 2](1, 6), (3 * 4 + 2) * 8 + 6);
    EXPECT_EQ(inputs.v[2 + 1](1, 2), (3 * 2 + 1) * 3 + 2);
    EXPECT_EQ(inputs.d_o[4 + 2](1, 0), (3 * 4 + 2) * 3);
    EXPECT_EQ(inputs.d_lse[4 + 2](1, 0), 2 * 5 + 3);
    tensors["cu_seqlens_k"] = integers({0, 4, 5});
    EXPECT_EQ(load(tensors).k[2](0, 0), 4 * 2 * 8);
    tensors["v"] = counting({6, 2, 3});
    expect_refusal(load_with(tensors),
                   "'v' is [6, 2, 3]; to match the others it must be [5, 2, 3]");
}

TEST_F(Files, UnusedTensorsAreNamed) {
    testing::internal::CaptureStderr();
    load({{"attn_mask", ones({5, 7})},
          {"cu_seqlens", integers({0, 5})},
          {"seqused_k", integers({6})},
          {"sinks", ones({4})},
          {"do", ones({1, 4, 5, 3})}});
    EXPECT_EQ(testing::internal::GetCapturedStderr(),
              "note: " + path + ": this run does not use 'attn_mask', 'cu_seqlens', 'do'\n");
}

TEST_F(Files, Fp8ValuesAreNotQuantisedAgain) {
    // Choosing the device's format needs a device, so the case is given its type afterwards.
    for (const auto& [dtype, values] :
         {std::pair<const char*, std::vector<double>>{"F8_E4M3", {3.25, -1.125, 0x1p-9}},
          {"F8_E4M3", {448, 1.125, 0x1p-9}},
          {"F8_E4M3FNUZ", {224, 1.125, 0x1p-10}}}) {
        const Tensor v = Tensor::from_values(dtype, {1, 1, 1, 3}, values);
        for (const auto type : {ck_tile::data_type::fp8_ocp, ck_tile::data_type::fp8_fnuz}) {
            Case test =
                read_case(load_with({{"q", v}, {"k", v}, {"v", v}}) + " -prec=bf16", Pass::forward);
            test.type = type;
            test.fp8_scales = Spread::shared;
            const Inputs inputs = make_inputs(test);
            for (const Heads& tensor : {inputs.q, inputs.k, inputs.v})
                EXPECT_EQ(tensor[0].values, values) << dtype << " as " << name_of(type);
        }
    }
}

TEST_F(Files, FlagsCannotTurnOffAnInputThatTheFileHas) {
    expect_refusal(load_with({{"bias", ones({1, 1, 5, 7})}}) + " -bias=n", "-bias=n:");
    expect_refusal(load_with({{"alibi_slopes", ones({4})}}) + " -bias=n", "-bias=n:");
    expect_refusal(load_with({{"sinks", ones({4})}}) + " -sinks=0", "-sinks=0:");
    expect_refusal(load_with({{"do", ones({1, 4, 5, 3})}, {"dlse", ones({1, 4, 5})}}) + " -dlse=0",
                   "-dlse=0:", Pass::backward);
}

} // namespace
