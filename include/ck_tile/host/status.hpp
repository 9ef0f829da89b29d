// The result of a host call: success, or the reason for a refusal or failure.
#pragma once

#include <cstdarg>
#include <cstdio>

namespace ck_tile {

/// The kind of a `status`.
enum class status_code {
    success,
    invalid_argument, ///< The call breaks a rule. Nothing was launched.
    unsupported,   ///< No compiled instance serves the call on this device. Nothing was launched.
    runtime_error, ///< The GPU runtime reported an error.
};

/// Allocates nothing, so it can be returned while a stream is being captured.
class [[nodiscard]] status {
public:
    status() { message_[0] = '\0'; }

    /// A failure with a `printf`-style message, which should name the argument and the rule.
    __attribute__((format(printf, 3, 4))) status(status_code code, const char* format, ...)
        : code_(code) {
        va_list arguments;
        va_start(arguments, format);
        std::vsnprintf(message_, sizeof(message_), format, arguments);
        va_end(arguments);
    }

    [[nodiscard]] bool ok() const { return code_ == status_code::success; }
    [[nodiscard]] status_code code() const { return code_; }
    [[nodiscard]] const char* message() const { return message_; }

private:
    status_code code_ = status_code::success;
    char message_[380];
};

} // namespace ck_tile

/// Returns from the calling function if `expression` gives a failed status.
#define CK_TILE_RETURN_IF_FAILED(...)                                                              \
    do {                                                                                           \
        if (::ck_tile::status outcome_ = (__VA_ARGS__); !outcome_.ok()) return outcome_;           \
    } while (false)

/// Returns `invalid_argument` with a `printf`-style message unless `condition` holds.
#define CK_TILE_REQUIRE(condition, ...)                                                            \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return ::ck_tile::status(::ck_tile::status_code::invalid_argument, __VA_ARGS__);       \
    } while (false)
