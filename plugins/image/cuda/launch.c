#include "launch.h"

#include "layout.h"

#include <stdbool.h>
#include <stdlib.h>

extern const unsigned char image_kernels[];

#define MOST_RECIPES_KEPT 16 // more than these, as for random crops, will not come again
#define PATCH_COST 0.5       // of starting one, in bands
#define MAX_GRID_Z 65535
#define SHARED_LIMIT_ATTRIBUTE 97 // CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
#define MULTIPROCESSORS_ATTRIBUTE 16
#define CURVE_BYTES (CURVE_COUNT * CURVE_POINTS * sizeof(float))
#define CURVE_ROOM ((CURVE_BYTES + PIECE - 1) / PIECE * PIECE)

static bool needs_curves(const work *todo) {
    for (int64_t i = 0; i < todo->recipe_count; i++)
        if (todo->recipes[i].effect != EFFECT_NONE)
            return true;
    return false;
}

// Fills in all of `out` but its recipes. `call` may write the memory.
static vp_status build(vp_call *call, vp_op *op, const work *todo, prepared *out) {
    size_t count = (size_t)todo->recipe_count;
    size_t curves = needs_curves(todo) ? CURVE_ROOM : 0;
    size_t head = count * sizeof(device_recipe) + curves;
    out->laid_out = calloc(1, head + count * 2 * MAX_CHANNELS * sizeof(table));
    if (!out->laid_out)
        return vp_no_memory(call);
    if (curves)
        memcpy(out->laid_out + count, tone_curves(), CURVE_BYTES);
    const vp_ext_cuda *cuda = vp->extension(VP_EXT_CUDA);
    // Tables start on a cache line, so that loads of weights touch no more lines than they must.
    layout all = {.tables = (table *)((uint8_t *)out->laid_out + head),
                  .pieces = ((int64_t)head + 127) / 128 * 8,
                  .shared_limit = cuda->attribute(op, SHARED_LIMIT_ATTRIBUTE)};
    for (size_t i = 0; i < count; i++)
        lay_out_recipe(&all, &todo->recipes[i], &out->laid_out[i]);
    if (all.pieces > UINT32_MAX)
        return vp_no_memory(call);
    out->shared_bytes = all.shared_bytes;
    out->blocks_at_once = cuda->attribute(op, MULTIPROCESSORS_ATTRIBUTE) *
                          smaller(BLOCKS, (all.shared_limit + SYSTEM_SHARED_BYTES) /
                                              (all.shared_bytes + SYSTEM_SHARED_BYTES));

    vp_view like = vp_bytes_view(all.pieces * PIECE);
    const vp_view *memory;
    VP_TRY(vp->alloc(call, &like, 0, &memory));
    vp->retain(out->memory = memory->item);
    build_params params = {
        .memory = memory->data, .head_pieces = (int32_t)(head / PIECE), .table_count = all.count};
    VP_TRY(
        vp->upload(call, out->laid_out, (int64_t)(head + all.count * sizeof(table)), &params.head));
    params.tables = (const table *)((const uint8_t *)params.head + head);
    int32_t blocks = divide_up(larger(all.most_outputs, 1), BUILD_THREADS);
    return vp->launch(call, VP_LAUNCH(.image = image_kernels, .kernel = "build_tables",
                                      .grid = {all.count + 1, blocks}, .block = {BUILD_THREADS},
                                      .params = &params, .params_bytes = sizeof params));
}

