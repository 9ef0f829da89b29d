#include "runtime/device.hpp"

#include "loader/bundle.hpp"
#include "runtime/report.hpp"

#include <cstdlib>

namespace ck_emu {
namespace {

Device* create_device() {
    const char* const lines = std::getenv(settings_variable);
    if (lines == nullptr) return nullptr;
    Settings settings;
    for (std::string_view rest = lines; rest.find('\n') != std::string_view::npos;) {
        const std::string_view line = rest.substr(0, rest.find('\n'));
        apply_flag(settings, line.substr(0, line.find('=')), line.substr(line.find('=') + 1));
        rest.remove_prefix(line.size() + 1);
    }
    report_start();
    // Work that nobody waited for still runs, and may have findings.
    std::atexit([] { std::ignore = api([](Device& device) { device.streams.drain(); }); });
    return new Device(settings);
}

CodeObject load_object(Bytes image, const std::string& origin) {
    try {
        return {image, find_device()->chip};
    } catch (const CorruptImage& error) {
        throw Error{hipErrorInvalidImage, origin + " is refused: " + error.what()};
    } catch (const WrongTarget& error) {
        throw Error{hipErrorNoBinaryForGpu, origin + " is refused: " + error.what()};
    }
}

} // namespace

Module::Module(Bytes image, const std::string& origin)
    : object(load_object(image, origin)), program(find_device()->chip, object.code()) {
    Device& device = *find_device();
    device.memory.add({object.memory(), Memory::Kind::internal});
    for (const Kernel& kernel : object.kernels())
        if (!functions.contains(kernel.name))
            device.functions.add(&functions[kernel.name],
                                 std::make_shared<Function>(Function{this, &kernel}));
}

Module::~Module() {
    withdraw_functions();
    find_device()->memory.release(object.memory().begin);
}

void Module::withdraw_functions() {
    for (const auto& [name, function] : functions) find_device()->functions.remove(function);
    functions.clear();
}

Device::Device(const Settings& initial)
    : chip(initial.chip != nullptr ? *initial.chip : chips[0]), command_line(initial),
      settings(initial), memory(std::uint64_t{chip.memory_gibibytes} << 30) {}

Module& Device::load(FatBinary& binary) {
    if (binary.module) return *binary.module;
    binary.module =
        std::make_shared<Module>(readable_from(binary.image), "the program's device code");
    for (const auto& [name, pointer] : binary.managed)
        if (const std::optional<Range> slot = binary.module->object.find_object(name))
            *reinterpret_cast<void**>(slot->begin) = pointer;
    return *binary.module;
}

hipFunction_t Device::function(const void* host_stub) {
    const auto symbol = symbols.find(host_stub);
    require(symbol != symbols.end(), hipErrorInvalidDeviceFunction);
    const auto& loaded = load(*symbol->second.binary).functions;
    const auto found = loaded.find(symbol->second.name);
    if (found == loaded.end())
        throw Error{hipErrorInvalidDeviceFunction, "the code for " + std::string(chip.name) +
                                                       " has no kernel " + symbol->second.name};
    return found->second;
}

Range Device::variable(const void* host_shadow) {
    const auto symbol = symbols.find(host_shadow);
    require(symbol != symbols.end(), hipErrorInvalidSymbol);
    const auto& [binary, name] = symbol->second;
    if (const Memory::Block* managed = memory.find(host_shadow)) return managed->range;
    const std::optional<Range> range = load(*binary).object.find_object(name);
    if (!range) throw Error{hipErrorInvalidSymbol};
    return *range;
}

Device* find_device() {
    static Device* const device = create_device();
    return device;
}

void unsupported(const std::string& what) {
    report_unsupported(what);
    throw Error{hipErrorNotSupported};
}

hipError_t enter(void (*call)(const void*, Device&), const void* body) {
    static std::mutex mutex;
    static thread_local bool inside = false;
    if (find_device() == nullptr) {
        static std::once_flag once;
        std::call_once(once, report_note,
                       "this program uses the emulator's libamdhip64; to give it a device, run it "
                       "with ck-emu --arch TARGET -- COMMAND");
        return last_error = hipErrorNoDevice;
    }
    if (inside) {
        report_note("a host function on a stream may not call HIP");
        return last_error = hipErrorIllegalState;
    }
    const std::lock_guard lock(mutex);
    inside = true;
    hipError_t status = hipSuccess;
    try {
        call(body, *find_device());
    } catch (const Error& error) {
        if (!error.reason.empty()) report_note(error.reason);
        status = error.code;
    } catch (const std::bad_alloc&) {
        status = hipErrorOutOfMemory;
    }
    inside = false;
    if (status != hipSuccess && status != hipErrorNotReady) last_error = status;
    return status;
}

} // namespace ck_emu
