// The host's side of the device library's hostcall protocol, which carries printf and assert.
#pragma once

#include "runtime/memory.hpp"

#include <mutex>

namespace ck_emu {

class Hostcall {
public:
    /// The value of the hidden_hostcall_buffer argument.
    std::uint64_t buffer(Memory& memory);
    /// That value, or 0 if no kernel has asked for it.
    std::uint64_t address() const { return address_of(shared_); }
    /// Answers every packet that waves have posted. Thread-safe.
    void serve();

private:
    struct Shared;
    void receive_printf(std::uint64_t* slots);

    Shared* shared_ = nullptr;
    std::mutex mutex_;
    std::map<std::uint64_t, std::string> messages_; ///< Begun and not yet ended, by id.
    std::uint64_t next_message_ = 1;
};

} // namespace ck_emu
