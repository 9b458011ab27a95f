// video.read and video.decode: hand files to the crew, and emit the frames that come back.
#include "crew.h"
#include "operators.h"
#include "options.h"
#include "resume.h"

// How many files video.read keeps queued, so that short ones are decoded side by side.
enum { FILES_AHEAD = 256 };

typedef struct reader {
    options options;
    crew *crew;
    queue *queue;
    int64_t added; // files so far
    int64_t ended;
    bool rows_added; // video.decode: this call has been here before

    // Of the oldest file that has not ended.
    const video_file *file;
    frame *held; // frames with repeats left, by index; more than one only where clips overlap
    int held_count;
    unsigned held_bytes;
    int64_t emitted;
    bool failed;
} reader;

static void drop_held(reader *r) {
    while (r->held && r->held_count)
        picture_release(r->held[--r->held_count].picture);
}

static void reader_free(reader *r, vp_call *call) {
    crew_stop(r->crew, call);
    drop_held(r);
    av_free(r->held);
    options_free(&r->options);
    free(r);
}

static vp_status create(vp_call *call, const vp_args *args, bool is_source, void **state) {
    reader *r = calloc(1, sizeof *r);
    if (!r)
        return vp_no_memory(call);
    const options *o = &r->options;
    vp_status status = is_source ? options_read_source(call, args, &r->options)
                                 : options_read(call, args, &r->options);
    if (status == VP_OK)
        status = crew_start(call, args, &o->rule, o->stream, &r->crew, &r->queue);
    if (status != VP_OK) {
        reader_free(r, call);
        return status;
    }
    r->added = r->ended = o->finished;
    *state = r;
    return VP_OK;
}

vp_status read_create(vp_call *call, const vp_args *args, void **state) {
    return create(call, args, true, state);
}

vp_status decode_create(vp_call *call, const vp_args *args, void **state) {
    return create(call, args, false, state);
}

void reader_destroy(vp_call *call, const vp_args *args) { reader_free(args->state, call); }

// Takes ownership of `path`, which is NULL for the video that `bytes` holds.
static vp_status add_file(vp_call *call, const vp_args *args, int32_t row, char *path,
                          const vp_view *bytes) {
    reader *r = args->state;
    video_file *file = calloc(1, sizeof *file);
    job *end = job_new(file, NULL, 0);
    if (!file || !end || (!path && !bytes)) {
        free(file);
        free(end);
        free(path);
        return vp_no_memory(call);
    }
    end->ends_file = true;
    end->progress = 1;
    *file =
        (video_file){.op = args->op, .serial = r->added++, .row = row, .path = path, .end = end};
    file->files_in_run = row == VP_NO_ROW ? r->options.paths.count : args->rows;
    if (bytes) {
        vp->retain(file->holder = bytes->item);
        file->bytes = bytes->data;
        file->size = bytes->shape[0];
    }
    queue_add_file(r->queue, file);
    return VP_OK;
}

static int by_index(const void *index, const void *held) {
    return compare_int64(index, &((const frame *)held)->index);
}

// The held frame that is due next, or NULL.
static frame *next_due(const reader *r) {
    if (!r->held || r->held_count == 0)
        return NULL;
    if (!r->file->order)
        return r->held;
    return bsearch(&r->file->order[r->emitted], r->held, r->held_count, sizeof *r->held, by_index);
}

static vp_status emit(vp_call *call, reader *r, const video_file *file, frame *f) {
    const vp_view *out;
    VP_TRY(vp->emit(call, 0, file->row, f->picture->item, &out));
    if (file->path)
        VP_TRY(vp_set_prop(call, out, vp_string("path", file->path)));
    VP_TRY(vp_set_prop(call, out, vp_int("index", f->index)));
    VP_TRY(vp_set_prop(call, out, vp_float("time", f->time)));
    if (file->order)
        VP_TRY(vp_set_prop(call, out, vp_int("clip", r->emitted / r->options.rule.clip)));
    r->emitted++;
    if (--f->repeats == 0) {
        picture_release(f->picture);
        memmove(f, f + 1, (r->held + --r->held_count - f) * sizeof *f);
    }
    return VP_OK;
}

