// Measured GEMM choices, and their text file. Included only on request: it needs the standard
// library.
#pragma once

#include "ck_tile/host/status.hpp"
#include "ck_tile/ops/gemm/api/arguments.hpp"

#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace ck_tile {

/// Owns tuning entries. The file is the line "ck_tile gemm tuning 1"
/// and then a line "target m n k batch split_k config" for each entry. `#` starts a comment.
class GemmTuningTable {
public:
    static constexpr int format_version = 1;

    /// Adds `entry`, in place of any other for the same target, shape, types and layouts.
    void insert(const GemmTuningEntry& entry) {
        std::erase_if(entries_, [&](const GemmTuningEntry& old) {
            return old.where == entry.where && old.m == entry.m && old.n == entry.n &&
                   old.k == entry.k && old.batch == entry.batch &&
                   problem_of(old) == problem_of(entry);
        });
        entries_.push_back(entry);
    }

    /// Adds the entries of a file. After a failure the table is unchanged.
    status load(const std::string& path) {
        std::ifstream file(path);
        CK_TILE_REQUIRE(file, "tuning table %s: cannot be opened", path.c_str());
        std::string line;
        std::getline(file, line);
        if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3); // an editor's byte order mark
        int version = 0;
        CK_TILE_REQUIRE(line.starts_with(heading) &&
                            std::istringstream(line.substr(heading.size())) >> version,
                        "tuning table %s: the first line must be 'ck_tile gemm tuning %d'",
                        path.c_str(), format_version);
        CK_TILE_REQUIRE(version == format_version,
                        "tuning table %s: format version %d, but this library reads version %d",
                        path.c_str(), version, format_version);

        std::vector<GemmTuningEntry> entries;
        for (int number = 2; std::getline(file, line); ++number) {
            line = line.substr(0, line.find('#'));
            if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
            CK_TILE_REQUIRE(
                parse(line, entries.emplace_back()),
                "tuning table %s, line %d: expected 'target m n k batch split_k config'",
                path.c_str(), number);
        }
        entries_.insert(entries_.end(), entries.begin(), entries.end());
        return {};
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
    static constexpr std::string_view heading = "ck_tile gemm tuning ";

    /// The start of the instance's name, which ends with the two letters of the layouts.
    static std::string_view problem_of(const GemmTuningEntry& entry) {
        const std::string_view name = entry.config;
        for (std::size_t at = 0; at + 3 < name.size(); ++at)
            if (name[at] == '_' && name[at + 3] == '_') return name.substr(0, at + 3);
        return name;
    }

    static bool parse(const std::string& line, GemmTuningEntry& entry) {
        std::istringstream fields(line);
        std::string where, config, extra;
        fields >> where >> entry.m >> entry.n >> entry.k >> entry.batch >> entry.split_k >> config;
        if (!fields || fields >> extra || config.size() >= sizeof entry.config) return false;
        if (entry.m < 0 || entry.n < 0 || entry.k < 0 || entry.batch < 0 || entry.split_k < 1)
            return false;
        std::memcpy(entry.config, config.c_str(), config.size() + 1);
        for (int i = 0; i <= static_cast<int>(target::sm_90a); ++i) {
            entry.where = static_cast<target>(i);
            if (where == traits_of(entry.where).name) return true;
        }
        return false;
    }

    std::vector<GemmTuningEntry> entries_;
};

} // namespace ck_tile
