// Command-line flags of the form -name=value.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ck_tile {

/// Declares, parses and reads flags. The getters throw `std::invalid_argument`, naming the flag,
/// when its value is not of the type asked for.
class ArgParser {
public:
    /// Declares a flag. Only one whose default is empty may be given an empty value.
    ArgParser& insert(const std::string& name, const std::string& default_value,
                      const std::string& help) {
        if (position(name) != flags_.size())
            throw std::logic_error("ck_tile: ArgParser: -" + name + " is declared twice");
        flags_.push_back({name, default_value, default_value, help});
        return *this;
    }

    /// Reads the command line. Returns false if the program should stop: after printing the flags
    /// for `-help`, or after naming an unknown flag or a missing value on standard error.
    bool parse(int argc, const char* const* argv, int first = 1) {
        for (int i = first; i < argc; ++i)
            if (!parse_one(argv[i])) return false;
        return true;
    }

    /// Whether `parse` stopped because help was asked for, which is not a failure.
    bool help_requested() const { return help_requested_; }
    /// Whether the command line set this flag, even to its default.
    bool was_set(const std::string& name) const { return find(name).was_set; }

    /// Lists the flags, with their defaults, on standard output.
    void print() const {
        std::puts("Flags, shown with their defaults:");
        for (const flag& f : flags_) {
            std::string text = "  -" + f.name + "=" + f.default_value + "  ";
            if (text.size() < help_column) text.resize(help_column, ' ');
            for (const char c : f.help) {
                text += c;
                if (c == '\n') text.append(help_column, ' ');
            }
            std::puts(text.c_str());
        }
    }

    /// The value of a flag, or its default.
    std::string get_str(const std::string& name) const { return find(name).value; }
    int get_int(const std::string& name) const { return get<int>(name); }
    std::int64_t get_int64(const std::string& name) const { return get<std::int64_t>(name); }
    std::uint32_t get_uint32(const std::string& name) const { return get<std::uint32_t>(name); }
    std::uint64_t get_uint64(const std::string& name) const { return get<std::uint64_t>(name); }
    float get_float(const std::string& name) const { return get<float>(name); }
    double get_double(const std::string& name) const { return get<double>(name); }

    /// Accepts 0, 1, false and true.
    bool get_bool(const std::string& name) const {
        const flag& f = find(name);
        if (f.value == "1" || f.value == "true") return true;
        if (f.value == "0" || f.value == "false") return false;
        throw refusal(f, "0, 1, false or true");
    }

    /// A list of integers separated by commas. An empty value is an empty list.
    std::vector<int> get_int_vec(const std::string& name) const {
        const flag& f = find(name);
        std::vector<int> values;
        std::string_view rest = f.value;
        for (std::size_t comma = 0; !f.value.empty() && comma != rest.npos;) {
            comma = rest.find(',');
            values.push_back(number<int>(f, rest.substr(0, comma)));
            rest.remove_prefix(comma + 1);
        }
        return values;
    }

private:
    struct flag {
        std::string name;
        std::string default_value;
        std::string value;
        std::string help;
        bool was_set = false;
    };
    static constexpr std::size_t help_column = 26;

    std::size_t position(std::string_view name) const {
        std::size_t i = 0;
        while (i < flags_.size() && flags_[i].name != name) ++i;
        return i;
    }

    const flag& find(const std::string& name) const {
        const std::size_t i = position(name);
        if (i == flags_.size())
            throw std::logic_error("ck_tile: ArgParser: -" + name + " was never declared");
        return flags_[i];
    }

    bool parse_one(const std::string& word) {
        const auto refuse = [](const std::string& reason) {
            std::fprintf(stderr, "error: %s (-help lists the flags)\n", reason.c_str());
            return false;
        };
        if (!word.starts_with('-'))
            return refuse("unexpected argument '" + word + "': flags are written -name=value");
        const std::size_t start = word.starts_with("--") ? 2 : 1;
        const std::size_t equals = word.find('=');
        const std::string name = word.substr(start, equals - start);
        const std::size_t i = position(name);
        if (i == flags_.size()) {
            if (name != "help" && name != "?") return refuse("unknown flag -" + name);
            help_requested_ = true;
            print();
            return false;
        }
        flag& f = flags_[i];
        if (equals == word.npos || (equals + 1 == word.size() && !f.default_value.empty()))
            return refuse("-" + name + " needs a value, as in -" + name + "=" +
                          (f.default_value.empty() ? "VALUE" : f.default_value));
        const std::string value = word.substr(equals + 1);
        if (f.was_set && value != f.value)
            std::fprintf(stderr, "note: %s replaces -%s=%s\n", word.c_str(), name.c_str(),
                         f.value.c_str());
        f.value = value;
        f.was_set = true;
        return true;
    }

    static std::invalid_argument refusal(const flag& f, const std::string& expected) {
        return std::invalid_argument("-" + f.name + "=" + f.value + ": expected " + expected);
    }

    template <class T>
    static T number(const flag& f, std::string_view text) {
        if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
        T value{};
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
        if (error == std::errc::result_out_of_range)
            throw refusal(f, "a number that fits " + std::to_string(8 * sizeof(T)) + " bits");
        if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value)) {
            throw refusal(f, std::is_floating_point_v<T> ? "a finite number"
                             : std::is_signed_v<T>       ? "an integer"
                                                         : "an integer that is not negative");
        }
        return value;
    }

    template <class T>
    T get(const std::string& name) const {
        const flag& f = find(name);
        return number<T>(f, f.value);
    }

    std::vector<flag> flags_;
    bool help_requested_ = false;
};

} // namespace ck_tile
