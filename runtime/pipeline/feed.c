// Feeding a pipeline's inputs.
#include "fail.h"
#include "running.h"

#include <string.h>

// How far a host may feed ahead of what the pipeline can take in.
#define FEED_ROWS 4096
#define FEED_BYTES (INT64_C(256) << 20)

#define WORTH_PINNING (INT64_C(64) << 10)

typedef struct feeding {
    waiter waiter; // for the copies, at the memory cap
    host_wait wait;
    node *input;
} feeding;

static vp_status find_input(vp_pipeline *p, const char *name, node **out, vp_error *err) {
    for (*out = p->nodes; *out < p->sink; ++*out)
        if ((*out)->name && name && strcmp((*out)->name, name) == 0)
            return VP_OK;
    guess g = {.typed = name ? name : ""};
    for (const node *n = p->nodes; n < p->sink; n++)
        if (n->name)
            guess_consider(&g, n->name);
    return fail(err, VP_ERR_USAGE, "there is no input '%s'; %s", g.typed,
                guess_advice(&g, "the pipeline has none").chars);
}

static vp_status check_open(const vp_pipeline *p, const node *input, vp_error *err) {
    VP_TRY(pipeline_check_running(p, err));
    if (p->error.code != VP_OK)
        return fail_copy(err, &p->error);
    if (p->has_source && input->epochs_begun > 0)
        return fail(err, VP_ERR_USAGE,
                    "input '%s' has ended, and a pipeline with a source runs only once; "
                    "make a new one",
                    input->name);
    return VP_OK;
}

static bool only_this_thread_can_help(feeding *f) {
    vp_pipeline *p = f->wait.pipeline;
    return f->wait.timeout_ms < 0 && (pipeline_is_quiet(p) || pipeline_is_stuck(p)) &&
           !is_another_thread(p->puller);
}

static vp_status wait_for_room(feeding *f, vp_error *err) {
    vp_pipeline *p = f->wait.pipeline;
    const ring *rows = &f->input->rows;
    for (;;) {
        VP_TRY(check_open(p, f->input, err));
        bool is_full = rows->count >= MAX(FEED_ROWS, 2 * p->config.batch_size) ||
                       (rows->bytes >= FEED_BYTES && rows->count >= p->config.batch_size);
        bool is_tight = rows->count > 0 && heap_is_tight(p->heap);
        if (!is_full && (!is_tight || pipeline_is_quiet(p)))
            return VP_OK;
        if (only_this_thread_can_help(f))
            return fail(err, VP_ERR_STALLED,
                        "input '%s' is full, and nothing is pulling; pull some results%s first",
                        f->input->name,
                        p->sink->ins.count > 1 ? ", or feed the other inputs," : "");
        VP_TRY(host_wait_step(&f->wait, err));
    }
}

static void begin_starving(waiter *self) { ((feeding *)self)->wait.is_starved = true; }
static void end_starving(waiter *self) { ((feeding *)self)->wait.is_starved = false; }

static bool should_give_up(waiter *self, vp_error *why) {
    feeding *f = (feeding *)self;
    vp_pipeline *p = f->wait.pipeline;
    pthread_mutex_lock(&p->lock);
    bool gives_up = check_open(p, f->input, why) != VP_OK || only_this_thread_can_help(f) ||
                    host_wait_step(&f->wait, why) != VP_OK;
    pthread_mutex_unlock(&p->lock);
    return gives_up;
}

static vp_status take_in(const site *at, const node *input, vp_item *item, uint32_t flags,
                         vp_item **out, vp_error *err) {
    if (!item)
        return fail(err, VP_ERR_USAGE, "an item to feed is NULL");
    VP_TRY(host_admit(item, at->host_stream, err));
    if (flags & VP_FEED_BORROW) {
        VP_TRY(item_alias(item, out, err));
        (*out)->view.flags |= VP_VIEW_READ_ONLY;
        return VP_OK;
    }
    if (input->pins_for && !item_device(item) && layout_bytes(&item->view) >= WORTH_PINNING) {
        site own = *at; // the host's stream, which plays no part, may be another GPU's
        own.host_stream = VP_NO_STREAM;
        return item_clone_pinned(&own, item, input->pins_for, out, err);
    }
    VP_TRY(item_clone(at, item, item_device(item), out, err));
    // With no stream to order its next write on, the host can only know by waiting.
    return at->host_stream == VP_NO_STREAM ? order_sync(item_order(item), VP_WRITE, err) : VP_OK;
}