static void forget(prepared *p) {
    free(p->recipes);
    free(p->laid_out);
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
    if (status == VP_OK)
        status = vp->finish(scope, build(scope, op, todo, out), &err);
    if (status != VP_OK) {
        vp->fail(call, status, "%s", err.message);
        return status;
    }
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

// Short patches cost more to start, and long ones leave more of the GPU idle in the last wave.
static int32_t choose_patch_bands(int64_t total, int32_t down, int32_t blocks_at_once) {
    int32_t best = 1;
    double least = INFINITY;
    for (int32_t bands = 1; bands <= smaller(down, MOST_PATCH_BANDS); bands++) {
        double waves = ceil((double)total / down * divide_up(down, bands) / blocks_at_once);
        double cost = waves * (bands + PATCH_COST);
        if (cost < least) {
            least = cost;
            best = bands;
        }
    }
    return best;
}

// Gives each job blocks across and down, which take its patches in turns.
static void choose_grid(const prepared *p, const job *jobs, int64_t count, launch_head *head,
                        uint32_t grid[3]) {
    int64_t total = 0; // of bands
    int32_t across = 0;
    int32_t down = 0;
    for (const job *j = jobs; j < jobs + count; j++) {
        const device_recipe *d = &p->laid_out[j->recipe];
        int32_t bands = divide_up(d->tiles_down, d->band_tiles);
        total += (int64_t)divide_up(d->tiles_across, WARPS) * bands;
        across = larger(across, d->tiles_across);
        down = larger(down, bands);
    }
    head->patch_bands = choose_patch_bands(total, down, p->blocks_at_once);
    // Narrow strips spread a little work over more of the GPU.
    head->strip_tiles = WARPS;
    for (; head->strip_tiles > 1 && 2 * total <= p->blocks_at_once; total *= 2)
        head->strip_tiles /= 2;
    across = divide_up(across, head->strip_tiles);
    down = divide_up(down, head->patch_bands);
    // One large picture among many small ones must not make the grid mostly idle blocks.
    while ((int64_t)across * down * count > 4 * total) {
        int32_t *longer = across > down ? &across : &down;
        *longer = divide_up(*longer, 2);
    }
    grid[0] = (uint32_t)across;
    grid[1] = (uint32_t)down;
    grid[2] = (uint32_t)count;
}

static vp_status launch_jobs(vp_call *call, const prepared *p, const job *jobs, int64_t count,
                             launch_head head) {
    many_jobs params = {head};
    vp_launch launch = {.size = sizeof launch,
                        .shared_bytes = (uint32_t)p->shared_bytes,
                        .image = image_kernels,
                        .kernel = count <= FEW_JOBS ? "run_few_jobs" : "run_many_jobs",
                        .block = {THREADS},
                        .params = &params,
                        .params_bytes = count <= FEW_JOBS ? sizeof(few_jobs) : sizeof params};
    choose_grid(p, jobs, count, &params.head, launch.grid);
    if (count > MANY_JOBS)
        VP_TRY(vp->upload(call, jobs, count * (int64_t)sizeof(job),
                          (const void **)&params.head.more_jobs));
    else
        memcpy(params.jobs, jobs, (size_t)count * sizeof(job));
    return vp->launch(call, &launch);
}

static vp_status launch_all(vp_call *call, const prepared *p, const work *todo) {
    const vp_view *memory;
    VP_TRY(vp->use(call, p->memory, VP_READ, &memory));
    const device_recipe *recipes = memory->data;
    launch_head head = {.memory = recipes, .curves = (const float *)(recipes + todo->recipe_count)};
    for (int64_t first = 0; first < todo->job_count; first += MAX_GRID_Z) {
        int64_t left = todo->job_count - first;
        VP_TRY(
            launch_jobs(call, p, todo->jobs + first, left < MAX_GRID_Z ? left : MAX_GRID_Z, head));
    }
    return VP_OK;
}

vp_status run_on_cuda(vp_call *call, vp_op *op, cuda_cache *cache, const work *todo) {
    if (todo->recipe_count <= MOST_RECIPES_KEPT) {
        VP_TRY(find_prepared(call, op, cache, todo));
        return launch_all(call, cache->entries, todo);
    }
    prepared once = {0};
    vp_status status = build(call, op, todo, &once);
    if (status == VP_OK)
        status = launch_all(call, &once, todo);
    forget(&once);
    return status;
}

void free_cuda_cache(cuda_cache *cache) {
    for (int32_t i = 0; i < CACHED_BATCHES; i++)
        forget(&cache->entries[i]);
}
