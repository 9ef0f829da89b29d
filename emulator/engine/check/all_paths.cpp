#include "engine/check/all_paths.hpp"

#include "engine/check/hazard.hpp"
#include "engine/decode/code.hpp"
#include "engine/machine/dispatch.hpp"

#include <unordered_set>

namespace ck_emu::engine {
namespace {

class Walk {
public:
    explicit Walk(Dispatch& dispatch) : dispatch_(dispatch), code_(dispatch.code) {}

    /// Returns whether every path is free of hazards.
    bool run() {
        enter(dispatch_.entry(), {});
        while (!pending_.empty()) {
            auto [pc, path] = pending_.back();
            pending_.pop_back();
            follow_block(pc, path);
        }
        return safe_;
    }

private:
    /// A block is walked once for each different past that a hazard could reach back into.
    void enter(u64 pc, const Path& path) {
        if (visited_.insert(scramble(pc) ^ path.fingerprint()).second)
            pending_.emplace_back(pc, path);
    }

    void follow_block(u64 pc, Path& path) {
        std::optional<u64> computed_target;
        for (const Instruction* at = code_.at(pc); at != nullptr; at = code_.at(pc)) {
            path.extend(dispatch_.arch, *at, [&](const Hazard& hazard) { report(*at, hazard); });
            pc += at->bytes;
            if (at->traits.reads_pc) {
                // It may be a function's address, which is called from another block.
                computed_target = relative_address(pc);
                if (computed_target) enter(*computed_target, {});
            }
            if (at->flow == Flow::onward) continue;
            if (at->flow == Flow::call) enter(pc, {});
            if (at->flow == Flow::branch) enter(pc, path);
            if (at->flow == Flow::end) return;
            if (at->target_offset)
                enter(pc + *at->target_offset, path);
            else if (computed_target)
                enter(*computed_target, path);
            return;
        }
    }

    /// Far jumps and calls add a literal to what `s_getpc_b64` gave, which is `base`.
    std::optional<u64> relative_address(u64 base) {
        constexpr unsigned longest_gap = 4; // gfx12 first extends the sign, and waits.
        u64 pc = base;
        for (unsigned i = 0; i < longest_gap; ++i) {
            const Instruction* at = code_.at(pc);
            if (at == nullptr || at->flow != Flow::onward) break;
            const std::string text = code_.text(pc);
            if (at->bytes == 8 &&
                (text.starts_with("s_add_u32") || text.starts_with("s_add_co_u32")))
                return base + load<i32>(pointer_to(pc + 4));
            pc += at->bytes;
        }
        return std::nullopt;
    }

    void report(const Instruction& instruction, const Hazard& hazard) {
        safe_ = false;
        if (dispatch_.wants(FindingKind::hazard, instruction.pc))
            dispatch_.record(FindingKind::hazard,
                             hazard.message(dispatch_) + ", on a path that no wave took", {}, 0,
                             &instruction);
    }

    Dispatch& dispatch_;
    Program::Code& code_;
    std::vector<std::pair<u64, Path>> pending_;
    std::unordered_set<u64> visited_;
    bool safe_ = true;
};

} // namespace

void check_all_paths(Dispatch& dispatch) {
    const Instruction* first = dispatch.code.at(dispatch.entry());
    if (first != nullptr && !first->starts_safe_kernel && Walk(dispatch).run())
        first->starts_safe_kernel = true;
}

} // namespace ck_emu::engine
