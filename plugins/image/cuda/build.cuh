// Builds the tables of weights on the device, which for a batch of random crops is far less to
// send than the tables themselves.
//
// In a product, lane 4 * g + t holds four words of weights: for the rows g and g + 8 of the matrix,
// first those that meet the lane's first word of samples, then those that meet its second. Which
// sample is which within a product, and which output is which row, is ours to choose. The choices
// below let a lane load neighbouring bytes, pass its results on without a shuffle, and end with
// four neighbouring pixels.
#include "../taps.h"
#include "tables.h"

// The byte of a tile's weights that holds the high half for matrix row `row` and `unit`.
static __device__ int32_t weight_place(const table &t, int32_t row, int32_t unit) {
    int32_t step = unit / DEPTH;
    int32_t lane = unit % DEPTH / 8;
    int32_t word = unit % 8 / 4;
    int32_t byte = unit % 4;
    if (t.unit_bytes == 1) { // a piece feeds two products
        step = unit / CHUNK * 2 + unit % PIECE / 8;
        lane = unit % CHUNK / PIECE;
    } else if (t.unit_bytes == 0) { // a lane has two neighbouring rows from each eight
        lane = unit % 8 / 2;
        word = unit % DEPTH / 16;
        byte = unit % 16 / 8 * 2 + unit % 2;
    }
    return (step * STEP_PIECES + row % 8 * 4 + lane) * PIECE + (word * 2 + row / 8) * 4 + byte;
}

// A thread writes the weights of one output.
static __device__ void build_output(const table &t, uint4 *memory, int32_t output) {
    int32_t tile = output / TILE;
    int32_t within = output % TILE;
    uint4 *weights = memory + t.place.weights + (int64_t)tile * t.place.pieces;
    for (uint32_t i = within; i < t.place.pieces; i += TILE)
        weights[i] = uint4{};
    __syncwarp(0xffffU << (threadIdx.x & TILE));
    if (output >= t.axis.count)
        return;
    int32_t origin = reach_of(&t.place, tile).first * t.stride;
    if (t.unit_bytes)
        origin -= origin % (PIECE / t.unit_bytes);
    taps mine = find_taps(&t.axis, output);
    int32_t unit = mine.first * t.stride + t.offset - origin;
    int32_t row = t.unit_bytes ? within / 4 * 2 + within % 2 + within % 4 / 2 * 8 : within;
    begin_weights(&mine);
    for (int32_t k = 0; k < mine.count; k++, unit += t.stride) {
        int32_t weight = next_weight(&mine, k);
        uint8_t *high = reinterpret_cast<uint8_t *>(weights) + weight_place(t, row, unit);
        high[0] = weight >> 8;
        high[STEP_PIECES / 2 * PIECE] = weight;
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
