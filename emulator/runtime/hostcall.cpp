#include "runtime/hostcall.hpp"

#include "runtime/report.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace ck_emu {
namespace {

/// A wave takes a packet without looking whether one is free: this is 32 waves on 512 threads.
constexpr std::uint64_t packets = 16384;
constexpr std::uint32_t printf_service = 2;

/// A printf message, in 8-byte words: a stream flag, the format, then the arguments.
class Message {
public:
    explicit Message(std::string_view bytes) : rest_(bytes) {}

    bool empty() const { return rest_.empty(); }
    std::uint64_t word() {
        std::uint64_t value = 0;
        rest_.remove_prefix(rest_.copy(reinterpret_cast<char*>(&value), sizeof value));
        return value;
    }
    /// Strings travel by value, padded to whole words.
    std::string string() {
        std::string value(rest_.substr(0, rest_.find('\0')));
        rest_.remove_prefix(std::min(rest_.size(), (value.size() / 8 + 1) * 8));
        return value;
    }

private:
    std::string_view rest_;
};

/// Prints one conversion, such as "%-*.3f"; returns the number of characters.
int print_conversion(std::FILE* stream, std::string_view conversion, Message& message) {
    std::string format;
    for (const char c : conversion) {
        if (c == '*') {
            const int value = static_cast<int>(message.word());
            if (value < 0 && format.back() == '.')
                format.pop_back(); // A negative precision is none.
            else
                format += std::to_string(value);
        } else if (c != 'L') { // The device's long double is a double.
            format += c;
        }
    }
    const char type = format.back();
    if (type == 's') {
        std::erase(format, 'l');
        return std::fprintf(stream, format.c_str(), message.string().c_str());
    }
    const std::uint64_t word = message.word();
    if (type == 'n') return 0;
    if (std::strchr("aAeEfFgG", type) != nullptr)
        return std::fprintf(stream, format.c_str(), std::bit_cast<double>(word));
    if (format.find_first_of("ljztp") != std::string::npos)
        return std::fprintf(stream, format.c_str(), word);
    return std::fprintf(stream, format.c_str(), static_cast<unsigned>(word));
}

int print(Message message) {
    std::FILE* const stream = (message.word() & 1) != 0 ? stderr : stdout;
    const std::string format = message.string();
    int count = 0;
    for (std::size_t i = 0; i < format.size(); ++i) {
        const std::size_t end =
            format[i] == '%' ? format.find_first_not_of("-+ #0123456789.*hljztL", i + 1) : i;
        if (end != i && end < format.size() && !message.empty() &&
            std::strchr("diouxXaAeEfFgGcspn", format[end]) != nullptr) {
            count += print_conversion(stream, format.substr(i, end + 1 - i), message);
            i = end;
            continue;
        }
        std::fputc(format[i], stream);
        ++count;
        if (format.compare(i, 2, "%%") == 0) ++i;
    }
    std::fflush(stream);
    return count;
}

} // namespace

/// The layout up to `index_mask`, and that of a header and a payload, is the device library's.
struct Hostcall::Shared {
    struct Header {
        std::uint64_t next;
        std::uint64_t active_lanes;
        std::uint32_t service;
        std::uint32_t waiting;
    };
    using Payload = std::uint64_t[64][8];

    Header* headers;
    Payload* payloads;
    std::uint64_t* doorbell;
    std::uint64_t free_stack; ///< A stack's link is a packet's index under a tag; 0 ends it.
    std::uint64_t ready_stack;
    std::uint64_t index_mask;

    std::uint64_t signal[8]; ///< With no mailbox: a wave that awaits its answer sleeps anyway.
    Header header_storage[packets];
    Payload payload_storage[packets];
};

std::uint64_t Hostcall::buffer(Memory& memory) {
    if (shared_ != nullptr) return address_of(shared_);
    // Lives as long as the process; calloc leaves the unused packets unbacked.
    shared_ = static_cast<Shared*>(std::calloc(1, sizeof(Shared)));
    if (shared_ == nullptr) throw std::bad_alloc();
    shared_->headers = shared_->header_storage;
    shared_->payloads = shared_->payload_storage;
    shared_->doorbell = shared_->signal;
    shared_->index_mask = packets - 1;
    shared_->free_stack = packets;
    for (std::uint64_t i = 0; i + 1 < packets; ++i) shared_->headers[i].next = i + 1;
    memory.add({{address_of(shared_), address_of(shared_ + 1)}, Memory::Kind::internal});
    return address_of(shared_);
}

void Hostcall::serve() {
    if (shared_ == nullptr) return;
    const std::lock_guard lock(mutex_);
    std::vector<std::uint64_t> posted;
    for (std::uint64_t link = std::atomic_ref(shared_->ready_stack).exchange(0); link != 0;
         link = shared_->headers[posted.back()].next)
        posted.push_back(link % packets);
    for (auto index = posted.rbegin(); index != posted.rend(); ++index) {
        Shared::Header& header = shared_->headers[*index];
        if (header.service != printf_service)
            report_unsupported("hostcall service " + std::to_string(header.service) +
                               "; only printf and assert are served");
        for (std::uint64_t lanes = header.active_lanes; lanes != 0; lanes &= lanes - 1) {
            std::uint64_t* const slots = shared_->payloads[*index][std::countr_zero(lanes)];
            if (header.service == printf_service)
                receive_printf(slots);
            else
                slots[0] = slots[1] = 0;
        }
        std::atomic_ref(header.waiting).store(0);
    }
}

/// slots[0] holds: bit 0 begin, bit 1 end, bits 7:5 the number of words that follow, then the id.
void Hostcall::receive_printf(std::uint64_t* slots) {
    const std::uint64_t descriptor = slots[0];
    const std::uint64_t id = (descriptor & 1) != 0 ? next_message_++ : descriptor >> 8;
    std::string& message = messages_[id];
    message.append(reinterpret_cast<const char*>(slots + 1), (descriptor >> 5 & 7) * 8);
    slots[0] = id << 8;
    if ((descriptor & 2) == 0) return;
    slots[0] = print(Message(message));
    messages_.erase(id);
}

} // namespace ck_emu
