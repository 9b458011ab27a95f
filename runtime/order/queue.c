#include "queue.h"

#include "fail.h"

#include <stdlib.h>

enum {
    OWN_QUEUES = 24,
    HOST_QUEUES = 231,
    SPARE_HOST_QUEUES = 16, // past this many, reuse a finished one before making another
    FENCE_SLOT = OWN_QUEUES + HOST_QUEUES,
    SLOTS,
    RECENT_MARKS = 4, // which are recorded again in turn
    WATCHED = RECENT_MARKS,
    MARKS,
};

// An event that covers the queue up to `seq`. Recording it again only moves it later, so a thread
// that fetched it earlier still waits long enough.
typedef struct mark {
    event event;
    uint64_t seq;
} mark;

struct queue {
    device *dev;
    int slot;
    vp_stream stream;   // vp's own; VP_NO_STREAM for the others
    uint64_t stream_id; // a host's, which unlike its handle is never given out again
    atomic_int leases;
    _Atomic uint64_t seq;
    _Atomic uint64_t done;

    latch lock; // for the marks
    mark marks[MARKS];
    unsigned next_mark;

    _Atomic uint64_t waited[SLOTS]; // how far it has waited for each queue of its device
};

static queue *queues[MAX_DEVICES][SLOTS];
static latch table_lock;

static bool is_own(const queue *q) { return q->slot < OWN_QUEUES; }

static void raise_to(_Atomic uint64_t *value, uint64_t floor) {
    uint64_t seen = *value;
    while (seen < floor && !atomic_compare_exchange_weak(value, &seen, floor)) {
    }
}

static vp_status make_queue(device *dev, int slot, queue **out, vp_error *err) {
    queue *q = calloc(1, sizeof *q);
    if (!q)
        return no_memory(err);
    q->dev = dev;
    q->slot = slot;
    q->stream = VP_NO_STREAM;
    vp_status status = is_own(q) ? stream_create(dev, &q->stream, err) : VP_OK;
    if (status != VP_OK) {
        free(q);
        return status;
    }
    *out = queues[dev->id - 1][slot] = q;
    return VP_OK;
}

// Marks the stream's work so far as `seq`. The queue is locked and its device bound.
static vp_status record(queue *q, vp_stream stream, uint64_t seq, mark *out, vp_error *err) {
    mark *m = &q->marks[q->next_mark % RECENT_MARKS];
    if (!m->event)
        VP_TRY(event_create(q->dev, is_own(q), &m->event, err));
    VP_TRY(event_record(q->dev, m->event, stream, err));
    m->seq = seq;
    q->next_mark++;
    *out = *m;
    return VP_OK;
}

// The earliest mark that covers a point. On vp's own streams this is when one is first recorded;
// on the others each stamp has made one.
static vp_status mark_for(point p, mark *out, vp_error *err) {
    queue *q = p.queue;
    vp_status status = VP_OK;
    *out = (mark){NULL, UINT64_MAX};
    latch_lock(&q->lock);
    for (int i = 0; i < MARKS; i++)
        if (q->marks[i].seq >= p.seq && q->marks[i].seq < out->seq)
            *out = q->marks[i];
    if (!out->event) {
        binding b;
        status = device_bind(q->dev, &b, err);
        if (status == VP_OK)
            status = record(q, q->stream, q->seq, out, err);
        device_unbind(&b);
    }
    latch_unlock(&q->lock);
    return status;
}

bool point_is_behind(point p, const queue *q) {
    if (p.queue == q || p.seq <= p.queue->done)
        return true;
    return q && q->dev == p.queue->dev && p.seq <= q->waited[p.queue->slot];
}

// While the host stays ahead of the device, a recent mark is recorded again before it can pass. So
// one that is polled for is set aside until it has. Gives the earlier of that one and `m`.
static mark watch(queue *q, mark m) {
    latch_lock(&q->lock);
    mark *watched = &q->marks[WATCHED];
    for (int i = 0; i < RECENT_MARKS && watched->seq <= q->done; i++) {
        if (q->marks[i].seq == m.seq) {
            q->marks[i] = *watched;
            *watched = m;
        }
    }
    if (watched->seq > q->done && watched->seq < m.seq)
        m = *watched;
    latch_unlock(&q->lock);
    return m;
}

// Polls for a point or blocks on it. Not having passed is VP_MORE.
static vp_status observe(point p, bool block, vp_error *err) {
    if (point_is_behind(p, NULL))
        return VP_OK;
    device *dev = p.queue->dev;
    binding b;
    VP_TRY(device_bind(dev, &b, err));
    vp_status status = VP_OK;
    while (status == VP_OK && !point_is_behind(p, NULL)) {
        mark m;
        status = mark_for(p, &m, err);
        if (status == VP_OK && block) {
            status = event_sync(dev, m.event, err);
        } else if (status == VP_OK) {
            m = watch(p.queue, m);
            status = event_has_passed(dev, m.event) ? VP_OK : VP_MORE;
        }
        if (status == VP_OK)
            raise_to(&p.queue->done, m.seq);
    }
    device_unbind(&b);
    return status;
}