static vp_status push(vp_pipeline *p, node *input, vp_item **entries, int32_t count,
                      vp_error *err) {
    VP_TRY(check_open(p, input, err));
    if (!ring_reserve(&input->rows, count))
        return no_memory(err);
    for (int32_t i = 0; i < count; i++) {
        if (entries[i] != EPOCH_END)
            p->last_epoch = MAX(p->last_epoch, input->epochs_begun + 1);
        ring_push(&input->rows, entries[i]);
        entries[i] = NULL;
        p->fed_in_epoch = MAX(p->fed_in_epoch, input->epochs_begun + 1);
        p->is_drained = false;
    }
    node_update(input);
    pipeline_wake(p);
    return VP_OK;
}

vp_status vp_pipeline_feed(vp_pipeline *p, const char *name, vp_item *const *items, int32_t count,
                           uint32_t flags, int64_t timeout_ms, vp_stream stream, vp_error *err) {
    feeding f = {{begin_starving, should_give_up, end_starving},
                 {p, &p->waiting_feeds, stream, timeout_ms}};
    VP_TRY(runtime_check(p->runtime, err));
    VP_TRY(find_input(p, name, &f.input, err));
    if (flags & ~VP_FEED_BORROW)
        return fail(err, VP_ERR_USAGE, "the flags %#x are not known to this runtime", flags);
    VEC(vp_item *, 8) taken;
    vec_init(&taken);
    if (!vec_reserve(&taken, count))
        return no_memory(err);

    pthread_mutex_lock(&p->lock);
    p->feeder = thread_id();
    vp_status status = wait_for_room(&f, err);
    pthread_mutex_unlock(&p->lock);

    site at = {.heap = p->heap, .host_stream = stream, .waiter = &f.waiter};
    for (; taken.count < count && status == VP_OK; taken.count++) {
        taken.at[taken.count] = NULL;
        status = take_in(&at, f.input, items[taken.count], flags, &taken.at[taken.count], err);
    }
    if (status == VP_OK) {
        pthread_mutex_lock(&p->lock);
        status = push(p, f.input, taken.at, count, err);
        pthread_mutex_unlock(&p->lock);
    }
    for (int32_t i = 0; i < taken.count; i++)
        item_release(taken.at[i]);
    vec_free(&taken);
    heap_chores(p->heap, stream, p->dev);
    return process_conclude(status, err);
}

static vp_status end_input(vp_pipeline *p, node *input, vp_error *err) {
    // A failure is for the pull to report, after the rows that came before it.
    if (p->error.code != VP_OK && !p->is_cancelled)
        return VP_OK;
    entry end = EPOCH_END;
    VP_TRY(push(p, input, &end, 1, err));
    input->epochs_begun++;
    return VP_OK;
}

vp_status pipeline_end_inputs(vp_pipeline *p, vp_error *err) {
    for (node *n = p->nodes; n < p->sink; n++)
        for (int64_t epoch = n->epochs_begun; n->name && epoch < p->last_epoch; epoch++)
            VP_TRY(end_input(p, n, err));
    return VP_OK;
}

vp_status vp_pipeline_end(vp_pipeline *p, const char *name, vp_error *err) {
    node *named = NULL;
    VP_TRY(runtime_check(p->runtime, err));
    if (name)
        VP_TRY(find_input(p, name, &named, err));
    vp_status status = VP_OK;
    pthread_mutex_lock(&p->lock);
    // Inputs that were ended by name already are left alone.
    int64_t epoch = INT64_MAX;
    for (const node *n = p->nodes; n < p->sink; n++)
        epoch = n->name ? MIN(epoch, n->epochs_begun) : epoch;
    for (node *n = p->nodes; n < p->sink && status == VP_OK; n++)
        if (named ? n == named : n->name && n->epochs_begun == epoch)
            status = end_input(p, n, err);
    pthread_mutex_unlock(&p->lock);
    return status;
}
