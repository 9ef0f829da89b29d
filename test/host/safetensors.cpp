// The examples' tensor files.
#include "common/safetensors.hpp"

#include "support/messages.hpp"

#include <gtest/gtest.h>

#include <unistd.h>

#include <cstdio>
#include <fstream>

namespace {

using safetensors::Reader, safetensors::Tensor;

class Safetensors : public testing::Test {
protected:
    ~Safetensors() override { std::remove(path.c_str()); }

    void write_bytes(const std::string& bytes) { std::ofstream(path, std::ios::binary) << bytes; }

    void write(const std::string& header, const std::string& data) {
        const std::uint64_t size = header.size();
        write_bytes(std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data);
    }

    std::string refusal() {
        const std::string message = exception_of([&] { Reader(path).read("a", 1); });
        EXPECT_TRUE(mentions(message, path));
        return message;
    }

    std::string refusal(const std::string& header, std::size_t data_bytes) {
        write(header, std::string(data_bytes, '\0'));
        return refusal();
    }

    std::string path = testing::TempDir() + "ck_tile_" + std::to_string(getpid()) + ".safetensors";
};

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
    return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape +
           R"(],"data_offsets":[)" + offsets + "]}";
}

TEST_F(Safetensors, ReadsTheFormatAsOthersWriteIt) {
    write(R"({"__metadata__":{"format":"pt"},)" + entry("b", "BF16", "2", "3,7") + "," +
              entry("unused", "C64", "0", "7,7") + "," + entry("a", "I8", "1,3", "0,3") + "}   ",
          "\x01\xff\x05\x81\x3f\x20\xc0");
    const Reader file(path);
    EXPECT_EQ(file.metadata().at("format"), "pt");
    EXPECT_EQ(file.read("a").values(), (std::vector<double>{1, -1, 5}));
    EXPECT_EQ(file.read("b").values(), (std::vector<double>{1 + 0x1p-7, -2.5}));
}

TEST_F(Safetensors, ReadsWhatItWrote) {
    const std::string name = "a \"quoted\"\\name";
    safetensors::write(path, {{name, Tensor::from_values("F16", {2, 2}, {0, 5, 0, 0})},
                              {"empty", Tensor::from_values("F32", {3, 0}, {})},
                              {"lengths", Tensor::from_values("I32", {2}, {0, 70000})}});
    const Reader file(path);
    EXPECT_EQ(file.read(name).dtype, "F16");
    EXPECT_EQ(file.read(name).values(), (std::vector<double>{0, 5, 0, 0}));
    EXPECT_EQ(file.read("empty").shape, (std::vector<std::int64_t>{3, 0}));
    EXPECT_EQ(file.read("lengths").values(), (std::vector<double>{0, 70000}));
}

TEST_F(Safetensors, NamesWhatIsWrongWithATensor) {
    const auto one = [&](const char* dtype, const char* shape, const char* offsets, int bytes) {
        return refusal("{" + entry("a", dtype, shape, offsets) + "}", bytes);
    };
    EXPECT_TRUE(mentions(one("F32", "2", "0,8", 7), "truncated: tensor 'a'"));
    EXPECT_TRUE(mentions(one("F32", "2", "0,8", 9), "1 bytes follow"));
    EXPECT_TRUE(mentions(one("F32", "3", "0,8", 8), "'a' is inconsistent"));
    EXPECT_TRUE(mentions(one("F32", "4611686018427387906", "0,8", 8), "'a' is inconsistent"));
    EXPECT_TRUE(mentions(one("F32", "-2", "0,8", 8), "'a' needs a shape"));
    EXPECT_TRUE(mentions(one("F32", "2", "8,0", 8), "'a' needs data_offsets"));
    EXPECT_TRUE(mentions(one("F32", "1", "4,8", 8), "'a' starts after a gap"));
    EXPECT_TRUE(mentions(one("C64", "1", "0,8", 8), "'a' has the unsupported dtype C64"));
    EXPECT_TRUE(mentions(one("F32", "1,2", "0,8", 8), "'a' has shape [1, 2]"));
    EXPECT_TRUE(mentions(refusal(R"({"a":1})", 0), "'a' has no dtype"));
    const std::string b = entry("b", "I8", "2", "0,2");
    EXPECT_TRUE(mentions(refusal("{" + b + "}", 2), "'a' is missing; the file has b"));
    EXPECT_TRUE(
        mentions(refusal("{" + b + "," + entry("a", "I8", "2", "1,3") + "}", 3), "overlaps"));
}

TEST_F(Safetensors, NamesWhatIsWrongWithAFile) {
    EXPECT_TRUE(mentions(refusal(), "No such file"));
    write_bytes("");
    EXPECT_TRUE(mentions(refusal(), "truncated"));
    write_bytes(std::string("\x40\0\0\0\0\0\0\0{", 9));
    EXPECT_TRUE(mentions(refusal(), "truncated"));
    write_bytes("PK\3\4 and the rest");
    EXPECT_TRUE(mentions(refusal(), "torch.save"));
    EXPECT_TRUE(mentions(refusal("{\"a\":", 0), "not a JSON object"));
    EXPECT_TRUE(mentions(exception_of([&] { safetensors::write(path + "/below", {}); }),
                         "cannot be written: Not a directory"));
}

} // namespace
