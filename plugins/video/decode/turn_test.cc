#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

extern "C" {
#include "decode/turn.h"
}

namespace {

// The buffers are exactly as large as the planes, so that AddressSanitizer sees any overrun.
void check_turn(uint32_t turn, int bytes, int width, int height) {
    std::mt19937 random(width * height);
    std::vector<uint8_t> in(size_t(width) * height * bytes);
    for (uint8_t &byte : in)
        byte = uint8_t(random());
    turned_plane plane = turn_plane({in.data(), bytes, width * bytes, width, height}, turn);
    std::vector<uint8_t> out(in.size());
    turn_copy(plane, bytes, out.data(), plane.width * bytes);

    std::vector<uint8_t> expected(in.size());
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            int u = turn & TURN_FLIP_X ? width - 1 - x : x;
            int v = turn & TURN_FLIP_Y ? height - 1 - y : y;
            int to = turn & TURN_TRANSPOSE ? u * height + v : v * width + u;
            std::copy_n(&in[(y * width + x) * bytes], bytes, &expected[to * bytes]);
        }
    }
    ASSERT_EQ(out, expected) << "turn " << turn << ", " << bytes << " bytes, " << width << "x"
                             << height;
}

TEST(Turn, MatchesItsDefinitionAtEverySampleSize) {
    for (uint32_t turn = 0; turn < 8; turn++)
        for (int bytes : {1, 2, 3, 4, 6})
            for (auto [width, height] : {std::pair{1, 1}, {4, 4}, {16, 16}, {37, 50}, {48, 9}})
                check_turn(turn, bytes, width, height);
}

} // namespace
