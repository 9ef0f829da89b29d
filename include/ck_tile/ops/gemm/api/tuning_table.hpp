// Measured GEMM choices, and their text file. Included only on request: it needs the standard
// library.
#pragma once

#include "ck_tile/host/status.hpp"
#include "ck_tile/ops/gemm/api/instance.hpp"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace ck_tile {

/// Owns tuning entries. The file is the line "ck_tile gemm tuning 1"
/// and then a line "target m n k batch split_k config" for each entry. `#` starts a comment.
class GemmTuningTable {
public:
    static constexpr int format_version = 1;

    /// Adds `entry`, in place of any other for the same target, shape, types and layouts.
    void insert(const GemmTuningEntry& entry) { add(entry, "an inserted tuning entry"); }

    /// Inserts the entries of a file, which may be several tables joined. After a failure the table
    /// is unchanged.
    status load(const std::string& path) {
        std::ifstream file(path);
        CK_TILE_REQUIRE(file, "tuning table %s: cannot be opened", path.c_str());
        GemmTuningTable loaded = *this;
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
                        heading, format_version);
        *this = std::move(loaded);
        return {};
    }

    /// A sentence, with its file and line, for each entry that can have no effect with `instances`:
    /// a later one replaced it, or its kernel is misspelt or was not built.
    [[nodiscard]] std::vector<std::string> notes(GemmInstances instances) const {
        std::map<target, std::vector<std::string>> built;
        for (const GemmInstance& instance : instances)
            built[instance.where].emplace_back(instance.name().text);
        std::vector<std::string> notes = replaced_;
        for (std::size_t i = 0; i < entries_.size(); ++i) {
            const std::string config = entries_[i].config;
            const std::vector<std::string>& names = built[entries_[i].where];
            if (std::ranges::count(names, config) > 0) continue;
            notes.push_back(places_[i] + ": the kernel '" + config +
                            "' is misspelt or was not built for " +
                            traits_of(entries_[i].where).name + ", so the entry is not used");
        }
        return notes;
    }

    status save(const std::string& path) const {
        std::ofstream file(path);
        file << heading << format_version << "\n# target m n k batch split_k config\n";
        for (const GemmTuningEntry& entry : entries_)
            file << traits_of(entry.where).name << ' ' << entry.m << ' ' << entry.n << ' '
                 << entry.k << ' ' << entry.batch << ' ' << entry.split_k << ' ' << entry.config
                 << '\n';
        CK_TILE_REQUIRE(file.flush(), "tuning table %s: cannot be written", path.c_str());
        return {};
    }

    /// For `GemmArgs::tuning`. Valid until the table changes.
    [[nodiscard]] std::span<const GemmTuningEntry> entries() const { return entries_; }

private:
    static constexpr const char* heading = "ck_tile gemm tuning ";

    /// The start of the instance's name, which ends with the two letters of the layouts.
    static std::string_view problem_of(const GemmTuningEntry& entry) {
        const std::string_view name = entry.config;
        for (std::size_t at = 0; at + 3 < name.size(); ++at)
            if (name[at] == '_' && name[at + 3] == '_') return name.substr(0, at + 3);
        return name;
    }

    void add(const GemmTuningEntry& entry, const std::string& place) {
        const auto [found, is_new] = positions_.try_emplace(
            {entry.where, entry.m, entry.n, entry.k, entry.batch, std::string(problem_of(entry))},
            entries_.size());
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
    static status read_number(const std::string& word, const char* name, int least,
                              const std::string& place, Integer& value) {
        std::istringstream text(word);
        CK_TILE_REQUIRE(text >> value && text.eof() && value >= least,
                        "%s: %s is '%.40s', but it must be a whole number of %d or more, in digits",
                        place.c_str(), name, word.c_str(), least);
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

        if (words.size() == 4 && words[0] + ' ' + words[1] + ' ' + words[2] + ' ' == heading) {
            CK_TILE_REQUIRE(words[3] == std::to_string(format_version),
                            "%s: format version %.40s, but this library reads version %d",
                            place.c_str(), words[3].c_str(), format_version);
            has_heading = true;
            return {};
        }
        CK_TILE_REQUIRE(has_heading, "%s: the first line must be '%s%d'", place.c_str(), heading,
                        format_version);
        CK_TILE_REQUIRE(words.size() == 7,
                        "%s: an entry is the 7 fields 'target m n k batch split_k config', with "
                        "spaces between them, but this line has %zu",
                        place.c_str(), words.size());
        GemmTuningEntry entry{};
        CK_TILE_RETURN_IF_FAILED(read_target(words[0], place, entry.where));
        CK_TILE_RETURN_IF_FAILED(read_number(words[1], "m", 0, place, entry.m));
        CK_TILE_RETURN_IF_FAILED(read_number(words[2], "n", 0, place, entry.n));
        CK_TILE_RETURN_IF_FAILED(read_number(words[3], "k", 0, place, entry.k));
        CK_TILE_RETURN_IF_FAILED(read_number(words[4], "batch", 0, place, entry.batch));
        CK_TILE_RETURN_IF_FAILED(read_number(words[5], "split_k", 1, place, entry.split_k));
        CK_TILE_REQUIRE(words[6].size() < sizeof entry.config,
                        "%s: config has %zu characters, but a kernel's name has at most %zu",
                        place.c_str(), words[6].size(), sizeof entry.config - 1);
        words[6].copy(entry.config, words[6].size());
        add(entry, place);
        return {};
    }

    using Problem =
        std::tuple<target, long_index_t, long_index_t, long_index_t, long_index_t, std::string>;

    std::vector<GemmTuningEntry> entries_;
    std::vector<std::string> places_; ///< Where each entry came from.
    std::map<Problem, std::size_t> positions_;
    std::vector<std::string> replaced_;
};

} // namespace ck_tile
