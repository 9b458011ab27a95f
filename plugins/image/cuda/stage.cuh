// The work of a block's last warp: it brings the source's rows to shared memory, ahead of their
// use.
//
// It loads whole, aligned pieces, so a row keeps its place within a piece. They may reach beyond a
// row, but never out of the aligned 16 bytes in which it starts or ends.
#pragma once

#include "block.cuh"

// Copies a lane's piece of `count` rows. `past_end` is how far it starts behind the strip's bytes.
KERNEL void copy_column(uint8_t *to, int32_t to_step, uintptr_t from, int64_t from_step,
                        int32_t count, int32_t past_end) {
    if (from_step % PIECE == 0) {
        count = past_end < (int32_t)(from % PIECE) ? count : 0;
        from -= from % PIECE;
        auto copy = [&](int32_t rows) {
            UNROLLED
            for (int32_t i = 0; i < rows; i++, to += to_step, from += from_step)
                copy_piece(to, from);
        };
#pragma unroll 1
        for (int32_t eights = count / 8; eights > 0; eights--)
            copy(8);
        UNROLLED
        for (int32_t rows = 4; rows > 0; rows /= 2)
            if (count & rows)
                copy(rows);
        return;
    }
#pragma unroll 4
    for (; count > 0; count--, to += to_step, from += from_step)
        if (past_end < (int32_t)(from % PIECE))
            copy_piece(to, from - from % PIECE);
}

// A warp's own loads of these would queue behind the copies of rows.
KERNEL void copy_weights(uint8_t *to, const uint4 *from, int32_t groups) {
#pragma unroll 1
    for (int32_t i = threadIdx.x % 32; i < groups * GROUP_PIECES; i += 32)
        copy_piece(to + i * PIECE, reinterpret_cast<uintptr_t>(from + i));
}

// Fills the stages of one plane of a band: for each lot of its rows, their chunks.
KERNEL void copy_plane(block_view &block, int32_t plane, int32_t tile, int32_t tiles) {
    const device_plane p = block->d.planes[plane];
    const reach rows = {block->rows[plane][tile].first, block->rows[plane][tile + tiles - 1].last};
    const uint4 *weights =
        block->memory + (p.y.weights + (block->first_tile + tile) * p.groups * GROUP_PIECES);
    int32_t groups = p.steps ? tiles * p.groups : 0;
    const strip_plane s = block->strips[plane];
    const int32_t lane = threadIdx.x % 32;
    const uint32_t width = min(s.bytes + PIECE - 1, p.stage_pitch);
    const int32_t lane_bits = s.lane_bits;
    const int32_t lanes = 1 << lane_bits;
    const int32_t down = 32 >> lane_bits;
    const int32_t row = lane >> lane_bits;
#pragma unroll 1
    for (int32_t first = rows.first; first <= rows.last; first += p.stage_rows) {
        int32_t height = min(p.stage_rows, rows.last + 1 - first);
        int32_t count = (height - row + down - 1) >> (5 - lane_bits);
        uintptr_t from = s.data + (first + row) * p.pitch;
#pragma unroll 1
        for (uint32_t chunk = 0; chunk < s.bytes; chunk += p.chunk_bytes) {
            uint8_t *to = block.stage() + row * p.stage_pitch;
            block.begin_filling();
#pragma unroll 1
            for (uint32_t at = (lane & (lanes - 1)) * PIECE; at < width; at += 32 * PIECE)
                copy_column(to + at, down * p.stage_pitch, from + (chunk + at), down * p.pitch,
                            count, chunk + at - s.bytes);
            copy_weights(block.stage() + p.stage_rows * p.stage_pitch, weights,
                         min(groups, p.stage_groups));
            block.end_filling();
        }
        weights += p.stage_groups * GROUP_PIECES;
        groups -= p.stage_groups;
    }
}

SUBROUTINE void copy_bands(block_view block, int32_t tiles) {
    const int32_t band_tiles = block->d.band_tiles;
    const int32_t planes = block->d.recipe.plane_count;
#pragma unroll 1
    for (int32_t tile = 0; tile < tiles; tile += band_tiles) {
#pragma unroll 1
        for (int32_t i = 0; i < planes; i++)
            copy_plane(block, i, tile, min(band_tiles, tiles - tile));
    }
    finish_copies();
}
