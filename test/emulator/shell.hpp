// Running a command line, as a user of ck-emu does.
#pragma once

#include <cstdio>
#include <string>
#include <sys/wait.h>

struct ShellOutcome {
    int status = 0;
    std::string output; ///< Standard output and standard error.
};

inline ShellOutcome shell(const std::string& command) {
    ShellOutcome outcome;
    // NOLINTNEXTLINE(bugprone-command-processor): the commands are the test's own
    std::FILE* const pipe = popen((command + " 2>&1").c_str(), "r");
    for (int c = 0; (c = std::fgetc(pipe)) != EOF;) outcome.output += static_cast<char>(c);
    const int status = pclose(pipe);
    outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    return outcome;
}
