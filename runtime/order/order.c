#include "order.h"

#include "process.h"
#include "text.h"
#include "timing.h"

void order_init(order *o) {
    atomic_init(&o->is_tracked, false);
    atomic_init(&o->only_user, NULL);
    o->lock = (latch){0};
    vec_init(&o->usages);
}

void order_destroy(order *o) { vec_free(&o->usages); }

// The point that an access must follow.
static point conflict(const usage *u, uint32_t access) {
    return (point){u->queue, access & VP_WRITE ? u->used : u->wrote};
}

static void trace_wait(const order *o, const char *name, uint32_t access, int64_t start) {
    text details = {0};
    text_add(&details, "\"buffer\":\"%p\",\"to\":\"%s\"", (const void *)o,
             access & VP_WRITE ? "write" : "read");
    trace_span(this_thread_track(), "wait", name, start, now_ns(), details.chars);
}

// Shows both where the wait was asked for, with its buffer, and how long the stream stood still.
static vp_status traced_lane_wait(const order *o, const lane *l, point p, uint32_t access,
                                  vp_error *err) {
    if (!trace_is_on || point_is_behind(p, l->queue))
        return lane_wait(l, p, err);
    int64_t start = now_ns();
    text name = {0};
    text_add(&name, "wait for %p", (const void *)o);
    timing *t = timing_begin(lane_device(l), l->stream);
    vp_status status = lane_wait(l, p, err);
    timing_end(t, l->stream, "wait", name.chars, NULL);
    trace_wait(o, "order streams", access, start);
    return status;
}

static void summarise(order *o) {
    queue *only = o->usages.count == 1 ? o->usages.at[0].queue : NULL;
    atomic_store_explicit(&o->only_user, only, memory_order_release);
    atomic_store_explicit(&o->is_tracked, o->usages.count > 0, memory_order_release);
}

static void forget_finished(order *o) {
    for (int32_t i = o->usages.count - 1; i >= 0; i--)
        if (point_is_behind(conflict(&o->usages.at[i], VP_WRITE), NULL))
            o->usages.at[i] = o->usages.at[--o->usages.count];
    summarise(o);
}

vp_status order_begin(order *o, const lane *l, uint32_t access, vp_error *err) {
    if (!o->is_tracked || o->only_user == l->queue)
        return VP_OK;
    vp_status status = VP_OK;
    latch_lock(&o->lock);
    for (int32_t i = 0; i < o->usages.count && status == VP_OK; i++)
        status = traced_lane_wait(o, l, conflict(&o->usages.at[i], access), access, err);
    // The lane is now behind everything, so one point on it can stand for all the others.
    if (status == VP_OK && (access & VP_WRITE) && o->usages.count > 1) {
        point p = lane_stamp(l);
        o->usages.at[0] = (usage){p.queue, p.seq, p.seq};
        o->usages.count = 1;
        summarise(o);
    }
    latch_unlock(&o->lock);
    return status;
}

static usage *usage_of(order *o, queue *q) {
    for (int32_t i = 0; i < o->usages.count; i++)
        if (o->usages.at[i].queue == q)
            return &o->usages.at[i];
    forget_finished(o);
    if (!vec_push(&o->usages, (usage){q, 0, 0}))
        return NULL;
    summarise(o);
    return &o->usages.at[o->usages.count - 1];
}

void order_end(order *o, point p, uint32_t access) {
    latch_lock(&o->lock);
    usage *u = usage_of(o, p.queue);
    if (u) {
        u->used = MAX(u->used, p.seq);
        if (access & VP_WRITE)
            u->wrote = MAX(u->wrote, p.seq);
    }
    latch_unlock(&o->lock);
    if (!u)
        point_sync(p, NULL);
}

// A point that an access on `q` would have to wait for; false if there is none.
static bool first_conflict(order *o, const queue *q, uint32_t access, point *out) {
    if (!o->is_tracked || (q && o->only_user == q))
        return false;
    bool found = false;
    latch_lock(&o->lock);
    for (int32_t i = 0; i < o->usages.count && !found; i++) {
        *out = conflict(&o->usages.at[i], access);
        found = !point_is_behind(*out, q);
    }
    if (!found && !q)
        forget_finished(o);
    latch_unlock(&o->lock);
    return found;
}

vp_status order_sync_tracked(order *o, uint32_t access, vp_error *err) {
    point p;
    while (first_conflict(o, NULL, access, &p)) {
        int64_t start = trace_is_on ? now_ns() : 0;
        VP_TRY(point_sync(p, err));
        if (start)
            trace_wait(o, "wait for the device", access, start);
    }
    return VP_OK;
}

bool order_is_clear(order *o, const queue *q) {
    point p;
    return !first_conflict(o, q, VP_WRITE, &p);
}

bool order_is_idle(order *o) {
    latch_lock(&o->lock);
    while (o->usages.count > 0 &&
           point_has_passed(conflict(&o->usages.at[o->usages.count - 1], VP_WRITE)))
        o->usages.count--;
    bool is_idle = o->usages.count == 0;
    summarise(o);
    latch_unlock(&o->lock);
    return is_idle;
}
