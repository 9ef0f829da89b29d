// What all operators share on the host: lists of compiled kernels, and choosing one for a call.
// Plain C++. Nothing here allocates, waits or reads device memory.
#pragma once

#include "ck_tile/host/runtime.hpp"
#include "ck_tile/host/status.hpp"

#include <span>

namespace ck_tile {

/// An instance's name, or another short text, which needs no allocation.
struct instance_name {
    char text[160] = {};

    __attribute__((format(printf, 2, 3))) void append(const char* format, ...) {
        const std::size_t length = __builtin_strlen(text);
        va_list arguments;
        va_start(arguments, format);
        std::vsnprintf(text + length, sizeof text - length, format, arguments);
        va_end(arguments);
    }
};

/// Instances, each a plain record with a `launch` function, without repeats.
template <class Instance, std::size_t Capacity>
struct instance_list {
    Instance items[Capacity]{};
    std::size_t count = 0;

    constexpr void push(const Instance& instance) {
        for (std::size_t i = 0; i < count; ++i)
            if (items[i].launch == instance.launch) return;
        items[count++] = instance;
    }
    constexpr operator std::span<const Instance>() const { return {items, count}; }
};

/// What a call will do.
template <class Args, class Instance>
struct operator_plan {
    status outcome{};                   ///< If this is a refusal, the rest means nothing.
    const Instance* instance = nullptr; ///< May be null if there is nothing to compute.
    Args args{};                        ///< As the kernel sees them, with every default filled in.
    std::size_t workspace_bytes = 0;
};

/// Describes the current device. `prefix` starts the message of a failure.
inline status find_device(runtime::device_info& device, const char* prefix = "") {
    const runtime::error_t error = runtime::get_device_info(&device);
    if (error == runtime::success) return {};
    return {status_code::runtime_error, "%s%s", prefix, runtime::error_string(error)};
}

/// Gives `plan` the cheapest instance that serves its call, or the first among equals. An entry of
/// `plan.args.tuning` for that call costs nothing. Without a `given` device it is the current one.
///
///   call.validate()               checks and normalises `plan.args`
///   call.is_empty()               whether it needs no instance
///   call.mismatch(instance)       the first test that the instance fails, in an enum that starts
///                                 with `target` and ends with `none`
///   call.cost(instance, entry)    its best way to run, or the way of an entry that is not null:
///                                 a struct whose `cost` is infinite if there is none
///   call.is_measured_by(entry)    whether a tuning entry is for this call, if the arguments have
///   any call.explain(mismatch, near)  the refusal, from the instance that got furthest, if any did
///   call.adopt(way)               completes the plan
///
/// Those after the first may use `call.device` and `call.family`, which this sets.
template <class Call, class Args, class Instance>
status choose_instance(Call call, operator_plan<Args, Instance>& plan,
                       std::span<const Instance> instances, const runtime::device_info* given) {
    CK_TILE_RETURN_IF_FAILED(call.validate());
    if (given != nullptr)
        call.device = *given;
    else
        CK_TILE_RETURN_IF_FAILED(find_device(call.device, Call::prefix));
    if (call.is_empty()) return {};
    const chip_traits* const chip = call.device.chip();
    if (chip == nullptr)
        return {status_code::unsupported, "%s%s", Call::prefix,
                runtime::explain_missing_code(call.device.arch)};
    call.family = chip->family;

    using Mismatch = decltype(call.mismatch(instances[0]));
    Mismatch furthest = Mismatch::target;
    const Instance* nearest = nullptr;
    decltype(call.cost(instances[0], nullptr)) best;
    const auto offer = [&](const Instance& instance, const auto& way) {
        if (way.cost >= best.cost) return;
        best = way;
        plan.instance = &instance;
    };
    for (const Instance& instance : instances) {
        const Mismatch mismatch = call.mismatch(instance);
        if (mismatch > furthest) {
            furthest = mismatch;
            nearest = &instance;
        }
        if (mismatch != Mismatch::none) continue;
        offer(instance, call.cost(instance, nullptr));
        if constexpr (requires { plan.args.tuning; }) {
            for (const auto& entry : plan.args.tuning) {
                if (!call.is_measured_by(entry) || !entry.selects(instance)) continue;
                auto way = call.cost(instance, &entry);
                if (way.cost < __builtin_inf()) way.cost = 0;
                offer(instance, way);
            }
        }
    }
    return plan.instance != nullptr ? call.adopt(best) : call.explain(furthest, nearest);
}

} // namespace ck_tile
