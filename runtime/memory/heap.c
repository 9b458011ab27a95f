// A heap's life and its figures.
#include "fail.h"
#include "heap_private.h"
#include "process.h"
#include "sized.h"

enum { MAX_SPARE_HEADERS = 4096 };

// Heaps whose runtime is gone, but not all of whose items.
static heap *closed_heaps;

static bool is_empty(heap *h) {
    latch_lock(&h->lock);
    bool empty = h->items == 0 && h->buffers == 0;
    latch_unlock(&h->lock);
    return empty;
}

static void destroy(heap *h) {
    for (buffer *b; (b = h->spare_buffers);) {
        h->spare_buffers = b->next;
        order_destroy(&b->order);
        free(b);
    }
    for (void *header; (header = h->spare_headers);) {
        h->spare_headers = *(void **)header;
        free(header);
    }
    for (int32_t i = 0; i < h->budget_count; i++) {
        free(h->budgets[i].free[0]);
        free(h->budgets[i].free[1]);
    }
    free(h);
}

static void keep_closed(heap *h) {
    process_lock();
    h->next_closed = closed_heaps;
    closed_heaps = h;
    process_unlock();
}

// Collects a heap whose runtime is gone, and frees it if that empties it.
static void sweep(heap *h) {
    bool is_ours = process_owns(h->generation);
    if (is_ours)
        heap_collect(h, VP_COLLECT_WAIT | VP_COLLECT_TRIM);
    if (is_ours && is_empty(h) && h->visitors == 0)
        destroy(h);
    else
        keep_closed(h);
}

static void sweep_closed(void) {
    process_lock();
    heap *h = closed_heaps;
    closed_heaps = NULL;
    process_unlock();
    while (h) {
        heap *next = h->next_closed;
        sweep(h);
        h = next;
    }
}

vp_status heap_create(const vp_runtime_config *config, heap **out, vp_error *err) {
    if (config->host_cap < 0 || config->device_cap < 0)
        return fail(err, VP_ERR_USAGE, "a memory cap cannot be negative; 0 gives the default");
    if (!config->allocate != !config->deallocate)
        return fail(err, VP_ERR_USAGE, "give both `allocate` and `deallocate`, or neither");
    sweep_closed();
    heap *h = calloc(1, sizeof *h);
    if (!h)
        return no_memory(err);
    h->generation = process_generation;
    h->config = *config;
    h->budget_count = 1;
    h->budgets[VP_CPU].cap = config->host_cap ? config->host_cap : physical_memory() / 2;
    *out = h;
    return VP_OK;
}

void heap_close(heap *h) {
    latch_lock(&h->lock);
    h->is_closed = true;
    latch_unlock(&h->lock);
    sweep_closed();
    sweep(h);
}

int heap_generation(const heap *h) { return h->generation; }

void heap_visit(heap *h) { h->visitors++; }
void heap_leave(heap *h) { h->visitors--; }

int64_t heap_cap(const heap *h, const device *dev) {
    if (!dev)
        return h->budgets[VP_CPU].cap;
    return h->config.device_cap ? h->config.device_cap : dev->info.memory;
}

vp_status heap_stats(heap *h, int32_t device_id, vp_memory_stats *stats, vp_error *err) {
    VP_TRY(process_check(h->generation, err));
    if (device_id < 0 || device_id > MAX_DEVICES)
        return fail(err, VP_ERR_USAGE, "%d is not a device; give VP_CPU or VP_CUDA(n)", device_id);
    latch_lock(&h->lock);
    const budget *b = &h->budgets[device_id];
    vp_memory_stats ours = {.cap = b->cap ? b->cap : h->config.device_cap,
                            .in_use = b->in_use,
                            .idle = b->idle,
                            .quarantined = b->quarantined,
                            .peak = b->peak,
                            .items = h->items,
                            .fences = h->fences};
    latch_unlock(&h->lock);
    return sized_write(stats, &ours, sizeof ours, err);
}

bool heap_is_tight(heap *h) {
    bool is_tight = false;
    latch_lock(&h->lock);
    for (int32_t i = 0; i < h->budget_count; i++)
        is_tight |= h->budgets[i].in_use > h->budgets[i].cap / 2;
    latch_unlock(&h->lock);
    return is_tight;
}

int64_t heap_releases(heap *h) {
    latch_lock(&h->lock);
    int64_t releases = h->releases;
    latch_unlock(&h->lock);
    return releases;
}

void *heap_take_header(heap *h, size_t bytes) {
    latch_lock(&h->lock);
    void *header = h->spare_headers;
    if (header) {
        h->spare_headers = *(void **)header;
        h->spare_header_count--;
    } else {
        header = malloc(bytes);
    }
    h->items += header != NULL;
    latch_unlock(&h->lock);
    return header;
}

void heap_give_header(heap *h, void *header) {
    latch_lock(&h->lock);
    h->items--;
    if (RECYCLES && h->spare_header_count < MAX_SPARE_HEADERS) {
        *(void **)header = h->spare_headers;
        h->spare_headers = header;
        h->spare_header_count++;
    } else {
        free(header);
    }
    latch_unlock(&h->lock);
}
