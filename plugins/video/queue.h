// The one meeting place of the planner, the decoder threads and the operator. Jobs run in any
// order, and their frames leave in the order in which the jobs were added. Whoever gets too far
// ahead waits, but for the oldest job, so that there is always progress.
#ifndef VIDEO_QUEUE_H
#define VIDEO_QUEUE_H

#include "job.h"

typedef struct queue queue;

typedef struct queue_limits {
    int threads;   // that decoders on the CPU may use between them
    int64_t bytes; // of frames not yet taken
    int64_t batch; // frames that the operator takes at a time
} queue_limits;

queue *queue_new(queue_limits limits);

// Ends every wait. Calls that would wait then give NULL or VP_ERR_CANCELLED.
void queue_stop(queue *q);

// Frees the files and jobs that are left. No thread may be using it.
void queue_free(queue *q);

// ---- The operator's side

typedef struct queue_event {
    enum { NOTHING_YET, FRAME, JOB_DONE } kind;
    video_file *file;
    frame frame; // the caller releases its item
    job *job;    // for JOB_DONE, the caller's to free, as is the file that it ends
} queue_event;

void queue_add_file(queue *q, video_file *file);

// Never waits. If there is nothing yet and `call` is not NULL, return VP_PENDING from that call:
// it is finished with VP_MORE once there is something. Pass NULL if the call has emitted anything.
// A failed job is then held back, since a call that fails loses what it emitted.
queue_event queue_take(queue *q, vp_call *call);

// Stops the work on a file. Its remaining events still have to be taken.
void queue_abandon(queue *q, video_file *file);

// ---- The planner's side

video_file *queue_next_file(queue *q);

// Takes ownership. A job without packets counts as running, and the caller finishes it.
// Returns whether more jobs are waiting than threads are idle.
bool queue_add_job(queue *q, job *j);

// ---- A decoder's side

job *queue_next_job(queue *q);

// Waits until the job may make another frame.
vp_status queue_await_room(queue *q, const job *j, vp_error *err);

// Takes ownership of the frame's item.
vp_status queue_push(queue *q, job *j, frame f, vp_error *err);

// `err` is read if `status` is an error. The job is no longer the caller's.
void queue_finish(queue *q, job *j, vp_status status, const vp_error *err);

#endif
