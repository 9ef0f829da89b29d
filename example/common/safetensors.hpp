// Reading and writing safetensors files, for the examples' -load and -save.
//
// Every fault in a file throws std::invalid_argument with the file's path, the tensor and the rule.
#pragma once

#include "ck_tile/host/data_type.hpp"

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <type_traits>
#include <vector>

namespace safetensors {

/// The format's name for the element type `T`.
template <class T>
constexpr const char* dtype_of() {
    using std::is_same_v;
    if constexpr (is_same_v<T, double>)
        return "F64";
    else if constexpr (is_same_v<ck_tile::storage_t<T>, float>)
        return "F32";
    else if constexpr (is_same_v<T, ck_tile::half_t>)
        return "F16";
    else if constexpr (is_same_v<T, ck_tile::bf16_t>)
        return "BF16";
    else if constexpr (is_same_v<T, ck_tile::fp8_ocp_t>)
        return "F8_E4M3";
    else if constexpr (is_same_v<T, ck_tile::bf8_ocp_t>)
        return "F8_E5M2";
    else if constexpr (is_same_v<T, ck_tile::fp8_fnuz_t>)
        return "F8_E4M3FNUZ";
    else if constexpr (is_same_v<T, ck_tile::bf8_fnuz_t>)
        return "F8_E5M2FNUZ";
    else if constexpr (is_same_v<T, std::int64_t>)
        return "I64";
    else if constexpr (is_same_v<T, std::int32_t>)
        return "I32";
    else if constexpr (is_same_v<T, std::int16_t>)
        return "I16";
    else if constexpr (is_same_v<T, std::int8_t>)
        return "I8";
    else if constexpr (is_same_v<T, std::uint8_t>)
        return "U8";
    else
        static_assert(sizeof(T) == 0, "safetensors has no name for this type");
}

/// The same for a type known at run time.
const char* dtype_of(ck_tile::data_type type);

/// The dtype in which the examples save `type`: 8-bit floats are saved dequantised, as F32.
const char* saved_dtype_of(ck_tile::data_type type);

/// A dense row-major tensor as the file holds it.
struct Tensor {
    std::string dtype; ///< "F32", "F16", "BF16", "I32", ...
    std::vector<std::int64_t> shape;
    std::vector<std::byte> bytes;

    /// Rounds `values`, given in row-major order, to `dtype`.
    static Tensor from_values(const std::string& dtype, const std::vector<std::int64_t>& shape,
                              const std::vector<double>& values);

    /// The elements, in row-major order.
    std::vector<double> values() const;

    bool is_floating() const { return dtype.starts_with('F') || dtype == "BF16"; }
};

/// A shape as "[2, 8, 64]", for messages.
std::string to_string(const std::vector<std::int64_t>& shape);

/// An open file. The header is checked against the file's size at once; tensors are read on demand.
class Reader {
public:
    explicit Reader(std::string path);

    const std::string& path() const { return path_; }
    bool contains(const std::string& name) const { return entries_.contains(name); }
    /// The strings of the header's `__metadata__`.
    const std::map<std::string, std::string>& metadata() const { return metadata_; }

    Tensor read(const std::string& name) const;
    /// Also requires `rank` dimensions.
    Tensor read(const std::string& name, std::size_t rank) const;

    /// Throws std::invalid_argument with the file's path and `reason`.
    [[noreturn]] void refuse(const std::string& reason) const;

    /// Names on standard error the tensors that were neither read nor are among `used_elsewhere`.
    void note_unread(const std::set<std::string>& used_elsewhere = {}) const;

private:
    struct Entry {
        std::string dtype;
        std::vector<std::int64_t> shape;
        std::uint64_t begin = 0; // from the end of the header
        std::uint64_t end = 0;
    };

    void parse_header(const std::string& text);
    void check_extents(std::uint64_t data_bytes) const;

    std::string path_;
    std::uint64_t data_start_ = 0;
    std::map<std::string, Entry> entries_;
    std::map<std::string, std::string> metadata_;
    mutable std::set<std::string> read_;
};

/// Writes a file. Throws std::runtime_error, with the system's reason, if that fails.
void write(const std::string& path, const std::map<std::string, Tensor>& tensors,
           const std::map<std::string, std::string>& metadata = {});

} // namespace safetensors
