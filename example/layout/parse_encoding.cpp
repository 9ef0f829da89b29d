#include "ck_tile/core/layout/encoding.hpp"
#include "layout/sources.hpp"

#include <charconv>
#include <stdexcept>
#include <string>
#include <vector>

namespace layout_example {
namespace {

using namespace ck_tile::detail;

[[noreturn]] void refuse(const std::string& reason) {
    throw std::invalid_argument("-encoding: " + reason);
}

class Reader {
public:
    /// Drops white space, and the words and braces that C++ adds to the brackets.
    explicit Reader(std::string_view text) {
        constexpr std::string_view fillers[] = {
            "ck_tile::", "tile_distribution_encoding", "tuple", "sequence", "{}", " ", "\t", "\r",
            "\n"};
        while (!text.empty()) {
            const std::size_t before = text.size();
            for (const std::string_view filler : fillers)
                if (text.starts_with(filler)) text.remove_prefix(filler.size());
            if (text.size() < before) continue;
            kept_ += text.front();
            text.remove_prefix(1);
        }
        rest_ = kept_;
    }

    void expect(char wanted) {
        if (!accept(wanted)) fail(std::string("'") + wanted + "'");
    }
    void expect_end() const {
        if (!rest_.empty()) fail("the end");
    }

    /// <1, 2, 3>
    index_list numbers() {
        index_list list;
        items([&] {
            int value = 0;
            const auto [end, error] =
                std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
            if (error != std::errc{}) fail("a whole number");
            if (list.count == 12) refuse("a list may have at most 12 numbers");
            rest_.remove_prefix(end - rest_.data());
            list.push(value);
        });
        return list;
    }

    /// <<1, 2>, <3>>
    std::vector<index_list> lists() {
        std::vector<index_list> result;
        items([&] { result.push_back(numbers()); });
        return result;
    }

private:
    bool accept(char wanted) {
        const bool found = rest_.starts_with(wanted);
        rest_.remove_prefix(found ? 1 : 0);
        return found;
    }

    template <class Read>
    void items(Read read) {
        expect('<');
        if (accept('>')) return;
        do read();
        while (accept(','));
        expect('>');
    }

    [[noreturn]] void fail(const std::string& expected) const {
        refuse(
            "expected " + expected +
            (rest_.empty() ? " at the end" : " before '" + std::string(rest_.substr(0, 20)) + "'"));
    }

    std::string kept_;
    std::string_view rest_;
};

} // namespace

digit_map parse_encoding(std::string_view text) {
    Reader reader(text);
    encoding_lists lists;
    std::vector<index_list> parts[3];
    reader.expect('<');
    lists.factors[0] = reader.numbers();
    for (auto& part : parts) {
        reader.expect(',');
        part = reader.lists();
    }
    for (index_list* list : {&lists.slots.major, &lists.slots.minor}) {
        reader.expect(',');
        *list = reader.numbers();
    }
    reader.expect('>');
    reader.expect_end();

    const auto& [dims, majors, minors] = parts;
    lists.is_well_formed = !dims.empty() && dims.size() <= max_tile_rank && majors.size() <= 2 &&
                           majors.size() == minors.size();
    if (lists.is_well_formed) {
        for (const index_list& factors : dims) lists.factors[++lists.rank] = factors;
        for (std::size_t i = 0; i < majors.size(); ++i)
            lists.threads[lists.thread_count++] = {majors[i], minors[i]};
    }
    switch (lists.fault()) {
    case encoding_fault::malformed:
        refuse("it needs positive factors, 1 to 5 tile dimensions, at most 2 P coordinates, and "
               "minor lists as long as their major lists");
    case encoding_fault::no_such_factor: refuse("a (major, minor) pair names no factor");
    case encoding_fault::unclaimed:
        refuse("a factor is unclaimed; each must be named by a P or a Y");
    case encoding_fault::claimed_twice: refuse("a factor is claimed twice");
    case encoding_fault::copy_in_slot: refuse("a replication factor must be claimed by a P");
    case encoding_fault::none: break;
    }
    double product = 1;
    for (const index_list& factors : lists.factors)
        for (int i = 0; i < factors.count; ++i) product *= factors.items[i];
    if (product > 1 << 18) refuse("its factors must multiply to at most 262144");
    const digit_map map = lists.map();
    if (map.lanes.size() != 32 && map.lanes.size() != 64)
        refuse("the lane factors must multiply to 32 or 64, not " +
               std::to_string(map.lanes.size()));
    return map;
}

} // namespace layout_example
