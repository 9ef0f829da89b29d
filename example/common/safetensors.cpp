#include "common/safetensors.hpp"

#include "ck_tile/core/arch/convert.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <tuple>

namespace safetensors {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr std::uint64_t largest_header = 100'000'000; // the format's own limit

struct ElementType {
    const char* name;
    std::size_t bytes;
    double (*load)(const std::byte*);
    void (*store)(std::byte*, double);
};

template <class T>
constexpr ElementType element_type(const char* name = dtype_of<T>()) {
    return {name, sizeof(T),
            [](const std::byte* from) {
                T x;
                std::memcpy(&x, from, sizeof x);
                return ck_tile::type_convert<double>(x);
            },
            [](std::byte* to, double value) {
                const auto x = ck_tile::type_convert<T>(value);
                std::memcpy(to, &x, sizeof x);
            }};
}

constexpr ElementType element_types[] = {
    element_type<double>(),
    element_type<float>(),
    element_type<ck_tile::half_t>(),
    element_type<ck_tile::bf16_t>(),
    element_type<ck_tile::fp8_ocp_t>(),
    element_type<ck_tile::bf8_ocp_t>(),
    element_type<ck_tile::fp8_fnuz_t>(),
    element_type<ck_tile::bf8_fnuz_t>(),
    element_type<std::int64_t>(),
    element_type<std::int32_t>(),
    element_type<std::int16_t>(),
    element_type<std::int8_t>(),
    element_type<std::uint8_t>(),
    element_type<std::uint8_t>("BOOL"),
};

const ElementType* find_type(const std::string& dtype) {
    for (const ElementType& type : element_types)
        if (dtype == type.name) return &type;
    return nullptr;
}

const ElementType& known_type(const std::string& dtype) {
    const ElementType* type = find_type(dtype);
    if (type == nullptr) throw std::invalid_argument("unsupported dtype " + dtype);
    return *type;
}

/// Whether a tensor of `shape` takes exactly `bytes`.
bool fills(const std::vector<std::int64_t>& shape, const ElementType& type, std::uint64_t bytes) {
    if (std::ranges::count(shape, 0) != 0) return bytes == 0;
    std::uint64_t needed = type.bytes;
    for (const std::int64_t length : shape)
        if (__builtin_mul_overflow(needed, length, &needed)) return false;
    return needed == bytes;
}

bool is_list_of_sizes(const json& value) {
    return value.is_array() && std::all_of(value.begin(), value.end(), [](const json& x) {
               return x.is_number_unsigned() && x.get<std::int64_t>() >= 0;
           });
}

/// Names the other kinds of file that get saved under this extension.
std::string guess_kind(std::string_view start) {
    if (start.starts_with("PK\3\4")) return "a zip archive, as torch.save and numpy.savez write";
    if (start.starts_with("\x93NUMPY")) return "a NumPy .npy file";
    if (start.starts_with("version ")) return "a Git LFS pointer";
    return "";
}

} // namespace

const char* dtype_of(ck_tile::data_type type) {
    return ck_tile::visit_data_type(
        type, [](auto id) { return dtype_of<typename decltype(id)::type>(); });
}

const char* saved_dtype_of(ck_tile::data_type type) {
    return size_of(type) == 1 && type != ck_tile::data_type::int8 ? "F32" : dtype_of(type);
}

Tensor Tensor::from_values(const std::string& dtype, const std::vector<std::int64_t>& shape,
                           const std::vector<double>& values) {
    const ElementType& type = known_type(dtype);
    Tensor result{dtype, shape, std::vector<std::byte>(values.size() * type.bytes)};
    for (std::size_t i = 0; i < values.size(); ++i)
        type.store(&result.bytes[i * type.bytes], values[i]);
    return result;
}

std::vector<double> Tensor::values() const {
    const ElementType& type = known_type(dtype);
    std::vector<double> result(bytes.size() / type.bytes);
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = type.load(&bytes[i * type.bytes]);
    return result;
}

std::string to_string(const std::vector<std::int64_t>& shape) {
    std::string text;
    for (const std::int64_t length : shape)
        text += (text.empty() ? "" : ", ") + std::to_string(length);
    return "[" + text + "]";
}

Reader::Reader(std::string path) : path_(std::move(path)) {
    std::error_code error;
    const std::uint64_t file_bytes = std::filesystem::file_size(path_, error);
    if (error) refuse("cannot be read: " + error.message());
    std::ifstream file(path_, std::ios::binary);
    if (!file) refuse(std::string("cannot be read: ") + std::strerror(errno));

    char start[8];
    if (!file.read(start, sizeof start))
        refuse("is truncated: it has " + std::to_string(file_bytes) + " bytes");
    const auto header_bytes = std::bit_cast<std::uint64_t>(start);
    if (header_bytes > largest_header || header_bytes > file_bytes - sizeof start) {
        if (const std::string kind = guess_kind({start, sizeof start}); !kind.empty())
            refuse("is not a safetensors file: it looks like " + kind);
        refuse("is truncated or not a safetensors file: it announces a header of " +
               std::to_string(header_bytes) + " bytes and has " + std::to_string(file_bytes));
    }
    std::string header(header_bytes, ' ');
    file.read(header.data(), static_cast<std::streamsize>(header_bytes));
    data_start_ = sizeof start + header_bytes;
    parse_header(header);
    check_extents(file_bytes - data_start_);
}

void Reader::refuse(const std::string& reason) const {
    throw std::invalid_argument(path_ + ": " + reason);
}

