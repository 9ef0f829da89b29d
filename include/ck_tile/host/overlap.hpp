// Whether strided tensors share memory, and the check of a call's tensors for that. Tensors that
// interleave, as the thirds of a packed QKV do, share none.
#pragma once

#include "ck_tile/core/config.hpp"
#include "ck_tile/host/status.hpp"

#include <cstdint>
#include <initializer_list>

namespace ck_tile {

/// The bytes of a tensor with up to four dimensions, whose strides are not negative.
struct memory_region {
    struct dimension {
        long_index_t length = 1;
        long_index_t stride = 0; ///< In elements.
    };

    const void* data = nullptr; ///< Null for a tensor that is absent.
    index_t element_bytes = 1;
    dimension dimensions[4] = {};
};

namespace detail {

/// Asks whether some multiples of a few strides, each within its own range, have a given sum.
class stride_equation {
    __extension__ using wide = __int128;

public:
    /// Adds the offsets within `region`, or with a `sign` of -1 subtracts them.
    void add(const memory_region& region, int sign) {
        add_term(1, sign * (region.element_bytes - 1));
        for (const memory_region::dimension& each : region.dimensions)
            add_term(wide{each.stride} * region.element_bytes, wide{sign} * (each.length - 1));
    }

    /// True also if the strides are so irregular that the search is given up.
    bool reaches(wide sum) { return reaches(sum, 0, least_, most_); }

private:
    struct term {
        wide stride, least, most;
    };

    /// Keeps the terms in falling order of stride, with one for each.
    void add_term(wide stride, wide last) {
        if (stride == 0 || last == 0) return;
        int place = 0;
        while (place < count_ && terms_[place].stride > stride) ++place;
        if (place == count_ || terms_[place].stride != stride) {
            for (int i = count_++; i > place; --i) terms_[i] = terms_[i - 1];
            terms_[place] = {stride, 0, 0};
        }
        (last < 0 ? terms_[place].least : terms_[place].most) += last;
        (last < 0 ? least_ : most_) += stride * last;
    }

    /// `least` and `most` bound the sum of the terms from `place` on.
    bool reaches(wide sum, int place, wide least, wide most) { // NOLINT(misc-no-recursion)
        if (sum < least || sum > most) return false;
        if (place == count_ || --budget_ < 0) return true;
        const term& own = terms_[place];
        least -= own.stride * own.least;
        most -= own.stride * own.most;
        // The quotient rounds toward zero, so this starts at or before the first that can serve.
        const wide first = (sum - most) / own.stride;
        for (wide i = first > own.least ? first : own.least;
             i <= own.most && sum - i * own.stride >= least; ++i)
            if (reaches(sum - i * own.stride, place + 1, least, most)) return true;
        return false;
    }

    term terms_[9];
    int count_ = 0, budget_ = 1 << 20;
    wide least_ = 0, most_ = 0;
};

/// The address just past a region's last byte, as a number that cannot overflow. 0 if it is empty.
inline double end_of(const memory_region& region) {
    double elements = 1;
    for (const memory_region::dimension& each : region.dimensions) {
        if (each.length == 0) return 0;
        elements += static_cast<double>(each.length - 1) * static_cast<double>(each.stride);
    }
    return static_cast<double>(reinterpret_cast<std::uintptr_t>(region.data)) +
           elements * region.element_bytes;
}

} // namespace detail

/// False if each stride steps over all that the smaller ones reach, so that no two elements meet.
inline bool repeats_elements(const memory_region& region) {
    for (const memory_region::dimension& own : region.dimensions) {
        long_index_t reach = 0;
        for (const memory_region::dimension& other : region.dimensions)
            if (&other != &own && other.stride <= own.stride)
                reach += other.stride * (other.length - 1);
        if (own.length > 1 && own.stride <= reach) return true;
    }
    return false;
}

/// Whether some byte belongs to both.
inline bool share_memory(const memory_region& first, const memory_region& second) {
    if (first.data == nullptr || second.data == nullptr) return false;
    const auto from = reinterpret_cast<std::intptr_t>(first.data);
    const auto to = reinterpret_cast<std::intptr_t>(second.data);
    if (detail::end_of(first) <= static_cast<double>(to) ||
        detail::end_of(second) <= static_cast<double>(from))
        return false;
    detail::stride_equation equation;
    equation.add(first, 1);
    equation.add(second, -1);
    return equation.reaches(to - from);
}

/// What a call does with a tensor.
enum class tensor_role {
    input,
    output,
    output_in_place, ///< It may also be the very same matrix as an input.
};

/// A tensor of a call, by the name that a refusal gives it.
struct named_tensor {
    const char* name;
    tensor_role role;
    memory_region region;
    index_t alignment = region.element_bytes;
    bool is_optional = false;
};

/// Checks a call's tensors one by one, the inputs first: each is present and aligned, and no output
/// overlaps another tensor.
class tensor_checker {
public:
    /// `prefix` starts the message of a refusal.
    explicit tensor_checker(const char* prefix = "") : prefix_(prefix) {}

    status add(const named_tensor& tensor) {
        const memory_region& region = tensor.region;
        CK_TILE_REQUIRE(region.data || tensor.is_optional, "%s%s is null", prefix_, tensor.name);
        if (region.data == nullptr) return {};
        CK_TILE_REQUIRE(reinterpret_cast<std::uintptr_t>(region.data) % tensor.alignment == 0,
                        "%s%s must be aligned to %s%d bytes", prefix_, tensor.name,
                        tensor.alignment == region.element_bytes ? "its elements of " : "",
                        tensor.alignment);
        for (index_t i = 0; i < count_ && tensor.role != tensor_role::input; ++i) {
            const memory_region& other = earlier_[i].region;
            const bool may_coincide = tensor.role == tensor_role::output_in_place &&
                                      earlier_[i].role == tensor_role::input &&
                                      other.element_bytes == region.element_bytes &&
                                      other.dimensions[0].length == region.dimensions[0].length;
            if (may_coincide && other.data == region.data &&
                other.dimensions[0].stride == region.dimensions[0].stride)
                continue;
            CK_TILE_REQUIRE(!share_memory(region, other), "%s%s overlaps %s%s", prefix_,
                            tensor.name, earlier_[i].name,
                            may_coincide ? " without being the same matrix" : "");
        }
        CK_TILE_REQUIRE(count_ < capacity, "%sthe call has more than %d tensors", prefix_,
                        capacity);
        earlier_[count_++] = tensor;
        return {};
    }

private:
    static constexpr index_t capacity = 16;

    const char* prefix_;
    named_tensor earlier_[capacity] = {};
    index_t count_ = 0;
};

/// The same for a whole list.
inline status check_tensors(const char* prefix, std::initializer_list<named_tensor> tensors) {
    tensor_checker checker(prefix);
    for (const named_tensor& tensor : tensors) CK_TILE_RETURN_IF_FAILED(checker.add(tensor));
    return {};
}

} // namespace ck_tile
