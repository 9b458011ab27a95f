#include "recording.h"

#include "call.h"
#include "fail.h"

// Replay pays off for small work. Large results are better freed early than held.
#define MOST_BYTES (INT64_C(16) << 20)

recording *recording_create(heap *h, device *dev) {
    recording *r = calloc(1, sizeof *r);
    if (!r || !(r->replay = replay_create(dev))) {
        free(r);
        return NULL;
    }
    vec_init(&r->accesses);
    vec_init(&r->scratch);
    r->most_bytes = MIN(MOST_BYTES, heap_cap(h, dev) / 1024);
    return r;
}

static void release_accesses(recording *r) {
    while (r->accesses.count > 0)
        buffer_release(r->accesses.at[--r->accesses.count].buffer);
    r->bytes = 0;
}

void recording_destroy(recording *r) {
    release_accesses(r);
    for (int32_t i = 0; i < r->scratch.count; i++)
        if (r->scratch.at[i])
            buffer_release(r->scratch.at[i]);
    vec_free(&r->accesses);
    vec_free(&r->scratch);
    replay_destroy(r->replay);
    free(r);
}

void recording_reset(recording *r) {
    latch_lock(&r->lock);
    replay_discard(r->replay);
    release_accesses(r);
    r->failure.code = VP_OK;
    r->next_scratch = 0;
    latch_unlock(&r->lock);
}

vp_status recording_add(recording *r, const vp_launch *launch, vp_error *err) {
    latch_lock(&r->lock);
    vp_status status = replay_add(r->replay, launch, err);
    latch_unlock(&r->lock);
    return status;
}

// Whether the plugin has kept a result of the chain, which another call could then use.
static bool has_kept_a_result(const vp_call *call, bool inputs_are_results) {
    for (int32_t i = 0; i < call->inputs.count && inputs_are_results; i++)
        if (call->inputs.at[i]->refs > 1)
            return true;
    for (int32_t i = 0; i < call->emitted.count; i++)
        if (call->emitted.at[i].item && call->emitted.at[i].item->refs > 1)
            return true;
    return false;
}

bool recording_absorb(recording *r, vp_call *call) {
    latch_lock(&r->lock);
    for (int32_t i = 0; i < call->held.count; i++)
        if (call->held.at[i].access & VP_WRITE)
            r->bytes += call->held.at[i].item->buffer->bytes;
    bool absorbs = r->bytes <= r->most_bytes && !has_kept_a_result(call, r->accesses.count > 0) &&
                   vec_reserve(&r->accesses, (int64_t)r->accesses.count + call->held.count);
    for (int32_t i = 0; i < call->held.count && absorbs; i++) {
        const held *h = &call->held.at[i];
        if (h->access && item_is_tracked(h->item))
            r->accesses.at[r->accesses.count++] =
                (recorded_access){buffer_retain(h->item->buffer), h->access};
    }
    latch_unlock(&r->lock);
    return absorbs;
}

vp_status recording_issue(recording *r, const lane *l, vp_error *err) {
    latch_lock(&r->lock);
    if (r->failure.code == VP_OK)
        replay_run(r->replay, l->stream, &r->failure);
    if (r->accesses.count > 0) {
        point end = lane_stamp(l);
        for (int32_t i = 0; i < r->accesses.count; i++)
            order_end(&r->accesses.at[i].buffer->root->order, end, r->accesses.at[i].access);
    }
    release_accesses(r);
    vp_status status = r->failure.code == VP_OK ? VP_OK : fail_copy(err, &r->failure);
    latch_unlock(&r->lock);
    return status;
}

vp_status recording_scratch(recording *r, const site *at, const vp_view *like, vp_item **out,
                            vp_error *err) {
    vp_view view;
    VP_TRY(layout_read(&view, like, err));
    int64_t bytes = layout_pack(&view);
    if (r->next_scratch == r->scratch.count && !vec_push(&r->scratch, NULL))
        return VP_OK;
    buffer **slot = &r->scratch.at[r->next_scratch++];
    // An operator may have passed last time's on, to the host even.
    if (*slot && ((*slot)->refs > 1 || (*slot)->exposed || (*slot)->bytes < bytes)) {
        r->scratch_bytes -= (*slot)->bytes;
        buffer_release(*slot);
        *slot = NULL;
    }
    if (!*slot) {
        if (r->scratch_bytes + bytes > r->most_bytes)
            return VP_OK;
        buffer *fresh;
        VP_TRY(buffer_alloc(at, ON_DEVICE, bytes, &fresh, err));
        *slot = fresh;
        r->scratch_bytes += fresh->bytes;
    }
    return item_fill(buffer_retain(*slot), &view, out, err);
}
