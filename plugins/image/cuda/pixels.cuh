// Reads four neighbouring pixels from a stage, and sorts their bytes.
#pragma once

#include "machine.cuh"

// Word b holds byte b of each of the four pixels, which is what a product takes.
template <int32_t pixel_bytes> struct pixel_run {
    uint32_t bytes[pixel_bytes];

    // With `is_aligned`, the address is a multiple of the run's length or of 16.
    template <bool is_aligned> static METHOD pixel_run at(const uint8_t *from) {
        uint32_t words[pixel_bytes + 1];
        if constexpr (is_aligned) {
            constexpr int32_t alignment = 4 * (pixel_bytes % 4 ? pixel_bytes & -pixel_bytes : 4);
            struct alignas(alignment) whole {
                uint32_t words[pixel_bytes];
            };
            const whole all = *reinterpret_cast<const whole *>(from);
            UNROLLED
            for (int32_t i = 0; i < pixel_bytes; i++)
                words[i] = all.words[i];
        } else {
            uint32_t before = shared_address(from) % 4;
            UNROLLED
            for (int32_t i = 0; i <= pixel_bytes; i++)
                words[i] = reinterpret_cast<const uint32_t *>(from - before)[i];
            UNROLLED
            for (int32_t i = 0; i < pixel_bytes; i++)
                words[i] = __funnelshift_r(words[i], words[i + 1], 8 * before);
        }
        return sorted(words);
    }

private:
    // Bytes b and b + 1 of two pixels from `pixel` on, in the order b, b, b + 1, b + 1.
    static METHOD uint32_t pair_up(const uint32_t *words, int32_t pixel, int32_t b) {
        int32_t first = pixel * pixel_bytes + b;
        int32_t next = b + 1 < pixel_bytes;
        const int32_t places[] = {first, first + pixel_bytes, first + next,
                                  first + pixel_bytes + next};
        uint32_t selector = 0;
        UNROLLED
        for (int32_t i = 0; i < 4; i++)
            selector |= (places[i] % 4 + (places[i] / 4 == first / 4 ? 0 : 4)) << 4 * i;
        return pick_bytes(words[first / 4], words[places[3] / 4], selector);
    }

    static METHOD pixel_run sorted(const uint32_t *words) {
        pixel_run run;
        UNROLLED
        for (int32_t b = 0; b < pixel_bytes; b++) {
            if constexpr (pixel_bytes == 1)
                run.bytes[b] = words[0];
            else if constexpr (pixel_bytes == 2)
                run.bytes[b] = pick_bytes(words[0], words[1], b ? 0x7531 : 0x6420);
            else
                run.bytes[b] = pick_bytes(pair_up(words, 0, b & -2), pair_up(words, 2, b & -2),
                                          b % 2 ? 0x7632 : 0x5410);
        }
        return run;
    }
};
