// The registry of the prebuilt kernels that a program was linked with. Each file of kernels adds
// its own while the program starts, in the order of linking.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace prebuilt {

template <class Instance>
std::vector<Instance>& registry() {
    static std::vector<Instance> registered;
    return registered;
}

/// Every linked instance of one kind, such as `GemmInstance` or `FmhaFwdInstance`.
template <class Instance>
std::span<const Instance> instances() {
    return registry<Instance>();
}

/// Registers the instances that are not there yet.
template <class Instance>
void add(std::span<const Instance> more) {
    std::vector<Instance>& all = registry<Instance>();
    for (const Instance& instance : more)
        if (std::ranges::count(all, instance.launch, &Instance::launch) == 0)
            all.push_back(instance);
}

/// An object of this type at namespace scope runs a function that calls `add`.
struct Registration {
    explicit Registration(void (*add_all)()) { add_all(); }
};

} // namespace prebuilt
