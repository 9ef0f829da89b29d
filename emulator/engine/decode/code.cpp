#include "engine/decode/code.hpp"

#include "engine/machine/wave.hpp"

namespace ck_emu {
namespace engine {
namespace {

/// Stops the launch only if a wave gets here.
class Unknown final : public Instruction {
public:
    explicit Unknown(std::string what) : what_(std::move(what)) { flow = Flow::end; }
    void execute(Wave& wave) const override {
        wave.stop(FindingKind::unsupported, "the emulator does not model " + what_);
    }

private:
    std::string what_;
};

Decoded decode_single(Text& text) {
    for (const auto family : {decode_vector, decode_scalar, decode_matrix, decode_lds,
                              decode_memory, decode_scalar_memory, decode_control,
                              decode_cache_control, decode_cross_lane, decode_six_bit_conversion})
        if (Decoded instruction = family(text)) return instruction;
    throw Unsupported{"the instruction " + text.mnemonic};
}

} // namespace

Decoded decode(Arch arch, std::string_view line, u32 first_word) {
    const std::size_t split = line.find(" :: ");
    Text text(arch, line.substr(0, split), first_word);
    Decoded instruction;
    if (split == std::string_view::npos) {
        instruction = decode_single(text);
    } else {
        Text second(arch, line.substr(split + 4), first_word);
        instruction = decode_dual(text, second);
        second.require_all_taken();
    }
    text.require_all_taken();
    return instruction;
}

void Instruction::note(const Operand& operand, Use::Role role, u8 halves) {
    if (!operand.is_vector() && !operand.is_scalar()) return;
    if (use_count_ == uses_.size()) throw Unsupported{"so many operands"};
    const unsigned first = operand.index + (operand.is_vector() ? sreg::count : 0);
    uses_[use_count_++] = {static_cast<u16>(first), static_cast<u8>(operand.count), role, halves};
}

} // namespace engine

using namespace engine;

Program::Program(const Chip& chip, Range code) : code_(std::make_unique<Code>(chip, code)) {}
Program::~Program() = default;

Program::Description Program::describe(u64 pc) const {
    const Instruction& instruction = *code_->at(pc);
    return {code_->text(pc), instruction.bytes, 4U * instruction.passes};
}

Program::Code::Code(const Chip& chip, Range range)
    : chip_(chip), range_(range), slots_((range.end - range.begin) / 4) {}

Disassembler::Line Program::Code::disassemble(u64 pc, const Disassembler::Guard& guard) {
    if (!disassembler_) disassembler_.emplace(chip_);
    return disassembler_->first({pc, range_.end}, guard);
}

std::string Program::Code::text(u64 pc) {
    const std::scoped_lock lock(mutex_);
    return disassemble(pc, {}).text;
}

const Instruction* Program::Code::decode_block(u64 start) {
    const std::scoped_lock lock(mutex_);
    const Disassembler::Guard guard;
    const std::size_t first = instructions_.size();
    Instruction* previous = nullptr;
    for (u64 pc = start; pc + 4 <= range_.end && slot(pc).load() == nullptr;) {
        const Disassembler::Line line = disassemble(pc, guard);
        const u32 word = load<u32>(pointer_to(pc));
        Decoded instruction;
        try {
            if (line.bytes == 0)
                throw Unsupported{"the word " + hex(word) + ", which is no instruction"};
            instruction = decode(arch(), line.text, word);
        } catch (const Unsupported& unsupported) {
            instruction = std::make_unique<Unknown>(unsupported.what);
        }
        instruction->pc = pc;
        instruction->bytes = line.bytes;
        instruction->tag = scramble(pc);
        if (previous != nullptr) previous->next = instruction.get();
        previous = instruction.get();
        instructions_.push_back(std::move(instruction));
        if (previous->flow != Flow::onward) break;
        pc += line.bytes;
    }
    // Other threads read the slots without the lock, so publish only finished blocks.
    for (std::size_t i = first; i < instructions_.size(); ++i)
        slot(instructions_[i]->pc).store(instructions_[i].get(), std::memory_order_release);
    return slot(start).load();
}

} // namespace ck_emu
