#include "layout.h"

#include "../taps.h"

#include <stdbool.h>

#define TABLES_SEARCHED 32         // how far back an equal table is looked for
#define MOST_ROW_PIECES 128        // in a stage
#define WHOLE_ROWS (INT32_MAX / 2) // as a chunk
#define FLOAT_ERROR (1.0 / 32)     // in a tile's reach

// Bounds what `find_taps` gives for the outputs of each tile.
static table_place describe_reach(const axis *a) {
    double radius = a->filter == FILTER_NEAREST ? 0.5 : a->filter * filter_width(a);
    double before = radius - 0.5 + FLOAT_ERROR;
    int32_t lowest = a->skip + (a->flip ? a->count - TILE : 0);
    double centre = a->start + (lowest + 0.5) * a->step;
    return (table_place){.first = (float)(centre - before),
                         .last = (float)(centre + (TILE - 1) * a->step + before),
                         .step = (float)((a->flip ? -TILE : TILE) * a->step),
                         .first_at_least = (float)a->low,
                         .first_at_most = (float)fmax(a->high - before, a->low),
                         .last_at_least = (float)fmin(a->low + before, a->high - 1),
                         .last_at_most = (float)(a->high - 1)};
}

// No run of `tiles` tiles reaches more samples than this.
static int32_t most_reached(const table_place *p, int32_t tiles) {
    double length = (double)p->last - p->first + (tiles - 1) * fabs((double)p->step);
    return (int32_t)fmin(length + FLOAT_ERROR + 2, p->last_at_most - p->first_at_least + 1);
}

// Finds or adds a table, and returns where its weights start.
static uint32_t place_table(layout *all, table t) {
    for (int32_t i = all->count - 1; i >= larger(all->count - TABLES_SEARCHED, 0); i--)
        if (same_bytes(&all->tables[i], &t, offsetof(table, place)))
            return all->tables[i].place.weights;
    int32_t tiles = divide_up(t.axis.count, TILE);
    t.place.weights = (uint32_t)all->pieces;
    all->pieces += (int64_t)tiles * t.pieces;
    all->most_outputs = larger(all->most_outputs, tiles * TILE);
    all->tables[all->count++] = t;
    return t.place.weights;
}

static void plan_filters(layout *all, const source_plane *from, device_plane *p) {
    p->x = describe_reach(&from->x);
    p->y = describe_reach(&from->y);
    p->groups = 1;
    if (is_unfiltered(from))
        return;
    p->steps = divide_up(most_reached(&p->x, 1) + RUN_PIXELS - 1, STEP);
    p->groups = divide_up(most_reached(&p->y, 1), GROUP_ROWS);
    p->x.weights = place_table(all, (table){from->x, false, p->steps * STEP_PIECES, p->x});
    p->y.weights = place_table(all, (table){from->y, true, p->groups * GROUP_PIECES, p->y});
}

// Sets the width of a plane's stages, to at most `most_pieces`.
static void plan_columns(int32_t most_pieces, device_plane *p) {
    int32_t bytes = (most_reached(&p->x, WARPS) + RUN_PIXELS - 1) * p->pixel_bytes;
    // With a pitch of an odd number of these, the rows that a warp reads are in different banks.
    int32_t unit = smaller(p->pixel_bytes & -p->pixel_bytes, 4);
    int32_t pieces = (divide_up(bytes + PIECE - 1, unit * PIECE) | 1) * unit;
    p->chunk_bytes = WHOLE_ROWS;
    if (pieces > most_pieces) {
        pieces = ((most_pieces / unit - 1) | 1) * unit;
        // A step that starts in a chunk must end in its stage.
        p->chunk_bytes = (pieces - 1) * PIECE - STEP * p->pixel_bytes;
    }
    p->stage_pitch = pieces * PIECE;
}

// What a block needs beside its slots.
static int32_t fixed_bytes(const device_recipe *d) {
    return BLOCK_STATE_BYTES + d->band_tiles * d->recipe.inputs * INPUT_BYTES;
}

