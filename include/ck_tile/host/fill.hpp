// Fills for host tensors and other ranges: `FillUniformDistribution<T>{-1, 1, seed}(tensor)`.
//
// A random element depends only on the seed and its position, so data is the same with every
// compiler and standard library. Equal seeds give equal data; `std::nullopt` draws a new one.
#pragma once

#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/numeric/philox.hpp"

#include <cmath>
#include <cstdint>
#include <ctime>
#include <optional>

namespace ck_tile {
namespace detail {

/// Sets element `i` of `range` to `value_at(i)`, converted.
template <class T, class Range, class F>
void fill_by_position(Range& range, F value_at) {
    std::uint64_t position = 0;
    for (auto& element : range) element = type_convert<storage_t<T>>(value_at(position++));
}

/// A stream of numbers uniform in (0, 1).
class unit_random {
public:
    explicit unit_random(std::optional<std::uint32_t> seed) : key_(seed ? *seed : clock_seed()) {}

    double operator()() {
        if (drawn_ % 4 == 0) {
            block_ = philox4x32<7>(
                {{static_cast<std::uint32_t>(drawn_), static_cast<std::uint32_t>(drawn_ >> 32)}},
                key_);
        }
        return (block_.word[drawn_++ % 4] + 0.5) * 0x1p-32;
    }

    /// Normal, by the Box-Muller transform.
    double normal(double mean, float variance) {
        const double radius = std::sqrt(-2 * std::log((*this)()));
        return mean + std::sqrt(variance) * (radius * std::cos(6.283185307179586 * (*this)()));
    }

private:
    static std::uint64_t clock_seed() {
        std::timespec now{};
        std::timespec_get(&now, TIME_UTC);
        return static_cast<std::uint64_t>(now.tv_sec) << 32 | now.tv_nsec;
    }

    std::uint64_t key_;
    std::uint64_t drawn_ = 0;
    philox_block block_{};
};

template <class T, bool Whole>
struct normal_fill {
    float mean = 0;
    float variance = 1;
    std::optional<std::uint32_t> seed = 11939;

    void operator()(auto&& range) const {
        unit_random random(seed);
        fill_by_position<T>(range, [&](auto) {
            const double value = random.normal(mean, variance);
            return Whole ? std::round(value) : value;
        });
    }
};

} // namespace detail

/// Uniform between `low` and `high`.
template <class T>
struct FillUniformDistribution {
    float low = -5;
    float high = 5;
    std::optional<std::uint32_t> seed = 11939;

    void operator()(auto&& range) const {
        detail::unit_random random(seed);
        detail::fill_by_position<T>(range, [&](auto) {
            return static_cast<float>(low + (static_cast<double>(high) - low) * random());
        });
    }
};

/// Whole numbers from `low` to `high`, both included and all equally likely.
template <class T>
struct FillUniformDistributionIntegerValue {
    float low = -5;
    float high = 5;
    std::optional<std::uint32_t> seed = 11939;

    void operator()(auto&& range) const {
        detail::unit_random random(seed);
        const double first = std::ceil(low);
        const double count = std::floor(high) - first + 1;
        detail::fill_by_position<T>(range,
                                    [&](auto) { return first + std::floor(count * random()); });
    }
};

/// Normal: `{mean, variance, seed}`, by default `{0, 1, 11939}`.
template <class T>
using FillNormalDistribution = detail::normal_fill<T, false>;

/// The same, rounded to whole numbers.
template <class T>
using FillNormalDistributionIntegerValue = detail::normal_fill<T, true>;

/// `first`, `first + step`, `first + 2 * step`, ...
template <class T>
struct FillMonotonicSeq {
    double first = 0;
    double step = 1;

    void operator()(auto&& range) const {
        detail::fill_by_position<T>(range, [&](double i) { return first + i * step; });
    }
};

/// One value everywhere.
template <class T>
struct FillConstant {
    double value = 0;

    void operator()(auto&& range) const {
        detail::fill_by_position<T>(range, [&](auto) { return value; });
    }
};

/// The cosine of each element's position.
template <class T>
struct FillTrigValue {
    void operator()(auto&& range) const {
        detail::fill_by_position<T>(range, [](double i) { return std::cos(i); });
    }
};

} // namespace ck_tile
