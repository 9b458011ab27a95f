#include "launch.h"

#include "../taps.h"
#include "tables.h"

#include <stdbool.h>
#include <stdlib.h>

extern const unsigned char image_kernels[];

#define TABLES_SEARCHED 32   // how far back an equal table is looked for
#define MOST_RECIPES_KEPT 16 // more than these, as for random crops, will not come again
#define FEW_TILES 1024       // too few to fill a GPU with a warp each
#define MAX_GRID_Y 65535
#define CURVE_PIECES ((CURVE_COUNT * CURVE_POINTS * sizeof(float) + PIECE - 1) / PIECE)

// The tables of a batch, as they are laid out.
typedef struct layout {
    table *tables;
    int32_t count;
    int32_t most_outputs;
    int64_t pieces;
} layout;

// Bounds what `find_taps` gives for the outputs of each tile.
static table_place describe_reach(const axis *a) {
    const double margin = 1.0 / 32; // for the errors of floats
    double radius = a->filter == FILTER_NEAREST ? 0.5 : a->filter * filter_width(a);
    double before = radius - 0.5 + margin;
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

// No tile's reach has more samples than this.
static int32_t most_reached(const axis *a) {
    return (int32_t)fmin(ceil((TILE - 1) * a->step) + most_taps(a) + 1, a->high - a->low);
}

static int32_t most_chunks(const axis *a, int32_t pixel_bytes) {
    return divide_up(most_reached(a) * pixel_bytes + PIECE - 1, CHUNK);
}

// Finds or adds a table; `t` lacks only its place.
static table_place place_table(layout *all, table t) {
    for (int32_t i = all->count - 1; i >= larger(all->count - TABLES_SEARCHED, 0); i--)
        if (same_bytes(&all->tables[i], &t, offsetof(table, place)))
            return all->tables[i].place;
    const axis *a = &t.axis;
    int32_t units = t.unit_bytes ? most_chunks(a, t.stride * t.unit_bytes) * CHUNK / t.unit_bytes
                                 : most_reached(a);
    int32_t tiles = divide_up(a->count, TILE);
    t.place = describe_reach(a);
    t.place.pieces = divide_up(units, DEPTH) * STEP_PIECES;
    t.place.weights = (uint32_t)all->pieces;
    all->pieces += (int64_t)tiles * t.place.pieces;
    all->most_outputs = larger(all->most_outputs, tiles * TILE);
    all->tables[all->count++] = t;
    return t.place;
}

static device_input plan_input(layout *all, const recipe *r, int32_t plane, int32_t channel) {
    const source_plane *p = &r->planes[plane];
    device_input in = {.pitch = p->pitch,
                       .plane = plane,
                       .read = r->wide ? READ_WIDE : READ_BYTES,
                       .pixel_bytes = p->channels << r->wide,
                       .channel_byte = channel << r->wide,
                       .row_bytes = p->x.high * p->channels << r->wide};
    if (is_unfiltered(p)) {
        in.read = READ_UNFILTERED;
        in.x.first = (float)first_sample(&p->x);
        in.y.first = (float)first_sample(&p->y);
        return in;
    }
    table x = {.axis = p->x, .unit_bytes = 1 + r->wide, .stride = p->channels, .offset = channel};
    if (!r->wide && p->channels == 2 && p->used == 2) {
        in.read = READ_PAIRS;
        x = (table){.axis = p->x, .unit_bytes = 2, .stride = 1};
    }
    in.x = place_table(all, x);
    in.y = place_table(all, (table){.axis = p->y, .stride = 1});
    return in;
}

static void plan_recipe(layout *all, const recipe *r, device_recipe *out) {
    out->recipe = *r;
    for (int32_t row = 0; row < MAX_CHANNELS; row++)
        for (int32_t column = 0; column <= MAX_CHANNELS; column++)
            out->recipe.matrix[row][column] /= r->top + 1;
    out->tiles = tiles_of(r);
    out->tiles_across = divide_up(r->width, TILE);
    out->row_of_tile = (1ULL << 40) / out->tiles_across + 1;
    int32_t input = 0;
    for (int32_t plane = 0; plane < r->plane_count; input += r->planes[plane++].used) {
        for (int32_t channel = 0; channel < r->planes[plane].used; channel++) {
            device_input *in = &out->inputs[out->input_count++];
            *in = plan_input(all, r, plane, channel);
            in->input = input + channel;
            channel += in->read == READ_PAIRS;
        }
    }
}

// `host` has room for the recipes, the curves and two tables for each input.
static vp_status build_from(vp_call *call, const work *todo, uint8_t *host,
                            const vp_view **memory) {
    device_recipe *recipes = (device_recipe *)host;
    size_t head = (size_t)todo->recipe_count * sizeof(device_recipe);
    for (int64_t i = 0; i < todo->recipe_count; i++) {
        if (todo->recipes[i].effect != EFFECT_NONE) {
            memcpy(host + head, tone_curves(), sizeof(float) * CURVE_COUNT * CURVE_POINTS);
            head += CURVE_PIECES * PIECE;
            break;
        }
    }
    // Tables start on a cache line, so that loads of weights touch no more lines than they must.
    layout all = {.tables = (table *)(host + head), .pieces = ((int64_t)head + 127) / 128 * 8};
    for (int64_t i = 0; i < todo->recipe_count; i++)
        plan_recipe(&all, &todo->recipes[i], &recipes[i]);
    if (all.pieces > UINT32_MAX)
        return vp_no_memory(call);

    vp_view like = vp_bytes_view(all.pieces * PIECE);
    VP_TRY(vp->alloc(call, &like, 0, memory));
    build_params params = {.memory = (*memory)->data,
                           .head_pieces = (int32_t)(head / PIECE),
                           .table_count = all.count};
    VP_TRY(vp->upload(call, host, (int64_t)(head + all.count * sizeof(table)), &params.head));
    params.tables = (const table *)((const uint8_t *)params.head + head);
    vp_launch launch = {
        .size = sizeof launch,
        .image = image_kernels,
        .kernel = "build_tables",
        .grid = {all.count + 1, divide_up(larger(all.most_outputs, 1), BUILD_THREADS)},
        .block = {BUILD_THREADS},
        .params = &params,
        .params_bytes = sizeof params};
    return vp->launch(call, &launch);
}

// Makes the memory of a batch, which the call holds.
static vp_status build(vp_call *call, const work *todo, const vp_view **memory) {
    size_t each = sizeof(device_recipe) + sizeof(table) * 2 * MAX_CHANNELS;
    uint8_t *host = calloc(1, (size_t)todo->recipe_count * each + CURVE_PIECES * PIECE);
    if (!host)
        return vp_no_memory(call);
    vp_status status = build_from(call, todo, host, memory);
    free(host);
    return status;
}

static void forget(prepared *p) {
    free(p->recipes);
    if (p->memory)
        vp->release(p->memory);
    *p = (prepared){0};
}

// Builds in a scope of its own, since another call may take this cache before ours has ended.
static vp_status prepare(vp_call *call, vp_op *op, const work *todo, prepared *out) {
    size_t bytes = (size_t)todo->recipe_count * sizeof(recipe);
    out->recipes = malloc(bytes);
    if (!out->recipes)
        return vp_no_memory(call);
    vp_call *scope;
    vp_error err;
    vp_status status = vp->open_scope(op, &scope, &err);
    if (status == VP_OK) {
        const vp_view *memory = NULL;
        status = build(scope, todo, &memory);
        if (memory)
            vp->retain(out->memory = memory->item);
        status = vp->finish(scope, status, &err);
    }
    if (status != VP_OK)
        return vp->fail(call, status, "%s", err.message);
    memcpy(out->recipes, todo->recipes, bytes);
    out->count = todo->recipe_count;
    return VP_OK;
}

static bool holds(const prepared *p, const work *todo) {
    return p->count == todo->recipe_count &&
           same_bytes(p->recipes, todo->recipes, (size_t)p->count * sizeof(recipe));
}

// Brings the work's recipes to the front of the cache.
static vp_status find_prepared(vp_call *call, vp_op *op, cuda_cache *cache, const work *todo) {
    size_t at = 0;
    while (at < CACHED_BATCHES - 1 && !holds(&cache->entries[at], todo))
        at++;
    prepared found = cache->entries[at];
    memmove(cache->entries + 1, cache->entries, at * sizeof(prepared));
    cache->entries[0] = found;
    if (holds(&found, todo))
        return VP_OK;
    forget(cache->entries);
    return prepare(call, op, todo, cache->entries);
}

static bool is_tidy(const recipe *r, const job *j) {
    uint64_t result_bits = 0;
    for (int32_t i = 0; i < MAX_CHANNELS; i++) {
        result_bits |= (uintptr_t)j->to[i] | (uint64_t)r->pitches[i];
        if (!is_tidy_plane(j->from[i], r->planes[i].pitch))
            return false;
    }
    return (result_bits & (4 * vp_dtype_bytes(r->dtype) - 1)) == 0 && r->width % 4 == 0 &&
           r->outputs <= TIDY_CHANNELS && r->effect == EFFECT_NONE;
}

static int32_t kind_of(const recipe *r, const job *j) {
    if (!is_tidy(r, j))
        return JOBS_ANY;
    for (const source_plane *p = r->planes; p < r->planes + r->plane_count; p++)
        if (!is_unfiltered(p) && most_chunks(&p->x, p->channels << r->wide) > 1)
            return JOBS_TIDY;
    return JOBS_NEAR;
}

// Each job gets a row of blocks, which take its tiles in turns.
static vp_status launch_jobs(vp_call *call, const recipe *recipes, const job *jobs, int64_t count,
                             launch_head head) {
    int64_t total = 0;
    int64_t most = 0;
    int32_t kind = JOBS_NEAR;
    for (const job *j = jobs; j < jobs + count; j++) {
        const recipe *r = &recipes[j->recipe];
        total += tiles_of(r);
        most = tiles_of(r) > most ? tiles_of(r) : most;
        kind = larger(kind, kind_of(r, j));
    }
    // One large picture among many small ones must not make the grid mostly idle blocks.
    int32_t covered = (int32_t)(most < 4 * total / count ? most : 4 * total / count);
    head.shares_tiles = count <= FEW_JOBS && total < FEW_TILES;
    const char *const names[] = {"run_near_jobs", "run_tidy_jobs", "run_any_jobs"};
    many_jobs params = {head};
    if (count > MANY_JOBS)
        VP_TRY(vp->upload(call, jobs, count * (int64_t)sizeof(job),
                          (const void **)&params.head.more_jobs));
    else
        memcpy(params.jobs, jobs, (size_t)count * sizeof(job));
    vp_launch launch = {
        .size = sizeof launch,
        .image = image_kernels,
        .shared_bytes = (kind == JOBS_ANY ? MAX_CHANNELS : TIDY_CHANNELS) * INPUT_SLOTS * PIECE,
        .kernel = names[kind],
        .grid = {head.shares_tiles ? (uint32_t)most : (uint32_t)divide_up(covered, WARPS),
                 (uint32_t)count},
        .block = {THREADS},
        .params = &params,
        .params_bytes = sizeof params};
    // Only so little work leaves the launch itself to be waited for.
    if (kind != JOBS_ANY && count <= FEW_JOBS && total < 4 * FEW_TILES) {
        launch.kernel = "run_few_tidy_jobs";
        launch.params_bytes = sizeof(few_jobs);
    }
    return vp->launch(call, &launch);
}

vp_status run_on_cuda(vp_call *call, vp_op *op, cuda_cache *cache, const work *todo) {
    if (todo->job_count == 0)
        return VP_OK;
    const vp_view *memory = NULL;
    if (todo->recipe_count > MOST_RECIPES_KEPT) {
        VP_TRY(build(call, todo, &memory));
    } else {
        VP_TRY(find_prepared(call, op, cache, todo));
        VP_TRY(vp->use(call, cache->entries[0].memory, VP_READ, &memory));
    }
    const device_recipe *recipes = memory->data;
    launch_head head = {.memory = recipes, .curves = (const float *)(recipes + todo->recipe_count)};
    for (int64_t first = 0; first < todo->job_count; first += MAX_GRID_Y) {
        int64_t left = todo->job_count - first;
        VP_TRY(launch_jobs(call, todo->recipes, todo->jobs + first,
                           left < MAX_GRID_Y ? left : MAX_GRID_Y, head));
    }
    return VP_OK;
}

void free_cuda_cache(cuda_cache *cache) {
    for (int32_t i = 0; i < CACHED_BATCHES; i++)
        forget(&cache->entries[i]);
}
