// Measured choices of kernels, and their text file. Included only on request: it needs the
// standard library.
#pragma once

#include "ck_tile/host/operator.hpp"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace ck_tile {

/// Owns an operator's tuning entries. The file is the line "ck_tile NAME tuning 1" and then a line
/// for each entry: its target, its fields and its config. `#` starts a comment.
///
/// `Format` has the `Entry`, the `name`, and `for_each_field(entry, visit)`, which calls
/// `visit(name, field, least)`. The last field is a choice. The others, and `problem_in(config)`,
/// say which problem the entry is for.
template <class Format>
class tuning_table {
public:
    using Entry = typename Format::Entry;
    static constexpr int format_version = 1;

    /// Adds `entry`, in place of any other for the same target and problem.
    void insert(const Entry& entry) { add(entry, "an inserted tuning entry"); }

    /// Inserts the entries of a file, which may be several tables joined. After a failure the table
    /// is unchanged.
    status load(const std::string& path) {
        std::ifstream file(path);
        CK_TILE_REQUIRE(file, "tuning table %s: cannot be opened", path.c_str());
        tuning_table loaded = *this;
        bool has_heading = false;
        int number = 0;
        for (std::string text; std::getline(file, text);) {
            // A carriage return ends a line too, alone or before a line feed.
            std::istringstream lines(text.ends_with('\r') ? text : text + '\r');
            for (std::string line; std::getline(lines, line, '\r');) {
                const std::string place =
                    "tuning table " + path + ", line " + std::to_string(++number);
                CK_TILE_RETURN_IF_FAILED(loaded.read_line(line, place, has_heading));
            }
        }
        CK_TILE_REQUIRE(has_heading, "tuning table %s: the first line must be '%s%d'", path.c_str(),
                        heading().c_str(), format_version);
        *this = std::move(loaded);
        return {};
    }

    /// A sentence, with its file and line, for each entry that cannot have its effect with these
    /// lists of instances: a later one replaced it, or its kernel is misspelt or was not built.
    [[nodiscard]] std::vector<std::string> notes(const auto&... lists) const {
        std::map<std::pair<target, std::string>, bool> is_built;
        std::vector<std::string> notes = replaced_;
        for (std::size_t i = 0; i < entries_.size(); ++i) {
            const Entry& entry = entries_[i];
            const auto selects = [&](const auto& instance) { return entry.selects(instance); };
            const auto [found, is_new] = is_built.try_emplace({entry.where, entry.config});
            if (is_new) found->second = (std::ranges::any_of(lists, selects) || ...);
            if (found->second) continue;
            notes.push_back(places_[i] + ": the kernel '" + entry.config +
                            "' is misspelt or was not built for " + traits_of(entry.where).name +
                            ", so the entry is not used");
        }
        return notes;
    }

    status save(const std::string& path) const {
        std::ofstream file(path);
        file << heading() << format_version << "\n# " << field_names() << '\n';
        for (const Entry& entry : entries_) file << fields_of(entry) << ' ' << entry.config << '\n';
        CK_TILE_REQUIRE(file.flush(), "tuning table %s: cannot be written", path.c_str());
        return {};
    }

    /// For the arguments' `tuning`. Valid until the table changes.
    [[nodiscard]] std::span<const Entry> entries() const { return entries_; }

private:
    static std::string heading() { return std::string("ck_tile ") + Format::name + " tuning "; }

    static std::string field_names() {
        std::string names = "target";
        const Entry any{};
        Format::for_each_field(any, [&](const char* name, auto&, int) { (names += ' ') += name; });
        return names + " config";
    }

    static std::string fields_of(const Entry& entry) {
        std::ostringstream text;
        text << traits_of(entry.where).name;
        Format::for_each_field(entry, [&](const char*, auto& field, int) { text << ' ' << field; });
        return text.str();
    }

    void add(const Entry& entry, const std::string& place) {
        std::string problem = fields_of(entry);
        problem.erase(problem.rfind(' ') + 1).append(Format::problem_in(entry.config));
        const auto [found, is_new] = positions_.try_emplace(problem, entries_.size());
        if (is_new) {
            entries_.push_back(entry);
            places_.push_back(place);
            return;
        }
        const std::size_t i = found->second;
        replaced_.push_back(places_[i] + ": replaced by " + place + ", for the same problem");
        entries_[i] = entry;
        places_[i] = place;
    }

    template <class Integer>
    static status read_field(const std::string& word, const char* name, int least,
                             const std::string& place, Integer& value) {
        std::istringstream text(word);
        CK_TILE_REQUIRE(text >> value && text.eof() && value >= least,
                        "%s: %s is '%.40s', but it must be a whole number of %d or more, in digits",
                        place.c_str(), name, word.c_str(), least);
        return {};
    }

    template <std::size_t Size>
    static status read_field(const std::string& word, const char* name, int /*least*/,
                             const std::string& place, char (&text)[Size]) {
        CK_TILE_REQUIRE(word.size() < Size, "%s: %s has %zu characters, but may have at most %zu",
                        place.c_str(), name, word.size(), Size - 1);
        word.copy(text, word.size());
        return {};
    }

    static status read_target(const std::string& word, const std::string& place, target& where) {
        std::string known;
        for (int i = 0; i <= static_cast<int>(target::sm_90a); ++i) {
            where = static_cast<target>(i);
            if (word == traits_of(where).name) return {};
            known += (i > 0 ? ", " : "") + std::string(traits_of(where).name);
        }
        return {status_code::invalid_argument, "%s: unknown target '%.40s'; the targets are %s",
                place.c_str(), word.c_str(), known.c_str()};
    }

    status read_line(std::string line, const std::string& place, bool& has_heading) {
        CK_TILE_REQUIRE(line.find('\0') == std::string::npos,
                        "%s: it holds a zero byte, as UTF-16 does; save the table as UTF-8",
                        place.c_str());
        if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3); // An editor's byte order mark.
        std::istringstream text(line.substr(0, line.find('#')));
        const std::vector<std::string> words(std::istream_iterator<std::string>(text), {});
        if (words.empty()) return {};

        if (words.size() == 4 && words[0] + ' ' + words[1] + ' ' + words[2] + ' ' == heading()) {
            CK_TILE_REQUIRE(words[3] == std::to_string(format_version),
                            "%s: format version %.40s, but this library reads version %d",
                            place.c_str(), words[3].c_str(), format_version);
            has_heading = true;
            return {};
        }
        CK_TILE_REQUIRE(has_heading, "%s: the first line must be '%s%d'", place.c_str(),
                        heading().c_str(), format_version);
        static const std::string names = field_names();
        const std::size_t count = std::ranges::count(names, ' ') + 1;
        CK_TILE_REQUIRE(words.size() == count,
                        "%s: an entry is the %zu fields '%s', with spaces between them, but this "
                        "line has %zu",
                        place.c_str(), count, names.c_str(), words.size());
        Entry entry{};
        auto word = words.begin();
        status outcome = read_target(*word, place, entry.where);
        const auto read = [&](const char* name, auto& field, int least) {
            if (outcome.ok()) outcome = read_field(*++word, name, least, place, field);
        };
        Format::for_each_field(entry, read);
        read("config", entry.config, 0);
        if (outcome.ok()) add(entry, place);
        return outcome;
    }

    std::vector<Entry> entries_;
    std::vector<std::string> places_; ///< Where each entry came from.
    std::map<std::string, std::size_t> positions_;
    std::vector<std::string> replaced_;
};

} // namespace ck_tile
