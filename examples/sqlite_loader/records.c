// A loader that is fed record ids, and fetches each image and label on threads of its own.
// `run` only queues the call and returns VP_PENDING. The runtime bounds the calls in flight and
// puts their results back in order. The database is as example.sql makes it.
#include <vp_abi/plugin.h>

#include <inttypes.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { DATABASE };
enum { IMAGE, LABEL };
enum { MAX_PENDING = 8, CHANNELS = 3 };

typedef struct job {
    vp_call *call;
    const vp_args *args;
} job;

typedef struct worker {
    struct loader *loader;
    sqlite3 *database; // a connection serves one thread
    sqlite3_stmt *query;
    pthread_t thread;
    bool started;
} worker;

typedef struct loader {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    job queue[MAX_PENDING]; // never overflows, since the schema says max_pending
    int32_t queued;
    bool stopping;
    worker workers[MAX_PENDING];
} loader;

static vp_status emit_record(vp_call *call, int32_t row, int64_t id, sqlite3_stmt *record) {
    const int64_t label = sqlite3_column_int64(record, 0);
    const int64_t shape[] = {sqlite3_column_int(record, 1), sqlite3_column_int(record, 2),
                             CHANNELS};
    const void *pixels = sqlite3_column_blob(record, 3);
    const int64_t bytes = sqlite3_column_bytes(record, 3);
    if (shape[0] <= 0 || shape[1] <= 0 || bytes % CHANNELS ||
        shape[0] * shape[1] != bytes / CHANNELS) {
        vp->reject(call, row, "record %" PRId64 " does not hold height x width x 3 bytes", id);
        return VP_OK;
    }

    const vp_view *out;
    const vp_view image = vp_tensor_view(VP_U8, 3, shape);
    VP_TRY(vp->output(call, IMAGE, row, &image, &out));
    memcpy(out->data, pixels, (size_t)bytes);
    VP_TRY(vp_set_prop(call, out, vp_int("id", id)));

    const vp_view scalar = vp_tensor_view(VP_I64, 0, NULL);
    VP_TRY(vp->output(call, LABEL, row, &scalar, &out));
    *(int64_t *)out->data = label;
    return VP_OK;
}

static vp_status fetch_row(worker *self, vp_call *call, int32_t row) {
    const vp_view *in = vp->input(call, 0, row);
    if (vp_elements(in) != 1) {
        vp->reject(call, row, "an id is one number; feed each id as an item of its own");
        return VP_OK;
    }
    const int64_t id = *(const int64_t *)in->data;
    sqlite3_reset(self->query);
    sqlite3_bind_int64(self->query, 1, id);
    switch (sqlite3_step(self->query)) {
    case SQLITE_ROW:
        return emit_record(call, row, id, self->query);
    case SQLITE_DONE:
        vp->reject(call, row, "there is no record %" PRId64, id);
        return VP_OK;
    default:
        return vp->fail(call, VP_ERR_IO, "%s", sqlite3_errmsg(self->database));
    }
}

static vp_status fetch(worker *self, job next) {
    VP_TRY(vp->resume_call(next.call));
    for (int32_t row = 0; row < next.args->rows; row++) {
        if (vp->cancelled(next.args->op))
            return VP_ERR_CANCELLED;
        VP_TRY(fetch_row(self, next.call, row));
    }
    return VP_OK;
}

// Waits for a job. Returns false when the operator is being destroyed.
static bool take_job(loader *self, job *next) {
    pthread_mutex_lock(&self->lock);
    while (self->queued == 0 && !self->stopping)
        pthread_cond_wait(&self->changed, &self->lock);
    const bool found = !self->stopping;
    if (found) {
        *next = self->queue[0];
        memmove(self->queue, self->queue + 1, (size_t)--self->queued * sizeof(job));
    }
    pthread_mutex_unlock(&self->lock);
    return found;
}

static void *work(void *argument) {
    worker *self = argument;
    job next;
    while (take_job(self->loader, &next)) {
        const vp_status status = fetch(self, next);
        sqlite3_reset(self->query); // ends the read, so that writers are not locked out
        vp->finish(next.call, status, NULL);
    }
    return NULL;
}

static vp_status run(vp_call *call, const vp_args *args) {
    loader *self = args->state;
    pthread_mutex_lock(&self->lock);
    self->queue[self->queued++] = (job){call, args};
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return VP_PENDING;
}

static void free_loader(loader *self) {
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    for (worker *each = self->workers; each < self->workers + MAX_PENDING; each++) {
        if (each->started)
            pthread_join(each->thread, NULL);
        sqlite3_finalize(each->query);
        sqlite3_close(each->database);
    }
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static vp_status start_worker(vp_call *call, worker *self, const char *path) {
    const char *query = "SELECT label, height, width, pixels FROM records WHERE id = ?";
    if (sqlite3_open_v2(path, &self->database, SQLITE_OPEN_READONLY, NULL) != SQLITE_OK ||
        sqlite3_prepare_v2(self->database, query, -1, &self->query, NULL) != SQLITE_OK)
        return vp->fail(call, VP_ERR_IO, "cannot read '%s': %s", path,
                        sqlite3_errmsg(self->database));
    self->started = pthread_create(&self->thread, NULL, work, self) == 0;
    return self->started ? VP_OK : vp->fail(call, VP_ERR_MEMORY, "cannot start a thread");
}

static vp_status create(vp_call *call, const vp_args *args, void **state) {
    // So that no writer in the pipeline can replace the database.
    const vp_ext_files *files = vp->extension(VP_EXT_FILES);
    VP_TRY(files->reads(call, args->attrs[DATABASE]->s));

    loader *self = calloc(1, sizeof *self);
    if (!self)
        return vp_no_memory(call);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    for (int32_t i = 0; i < args->threads && i < MAX_PENDING; i++) {
        self->workers[i].loader = self;
        const vp_status status = start_worker(call, &self->workers[i], args->attrs[DATABASE]->s);
        if (status != VP_OK) {
            free_loader(self);
            return status;
        }
    }
    *state = self;
    return VP_OK;
}

static void destroy(vp_call *call, const vp_args *args) {
    (void)call;
    free_loader(args->state);
}

static const vp_operator fetch_operator = {
    .size = sizeof(vp_operator),
    .name = "fetch",
    .help = "Fetches the image and the label of each record id.",
    .inputs = VP_PORTS(VP_PORT(.name = "id", .help = "One record's id.", .dtype = VP_I64)),
    .outputs = VP_PORTS(VP_PORT(.name = "image", .help = "H x W x 3.", .dtype = VP_U8),
                        VP_PORT(.name = "label", .help = "A scalar.", .dtype = VP_I64)),
    .attrs = VP_ATTRS(VP_ATTR(.name = "database", .help = "The SQLite file.", .type = VP_STRING,
                              .flags = VP_ATTR_REQUIRED)),
    .max_pending = MAX_PENDING,
    .create = create,
    .run = run,
    .destroy = destroy,
};

VP_PLUGIN(.name = "records", .version = "1.0.0", .help = "Loads a data set from SQLite.",
          .needs = (const char *const[]){VP_EXT_FILES, NULL},
          .operators = VP_OPERATORS(&fetch_operator));
