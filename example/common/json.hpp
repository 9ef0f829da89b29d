// The file that -json writes.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace example {

/// `std::monostate` is null.
using JsonValue =
    std::variant<std::monostate, bool, std::int64_t, double, std::string, std::vector<int>>;
using JsonFields = std::vector<std::pair<std::string, JsonValue>>;

/// Writes one object with `fields` in order. Throws std::runtime_error if that fails.
void write_json(const std::string& path, const JsonFields& fields);

} // namespace example
