// ck-emu: runs a command with the emulator in place of libamdhip64, then gathers the findings and
// counters of every process that the command started.
#include "runtime/settings.hpp"

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <set>
#include <stdexcept>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace ck_emu {
namespace {

enum ExitStatus { usage_error = 2, findings = 3, cannot_run = 126, not_found = 127, killed = 128 };

struct CommandLine {
    Settings settings;
    std::string forwarded; ///< The value of `settings_variable`.
    char** command = nullptr;
    bool help = false;
};

void print_help() {
    std::puts("usage: ck-emu --arch TARGET [FLAG...] -- COMMAND...\n\n"
              "Runs an unmodified HIP program, executing its AMD machine code on the CPU.\n");
    for (const Flag& flag : flags()) {
        const std::string usage = std::string(flag.name) + " " + std::string(flag.value);
        std::printf("  --%-23s %s\n", usage.c_str(), std::string(flag.help).c_str());
    }
    std::puts("  --help                    print this text\n\nTargets, by family:");
    for (std::size_t i = 0; i < std::size(chips); ++i) {
        const bool ends_family = i + 1 == std::size(chips) || chips[i + 1].arch != chips[i].arch;
        std::printf("  %s%s", std::string(chips[i].name).c_str(), ends_family ? "\n" : "");
    }
    std::puts(
        "\nExits with the command's status, or with 3 if that was 0 and there were findings.");
}

CommandLine parse(char** argument) {
    CommandLine line;
    std::set<std::string_view> given;
    for (; *argument != nullptr; ++argument) {
        std::string_view text = *argument;
        if (text == "--") {
            ++argument;
            break;
        }
        if (text == "--help" || text == "-h") return {.help = true};
        if (!text.starts_with("-")) {
            // The command's `--` may be left out, but a stray word before it is no command.
            for (char** later = argument; *later != nullptr; ++later)
                if (std::string_view(*later) == "--")
                    throw std::invalid_argument(
                        "'" + std::string(text) +
                        "' is neither a flag nor a flag's value; the command goes after --");
            break;
        }
        if (!text.starts_with("--"))
            throw std::invalid_argument("unknown flag " + std::string(text));
        text.remove_prefix(2);
        const std::size_t equals = text.find('=');
        const Flag& flag = find_flag(text.substr(0, equals));
        std::string_view value;
        if (equals != std::string_view::npos) {
            value = text.substr(equals + 1);
        } else if (!flag.value.empty()) {
            if (argument[1] == nullptr || std::string_view(argument[1]).starts_with("--"))
                throw std::invalid_argument("--" + std::string(text) + " needs a value");
            value = *++argument;
        }
        apply_flag(line.settings, flag.name, value);
        line.forwarded.append(flag.name).append("=").append(value).append("\n");
        if (!given.insert(flag.name).second && flag.name != "no-check" &&
            flag.name != "estimate-set")
            throw std::invalid_argument("--" + std::string(flag.name) + " is given twice");
    }
    const Options& engine = line.settings.engine;
    if (line.settings.chip == nullptr) throw std::invalid_argument("--arch is required");
    check_estimate(line.settings);
    if (given.contains("seed") && engine.wave_order != Order::seeded &&
        engine.workgroup_order != Order::seeded &&
        line.settings.stream_order != StreamOrder::seeded)
        throw std::invalid_argument(
            "--seed needs a seeded --wave-order, --workgroup-order or --stream-order");
    if (engine.wave_ahead && engine.wave_ahead == engine.wave_behind)
        throw std::invalid_argument("--wave-ahead and --wave-behind name the same wave");
    if (*argument == nullptr) throw std::invalid_argument("no command to run");
    line.command = argument;
    return line;
}

[[noreturn]] void fail(const std::string& what) {
    throw std::runtime_error(what + ": " + std::strerror(errno));
}

/// PREFIX/lib/ck-emu once installed, PREFIX/lib in a build tree.
std::string library_folder() {
    const std::unique_ptr<char, void (*)(void*)> self(realpath("/proc/self/exe", nullptr), free);
    if (!self) fail("/proc/self/exe");
    std::string prefix = self.get();
    prefix.erase(prefix.rfind('/', prefix.rfind('/') - 1));
    for (const char* folder : {"/lib/ck-emu", "/lib"})
        if (access((prefix + folder + "/libamdhip64.so.6").c_str(), R_OK) == 0)
            return prefix + folder;
    fail(prefix + "/lib/ck-emu/libamdhip64.so.6");
}

int run_command(char** command) {
    const pid_t child = fork();
    if (child < 0) fail("fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); // A time limit that ends the launcher ends the run.
        execvp(command[0], command);
        const int error = errno;
        std::fprintf(stderr, "ck-emu: cannot run %s: %s\n", command[0], std::strerror(error));
        _exit(error == ENOENT ? not_found : cannot_run);
    }
    int status = 0;
    if (waitpid(child, &status, 0) < 0) fail("waitpid");
    if (WIFEXITED(status)) return WEXITSTATUS(status);
    std::fprintf(stderr, "ck-emu: %s ended by a signal: %s\n", command[0],
                 strsignal(WTERMSIG(status)));
    return killed + WTERMSIG(status);
}

int emulate(const CommandLine& line) {
    if (!__builtin_cpu_supports("avx2")) throw std::runtime_error("this CPU lacks AVX2");
    const std::string& report_path = line.settings.report;
    std::ofstream report;
    if (!report_path.empty()) {
        report.open(report_path);
        if (!report) fail("--report " + report_path);
    }
    const int journal_file = memfd_create("ck-emu-journal", MFD_CLOEXEC);
    if (journal_file < 0) fail("memfd_create");
    const std::string journal_path =
        "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(journal_file);

    std::string search_path = library_folder();
    if (const char* rest = std::getenv("LD_LIBRARY_PATH"); rest != nullptr && *rest != '\0')
        search_path.append(":").append(rest);
    setenv("LD_LIBRARY_PATH", search_path.c_str(), 1);
    setenv(settings_variable, line.forwarded.c_str(), 1);
    setenv(journal_variable, journal_path.c_str(), 1);
    const int status = run_command(line.command);

    bool started = false;
    bool found = false;
    const char* separator = "\n";
    report << R"({"arch": ")" << line.settings.chip->name << R"(", "launches": [)";
    std::ifstream journal(journal_path);
    for (std::string text; std::getline(journal, text);) {
        switch (static_cast<Record>(text[0])) {
        case Record::started: started = true; break;
        case Record::finding: found = true; break;
        case Record::launch:
            report << separator << text.substr(1);
            separator = ",\n";
            break;
        }
    }
    report << "\n]}\n" << std::flush;
    if (!report_path.empty() && !report) fail("--report " + report_path);
    if (!started && status == 0)
        std::fprintf(stderr, "ck-emu: note: no HIP call of %s reached the emulator\n",
                     line.command[0]);
    return status == 0 && found ? findings : status;
}

} // namespace
} // namespace ck_emu

int main(int, char** arguments) {
    try {
        const ck_emu::CommandLine line = ck_emu::parse(arguments + 1);
        if (!line.help) return ck_emu::emulate(line);
        ck_emu::print_help();
        return 0;
    } catch (const std::invalid_argument& error) {
        std::fprintf(stderr, "ck-emu: %s (see ck-emu --help)\n", error.what());
    } catch (const std::runtime_error& error) {
        std::fprintf(stderr, "ck-emu: %s\n", error.what());
    }
    return ck_emu::usage_error;
}
