// The wgmma instruction itself. Inline PTX must spell out each accumulator register, so every width
// needs its own operand list.
#pragma once

#include "ck_tile/core/arch/mma_types.hpp"

namespace ck_tile::detail {

// clang-format off
#define CK_TILE_FOUR(kind, i) kind(c[(i)]), kind(c[(i) + 1]), kind(c[(i) + 2]), kind(c[(i) + 3])
#define CK_TILE_NAMES_4 "%0,%1,%2,%3"
#define CK_TILE_NAMES_8 CK_TILE_NAMES_4 ",%4,%5,%6,%7"
#define CK_TILE_NAMES_12 CK_TILE_NAMES_8 ",%8,%9,%10,%11"
#define CK_TILE_NAMES_16 CK_TILE_NAMES_12 ",%12,%13,%14,%15"
#define CK_TILE_NAMES_20 CK_TILE_NAMES_16 ",%16,%17,%18,%19"
#define CK_TILE_NAMES_24 CK_TILE_NAMES_20 ",%20,%21,%22,%23"
#define CK_TILE_NAMES_28 CK_TILE_NAMES_24 ",%24,%25,%26,%27"
#define CK_TILE_NAMES_32 CK_TILE_NAMES_28 ",%28,%29,%30,%31"
#define CK_TILE_NAMES_36 CK_TILE_NAMES_32 ",%32,%33,%34,%35"
#define CK_TILE_NAMES_40 CK_TILE_NAMES_36 ",%36,%37,%38,%39"
#define CK_TILE_NAMES_44 CK_TILE_NAMES_40 ",%40,%41,%42,%43"
#define CK_TILE_NAMES_48 CK_TILE_NAMES_44 ",%44,%45,%46,%47"
#define CK_TILE_NAMES_52 CK_TILE_NAMES_48 ",%48,%49,%50,%51"
#define CK_TILE_NAMES_56 CK_TILE_NAMES_52 ",%52,%53,%54,%55"
#define CK_TILE_NAMES_60 CK_TILE_NAMES_56 ",%56,%57,%58,%59"
#define CK_TILE_NAMES_64 CK_TILE_NAMES_60 ",%60,%61,%62,%63"
#define CK_TILE_NAMES_68 CK_TILE_NAMES_64 ",%64,%65,%66,%67"
#define CK_TILE_NAMES_72 CK_TILE_NAMES_68 ",%68,%69,%70,%71"
#define CK_TILE_NAMES_76 CK_TILE_NAMES_72 ",%72,%73,%74,%75"
#define CK_TILE_NAMES_80 CK_TILE_NAMES_76 ",%76,%77,%78,%79"
#define CK_TILE_NAMES_84 CK_TILE_NAMES_80 ",%80,%81,%82,%83"
#define CK_TILE_NAMES_88 CK_TILE_NAMES_84 ",%84,%85,%86,%87"
#define CK_TILE_NAMES_92 CK_TILE_NAMES_88 ",%88,%89,%90,%91"
#define CK_TILE_NAMES_96 CK_TILE_NAMES_92 ",%92,%93,%94,%95"
#define CK_TILE_NAMES_100 CK_TILE_NAMES_96 ",%96,%97,%98,%99"
#define CK_TILE_NAMES_104 CK_TILE_NAMES_100 ",%100,%101,%102,%103"
#define CK_TILE_NAMES_108 CK_TILE_NAMES_104 ",%104,%105,%106,%107"
#define CK_TILE_NAMES_112 CK_TILE_NAMES_108 ",%108,%109,%110,%111"
#define CK_TILE_NAMES_116 CK_TILE_NAMES_112 ",%112,%113,%114,%115"
#define CK_TILE_NAMES_120 CK_TILE_NAMES_116 ",%116,%117,%118,%119"
#define CK_TILE_NAMES_124 CK_TILE_NAMES_120 ",%120,%121,%122,%123"
#define CK_TILE_NAMES_128 CK_TILE_NAMES_124 ",%124,%125,%126,%127"
#define CK_TILE_SUMS_4(kind) CK_TILE_FOUR(kind, 0)
#define CK_TILE_SUMS_8(kind) CK_TILE_SUMS_4(kind), CK_TILE_FOUR(kind, 4)
#define CK_TILE_SUMS_12(kind) CK_TILE_SUMS_8(kind), CK_TILE_FOUR(kind, 8)
#define CK_TILE_SUMS_16(kind) CK_TILE_SUMS_12(kind), CK_TILE_FOUR(kind, 12)
#define CK_TILE_SUMS_20(kind) CK_TILE_SUMS_16(kind), CK_TILE_FOUR(kind, 16)
#define CK_TILE_SUMS_24(kind) CK_TILE_SUMS_20(kind), CK_TILE_FOUR(kind, 20)
#define CK_TILE_SUMS_28(kind) CK_TILE_SUMS_24(kind), CK_TILE_FOUR(kind, 24)
#define CK_TILE_SUMS_32(kind) CK_TILE_SUMS_28(kind), CK_TILE_FOUR(kind, 28)
#define CK_TILE_SUMS_36(kind) CK_TILE_SUMS_32(kind), CK_TILE_FOUR(kind, 32)
#define CK_TILE_SUMS_40(kind) CK_TILE_SUMS_36(kind), CK_TILE_FOUR(kind, 36)
#define CK_TILE_SUMS_44(kind) CK_TILE_SUMS_40(kind), CK_TILE_FOUR(kind, 40)
#define CK_TILE_SUMS_48(kind) CK_TILE_SUMS_44(kind), CK_TILE_FOUR(kind, 44)
#define CK_TILE_SUMS_52(kind) CK_TILE_SUMS_48(kind), CK_TILE_FOUR(kind, 48)
#define CK_TILE_SUMS_56(kind) CK_TILE_SUMS_52(kind), CK_TILE_FOUR(kind, 52)
#define CK_TILE_SUMS_60(kind) CK_TILE_SUMS_56(kind), CK_TILE_FOUR(kind, 56)
#define CK_TILE_SUMS_64(kind) CK_TILE_SUMS_60(kind), CK_TILE_FOUR(kind, 60)
#define CK_TILE_SUMS_68(kind) CK_TILE_SUMS_64(kind), CK_TILE_FOUR(kind, 64)
#define CK_TILE_SUMS_72(kind) CK_TILE_SUMS_68(kind), CK_TILE_FOUR(kind, 68)
#define CK_TILE_SUMS_76(kind) CK_TILE_SUMS_72(kind), CK_TILE_FOUR(kind, 72)
#define CK_TILE_SUMS_80(kind) CK_TILE_SUMS_76(kind), CK_TILE_FOUR(kind, 76)
#define CK_TILE_SUMS_84(kind) CK_TILE_SUMS_80(kind), CK_TILE_FOUR(kind, 80)
#define CK_TILE_SUMS_88(kind) CK_TILE_SUMS_84(kind), CK_TILE_FOUR(kind, 84)
#define CK_TILE_SUMS_92(kind) CK_TILE_SUMS_88(kind), CK_TILE_FOUR(kind, 88)
#define CK_TILE_SUMS_96(kind) CK_TILE_SUMS_92(kind), CK_TILE_FOUR(kind, 92)
#define CK_TILE_SUMS_100(kind) CK_TILE_SUMS_96(kind), CK_TILE_FOUR(kind, 96)
#define CK_TILE_SUMS_104(kind) CK_TILE_SUMS_100(kind), CK_TILE_FOUR(kind, 100)
#define CK_TILE_SUMS_108(kind) CK_TILE_SUMS_104(kind), CK_TILE_FOUR(kind, 104)
#define CK_TILE_SUMS_112(kind) CK_TILE_SUMS_108(kind), CK_TILE_FOUR(kind, 108)
#define CK_TILE_SUMS_116(kind) CK_TILE_SUMS_112(kind), CK_TILE_FOUR(kind, 112)
#define CK_TILE_SUMS_120(kind) CK_TILE_SUMS_116(kind), CK_TILE_FOUR(kind, 116)
#define CK_TILE_SUMS_124(kind) CK_TILE_SUMS_120(kind), CK_TILE_FOUR(kind, 120)
#define CK_TILE_SUMS_128(kind) CK_TILE_SUMS_124(kind), CK_TILE_FOUR(kind, 124)

// The inputs follow the accumulators, so their numbers depend on the width.
#define CK_TILE_WGMMA_OF(kind, count, name, suffix, add, b_at, a0, a1, a2, a3)                     \
    if constexpr (std::is_same_v<Left, uint64_t>)                                                  \
        asm volatile("{ .reg .pred p; setp.ne.b32 p, %" #add ", 0; %" #name                        \
                     " {" CK_TILE_NAMES_##count "}, %" #a0 ", %" #b_at ", p%" #suffix "; }"        \
                     : CK_TILE_SUMS_##count(kind)                                                  \
                     : "C"(Text::opcode::value), "C"(Text::modifiers::value), "r"(accumulate), "l"(b), "l"(a)); \
    else                                                                                           \
        asm volatile("{ .reg .pred p; setp.ne.b32 p, %" #add ", 0; %" #name                        \
                     " {" CK_TILE_NAMES_##count "}, {%" #a0 ",%" #a1 ",%" #a2 ",%" #a3 "}, %" #b_at \
                     ", p%" #suffix "; }"                                                          \
                     : CK_TILE_SUMS_##count(kind)                                                  \
                     : "C"(Text::opcode::value), "C"(Text::modifiers::value), "r"(accumulate), "l"(b),      \
                       "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w));
#define CK_TILE_WGMMA(count, ...)                                                                  \
    if constexpr (Count == (count) && std::is_same_v<Sum, float>) {                                \
        CK_TILE_WGMMA_OF("+f", count, count, __VA_ARGS__)                                          \
    } else if constexpr (Count == (count)) {                                                       \
        CK_TILE_WGMMA_OF("+r", count, count, __VA_ARGS__)                                          \
    }

/// Issues one wgmma on `Count` accumulators. `a` is a descriptor or four registers.
template <class Text, index_t Count, class Sum, class Left>
CK_TILE_DEVICE void issue_wgmma([[maybe_unused]] Sum* c, [[maybe_unused]] Left a,
                                [[maybe_unused]] uint64_t b, [[maybe_unused]] index_t accumulate) {
#if defined(__CUDA_ARCH__)
    CK_TILE_WGMMA(4, 5, 6, 7, 8, 9, 10, 11)
    CK_TILE_WGMMA(8, 9, 10, 11, 12, 13, 14, 15)
    CK_TILE_WGMMA(12, 13, 14, 15, 16, 17, 18, 19)
    CK_TILE_WGMMA(16, 17, 18, 19, 20, 21, 22, 23)
    CK_TILE_WGMMA(20, 21, 22, 23, 24, 25, 26, 27)
    CK_TILE_WGMMA(24, 25, 26, 27, 28, 29, 30, 31)
    CK_TILE_WGMMA(28, 29, 30, 31, 32, 33, 34, 35)
    CK_TILE_WGMMA(32, 33, 34, 35, 36, 37, 38, 39)
    CK_TILE_WGMMA(36, 37, 38, 39, 40, 41, 42, 43)
    CK_TILE_WGMMA(40, 41, 42, 43, 44, 45, 46, 47)
    CK_TILE_WGMMA(44, 45, 46, 47, 48, 49, 50, 51)
    CK_TILE_WGMMA(48, 49, 50, 51, 52, 53, 54, 55)
    CK_TILE_WGMMA(52, 53, 54, 55, 56, 57, 58, 59)
    CK_TILE_WGMMA(56, 57, 58, 59, 60, 61, 62, 63)
    CK_TILE_WGMMA(60, 61, 62, 63, 64, 65, 66, 67)
    CK_TILE_WGMMA(64, 65, 66, 67, 68, 69, 70, 71)
    CK_TILE_WGMMA(68, 69, 70, 71, 72, 73, 74, 75)
    CK_TILE_WGMMA(72, 73, 74, 75, 76, 77, 78, 79)
    CK_TILE_WGMMA(76, 77, 78, 79, 80, 81, 82, 83)
    CK_TILE_WGMMA(80, 81, 82, 83, 84, 85, 86, 87)
    CK_TILE_WGMMA(84, 85, 86, 87, 88, 89, 90, 91)
    CK_TILE_WGMMA(88, 89, 90, 91, 92, 93, 94, 95)
    CK_TILE_WGMMA(92, 93, 94, 95, 96, 97, 98, 99)
    CK_TILE_WGMMA(96, 97, 98, 99, 100, 101, 102, 103)
    CK_TILE_WGMMA(100, 101, 102, 103, 104, 105, 106, 107)
    CK_TILE_WGMMA(104, 105, 106, 107, 108, 109, 110, 111)
    CK_TILE_WGMMA(108, 109, 110, 111, 112, 113, 114, 115)
    CK_TILE_WGMMA(112, 113, 114, 115, 116, 117, 118, 119)
    CK_TILE_WGMMA(116, 117, 118, 119, 120, 121, 122, 123)
    CK_TILE_WGMMA(120, 121, 122, 123, 124, 125, 126, 127)
    CK_TILE_WGMMA(124, 125, 126, 127, 128, 129, 130, 131)
    CK_TILE_WGMMA(128, 129, 130, 131, 132, 133, 134, 135)
#endif
}
// clang-format on

#undef CK_TILE_WGMMA
#undef CK_TILE_WGMMA_OF
#undef CK_TILE_FOUR
#undef CK_TILE_NAMES_4
#undef CK_TILE_SUMS_4
#undef CK_TILE_NAMES_8
#undef CK_TILE_SUMS_8
#undef CK_TILE_NAMES_12
#undef CK_TILE_SUMS_12
#undef CK_TILE_NAMES_16
#undef CK_TILE_SUMS_16
#undef CK_TILE_NAMES_20
#undef CK_TILE_SUMS_20
#undef CK_TILE_NAMES_24
#undef CK_TILE_SUMS_24
#undef CK_TILE_NAMES_28
#undef CK_TILE_SUMS_28
#undef CK_TILE_NAMES_32
#undef CK_TILE_SUMS_32
#undef CK_TILE_NAMES_36
#undef CK_TILE_SUMS_36
#undef CK_TILE_NAMES_40
#undef CK_TILE_SUMS_40
#undef CK_TILE_NAMES_44
#undef CK_TILE_SUMS_44
#undef CK_TILE_NAMES_48
#undef CK_TILE_SUMS_48
#undef CK_TILE_NAMES_52
#undef CK_TILE_SUMS_52
#undef CK_TILE_NAMES_56
#undef CK_TILE_SUMS_56
#undef CK_TILE_NAMES_60
#undef CK_TILE_SUMS_60
#undef CK_TILE_NAMES_64
#undef CK_TILE_SUMS_64
#undef CK_TILE_NAMES_68
#undef CK_TILE_SUMS_68
#undef CK_TILE_NAMES_72
#undef CK_TILE_SUMS_72
#undef CK_TILE_NAMES_76
#undef CK_TILE_SUMS_76
#undef CK_TILE_NAMES_80
#undef CK_TILE_SUMS_80
#undef CK_TILE_NAMES_84
#undef CK_TILE_SUMS_84
#undef CK_TILE_NAMES_88
#undef CK_TILE_SUMS_88
#undef CK_TILE_NAMES_92
#undef CK_TILE_SUMS_92
#undef CK_TILE_NAMES_96
#undef CK_TILE_SUMS_96
#undef CK_TILE_NAMES_100
#undef CK_TILE_SUMS_100
#undef CK_TILE_NAMES_104
#undef CK_TILE_SUMS_104
#undef CK_TILE_NAMES_108
#undef CK_TILE_SUMS_108
#undef CK_TILE_NAMES_112
#undef CK_TILE_SUMS_112
#undef CK_TILE_NAMES_116
#undef CK_TILE_SUMS_116
#undef CK_TILE_NAMES_120
#undef CK_TILE_SUMS_120
#undef CK_TILE_NAMES_124
#undef CK_TILE_SUMS_124
#undef CK_TILE_NAMES_128
#undef CK_TILE_SUMS_128

} // namespace ck_tile::detail
