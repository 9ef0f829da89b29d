// Comparing a result with its reference.
#pragma once

#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/numeric/limits.hpp"
#include "ck_tile/host/host_tensor.hpp"

#include <cmath>
#include <cstdio>
#include <iterator>
#include <string>
#include <type_traits>

namespace ck_tile {
namespace detail {

template <class Range>
using range_element = std::remove_cvref_t<decltype(*std::begin(std::declval<const Range&>()))>;

template <class T>
constexpr double default_relative_tolerance() {
    if constexpr (is_small_float<T>) return power_of_two(-numeric<T>::mantissa_bits);
    return std::is_integral_v<T> ? 0 : 1e-5;
}

template <class T>
constexpr double default_absolute_tolerance() {
    return std::is_integral_v<T> ? 0 : is_small_float<T> ? 1e-3 : 3e-6;
}

/// Counts the elements that are out of tolerance and prints the first few.
struct mismatch_report {
    const std::string& message;
    double rtol;
    double atol;
    bool allow_infinity_ref;
    std::size_t compared = 0;
    std::size_t wrong = 0;
    double largest_error = 0;

    void compare(double out, double ref, const std::vector<std::size_t>& index) {
        ++compared;
        const double error = std::abs(out - ref);
        if (std::isinf(ref) ? allow_infinity_ref && out == ref
                            : error <= atol + rtol * std::abs(ref))
            return;
        if (error > largest_error || std::isnan(error)) largest_error = error;
        if (++wrong > 5) return;
        std::string where;
        for (const std::size_t i : index) where += (where.empty() ? "" : ", ") + std::to_string(i);
        std::fprintf(stderr, "%s at [%s]: %.9g, expected %.9g\n", message.c_str(), where.c_str(),
                     out, ref);
    }

    bool passed() const {
        if (wrong != 0) {
            std::fprintf(stderr, "%s %zu of %zu elements are wrong; the largest error is %.3g\n",
                         message.c_str(), wrong, compared, largest_error);
        }
        return wrong == 0;
    }

    bool sizes_differ() const {
        std::fprintf(stderr, "%s the result and the reference differ in size\n", message.c_str());
        return false;
    }
};

} // namespace detail

/// Whether `|out - ref| <= atol + rtol * |ref|` for every element; if not, says where on standard
/// error. A NaN always fails, and so does an infinite reference unless it is allowed and matched.
///
/// Two `HostTensor`s are compared index by index, whatever their strides. The element types may
/// differ. The default tolerances follow that of `out`: none for integers, one unit in the last
/// place and 1e-3 for 16 and 8-bit floats, otherwise 1e-5 and 3e-6.
template <class Out, class Ref>
bool check_err(const Out& out, const Ref& ref,
               const std::string& message = "Error: Incorrect results!",
               double rtol = detail::default_relative_tolerance<detail::range_element<Out>>(),
               double atol = detail::default_absolute_tolerance<detail::range_element<Out>>(),
               bool allow_infinity_ref = false) {
    detail::mismatch_report report{message, rtol, atol, allow_infinity_ref};
    if constexpr (requires { out.get_lengths() == ref.get_lengths(); }) {
        if (out.get_lengths() != ref.get_lengths()) return report.sizes_differ();
        detail::for_each_index(out.get_lengths(), [&](const auto& index) {
            report.compare(type_convert<double>(out(index)), type_convert<double>(ref(index)),
                           index);
        });
    } else {
        if (std::size(out) != std::size(ref)) return report.sizes_differ();
        std::vector<std::size_t> index{0};
        auto expected = std::begin(ref);
        for (const auto& x : out) {
            report.compare(type_convert<double>(x), type_convert<double>(*expected++), index);
            ++index[0];
        }
    }
    return report.passed();
}

} // namespace ck_tile
