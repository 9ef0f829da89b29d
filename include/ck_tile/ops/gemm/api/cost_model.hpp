// Ranks GEMM kernels for a shape by tile quantisation, occupancy and traffic.
//
// The constants are round figures in cycles of one compute unit. Only the order of the results
// matters; a tuning table replaces them by measurements.
#pragma once

#include "ck_tile/ops/gemm/api/copies.hpp"

namespace ck_tile::detail {

/// Multiply-adds per cycle, times the bytes of an element.
inline double gemm_matrix_rate(const GemmInstance& instance) {
    const target_traits traits = traits_of(instance.where);
    if (instance.input == data_type::fp32 || traits.matrix == matrix_unit::none) return 384;
    if (traits.matrix == matrix_unit::wmma) return 768;
    return traits.direct_load_bytes == 16 ? 4096 : traits.has_half_rate_mfma ? 1024 : 2048;
}

struct gemm_costs {
    double memory_bytes_per_cycle, cache_bytes_per_cycle, load_latency;
    double exposed;      ///< How much of the shorter of a step's loads and product is not hidden.
    double step_latency; ///< Added to each step.
    double tile_latency, results_per_cycle; ///< Of a tile's start and end.
    double unaligned;                       ///< The factor on loads of single elements.
    double short_rows = 1;                  ///< The factor on a step of less than a cache line.
};

/// NVIDIA's are from times on an H100. AMD's are from ck-emu's estimates of the default kernels on
/// gfx942 and gfx950; the families that have no estimate take gfx942's.
inline gemm_costs gemm_costs_of(const GemmInstance& instance) {
    using enum gemm_pipeline;
    const target_traits traits = traits_of(instance.where);
    const gemm_pipeline pipeline = instance.config.pipeline;
    // A copy engine loads while the warps multiply, and they meet at no barrier.
    if (pipeline == producer_consumer) return {13, 64, 900, 0.1, 100, 1800, 16, 8};
    if (traits.has_bulk_copy) return {13, 48, 900, 0.6, 100, 1800, 16, 3};
    // The estimate does not see short rows. AMD measured this for 16-bit types on an MI300X.
    const bool minds_rows = traits.matrix == matrix_unit::mfma && instance.input != data_type::fp32;
    return {.memory_bytes_per_cycle = traits.has_double_depth_mfma ? 16.7 : 10.7,
            .cache_bytes_per_cycle = 45,
            .load_latency = 800,
            .exposed = pipeline == ping_pong || pipeline == staged_ping_pong ? 0.02 : 0.2,
            .step_latency = 0,
            .tile_latency = 7000,
            .results_per_cycle = 12,
            .unaligned = 2,
            .short_rows = minds_rows ? 1.19 : 1};
}

/// Whether the kernel multiplies an operand of `type`, beside one of `other`, as a 16-bit float.
inline bool is_widened(const GemmInstance& instance, data_type type, data_type other) {
    return size_of(type) == 1 && values_in(type) == 1 && type != data_type::int8 &&
           (size_of(other) == 2 || traits_of(instance.where).fp8 == fp8_format::none);
}

inline double estimate_copy_cycles(const GemmInstance& instance, const gemm_copies& copies,
                                   index_t compute_units) {
    constexpr double launch = 5000; // On an H100.
    const double bytes =
        copies.a.bytes_read + copies.a.bytes + copies.b.bytes_read + copies.b.bytes;
    return copies.count() * launch +
           bytes / gemm_costs_of(instance).memory_bytes_per_cycle / compute_units;
}

/// `steps` is the K steps of one block, after `args.split_k` blocks have shared them.
inline double estimate_gemm_cycles(const GemmInstance& instance, const GemmArgs& args,
                                   long_index_t steps, index_t compute_units, const stream_k& cut) {
    const gemm_costs costs = gemm_costs_of(instance);
    constexpr double second_launch = 11000; // On an H100; no estimate covers a launch.
    const auto larger = [](double x, double y) { return x > y ? x : y; };
    const auto smaller = [](double x, double y) { return x < y ? x : y; };

    const GemmConfig& config = instance.config;
    const bool is_bulk = config.pipeline == gemm_pipeline::producer_consumer;
    const index_t cluster = config.cluster > 1 ? config.cluster : 1;
    const auto loaded_size = [&](data_type type) {
        return config.widens_first ? 2.0 : 1.0 * size_of(type) / values_in(type);
    };
    const double m = args.m, n = args.n, a_size = loaded_size(instance.input),
                 b_size = loaded_size(instance.b_input);
    const bool widens_a = is_widened(instance, instance.input, instance.b_input),
               widens_b = is_widened(instance, instance.b_input, instance.input) ||
                          instance.b_layout == gemm_layout::repacked;
    const double size = larger(a_size, b_size);
    const double k_bytes = config.tile.k * size, area = config.tile.m * config.tile.n;
    const double whole = 1.0 * gemm_parts(args.m, config.tile.m * cluster) * cluster *
                             gemm_parts(args.n, config.tile.n) * args.batch * args.split_k -
                         cut.tiles * cluster;
    const double blocks = whole + cut.size() * cluster;
    const double turns = __builtin_ceil(blocks / compute_units);
    const double pieces_at_once =
        __builtin_ceil(1.0 * min(cut.size(), cut.blocks) * cluster / compute_units);
    const double unit_steps =
        __builtin_ceil(whole / compute_units) * steps + pieces_at_once * cut.piece_steps;
    const double resident = smaller(turns, config.blocks_per_cu);

    // The widest 8-bit tile waits twice a step to add its short sums.
    const bool adds_twice =
        is_bulk && size == 1 && instance.input != data_type::int8 && config.tile.n > 192;
    // A loader widens four elements a lane in about ten instructions.
    const double widening =
        config.widens_first
            ? 0
            : 0.04 * (widens_a * config.tile.m + widens_b * config.tile.n) * config.tile.k;
    const double multiply =
        area * config.tile.k * (widens_a || widens_b ? 2 : size) / gemm_matrix_rate(instance) +
        widening + (adds_twice ? 60 : 0);
    // Rows past the edge are multiplied like any others, but they are not loaded.
    const double load =
        (smaller(m, config.tile.m) * a_size + smaller(n, config.tile.n) * b_size / cluster) *
        config.tile.k / costs.cache_bytes_per_cycle *
        (instance.alignment < 16 ? costs.unaligned : 1);
    const double stall = costs.load_latency / (resident * larger(config.stages - 1, 1));
    const double step = (larger(larger(multiply, load), stall) +
                         costs.exposed * smaller(multiply, load) + costs.step_latency) *
                        (k_bytes < 128 ? costs.short_rows : 1);
    // A copy engine also runs on into the next tile, so only the first waits for its loads.
    const double ends =
        (costs.tile_latency * (is_bulk ? 1 : turns) + turns * area / costs.results_per_cycle) /
        resident;

    const double input_bytes = (m * a_size + n * b_size) * args.k * args.batch;
    // A compute unit can draw only half as much again as its share of the memory's rate.
    const double drawing = smaller(compute_units, 1.5 * blocks);
    double cycles = larger(unit_steps * step, input_bytes / costs.memory_bytes_per_cycle / drawing);
    cycles += ends;
    if (args.split_k > 1 || cut.tiles > 0) {
        const double partial_bytes =
            4 * (cut.tiles > 0 ? area * cluster * cut.size() : m * n * args.batch * args.split_k);
        cycles += second_launch + 2 * partial_bytes / costs.memory_bytes_per_cycle / compute_units;
    }
    return cycles;
}

} // namespace ck_tile::detail
