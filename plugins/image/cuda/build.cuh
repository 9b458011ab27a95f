// Builds the tables of weights on the device, which for a batch of random crops is far less to
// send than the tables themselves.
//
// In a product, lane 4 * g + t holds words of weights for the rows g and g + 8 of the matrix, which
// meet its own words of samples. Which sample is which within a product, and which output is which
// row, is ours to choose. The choices below let a lane pass its results on without a shuffle, and
// end with four neighbouring pixels.
#include "../taps.h"
#include "tables.h"

// The bytes of a tile's weights that hold the two halves of one.
struct weight_place {
    int32_t high;
    int32_t low;
};

static __device__ weight_place place_across(int32_t output, int32_t pixel) {
    int32_t row = output / 4 * 2 + output % 2 + output % 4 / 2 * 8;
    int32_t piece = pixel / STEP * STEP_PIECES + row % 8 * 4 + pixel % 16 / 4;
    int32_t word = pixel % STEP / 16 * 2 + row / 8;
    int32_t high = piece * PIECE + word * 4 + pixel % 4;
    return {high, high + STEP_PIECES / 2 * PIECE};
}

// A lane has two neighbouring rows from each eight.
static __device__ weight_place place_down(int32_t output, int32_t row) {
    int32_t piece = row / GROUP_ROWS * GROUP_PIECES + output % 8 * 4 + row % 8 / 2;
    int32_t high = piece * PIECE + output / 8 * 4 + row % GROUP_ROWS / 8 * 2 + row % 2;
    return {high, high + PIECE / 2};
}

// A thread writes the weights of one output.
static __device__ void build_output(const table &t, uint4 *memory, int32_t output) {
    int32_t tile = output / TILE;
    int32_t within = output % TILE;
    uint4 *weights = memory + t.place.weights + (int64_t)tile * t.pieces;
    for (int32_t i = within; i < t.pieces; i += TILE)
        weights[i] = uint4{};
    __syncwarp(0xffffU << (threadIdx.x & TILE));
    if (output >= t.axis.count)
        return;
    int32_t origin = reach_of(&t.place, tile).first & (t.is_down ? -1 : -RUN_PIXELS);
    taps mine = find_taps(&t.axis, output);
    begin_weights(&mine);
    int8_t *bytes = reinterpret_cast<int8_t *>(weights);
    for (int32_t k = 0; k < mine.count; k++) {
        int32_t sample = mine.first + k - origin;
        weight_place at = t.is_down ? place_down(within, sample) : place_across(within, sample);
        int32_t weight = next_weight(&mine, k);
        bytes[at.high] = (weight + 128) >> 8; // both halves are signed
        bytes[at.low] = weight;
    }
}

// A column of blocks builds each table, and one more copies the head.
extern "C" __global__ void build_tables(const build_params p) {
    uint4 *memory = static_cast<uint4 *>(p.memory);
    int32_t thread = blockIdx.y * BUILD_THREADS + threadIdx.x;
    if (blockIdx.x == p.table_count) {
        for (int32_t i = thread; i < p.head_pieces; i += gridDim.y * BUILD_THREADS)
            memory[i] = static_cast<const uint4 *>(p.head)[i];
        return;
    }
    const table t = p.tables[blockIdx.x];
    if (thread / TILE * TILE < t.axis.count)
        build_output(t, memory, thread);
}