// Sets the height of the stages for bands of `tiles` tiles. Returns whether a block then fits in
// `budget` bytes.
static bool plan_rows(int32_t tiles, int32_t budget, device_recipe *d) {
    d->band_tiles = tiles;
    d->slot_bytes = PIECE;
    int32_t room = budget - fixed_bytes(d);
    for (device_plane *p = d->planes; p < d->planes + d->recipe.plane_count; p++) {
        int32_t weight_bytes = p->steps ? GROUP_PIECES * PIECE : 0;
        int32_t group_bytes = GROUP_ROWS * p->stage_pitch + weight_bytes;
        int32_t most_groups = p->chunk_bytes == WHOLE_ROWS ? room / 2 / group_bytes : 1;
        if (tiles == 1) {
            p->stage_groups = larger(smaller(p->groups, most_groups), 1);
            p->stage_rows = p->stage_groups * GROUP_ROWS;
        } else {
            // Tiles are read in whole groups, whether or not the rows have a weight.
            double rows = ceil((tiles - 1) * (double)p->y.step) + 1 + p->groups * GROUP_ROWS;
            if (p->chunk_bytes != WHOLE_ROWS || rows * p->stage_pitch > room)
                return false;
            p->stage_groups = tiles * p->groups;
            p->stage_rows = (int32_t)rows;
        }
        d->slot_bytes =
            larger(d->slot_bytes, p->stage_rows * p->stage_pitch + p->stage_groups * weight_bytes);
    }
    d->slots = larger(smaller(room / d->slot_bytes, MOST_SLOTS), 2);
    return d->slots * d->slot_bytes <= room;
}

// Luma from RGB then waits as one input and not three, which leaves room for taller bands.
static void mix_early(device_recipe *d) {
    recipe *r = &d->recipe;
    d->is_mixed_early = r->plane_count == 1 && is_unfiltered(r->planes) && r->inputs == 3 &&
                        r->outputs == 1 && r->effect == EFFECT_NONE;
    if (!d->is_mixed_early)
        return;
    memcpy(d->early_mix, r->matrix[0], sizeof d->early_mix);
    memcpy(r->matrix[0], (const float[MAX_CHANNELS + 1]){1}, sizeof d->early_mix);
    r->inputs = 1;
}

void lay_out_recipe(layout *all, const recipe *r, device_recipe *out) {
    *out = (device_recipe){.recipe = *r,
                           .tiles_across = divide_up(r->width, TILE),
                           .tiles_down = divide_up(r->height, TILE)};
    for (int32_t row = 0; row < MAX_CHANNELS; row++)
        for (int32_t column = 0; column <= MAX_CHANNELS; column++)
            out->recipe.matrix[row][column] /= r->top + 1;
    mix_early(out);
    int32_t for_stages = all->shared_limit - BLOCK_STATE_BYTES - MAX_CHANNELS * INPUT_BYTES;
    int32_t most_pieces =
        smaller((for_stages / 2 / PIECE - GROUP_PIECES) / GROUP_ROWS, MOST_ROW_PIECES);
    int32_t input = 0;
    for (int32_t i = 0; i < r->plane_count; input += r->planes[i++].used) {
        const source_plane *from = &r->planes[i];
        device_plane *p = &out->planes[i];
        *p = (device_plane){.pitch = from->pitch,
                            .pixel_bytes = from->channels << r->wide,
                            .first_input = input,
                            .used = from->used};
        plan_filters(all, from, p);
        plan_columns(most_pieces, p);
    }
    // Bands are as tall as they can be while a multiprocessor still has room for all its blocks.
    int32_t budget = all->shared_limit / BLOCKS - SYSTEM_SHARED_BYTES;
    int32_t tiles = MOST_BAND_TILES;
    while (!plan_rows(tiles, budget, out) && tiles > 1)
        tiles--;
    all->shared_bytes = larger(all->shared_bytes, fixed_bytes(out) + out->slots * out->slot_bytes);
}
