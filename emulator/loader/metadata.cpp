#include "loader/metadata.hpp"

#include <llvm/BinaryFormat/MsgPackReader.h>
#include <llvm/Demangle/Demangle.h>

#include <algorithm>

namespace ck_emu {
namespace {

using llvm::msgpack::Type;

/// llvm::msgpack::Document asserts on malformed input, so this tree is built from its Reader.
struct Node {
    llvm::msgpack::Object value;
    std::vector<Node> children; ///< A map's keys and values alternate.

    const Node* find(llvm::StringRef key) const {
        if (value.Kind != Type::Map) return nullptr;
        for (std::size_t i = 0; i < children.size(); i += 2)
            if (children[i].value.Kind == Type::String && children[i].value.Raw == key)
                return &children[i + 1];
        return nullptr;
    }
    const Node& at(const char* key, Type kind) const {
        const Node* node = find(key);
        if (node == nullptr || node->value.Kind != kind)
            throw CorruptImage(std::string("the metadata has no valid ") + key);
        return *node;
    }
    std::string text(const char* key) const { return at(key, Type::String).value.Raw.str(); }
    std::uint32_t number(const char* key, std::uint32_t most) const {
        const std::uint64_t number = at(key, Type::UInt).value.UInt;
        if (number > most)
            throw CorruptImage(std::string("the metadata's ") + key + " is too large");
        return number;
    }
};

Node parse(llvm::msgpack::Reader& reader, int depth) {
    Node node;
    llvm::Expected<bool> more = reader.read(node.value);
    if (!more) throw CorruptImage("the metadata: " + llvm::toString(more.takeError()));
    if (!*more || depth > 16) throw CorruptImage("the metadata is cut short or malformed");
    const std::size_t children = node.value.Kind == Type::Map     ? 2 * node.value.Length
                                 : node.value.Kind == Type::Array ? node.value.Length
                                                                  : 0;
    for (std::size_t i = 0; i < children; ++i) node.children.push_back(parse(reader, depth + 1));
    return node;
}

Kernel parse_kernel(const Node& node) {
    constexpr std::uint32_t mebibyte = 1 << 20;
    Kernel kernel{.name = node.text(".name"),
                  .readable_name = llvm::demangle(node.text(".name")),
                  .descriptor_symbol = node.text(".symbol"),
                  .kernarg_bytes = node.number(".kernarg_segment_size", mebibyte),
                  .registers = node.number(".vgpr_count", 512),
                  .max_block_size = node.number(".max_flat_workgroup_size", 1024)};
    if (node.find(".agpr_count") != nullptr)
        kernel.agprs = node.number(".agpr_count", kernel.registers);
    if (node.find(".args") == nullptr) return kernel;
    for (const Node& argument : node.at(".args", Type::Array).children) {
        // Hand-written metadata can list padding past the segment's end, which is never passed.
        const std::uint32_t offset =
            std::min(argument.number(".offset", mebibyte), kernel.kernarg_bytes);
        kernel.arguments.push_back(
            {.kind = argument.text(".value_kind"),
             .offset = offset,
             .size = std::min(argument.number(".size", mebibyte), kernel.kernarg_bytes - offset)});
    }
    return kernel;
}

} // namespace

std::vector<Kernel> parse_metadata(Bytes note) {
    llvm::msgpack::Reader reader(note);
    const Node root = parse(reader, 0);
    std::vector<Kernel> kernels;
    for (const Node& node : root.at("amdhsa.kernels", Type::Array).children)
        kernels.push_back(parse_kernel(node));
    return kernels;
}

} // namespace ck_emu
