// An operator's decoders, which outlast jobs and files because they are slow to make, and the
// choice between NVDEC and the CPU.
#ifndef VIDEO_DECODERS_H
#define VIDEO_DECODERS_H

#include "queue.h"

typedef struct decoders decoders;

// Call it from `create`. Returns NULL when out of memory.
decoders *decoders_new(vp_op *op, int32_t device);

// The most jobs that NVDEC will have at once.
int decoders_max_nvdec_jobs(const decoders *all);

// The value for a job's `nvdec_jobs`. Only the planner calls it.
int decoders_nvdec_jobs(decoders *all, const job *j);

// On CUDA, tells the user that the CPU decodes this kind of stream, once for each reason.
void decoders_note_cpu(decoders *all, const track *t, const char *why);

// Decodes a job and queues its frames. Any number of threads may call it.
vp_status decoders_run(decoders *all, queue *q, job *j, vp_error *err);

// Call it from `destroy`.
void decoders_free(decoders *all, vp_call *call);

#endif
