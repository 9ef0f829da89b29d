// For tests of what a failure says.
#pragma once

#include <gtest/gtest.h>

#include <exception>
#include <string>

/// The message of the exception that `f` throws.
template <class F>
std::string exception_of(F f) {
    try {
        f();
    } catch (const std::exception& error) {
        return error.what();
    }
    return "(nothing was thrown)";
}

/// What `f` prints on standard error.
template <class F>
std::string standard_error_of(F f) {
    testing::internal::CaptureStderr();
    f();
    return testing::internal::GetCapturedStderr();
}

inline testing::AssertionResult mentions(const std::string& message, const std::string& text) {
    return testing::AssertionResult(message.find(text) != std::string::npos)
           << "looked for \"" << text << "\" in: " << message;
}
