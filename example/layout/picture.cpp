#include "layout/picture.hpp"

#include <algorithm>
#include <array>
#include <sstream>

namespace layout_example {
namespace {

std::size_t widest(const std::vector<std::string>& texts) {
    std::size_t width = 0;
    for (const std::string& text : texts) width = std::max(width, text.size());
    return width;
}

std::size_t cell_width(const Picture& picture) {
    std::size_t width = widest(picture.column_labels);
    for (const Cell& cell : picture.cells) width = std::max(width, cell.text.size());
    return width;
}

std::string escaped(const std::string& text) {
    std::string result;
    for (const char c : text)
        result += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
    return result;
}

} // namespace

std::string as_table(const Picture& picture) {
    std::string table;
    const auto put = [&](const std::string& text, std::size_t width) {
        table.append(width - text.size(), ' ') += text;
    };
    for (const std::string& caption : picture.captions) table += caption + '\n';
    const std::size_t margin = widest(picture.row_labels), width = cell_width(picture) + 1;
    put("|", margin + 2);
    for (const std::string& label : picture.column_labels) put(label, width);
    table += '\n' + std::string(margin + 1, '-') + '+' +
             std::string(width * picture.column_labels.size(), '-') + '\n';
    auto cell = picture.cells.begin();
    for (const std::string& label : picture.row_labels) {
        put(label + " |", margin + 2);
        for (std::size_t i = 0; i < picture.column_labels.size(); ++i) put(cell++->text, width);
        table += '\n';
    }
    return table;
}

std::string as_svg(const Picture& picture) {
    // In pixels, for an 11-pixel monospace font.
    constexpr std::size_t letter = 7, line = 18;
    constexpr std::array palette{"#f6c6c0", "#f8dcae", "#f1efa9", "#c9e8b5", "#b5e5dc", "#b9d8f3",
                                 "#cfc8f1", "#efc6e6", "#d9d2c5", "#e3f3d0", "#dce6ef"};
    const std::size_t columns = picture.column_labels.size(),
                      width = (cell_width(picture) + 1) * letter;
    const std::size_t left = (widest(picture.row_labels) + 2) * letter;
    const std::size_t top = (picture.captions.size() + 1) * line + 4;
    std::ostringstream svg;
    const auto text = [&](std::size_t x, std::size_t y, const std::string& words,
                          const char* more = "") {
        svg << "<text x=\"" << x << "\" y=\"" << y + 13 << '"' << more << '>' << escaped(words)
            << "</text>\n";
    };
    svg << "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\""
        << std::max(left + columns * width, widest(picture.captions) * letter) + letter
        << "\" height=\"" << top + picture.row_labels.size() * line + letter
        << "\" font-family=\"monospace\" font-size=\"11\" text-anchor=\"middle\">\n"
        << "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n";
    for (std::size_t i = 0; i < picture.captions.size(); ++i)
        text(letter, i * line + 2, picture.captions[i], " text-anchor=\"start\"");
    for (std::size_t i = 0; i < columns; ++i)
        text(left + i * width + width / 2, top - line, picture.column_labels[i]);
    for (std::size_t i = 0; i < picture.row_labels.size(); ++i)
        text(left / 2, top + i * line, picture.row_labels[i]);
    for (std::size_t i = 0; i < picture.cells.size(); ++i) {
        const std::size_t x = left + i % columns * width, y = top + i / columns * line;
        svg << "<rect x=\"" << x << "\" y=\"" << y << "\" width=\"" << width - 1 << "\" height=\""
            << line - 1 << "\" fill=\"" << palette[picture.cells[i].colour % palette.size()]
            << "\"/>";
        text(x + width / 2, y, picture.cells[i].text);
    }
    svg << "</svg>\n";
    return svg.str();
}

} // namespace layout_example