void Reader::parse_header(const std::string& text) {
    const json header = json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!header.is_object()) refuse("is not a safetensors file: its header is not a JSON object");
    for (const auto& [name, value] : header.items()) {
        if (name == "__metadata__") {
            for (const auto& [key, note] : value.items())
                if (note.is_string()) metadata_[key] = note;
            continue;
        }
        if (!value.contains("dtype") || !value["dtype"].is_string())
            refuse("tensor '" + name + "' has no dtype");
        if (!value.contains("shape") || !is_list_of_sizes(value["shape"]))
            refuse("tensor '" + name + "' needs a shape of integers that are not negative");
        if (!value.contains("data_offsets") || !is_list_of_sizes(value["data_offsets"]) ||
            value["data_offsets"].size() != 2 ||
            value["data_offsets"][0] > value["data_offsets"][1])
            refuse("tensor '" + name + "' needs data_offsets of the form [begin, end]");
        entries_[name] = {value["dtype"], value["shape"], value["data_offsets"][0],
                          value["data_offsets"][1]};
    }
}

void Reader::check_extents(std::uint64_t data_bytes) const {
    std::vector<std::tuple<std::uint64_t, std::uint64_t, std::string>> extents;
    for (const auto& [name, entry] : entries_) {
        const ElementType* type = find_type(entry.dtype); // an unknown one matters only if read
        if (type != nullptr && !fills(entry.shape, *type, entry.end - entry.begin))
            refuse("tensor '" + name + "' is inconsistent: " + entry.dtype + " of shape " +
                   to_string(entry.shape) + " does not take the " +
                   std::to_string(entry.end - entry.begin) + " bytes of its data_offsets");
        extents.emplace_back(entry.begin, entry.end, name);
    }
    std::ranges::sort(extents);
    std::uint64_t covered = 0;
    for (const auto& [begin, end, name] : extents) {
        if (end > data_bytes)
            refuse("is truncated: tensor '" + name + "' ends at byte " + std::to_string(end) +
                   " of the data, and there are " + std::to_string(data_bytes));
        if (begin != covered)
            refuse("is inconsistent: tensor '" + name + "' " +
                   (begin < covered ? "overlaps another" : "starts after a gap"));
        covered = end;
    }
    if (covered != data_bytes)
        refuse("is inconsistent: " + std::to_string(data_bytes - covered) +
               " bytes follow the last tensor");
}

Tensor Reader::read(const std::string& name) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) {
        constexpr std::size_t most_listed = 12;
        std::string list;
        std::size_t listed = 0;
        for (const auto& entry : entries_) {
            list += list.empty() ? "" : ", ";
            list += ++listed > most_listed ? "..." : entry.first;
            if (listed > most_listed) break;
        }
        refuse("tensor '" + name + "' is missing; the file has " + (list.empty() ? "none" : list));
    }
    const Entry& entry = found->second;
    if (find_type(entry.dtype) == nullptr)
        refuse("tensor '" + name + "' has the unsupported dtype " + entry.dtype);

    read_.insert(name);
    Tensor result{entry.dtype, entry.shape, std::vector<std::byte>(entry.end - entry.begin)};
    std::ifstream file(path_, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(data_start_ + entry.begin));
    if (!file.read(reinterpret_cast<char*>(result.bytes.data()), std::ssize(result.bytes)))
        refuse("tensor '" + name + "' cannot be read");
    return result;
}

Tensor Reader::read(const std::string& name, std::size_t rank) const {
    Tensor result = read(name);
    if (result.shape.size() != rank)
        refuse("tensor '" + name + "' has shape " + to_string(result.shape) + " and must have " +
               std::to_string(rank) + " dimensions");
    return result;
}

void Reader::note_unread(const std::set<std::string>& used_elsewhere) const {
    std::string list;
    for (const auto& [name, entry] : entries_)
        if (!read_.contains(name) && !used_elsewhere.contains(name))
            list += (list.empty() ? "'" : ", '") + name + "'";
    if (!list.empty())
        std::fprintf(stderr, "note: %s: this run does not use %s\n", path_.c_str(), list.c_str());
}

void write(const std::string& path, const std::map<std::string, Tensor>& tensors,
           const std::map<std::string, std::string>& metadata) {
    // Widest elements first, so that every tensor is aligned for readers that map the file.
    std::vector<const std::pair<const std::string, Tensor>*> order;
    order.reserve(tensors.size());
    for (const auto& named : tensors) order.push_back(&named);
    std::ranges::sort(order, [](const auto* a, const auto* b) {
        return std::tie(known_type(b->second.dtype).bytes, a->first) <
               std::tie(known_type(a->second.dtype).bytes, b->first);
    });

    json header = json::object();
    if (!metadata.empty()) header["__metadata__"] = metadata;
    std::uint64_t offset = 0;
    for (const auto* named : order) {
        const auto& [name, tensor] = *named;
        if (!fills(tensor.shape, known_type(tensor.dtype), tensor.bytes.size()))
            throw std::logic_error("the data of tensor '" + name + "' does not fill its shape");
        header[name] = {{"dtype", tensor.dtype},
                        {"shape", tensor.shape},
                        {"data_offsets", {offset, offset + tensor.bytes.size()}}};
        offset += tensor.bytes.size();
    }
    std::string text = header.dump(-1, ' ', false, json::error_handler_t::replace);
    text.resize((text.size() + 7) / 8 * 8, ' ');
    const std::uint64_t header_bytes = text.size();

    std::ofstream file(path, std::ios::binary);
    file.write(reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes) << text;
    for (const auto* named : order) {
        const std::vector<std::byte>& bytes = named->second.bytes;
        file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    }
    if (file) file.close();
    if (!file) throw std::runtime_error(path + ": cannot be written: " + std::strerror(errno));
}

} // namespace safetensors
