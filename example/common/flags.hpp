// Reading the examples' flags. A refusal is a std::invalid_argument that starts with -NAME=VALUE.
#pragma once

#include "ck_tile/host/arg_parser.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

namespace example {

using ck_tile::ArgParser;

[[noreturn]] inline void refuse(const ArgParser& flags, const std::string& name,
                                const std::string& rule) {
    throw std::invalid_argument("-" + name + "=" + flags.get_str(name) + ": " + rule);
}

inline void require(bool holds, const ArgParser& flags, const std::string& name,
                    const std::string& rule) {
    if (!holds) refuse(flags, name, rule);
}

/// For messages: std::to_string would spell out every digit of 1e38.
inline std::string number_text(double value) {
    char text[32];
    std::snprintf(text, sizeof text, "%g", value);
    return text;
}

/// Says which of `names` were given in vain. They are not refused, because a script that sweeps
/// over one flag passes its companions every time.
inline void note_unused(const ArgParser& flags, std::initializer_list<const char*> names,
                        const char* when) {
    for (const char* name : names)
        if (flags.was_set(name)) std::fprintf(stderr, "note: -%s has no effect %s\n", name, when);
}

/// A multiple of `unit` from `least` to `most`.
template <class Integer = int>
Integer read_integer(const ArgParser& flags, const std::string& name,
                     std::type_identity_t<Integer> least, std::type_identity_t<Integer> most,
                     int unit = 1) {
    const std::int64_t value = flags.get_int64(name);
    require(value >= least && value <= most && value % unit == 0, flags, name,
            "expected " + (unit > 1 ? "a multiple of " + std::to_string(unit) + " from " : "") +
                std::to_string(least) + " to " + std::to_string(most));
    return static_cast<Integer>(value);
}

template <class Value>
using Choices = std::vector<std::pair<std::string, Value>>;

/// The value that goes with the flag's word.
template <class Value>
Value read_choice(const ArgParser& flags, const std::string& name, const Choices<Value>& choices) {
    std::string words;
    for (const auto& [word, value] : choices) {
        if (word == flags.get_str(name)) return value;
        words += (words.empty() ? "" : ", ") + word;
    }
    refuse(flags, name, "expected one of " + words);
}

/// A file to write, or nothing. It is checked without being made, so that a mistyped folder costs
/// no run and a refusal leaves no file.
inline std::string read_output_path(const ArgParser& flags, const std::string& name) {
    std::string path = flags.get_str(name);
    if (path.empty()) return path;
    struct stat found{};
    const bool exists = stat(path.c_str(), &found) == 0;
    int error = exists || errno == ENOENT ? 0 : errno;
    const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
    if (exists && S_ISDIR(found.st_mode)) error = EISDIR;
    if (error == 0 && access((exists ? path : folder).c_str(), W_OK) != 0) error = errno;
    require(error == 0, flags, name, std::string("cannot write it: ") + std::strerror(error));
    return path;
}

/// Where -json and -jsonfile ask for the results, or nothing.
inline std::string read_json_path(const ArgParser& flags) {
    if (flags.get_bool("json")) return read_output_path(flags, "jsonfile");
    require(flags.was_set("json") || !flags.was_set("jsonfile"), flags, "jsonfile",
            "it needs -json=1");
    note_unused(flags, {"jsonfile"}, "with -json=0");
    return "";
}

} // namespace example
