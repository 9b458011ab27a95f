#include "queue.h"

#include <pthread.h>

// How far the planner reads ahead of the decoders, and of the operator.
enum { MAX_WAITING_JOBS = 16, MAX_WAITING_BYTES = 16 << 20, MAX_JOBS = 4096 };

struct queued_frame {
    queued_frame *next;
    frame frame;
    int64_t bytes;
};

struct queue {
    queue_limits limits;
    pthread_mutex_t lock;
    pthread_cond_t for_planner;
    pthread_cond_t for_idle;
    pthread_cond_t for_room;
    bool stopped;
    vp_call *pending;

    video_file *first_file; // in the order added, until the operator takes their last job
    video_file *last_file;
    video_file *unplanned;

    job *first;
    job *last;
    job *startable; // the oldest that is waiting
    int jobs;
    int waiting;
    int64_t waiting_bytes;
    int started; // jobs with packets that have begun and have not been taken whole
    int busy_threads;
    int busy_nvdec;
    int idle;

    int64_t frames;
    int64_t bytes;
};

queue *queue_new(queue_limits limits) {
    queue *q = malloc(sizeof *q);
    if (q)
        *q = (queue){limits, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                     PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return q;
}

void queue_stop(queue *q) {
    pthread_mutex_lock(&q->lock);
    q->stopped = true;
    q->pending = NULL;
    for (video_file *file = q->first_file; file; file = file->next)
        file->abandoned = true;
    pthread_cond_broadcast(&q->for_planner);
    pthread_cond_broadcast(&q->for_idle);
    pthread_cond_broadcast(&q->for_room);
    pthread_mutex_unlock(&q->lock);
}

static frame pop_frame(queue *q, job *j) {
    queued_frame *node = j->first;
    frame f = node->frame;
    j->first = node->next;
    j->queued--;
    q->frames--;
    q->bytes -= node->bytes;
    free(node);
    return f;
}

void queue_free(queue *q) {
    for (job *j; (j = q->first);) {
        while (j->first)
            picture_release(pop_frame(q, j).picture);
        q->first = j->next;
        job_free(j);
    }
    for (video_file *file; (file = q->first_file);) {
        q->first_file = file->next;
        file_free(file);
    }
    free(q);
}

// Unlocks, and sends the operator on its way if it was waiting for this job.
static void unlock_and_wake(queue *q, const job *j) {
    vp_call *call = j == q->first ? q->pending : NULL;
    if (call)
        q->pending = NULL;
    pthread_mutex_unlock(&q->lock);
    if (call) {
        vp_status status = vp->resume_call(call);
        vp->finish(call, status == VP_OK ? VP_MORE : status, NULL);
    }
}

static bool can_start(const queue *q) {
    const job *j = q->startable;
    if (!j)
        return false;
    int workers = j->nvdec_jobs ? j->nvdec_jobs : q->limits.threads;
    if ((j->nvdec_jobs ? q->busy_nvdec : q->busy_threads) >= workers)
        return false;
    // Enough are under way to keep everyone busy; more would only fill memory.
    return j == q->first || q->started < 2 * workers - 1 || q->frames < q->limits.batch;
}

static void offer_job(queue *q) {
    if (can_start(q))
        pthread_cond_signal(&q->for_idle);
}

void queue_add_file(queue *q, video_file *file) {
    pthread_mutex_lock(&q->lock);
    *(q->first_file ? &q->last_file->next : &q->first_file) = file;
    q->last_file = file;
    if (!q->unplanned)
        q->unplanned = file;
    pthread_cond_signal(&q->for_planner);
    pthread_mutex_unlock(&q->lock);
}

queue_event queue_take(queue *q, vp_call *call) {
    queue_event event = {NOTHING_YET};
    pthread_mutex_lock(&q->lock);
    job *j = q->first;
    if (j && j->first) {
        event = (queue_event){FRAME, j->file, pop_frame(q, j)};
    } else if (j && j->state == FINISHED && (call || j->error.code == VP_OK)) {
        event = (queue_event){JOB_DONE, j->file, .job = j};
        q->first = j->next;
        q->started -= j->count > 0;
        if (q->jobs-- == MAX_JOBS)
            pthread_cond_signal(&q->for_planner);
        if (j->ends_file)
            q->first_file = j->file->next;
    } else {
        q->pending = call;
    }
    if (event.kind != NOTHING_YET) {
        pthread_cond_broadcast(&q->for_room);
        offer_job(q);
    }
    pthread_mutex_unlock(&q->lock);
    return event;
}

void queue_abandon(queue *q, video_file *file) {
    pthread_mutex_lock(&q->lock);
    file->abandoned = true;
    pthread_cond_broadcast(&q->for_room);
    pthread_mutex_unlock(&q->lock);
}

video_file *queue_next_file(queue *q) {
    pthread_mutex_lock(&q->lock);
    while (!q->stopped && !q->unplanned)
        pthread_cond_wait(&q->for_planner, &q->lock);
    video_file *file = q->stopped ? NULL : q->unplanned;
    if (file)
        q->unplanned = file->next;
    pthread_mutex_unlock(&q->lock);
    return file;
}

bool queue_add_job(queue *q, job *j) {
    pthread_mutex_lock(&q->lock);
    while (!q->stopped && (q->jobs == MAX_JOBS || q->waiting >= MAX_WAITING_JOBS ||
                           q->waiting_bytes >= MAX_WAITING_BYTES))
        pthread_cond_wait(&q->for_planner, &q->lock);
    *(q->first ? &q->last->next : &q->first) = j;
    q->last = j;
    q->jobs++;
    j->state = j->count ? WAITING : RUNNING;
    if (j->count) {
        q->waiting++;
        q->waiting_bytes += j->bytes;
        if (!q->startable)
            q->startable = j;
        offer_job(q);
    }
    bool short_handed = q->waiting > q->idle;
    pthread_mutex_unlock(&q->lock);
    return short_handed;
}

static void start(queue *q, job *j) {
    j->state = RUNNING;
    q->started++;
    q->waiting--;
    q->waiting_bytes -= j->bytes;
    q->busy_nvdec += j->nvdec_jobs > 0;
    q->busy_threads += j->nvdec_jobs ? 0 : j->threads;
    while (q->startable && q->startable->state != WAITING)
        q->startable = q->startable->next;
    pthread_cond_signal(&q->for_planner);
    offer_job(q);
}

job *queue_next_job(queue *q) {
    pthread_mutex_lock(&q->lock);
    q->idle++;
    while (!q->stopped && !can_start(q))
        pthread_cond_wait(&q->for_idle, &q->lock);
    q->idle--;
    job *j = q->stopped ? NULL : q->startable;
    if (j)
        start(q, j);
    pthread_mutex_unlock(&q->lock);
    return j;
}

static bool has_room(const queue *q, const job *j) {
    bool within_bytes = q->bytes < q->limits.bytes;
    if (j != q->first)
        return within_bytes;
    return j->queued < (within_bytes ? q->limits.batch : 2);
}

vp_status queue_await_room(queue *q, const job *j, vp_error *err) {
    pthread_mutex_lock(&q->lock);
    while (!j->file->abandoned && !has_room(q, j))
        pthread_cond_wait(&q->for_room, &q->lock);
    pthread_mutex_unlock(&q->lock);
    return file_unwanted(j->file) ? no_longer_wanted(err) : VP_OK;
}

vp_status queue_push(queue *q, job *j, frame f, vp_error *err) {
    queued_frame *node = malloc(sizeof *node);
    if (!node) {
        picture_release(f.picture);
        return out_of_memory(err);
    }
    *node = (queued_frame){NULL, f, vp_picture_bytes(f.picture)};
    pthread_mutex_lock(&q->lock);
    *(j->first ? &j->last->next : &j->first) = node;
    j->last = node;
    j->queued++;
    q->frames++;
    q->bytes += node->bytes;
    unlock_and_wake(q, j);
    return VP_OK;
}

void queue_finish(queue *q, job *j, vp_status status, const vp_error *err) {
    job_drop_packets(j);
    if (status < 0) {
        j->error = *err;
        j->error.code = status;
    }
    pthread_mutex_lock(&q->lock);
    j->state = FINISHED;
    if (j->count) {
        q->busy_nvdec -= j->nvdec_jobs > 0;
        q->busy_threads -= j->nvdec_jobs ? 0 : j->threads;
    }
    offer_job(q);
    unlock_and_wake(q, j);
}
