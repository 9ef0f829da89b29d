#include "common/json.hpp"

#include "common/flags.hpp"

#include <nlohmann/json.hpp>

#include <fstream>

namespace example {
namespace {

using Json = nlohmann::ordered_json;

Json to_json(std::monostate) { return nullptr; }
/// Six digits, so that the float 0.1 is not written as 0.10000000149011612.
Json to_json(double value) { return std::stod(number_text(value)); }
Json to_json(const auto& value) { return value; }

} // namespace

void write_json(const std::string& path, const JsonFields& fields) {
    Json object;
    for (const auto& [name, value] : fields)
        object[name] = std::visit([](const auto& x) { return to_json(x); }, value);
    std::ofstream file(path);
    if (!(file << object.dump(2) << '\n').flush())
        throw std::runtime_error("-jsonfile=" + path + ": it cannot be written");
}

} // namespace example
