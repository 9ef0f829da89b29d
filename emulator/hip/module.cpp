// HIP calls: a program's device code, modules, and the kernels and variables in them.
#include "loader/bundle.hpp"
#include "runtime/device.hpp"

#include <fstream>
#include <sstream>

using namespace ck_emu;

namespace {

/// Registration runs before main(), and has nothing to say when there is no device.
template <typename Body>
void registration(const Body& body) {
    if (find_device() != nullptr) std::ignore = api(body);
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(bugprone-reserved-identifier): the compiler emits calls to these names.
FatBinary* __hipRegisterFatBinary(const void* data) {
    struct Wrapper {
        std::uint32_t magic, version;
        const void* image;
    };
    FatBinary* handle = nullptr;
    registration([&](Device& device) {
        const void* const image = static_cast<const Wrapper*>(data)->image;
        device.binaries.add(&handle, std::make_shared<FatBinary>(FatBinary{image}));
    });
    return handle;
}
void __hipUnregisterFatBinary(FatBinary* binary) {
    registration([&](Device& device) {
        device.streams.drain();
        std::erase_if(device.symbols,
                      [&](const auto& symbol) { return symbol.second.binary == binary; });
        device.binaries.remove(binary);
    });
}
void __hipRegisterFunction(FatBinary* binary, const void* stub, char*, const char* name, unsigned,
                           void*, void*, void*, void*, int*) {
    registration([&](Device& device) { device.symbols.insert({stub, {binary, name}}); });
}
void __hipRegisterVar(FatBinary* binary, void* shadow, char*, char* name, int, size_t, int, int) {
    registration([&](Device& device) { device.symbols.insert({shadow, {binary, name}}); });
}
/// Host and device both reach a __managed__ variable through a pointer: here, to its initial value.
void __hipRegisterManagedVar(FatBinary* binary, void** pointer, void* value, const char* name,
                             size_t size, unsigned) {
    *pointer = value;
    registration([&](Device& device) {
        device.memory.add({{address_of(value), address_of(value) + size}, Memory::Kind::internal});
        device.symbols.insert({value, {binary, name}});
        binary->managed[name] = value;
    });
}
// NOLINTEND(bugprone-reserved-identifier)

hipError_t hipModuleLoad(hipModule_t* module, const char* path) {
    return api([&](Device& device) {
        require(module != nullptr && path != nullptr);
        const std::ifstream file(path, std::ios::binary);
        require(file.is_open(), hipErrorFileNotFound);
        std::ostringstream image;
        image << file.rdbuf();
        device.modules.add(module, std::make_shared<Module>(image.view(), path));
    });
}
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
    return api([&](Device& device) {
        require(module != nullptr && image != nullptr);
        device.modules.add(module, std::make_shared<Module>(readable_from(image), "the image"));
    });
}
/// AMD's runtime has no use for the options either.
hipError_t hipModuleLoadDataEx(hipModule_t* module, const void* image, unsigned, hipJitOption*,
                               void**) {
    return hipModuleLoadData(module, image);
}
hipError_t hipModuleUnload(hipModule_t module) {
    return api([&](Device& device) {
        device.modules[module].withdraw_functions();
        device.modules.remove(module);
    });
}
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
    return api([&](Device& device) {
        require(name != nullptr);
        const auto& functions = device.modules[module].functions;
        require(functions.contains(name), hipErrorNotFound);
        pointee(function) = functions.at(name);
    });
}
hipError_t hipModuleGetGlobal(hipDeviceptr_t* pointer, size_t* size, hipModule_t module,
                              const char* name) {
    return api([&](Device& device) {
        require(name != nullptr);
        const std::optional<Range> range = device.modules[module].object.find_object(name);
        if (!range) throw Error{hipErrorNotFound};
        if (pointer != nullptr) *pointer = reinterpret_cast<void*>(range->begin);
        if (size != nullptr) *size = range->end - range->begin;
    });
}

hipError_t hipGetSymbolAddress(void** pointer, const void* symbol) {
    return api([&](Device& device) {
        pointee(pointer) = reinterpret_cast<void*>(device.variable(symbol).begin);
    });
}
hipError_t hipGetSymbolSize(size_t* size, const void* symbol) {
    return api([&](Device& device) {
        const Range range = device.variable(symbol);
        pointee(size) = range.end - range.begin;
    });
}
hipError_t hipGetFuncBySymbol(hipFunction_t* function, const void* stub) {
    return api([&](Device& device) { pointee(function) = device.function(stub); });
}

} // extern "C"
#pragma GCC visibility pop