static vp_status hold(vp_call *call, reader *r, frame f) {
    frame *held = av_fast_realloc(r->held, &r->held_bytes, (r->held_count + 1) * sizeof *held);
    if (held)
        r->held = held;
    if (!held || r->failed) {
        picture_release(f.picture);
        return held ? VP_OK : vp_no_memory(call);
    }
    r->held[r->held_count++] = f;
    return VP_OK;
}

static vp_status end_job(vp_call *call, const vp_args *args, const job *j) {
    reader *r = args->state;
    if (j->error.code != VP_OK && !r->failed) {
        r->failed = true;
        drop_held(r);
        queue_abandon(r->queue, j->file);
        VP_TRY(options_blame(call, &r->options, j->file, &j->error));
        if (j->file->row == VP_NO_ROW)
            VP_TRY(resume_note_skipped(call, j->file->serial));
    }
    if (j->file->row == VP_NO_ROW)
        vp->progress(args->op, ((double)r->ended + j->progress) / r->options.paths.count);
    if (!j->ends_file)
        return VP_OK;
    r->ended++;
    r->emitted = 0;
    r->failed = false;
    return vp->end_segment(call);
}

// Emits what is ready, up to a batch. Returns VP_OK when every file added so far has ended.
static vp_status deliver(vp_call *call, const vp_args *args) {
    reader *r = args->state;
    for (int done = 0; r->ended < r->added;) {
        if (done >= args->batch_size)
            return VP_MORE;
        frame *due = next_due(r);
        if (due) {
            VP_TRY(emit(call, r, r->file, due));
            done++;
            continue;
        }
        queue_event event = queue_take(r->queue, done ? NULL : call);
        if (event.kind == NOTHING_YET)
            return done ? VP_MORE : VP_PENDING;
        r->file = event.file;
        if (event.kind == FRAME) {
            VP_TRY(hold(call, r, event.frame));
            continue;
        }
        vp_status status = end_job(call, args, event.job);
        done += event.job->ends_file;
        if (event.job->ends_file)
            file_free(event.file);
        job_free(event.job);
        VP_TRY(status);
    }
    return VP_OK;
}

vp_status read_run(vp_call *call, const vp_args *args) {
    reader *r = args->state;
    const paths *all = &r->options.paths;
    while (r->added < all->count && r->added - r->ended < FILES_AHEAD)
        VP_TRY(add_file(call, args, VP_NO_ROW, strdup(all->names[r->added]), NULL));
    vp_status status = deliver(call, args);
    return status == VP_OK && r->ended < all->count ? VP_MORE : status;
}

static vp_status add_row(vp_call *call, const vp_args *args, int32_t row) {
    reader *r = args->state;
    const vp_view *in = vp->input(call, 0, row);
    if ((args->position + row) % r->options.shards != r->options.shard)
        return VP_OK;
    if (!(in->flags & VP_VIEW_TEXT))
        return add_file(call, args, row, NULL, in);

    const char *text = in->shape[0] ? in->data : "";
    if (memchr(text, '\0', in->shape[0])) {
        vp->reject(call, row, "a path cannot hold a NUL character");
        return VP_OK;
    }
    char *path = strndup(text, in->shape[0]);
    const vp_ext_files *files = vp->extension(VP_EXT_FILES);
    vp_status status = path ? files->reads(call, path) : VP_OK;
    if (status == VP_OK)
        return add_file(call, args, row, path, NULL);
    free(path);
    return status;
}

vp_status decode_run(vp_call *call, const vp_args *args) {
    reader *r = args->state;
    for (int32_t row = 0; row < args->rows && !r->rows_added; row++)
        VP_TRY(add_row(call, args, row));
    r->rows_added = true;
    vp_status status = deliver(call, args);
    if (status == VP_OK)
        r->rows_added = false;
    return status;
}
