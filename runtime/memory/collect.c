// What a release leaves for later: fencing quarantine, and giving foreign memory back.
#include "fail.h"
#include "heap_private.h"
#include "process.h"

enum { QUARANTINE_BATCH = 8 };

#define POLL_INTERVAL (MILLISECOND / 10)

static atomic_int fence_holds;
// Held while fencing, so that no fence is under way once a hold has been granted.
static pthread_mutex_t fence_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int fenced_in; // the process generation

void vp_memory_hold_fences(int32_t hold) {
    fence_holds += hold ? 1 : -1;
    if (hold && fenced_in == process_generation) {
        pthread_mutex_lock(&fence_lock);
        pthread_mutex_unlock(&fence_lock);
    }
}

// Succeeds without a point if nothing can be running on that GPU.
static bool try_fence(int32_t id, vp_stream stream, point *out) {
    device *dev = NULL;
    binding b;
    if (!device_is_active(id))
        return true;
    if (device_get(id, &dev, NULL) != VP_OK)
        return dev && dev->broken;
    if (device_bind(dev, &b, NULL) != VP_OK)
        return false;
    fenced_in = process_generation;
    pthread_mutex_lock(&fence_lock);
    bool is_fenced = fence_holds <= 0 &&
                     !stream_is_capturing(stream == VP_NO_STREAM ? NULL : stream) &&
                     fence(dev, out, NULL) == VP_OK;
    pthread_mutex_unlock(&fence_lock);
    device_unbind(&b);
    return is_fenced;
}

// One round of fences: at most one on each GPU, made when a buffer first needs it.
typedef struct round_of_fences {
    vp_stream stream;
    int64_t made;
    struct {
        bool is_tried, is_fenced;
        point at;
    } gpus[1 + MAX_DEVICES];
} round_of_fences;

static bool put_behind_fence(round_of_fences *r, int32_t id, buffer *b) {
    if (!r->gpus[id].is_tried) {
        r->gpus[id].is_tried = true;
        r->gpus[id].is_fenced = try_fence(id, r->stream, &r->gpus[id].at);
        r->made += r->gpus[id].is_fenced && r->gpus[id].at.queue;
    }
    if (r->gpus[id].is_fenced && r->gpus[id].at.queue)
        order_end(&b->order, r->gpus[id].at, VP_WRITE);
    return r->gpus[id].is_fenced;
}

static bool fence_buffer(round_of_fences *r, buffer *b) {
    if (b->origin != PINNED)
        return put_behind_fence(r, b->dev->id, b);
    // Every GPU can reach pinned memory.
    for (int32_t id = VP_CUDA(0); id <= MAX_DEVICES; id++)
        if (!put_behind_fence(r, id, b))
            return false;
    return true;
}

void heap_fence_now(heap *h, vp_stream stream) {
    // Only what was released before a fence is behind it, so take the list first.
    latch_lock(&h->lock);
    buffer_list list = h->quarantine;
    h->quarantine = (buffer_list){0};
    latch_unlock(&h->lock);

    round_of_fences r = {.stream = stream};
    for (buffer *b = list.first; b; b = b->next) {
        if (fence_buffer(&r, b)) {
            b->exposed = 0;
            b->is_exported = false;
        }
    }

    latch_lock(&h->lock);
    h->fences += r.made;
    h->releases += r.made;
    while (list.first) {
        buffer *b = list_remove(&list, NULL);
        if (b->exposed > 0) {
            list_append(&h->quarantine, b);
            continue;
        }
        if (is_pooled(b))
            budget_of(b)->quarantined -= b->bytes;
        buffer_shelve(b);
    }
    h->quarantined = h->quarantine.count;
    latch_unlock(&h->lock);
}

vp_status buffer_fence(buffer *b, vp_error *err) {
    round_of_fences r = {.stream = VP_NO_STREAM};
    if (!fence_buffer(&r, b))
        return fail(err, VP_ERR_USAGE,
                    "a DLPack consumer may be using this tensor, and vp cannot wait for it while a "
                    "CUDA graph is being captured; use the tensor before or after the capture");
    latch_lock(&b->heap->lock);
    b->heap->fences += r.made;
    latch_unlock(&b->heap->lock);
    return VP_OK;
}

void heap_fence(heap *h, vp_stream stream, bool urgent) {
    if (h->quarantined >= (urgent ? 1 : QUARANTINE_BATCH) && on_host_thread())
        heap_fence_now(h, stream);
}

// Asking the driver about work in flight costs as much as a small call, so after a "not yet" it is
// left alone for a moment.
static bool has_finished(buffer *b, _Atomic int64_t *next_poll) {
    if (order_is_clear(&b->order, NULL))
        return true;
    int64_t now = now_ns();
    if (now < *next_poll)
        return false;
    if (order_is_idle(&b->order))
        return true;
    *next_poll = now + POLL_INTERVAL;
    return false;
}

// The next retired buffer, if its last use has finished or the caller will wait for it.
static buffer *next_due(heap *h, bool hosts, bool wait) {
    buffer_list *list = &h->retired[hosts];
    buffer *b = NULL;
    latch_lock(&h->lock);
    if (list->first && (wait || has_finished(list->first, &h->next_poll[hosts])))
        b = list_remove(list, NULL);
    atomic_store_explicit(&h->due[hosts], list->count, memory_order_release);
    latch_unlock(&h->lock);
    return b;
}

static bool run_plugins_release(buffer *b) {
    if (!process_enter_plugin())
        return false;
    binding bound;
    bool may_run = device_bind(b->dev, &bound, NULL) == VP_OK || b->dev->broken;
    if (may_run)
        b->release(b->user);
    device_unbind(&bound);
    process_leave_plugin();
    return may_run;
}

static void run_releases(heap *h, bool hosts, bool wait) {
    bool has_run = true;
    for (buffer *b; has_run && h->due[hosts] && (b = next_due(h, hosts, wait));) {
        has_run = order_sync(&b->order, VP_WRITE, NULL) == VP_OK || order_is_idle(&b->order);
        if (has_run && hosts)
            b->release(b->user);
        else if (has_run)
            has_run = run_plugins_release(b);
        latch_lock(&h->lock);
        if (has_run)
            buffer_discard_header(b);
        else
            buffer_shelve(b);
        latch_unlock(&h->lock);
    }
}

static void run_all_releases(heap *h, bool wait) {
    if (h->due[false] && outside_plugins())
        run_releases(h, false, wait);
    if (h->due[true] && on_host_thread() && !process_exiting)
        run_releases(h, true, wait);
}

void heap_run_releases(heap *h) { run_all_releases(h, false); }

void heap_chores(heap *h, vp_stream stream, bool used_gpu) {
    if (used_gpu || stream != VP_NO_STREAM)
        heap_fence(h, stream, false);
    run_all_releases(h, false);
}

void heap_collect(heap *h, uint32_t flags) {
    // A callback may release more: a tensor that was made of one of ours, say.
    for (int round = 0; round < 2; round++) {
        h->next_poll[false] = h->next_poll[true] = 0;
        heap_fence(h, VP_NO_STREAM, true);
        run_all_releases(h, flags & VP_COLLECT_WAIT);
    }
    for (int32_t i = 0; i <= MAX_DEVICES && (flags & VP_COLLECT_TRIM); i++)
        pool_trim(h, &h->budgets[i], 0, flags & VP_COLLECT_WAIT);
}
