// Queues the kernels for a table of tasks, and reads their sums back.
#include "cuda.h"
#include "method/vif.h"
#include "params.h"

#include <string.h>

extern const unsigned char quality_kernels[];

// Enough to fill a GPU, and a bound on the scratch memory of large pictures.
#define GROUP_PIXELS (16 << 20)

// Memory for one group at a time: the stream runs them one after another.
typedef struct scratch {
    uint8_t *memory;
    int64_t size;
} scratch;

typedef struct launcher {
    vp_call *call;
    scratch planes[SCALES];
    scratch partials;
    int32_t count;      // of tasks in the group
    total_params total; // its `sums` move on as they are written
    kernel_params params;
} launcher;

static vp_status reserve(vp_call *call, scratch *s, int64_t bytes) {
    if (bytes <= s->size)
        return VP_OK;
    vp_view like = vp_bytes_view(bytes);
    const vp_view *made;
    VP_TRY(vp->alloc(call, &like, 0, &made));
    *s = (scratch){made->data, bytes};
    return VP_OK;
}

// Gives every task of the group two planes like `shape` for the next kernel to write.
static vp_status make_next(launcher *l, int scale, plane_view shape) {
    int64_t bytes = shape.pitch * shape.height;
    VP_TRY(reserve(l->call, &l->planes[scale], 2 * bytes * l->count));
    for (int i = 0; i < l->count; i++) {
        l->params.next_x[i] = l->params.next_y[i] = shape;
        l->params.next_x[i].data = l->planes[scale].memory + 2 * bytes * i;
        l->params.next_y[i].data = l->params.next_x[i].data + bytes;
    }
    return VP_OK;
}

static void go_to_next(kernel_params *params) {
    memcpy(params->x, params->next_x, sizeof params->x);
    memcpy(params->y, params->next_y, sizeof params->y);
}

typedef struct grid {
    int32_t columns, rows;
} grid;

static grid tiles(int width, int height, int tile_width) {
    return (grid){(width + tile_width - 1) / tile_width, (height + TILE_HEIGHT - 1) / TILE_HEIGHT};
}

static vp_status launch(launcher *l, const char *kernel, grid g, const void *params, size_t bytes) {
    return vp->launch(l->call, &(vp_launch){.size = sizeof(vp_launch),
                                            .image = quality_kernels,
                                            .kernel = kernel,
                                            .grid = {g.columns, g.rows, l->count},
                                            .block = {THREADS},
                                            .params = params,
                                            .params_bytes = bytes});
}

// Launches a kernel that makes this many quotients, or one sum if there are no gain limits.
static vp_status sum(launcher *l, const char *kernel, grid g, int quotients) {
    grid sums = {1 + l->params.limits.count, quotients};
    l->total.blocks = (int64_t)g.columns * g.rows;
    int64_t partials = l->total.blocks * sums.columns * sums.rows * l->count;
    VP_TRY(reserve(l->call, &l->partials, partials * (int64_t)sizeof(double)));
    l->total.partials = l->params.partials = (double *)l->partials.memory;
    VP_TRY(launch(l, kernel, g, &l->params, sizeof l->params));
    VP_TRY(launch(l, "quality_total", sums, &l->total, sizeof l->total));
    l->total.sums += quotients * QUOTIENT;
    return VP_OK;
}

static vp_status queue_ssim(launcher *l) {
    ssim_shape s = l->params.ssim = ssim_shape_of(l->params.x);
    VP_TRY(make_next(l, 0, own_plane(s.width, s.height, sizeof(uint32_t))));
    VP_TRY(launch(l, "quality_ssim_shrink", tiles(s.width, s.height, TILE_WIDTH), &l->params,
                  sizeof l->params));
    go_to_next(&l->params);
    return sum(l, "quality_ssim", tiles(s.columns, s.rows, TILE_WIDTH), 1);
}

static vp_status queue_vif(launcher *l) {
    static const char *const kernels[SCALES] = {"quality_vif0", "quality_vif1", "quality_vif2",
                                                "quality_vif3"};
    const plane_view *x = l->params.x;
    for (int scale = 0; scale < SCALES; scale++) {
        if (scale + 1 < SCALES)
            VP_TRY(make_next(l, scale, vif_next_plane(x)));
        VP_TRY(sum(l, kernels[scale], tiles(x->width, x->height, WIDE_TILE_WIDTH), 1));
        go_to_next(&l->params);
    }
    return VP_OK;
}

static vp_status queue_adm(launcher *l) {
    adm_level levels[SCALES];
    adm_plan(l->params.x->width, l->params.x->height, levels);
    for (int scale = 0; scale < SCALES; scale++) {
        adm_level level = l->params.level = levels[scale];
        VP_TRY(make_next(l, scale, own_plane(level.x.size, level.y.size, sizeof(int32_t))));
        grid g = tiles(length(level.x.computed), length(level.y.computed), TILE_WIDTH);
        VP_TRY(sum(l, "quality_adm", g, BANDS));
        go_to_next(&l->params);
    }
    return VP_OK;
}

static vp_status queue_group(launcher *l, const task *first) {
    l->params.limits = first->limits;
    switch (first->metric) {
    case PSNR:
        return sum(l, "quality_psnr", tiles(first->x.width, first->x.height, PSNR_TILE_WIDTH), 1);
    case MOTION:
        return sum(l, "quality_motion", tiles(first->x.width, first->x.height, WIDE_TILE_WIDTH), 1);
    case SSIM:
        return queue_ssim(l);
    case VIF:
        return queue_vif(l);
    default:
        return queue_adm(l);
    }
}

// Takes tasks of one kind and size, from `first` on, out of `frames` that are left.
static void gather_group(launcher *l, const task *first, int32_t kinds, int64_t frames) {
    int64_t pixels = 0;
    const task *t = first;
    for (l->count = 0; l->count < MAX_GROUP && l->count < frames; l->count++, t += kinds) {
        bool alike = t->x.data && t->x.width == first->x.width && t->x.height == first->x.height;
        if (!alike || pixels >= GROUP_PIXELS)
            break;
        l->params.x[l->count] = t->x;
        l->params.y[l->count] = t->y;
        pixels += (int64_t)t->x.width * t->x.height;
    }
}

vp_status measure_on_cuda(vp_call *call, const task_table *table) {
    int64_t count = table->frames * table->kinds;
    vp_view like = vp_tensor_view(VP_F64, 2, (int64_t[]){count, MAX_SUMS});
    const vp_view *on_device;
    const vp_view *on_host;
    VP_TRY(vp->alloc(call, &like, 0, &on_device));
    VP_TRY(vp->alloc(call, &like, VP_ALLOC_HOST, &on_host));

    launcher l = {.call = call, .total.stride = (int64_t)table->kinds * MAX_SUMS};
    for (int32_t kind = 0; kind < table->kinds; kind++) {
        for (int64_t frame = 0; frame < table->frames; frame += greater(l.count, 1)) {
            int64_t at = frame * table->kinds + kind;
            gather_group(&l, &table->tasks[at], table->kinds, table->frames - frame);
            l.total.sums = (double *)on_device->data + at * MAX_SUMS;
            if (l.count)
                VP_TRY(queue_group(&l, &table->tasks[at]));
        }
    }
    VP_TRY(vp->copy(call, on_host->item, on_device->item));
    VP_TRY(vp->use(call, on_host->item, VP_READ, NULL));
    for (int64_t i = 0; i < count; i++) {
        task *t = &table->tasks[i];
        if (t->x.data)
            memcpy(t->sums, (double *)on_host->data + i * MAX_SUMS, sizeof t->sums);
    }
    return VP_OK;
}
