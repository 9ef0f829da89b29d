// Measured GEMM choices, and their text file.
#pragma once

#include "ck_tile/host/tuning_table.hpp"
#include "ck_tile/ops/gemm/api/instance.hpp"

namespace ck_tile {

struct GemmTuningFormat {
    using Entry = GemmTuningEntry;
    static constexpr const char* name = "gemm";

    static void for_each_field(auto& entry, auto visit) {
        visit("m", entry.m, 0);
        visit("n", entry.n, 0);
        visit("k", entry.k, 0);
        visit("batch", entry.batch, 0);
        visit("split_k", entry.split_k, 1);
    }

    /// The start of the instance's name, which ends with the two letters of the layouts.
    static std::string_view problem_in(std::string_view config) {
        for (std::size_t at = 0; at + 3 < config.size(); ++at)
            if (config[at] == '_' && config[at + 3] == '_') return config.substr(0, at + 3);
        return config;
    }
};

using GemmTuningTable = tuning_table<GemmTuningFormat>;

} // namespace ck_tile
