// The one emulated device, and the gate through which every HIP call reaches it.
#pragma once

#include "loader/code_object.hpp"
#include "runtime/hostcall.hpp"
#include "runtime/streams.hpp"

namespace ck_emu {

inline constexpr unsigned max_block_size = 1024;
inline constexpr std::array<unsigned, 3> max_grid_size = {0x7fffffff, 65535, 65535};

class Module;
/// What a hipFunction_t points to.
struct Function {
    Module* module;
    const Kernel* kernel;
};

class Module : public std::enable_shared_from_this<Module> {
public:
    /// `origin` names the image in the note that explains a refusal.
    Module(Bytes image, const std::string& origin);
    ~Module();
    Module(const Module&) = delete;
    Module& operator=(const Module&) = delete;

    /// Ends its functions' handles. Queued launches keep the code itself alive.
    void withdraw_functions();

    const CodeObject object;
    const Program program;
    std::map<std::string, hipFunction_t> functions;
};

/// The device code of one translation unit. It is loaded when first used.
struct FatBinary {
    const void* image = nullptr;
    std::shared_ptr<Module> module;
    std::map<std::string, void*> managed; ///< Device pointers to set, by name.
};
/// A kernel or variable, as the host program registered it.
struct Symbol {
    FatBinary* binary;
    std::string name;
};

struct Device {
    explicit Device(const Settings& initial);

    const Chip& chip;
    const Arch arch = chip.arch;
    const Settings command_line;
    Settings settings;
    Memory memory;
    Hostcall hostcall;
    Streams streams{settings};
    Handles<Event> events;
    Handles<Graph> graphs{hipErrorInvalidValue};
    Handles<Graph> executable_graphs{hipErrorInvalidValue};
    Handles<Function> functions;
    Handles<Module> modules;
    Handles<FatBinary> binaries;
    std::map<const void*, Symbol> symbols; ///< By host address.
    std::size_t stack_bytes = Launch{}.dynamic_stack_bytes;
    unsigned flags = 0;

    int compute_units() const {
        return settings.compute_units != 0 ? settings.compute_units : chip.compute_units;
    }
    Module& load(FatBinary& binary);
    hipFunction_t function(const void* host_stub);
    Range variable(const void* host_shadow);
};

/// Null unless the launcher started the process. It is never destroyed: exit handlers call HIP.
Device* find_device();
inline thread_local hipError_t last_error = hipSuccess;

/// Reports something that the runtime lacks as a finding, and throws hipErrorNotSupported.
[[noreturn]] void unsupported(const std::string& what);

hipError_t enter(void (*call)(const void* body, Device&), const void* body);
/// Runs the body of a HIP call under the device's lock, and returns the Error it throws, if any.
template <typename Body>
hipError_t api(const Body& body) {
    return enter(
        [](const void* body, Device& device) { (*static_cast<const Body*>(body))(device); }, &body);
}

} // namespace ck_emu
