// What the warps of a block share, and how they take turns with the stages.
#pragma once

#include "machine.cuh"

// What the block's strip needs of a plane.
struct alignas(PIECE) strip_plane {
    uintptr_t data;     // of its first pixel, in row 0
    int32_t bytes;      // from there
    int16_t is_aligned; // so that whole runs of pixels can be read from a stage
    int16_t lane_bits;  // 2 to this power lanes copy each row, so narrow rows go several at a time
};

// What one warp's column of tiles needs of it.
struct alignas(PIECE) tile_plane {
    int32_t method;     // see `method_for`
    int32_t first_byte; // counted from the strip's
    uint32_t weights;   // across
};

// The start of shared memory. The stages follow, and then the finished inputs.
struct alignas(128) block_state {
    device_recipe d;
    job j;
    const uint4 *memory;
    barrier filled[MOST_SLOTS];
    barrier emptied[MOST_SLOTS];
    strip_plane strips[MAX_CHANNELS];
    tile_plane tiles[WARPS][MAX_CHANNELS];
    reach rows[MAX_CHANNELS][MOST_TILES_DOWN]; // for each tile from the block's first
    int32_t first_tile;
    int32_t has_tidy_result;
};
static_assert(sizeof(block_state) <= BLOCK_STATE_BYTES);

// A lane has this row of each eight, and starts this far into each 16 pixels.
KERNEL int32_t lane_row() { return threadIdx.x % 32 / 4; }
KERNEL int32_t lane_pixel() { return threadIdx.x % 4 * RUN_PIXELS; }

// A warp's way to shared memory, and its place in the stages, which take the slots in turns.
struct block_view {
    uint32_t address;
    uint32_t slot = 0;
    uint32_t round = 0;

    METHOD block_state *operator->() const { return at_shared_address<block_state>(address); }

    METHOD uint8_t *slot_memory(uint32_t which) const {
        return at_shared_address<uint8_t>(address + BLOCK_STATE_BYTES +
                                          which * (*this)->d.slot_bytes);
    }

    METHOD uint8_t *stage() const { return slot_memory(slot); }

    // A finished input waits here, and leaves the registers to the next. A lane has four
    // neighbouring pixels in each half of each tile of the band, HALF_SLOTS apart.
    METHOD float4 *waiting(int32_t input) const {
        return reinterpret_cast<float4 *>(slot_memory((*this)->d.slots)) + input * input_slots() +
               threadIdx.x;
    }

    METHOD int32_t input_slots() const { return (*this)->d.band_tiles * 2 * HALF_SLOTS; }

    METHOD void begin_reading() { await((*this)->filled[slot], round); }

    METHOD void end_reading() {
        __syncwarp();
        if (threadIdx.x % 32 == 0)
            (*this)->emptied[slot].arrive();
        advance();
    }

    METHOD void begin_filling() {
        if (round > 0)
            await((*this)->emptied[slot], round - 1);
    }

    METHOD void end_filling() {
        __syncwarp();
        (*this)->filled[slot].arrive_with_copies();
        advance();
    }

private:
    METHOD void advance() {
        if (++slot == (*this)->d.slots) {
            slot = 0;
            round++;
        }
    }
};
