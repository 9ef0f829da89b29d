// Draws which lane and register hold each element of a tile, or the banks of a tile in LDS.
#include "ck_tile/core/layout/access_plan.hpp"
#include "ck_tile/core/layout/lds_layout.hpp"
#include "common/program.hpp"
#include "layout/picture.hpp"
#include "layout/sources.hpp"

#include <algorithm>
#include <clocale>
#include <cuchar>
#include <fstream>

namespace layout_example {
namespace {

using namespace ck_tile;
using example::Choices, example::read_choice, example::read_integer;
using std::to_string;

target get_target(const ArgParser& flags) {
    Choices<target> targets;
    for (const chip_traits& chip : known_chips) targets.emplace_back(chip.name, chip.family);
    return read_choice(flags, "target", targets);
}

data_type get_type(const ArgParser& flags) {
    using enum data_type;
    const bool is_fnuz = traits_of(get_target(flags)).fp8 == fp8_format::fnuz;
    return read_choice<data_type>(flags, "prec",
                                  {{"fp32", fp32},
                                   {"tf32", tf32},
                                   {"fp16", fp16},
                                   {"bf16", bf16},
                                   {"fp8", is_fnuz ? fp8_fnuz : fp8_ocp},
                                   {"bf8", is_fnuz ? bf8_fnuz : bf8_ocp},
                                   {"int8", int8}});
}

/// Refuses each flag that describes a layout and is not among `used`.
void allow_only(const ArgParser& flags, const std::string& layout,
                const std::vector<std::string>& used) {
    for (const std::string name : {"target", "prec", "m", "k", "transpose_c", "rows", "columns",
                                   "block", "vector", "pattern", "swizzle", "encoding"})
        if (flags.was_set(name) && std::find(used.begin(), used.end(), name) == used.end())
            throw std::invalid_argument(
                ("-" + name).append(" does not apply to -layout=").append(layout));
}

Picture draw_owners(const digit_map& map, const std::string& what) {
    const int last = map.rank - 1, columns = map.length(last), count = map.element_count();
    const bool has_warps = map.warps.size() > 1;
    const int copies = map.slots.size() * map.lanes.size() * map.warps.size() / count;
    Picture picture{
        {what, std::string("Each cell is ") + (has_warps ? "warp." : "") + "lane.slot."},
        {},
        {},
        {}};
    if (copies > 1)
        picture.captions[1] +=
            " Each element has " + to_string(copies) + " holders; the first is shown.";
    for (int column = 0; column < columns; ++column)
        picture.column_labels.push_back(to_string(column));
    for (int element = 0; element < count; ++element) {
        int warp = 0, lane = 0, slot = 0;
        std::string row;
        for (int dim = last, rest = element; dim >= 0; rest /= map.length(dim--)) {
            const int coordinate = rest % map.length(dim);
            warp += map.warps.value_at(coordinate, dim);
            lane += map.lanes.value_at(coordinate, dim);
            slot += map.slots.value_at(coordinate, dim);
            if (dim != last) row.insert(0, to_string(coordinate) + (row.empty() ? "" : ","));
        }
        if (element % columns == 0) picture.row_labels.push_back(row);
        picture.cells.push_back(
            {(has_warps ? to_string(warp) + "." : "") + to_string(lane) + "." + to_string(slot),
             warp * map.lanes.size() + lane});
    }
    return picture;
}

Picture draw_operand(const ArgParser& flags, int operand) {
    const int size = read_integer(flags, "m", 16, 32, 16), k = read_integer(flags, "k", 1, 128);
    const bool transpose_c = flags.get_bool("transpose_c");
    const WarpGemmMaps maps =
        warp_gemm_maps(get_target(flags), get_type(flags), size, k, transpose_c);
    const std::string name = flags.get_str("prec") + " " + to_string(size) + "x" + to_string(size) +
                             "x" + to_string(k) + " warp GEMM";
    if (!maps.exists)
        throw std::invalid_argument("-m and -k: " + flags.get_str("target") + " has no " + name);
    const char* const operands[] = {"A [m, k]", "B [n, k]", "C [m, n]"};
    return draw_owners(maps.operands[operand], operands[operand] +
                                                   (" of " + flags.get_str("target")) + "'s " +
                                                   name + (transpose_c ? ", TransposeC" : ""));
}

Picture draw_pattern(const ArgParser& flags) {
    const int warp_size = traits_of(get_target(flags)).warp_size;
    const int block = read_integer(flags, "block", warp_size, 1024, warp_size);
    const int rows = read_integer(flags, "rows", 1, 512),
              columns = read_integer(flags, "columns", 1, 512);
    using enum tile_distribution_pattern;
    const auto pattern = read_choice<tile_distribution_pattern>(
        flags, "pattern",
        {{"thread_raked", thread_raked}, {"warp_raked", warp_raked}, {"block_raked", block_raked}});
    const digit_map map = detail::plan_pattern(warp_size, block / warp_size, rows, columns,
                                               read_integer(flags, "vector", 1, 512), pattern);
    if (map.length(0) != rows || map.length(1) != columns)
        throw std::invalid_argument(
            "the -block threads' vectors must divide -rows x -columns evenly");
    return draw_owners(map, flags.get_str("pattern") + " pattern for " + to_string(block) +
                                " threads on " + flags.get_str("target"));
}

Picture draw_banks(const ArgParser& flags) {
    const int bytes = size_of(get_type(flags)), banks = traits_of(get_target(flags)).lds_banks;
    const int per_word = 4 / bytes, rows = read_integer(flags, "rows", 1, 512);
    const int columns = read_integer(flags, "columns", per_word, 512, per_word);
    const bool is_swizzled = flags.get_bool("swizzle");
    const lds_layout layout = make_lds_layout(rows, columns, bytes, 4 * banks);
    Picture picture{{(is_swizzled ? "Swizzled " : "Row-major ") + flags.get_str("prec") +
                         " tile in " + flags.get_str("target") + "'s LDS",
                     "Each cell is 4 bytes and shows its bank, of " + to_string(banks) + "."},
                    {},
                    {},
                    {}};
    for (int column = 0; column < columns; column += per_word)
        picture.column_labels.push_back(to_string(column));
    for (int row = 0; row < rows; ++row) {
        picture.row_labels.push_back(to_string(row));
        for (int column = 0; column < columns; column += per_word) {
            const int offset = is_swizzled ? layout.offset(row, column) : row * columns + column;
            const int bank = offset / per_word % banks;
            picture.cells.push_back({to_string(bank), bank / 4});
        }
    }
    return picture;
}

Picture draw(const ArgParser& flags) {
    const bool implies_encoding = flags.was_set("encoding") && !flags.was_set("layout");
    const std::string layout = implies_encoding ? "encoding" : flags.get_str("layout");
    if (layout == "encoding") {
        allow_only(flags, layout, {"encoding"});
        return draw_owners(parse_encoding(flags.get_str("encoding")), "tile_distribution_encoding");
    }
    if (layout == "pattern") {
        allow_only(flags, layout, {"target", "rows", "columns", "block", "vector", "pattern"});
        return draw_pattern(flags);
    }
    if (layout == "lds") {
        allow_only(flags, layout, {"target", "prec", "rows", "columns", "swizzle"});
        return draw_banks(flags);
    }
    example::require(layout == "a" || layout == "b" || layout == "c", flags, "layout",
                     "expected one of a, b, c, pattern, lds, encoding");
    allow_only(flags, layout, {"target", "prec", "m", "k", "transpose_c"});
    return draw_operand(flags, layout[0] - 'a');
}

/// Whether XML and a terminal both take `text` as one line of text.
bool is_printable(const std::string& text) {
    std::setlocale(LC_CTYPE, "C.UTF-8");
    std::mbstate_t state{};
    for (std::size_t at = 0, used = 0; at < text.size(); at += used) {
        char32_t code = 0;
        used = std::mbrtoc32(&code, &text[at], text.size() - at, &state);
        if (used > 4 || code < 0x20 || (code >= 0x7f && code < 0xa0) || (code | 1) == 0xffff ||
            code > 0x10ffff)
            return false;
    }
    return true;
}

int run(const ArgParser& flags) {
    Picture picture = draw(flags);
    if (const std::string title = flags.get_str("title"); !title.empty()) {
        if (!is_printable(title))
            throw std::invalid_argument("-title must be UTF-8 without control characters");
        picture.captions[0] = title;
    }
    const std::string path = example::read_output_path(flags, "svg");
    if (path.empty()) {
        std::fputs(as_table(picture).c_str(), stdout);
    } else if (std::ofstream file(path); !(file << as_svg(picture) << std::flush)) {
        throw std::runtime_error("-svg: cannot write " + path);
    }
    return 0;
}

} // namespace
} // namespace layout_example

int main(int argc, char** argv) {
    ck_tile::ArgParser flags;
    flags.insert("layout", "c", "a, b or c of a warp GEMM; pattern; encoding; or lds")
        .insert("target", "gfx942", "any chip, whatever this program was built for")
        .insert("prec", "fp16", "a, b, c, lds: fp32, tf32, fp16, bf16, fp8, bf8 or int8")
        .insert("m", "16", "a, b, c: M and N, 16 or 32")
        .insert("k", "16", "a, b, c: K")
        .insert("transpose_c", "0", "a, b, c: a lane's results run along N")
        .insert("rows", "16", "pattern, lds: up to 512")
        .insert("columns", "64", "pattern, lds: up to 512")
        .insert("block", "256", "pattern: threads")
        .insert("vector", "4", "pattern: adjacent columns that a thread holds")
        .insert("pattern", "block_raked", "pattern: thread_raked, warp_raked or block_raked")
        .insert("swizzle", "1", "lds: 1 is make_lds_layout, 0 is row-major")
        .insert("encoding", "", "a tile_distribution_encoding of plain numbers, as in C++")
        .insert("title", "", "replaces the first line")
        .insert("svg", "", "writes this file in place of the table");
    return example::run(flags, argc, argv, layout_example::run);
}
