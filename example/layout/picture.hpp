// A table of labelled, coloured cells, drawn as text or as SVG.
#pragma once

#include <string>
#include <vector>

namespace layout_example {

struct Cell {
    std::string text;
    int colour; ///< Cells with the same number get the same colour.
};

struct Picture {
    std::vector<std::string> captions;
    std::vector<std::string> row_labels, column_labels;
    std::vector<Cell> cells; ///< Row by row.
};

std::string as_table(const Picture& picture);
std::string as_svg(const Picture& picture);

} // namespace layout_example