bool point_has_passed(point p) {
    return p.queue->dev->broken || observe(p, false, NULL) == VP_OK || p.queue->dev->broken;
}

vp_status point_sync(point p, vp_error *err) { return observe(p, true, err); }

vp_status lane_wait(const lane *l, point p, vp_error *err) {
    if (point_is_behind(p, l->queue))
        return VP_OK;
    mark m;
    VP_TRY(mark_for(p, &m, err));
    VP_TRY(stream_wait(l->queue->dev, l->stream, m.event, err));
    if (l->queue->dev == p.queue->dev)
        raise_to(&l->queue->waited[p.queue->slot], m.seq);
    return VP_OK;
}

// Stamps a queue whose handle will be gone later, so its event is recorded now.
static vp_status stamp_now(queue *q, vp_stream stream, point *out, vp_error *err) {
    mark m;
    latch_lock(&q->lock);
    uint64_t seq = q->seq + 1;
    vp_status status = record(q, stream, seq, &m, err);
    if (status == VP_OK)
        atomic_store_explicit(&q->seq, seq, memory_order_release);
    latch_unlock(&q->lock);
    *out = (point){q, status == VP_OK ? seq : 0};
    return status;
}

point lane_stamp(const lane *l) {
    queue *q = l->queue;
    if (is_own(q))
        return (point){q, ++q->seq};
    point p;
    if (stamp_now(q, l->stream, &p, NULL) != VP_OK)
        stream_sync(q->dev, l->stream, NULL); // and the point is 0, which has always passed
    return p;
}

void lane_blame(const lane *l, suspect *who) {
    uint64_t next = atomic_load_explicit(&l->queue->seq, memory_order_relaxed) + 1;
    atomic_store_explicit(&who->last, next, memory_order_relaxed);
    atomic_store_explicit(&who->done, &l->queue->done, memory_order_release);
}

vp_status fence(device *dev, point *out, vp_error *err) {
    latch_lock(&table_lock);
    queue *q = queues[dev->id - 1][FENCE_SLOT];
    vp_status status = q ? VP_OK : make_queue(dev, FENCE_SLOT, &q, err);
    latch_unlock(&table_lock);
    return status == VP_OK ? stamp_now(q, VP_NO_STREAM, out, err) : status;
}

vp_status lane_lease(device *dev, lane *out, vp_error *err) {
    vp_status status = VP_OK;
    queue *best = NULL;
    latch_lock(&table_lock);
    for (int slot = 0; slot < OWN_QUEUES && status == VP_OK && (!best || best->leases); slot++) {
        queue *q = queues[dev->id - 1][slot];
        if (!q)
            status = make_queue(dev, slot, &best, err);
        else if (!best || q->leases < best->leases)
            best = q;
    }
    if (status == VP_OK) {
        best->leases++;
        *out = (lane){best, best->stream};
    }
    latch_unlock(&table_lock);
    return status;
}

// The host may have destroyed a queue's stream long ago. Once its work is over, every point on it
// has passed, and it can stand for another stream.
static bool recycle(queue *q, bool block) {
    // In this order: a lease may stamp once more just before it ends.
    if (q->leases || observe((point){q, q->seq}, block, NULL) != VP_OK)
        return false;
    for (int slot = 0; slot < SLOTS; slot++)
        q->waited[slot] = 0;
    return true;
}

static vp_status find_host_queue(device *dev, uint64_t id, queue **out, vp_error *err) {
    queue **hosts = &queues[dev->id - 1][OWN_QUEUES];
    int count = 0;
    for (; count < HOST_QUEUES && hosts[count]; count++)
        if ((*out = hosts[count])->stream_id == id)
            return VP_OK;
    for (int i = SPARE_HOST_QUEUES; i < count; i++)
        if (recycle(*out = hosts[i], false))
            return VP_OK;
    if (count < HOST_QUEUES)
        return make_queue(dev, OWN_QUEUES + count, out, err);
    for (int i = 0; i < count; i++)
        if (recycle(*out = hosts[i], true))
            return VP_OK;
    return fail(err, VP_ERR_DEVICE, "more than %d streams are inside vp calls at once",
                HOST_QUEUES);
}

vp_status lane_of_host(device *dev, vp_stream stream, lane *out, vp_error *err) {
    // A graph would keep the addresses of buffers that the pool goes on to reuse.
    if (stream_is_capturing(stream))
        return fail(err, VP_ERR_USAGE,
                    "the stream is capturing a CUDA graph; call vp before or after the capture");
    uint64_t id;
    VP_TRY(stream_identify(dev, stream, &id, err));
    queue *q = NULL;
    latch_lock(&table_lock);
    vp_status status = find_host_queue(dev, id, &q, err);
    if (status == VP_OK) {
        q->stream_id = id;
        q->leases++;
        *out = (lane){q, stream};
    }
    latch_unlock(&table_lock);
    return status;
}

void lane_return(const lane *l) { l->queue->leases--; }

device *lane_device(const lane *l) { return l->queue->dev; }
