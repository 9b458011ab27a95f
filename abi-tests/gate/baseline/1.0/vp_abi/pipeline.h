// For hosts: describing a graph of operators, and running it on worker threads.
#ifndef VP_ABI_PIPELINE_H
#define VP_ABI_PIPELINE_H

#include "item.h"

typedef struct vp_graph vp_graph;
typedef struct vp_pipeline vp_pipeline;
typedef struct vp_batch vp_batch;

// A stream of items in a graph. Any number of operators and outputs may read it.
typedef int32_t vp_link;
#define VP_NO_LINK 0

#define VP_MAX_NODES 65536
#define VP_MAX_BATCH 65536
#define VP_MAX_THREADS 1024

// [any-thread]
VP_EXPORT vp_status vp_graph_create(vp_runtime *runtime, vp_graph **out, vp_error *err);

// Pipelines made from it go on. [one-at-a-time]
VP_EXPORT void vp_graph_destroy(vp_graph *graph);

// Adds an input for the host to feed. [one-at-a-time]
VP_EXPORT vp_status vp_graph_input(vp_graph *graph, const char *name, vp_link *out, vp_error *err);

// Adds an operator, with attributes as in vp_op_create and one link for each input. Inputs are
// paired by position. Its outputs are `*out`, `*out + 1` and so on. [one-at-a-time]
VP_EXPORT vp_status vp_graph_add(vp_graph *graph, const char *name, const vp_value *const *attrs,
                                 int32_t attr_count, const vp_link *inputs, int32_t input_count,
                                 vp_link *out, vp_error *err);

// Adds the chain that the words of a command line describe: OP ARG... ! OP ARG...
// A word is `name=value`, with lists comma-separated, if the operator has an attribute of that
// name. Other words, and all between `--` and the next `!`, go whole to its first attribute.
// On entry `*link` is what the first operator reads, or VP_NO_LINK if it is a source; on return it
// is the last one's first output, or VP_NO_LINK if it has none. After a failure the graph may
// hold a part of the chain. [one-at-a-time]
VP_EXPORT vp_status vp_graph_parse(vp_graph *graph, const char *const *words, int32_t count,
                                   vp_link *link, vp_error *err);

// Makes a link an output of the pipeline. Outputs are numbered from 0. [one-at-a-time]
VP_EXPORT vp_status vp_graph_output(vp_graph *graph, const char *name, vp_link link, vp_error *err);

// A row that an operator rejects is dropped from every branch and reported, and the run goes on.
// A row that has been through a writer cannot be taken back, so rejecting it is still an error.
#define VP_PIPELINE_SKIP_FAILED 1U
// Operators are timed, for vp_pipeline_get_operator_stats.
#define VP_PIPELINE_STATS 2U
// The host keeps nothing of the rows that it pulls, so a progress file counts only the writers.
#define VP_PIPELINE_ONLY_WRITES 4U

typedef struct vp_pipeline_config {
    uint32_t size;
    uint32_t flags;     // VP_PIPELINE_*
    const char *device; // "auto" (also NULL), "cpu", "cuda" or "cuda:N"
    int32_t threads;    // 0: one for each core that the process may use
    int32_t batch_size; // 0: 32
    int32_t prefetch;   // batches made ahead of the host; 0: 2
    int32_t reserved;
    // Called about 20 times a second by a thread that waits in a feed or a pull, with no lock held.
    // Nonzero ends that wait with VP_ERR_CANCELLED, and leaves the pipeline running.
    int32_t (*interrupted)(void *user);
    void *user;
    // A file, created if need be, that records finished segments, so that a later pipeline of the
    // same operators leaves them out; others are refused. A segment is finished once the writers
    // have saved it and the host has pulled again after its last row. Sources need VP_OP_RESUMES.
    const char *progress_file;
} vp_pipeline_config;

// Creates the operators and starts the work. `config` may be NULL. [any-thread]
VP_EXPORT vp_status vp_pipeline_create(const vp_graph *graph, const vp_pipeline_config *config,
                                       vp_pipeline **out, vp_error *err);

// Stops the work soon. Feeds and pulls, waiting or later, give VP_ERR_CANCELLED. [any-thread]
VP_EXPORT void vp_pipeline_cancel(vp_pipeline *pipeline);

// Cancels, waits for the operators and destroys them. An epoch whose end no pull has reported is
// not committed, so finish first to keep its files. Batches stay valid. No other call on the
// pipeline may be running. [one-at-a-time]
VP_EXPORT void vp_pipeline_destroy(vp_pipeline *pipeline);

// As a timeout. Such a wait gives VP_ERR_STALLED if only the host can end it and no other living
// thread has been feeding (for a pull) or pulling (for a feed). A finite one always waits.
#define VP_FOREVER (-1)

// The pipeline reads the host's memory in place; leave it alone until its release callback runs.
#define VP_FEED_BORROW 1U

// Adds all of `items` to the input `name`, once there is room, or none. The caller keeps its
// references and may overwrite the data afterwards (device memory: on `stream`). [any-thread]
VP_EXPORT vp_status vp_pipeline_feed(vp_pipeline *pipeline, const char *name, vp_item *const *items,
                                     int32_t count, uint32_t flags, int64_t timeout_ms,
                                     vp_stream stream, vp_error *err);

// Ends the epoch of the input `name`, or with NULL of all, which flushes the operators. What is fed
// later starts another epoch. [any-thread]
VP_EXPORT vp_status vp_pipeline_end(vp_pipeline *pipeline, const char *name, vp_error *err);

// Gives the next rows, in order: a full batch, or what there is once no more can arrive without
// the host. Returns VP_END, with no batch, when an epoch is over and committed. After a failure
// it gives the rows that were finished before it, and then the error. `stream` only tells vp
// whether this thread is capturing: take items before using them. [any-thread]
VP_EXPORT vp_status vp_pipeline_pull(vp_pipeline *pipeline, int64_t timeout_ms, vp_stream stream,
                                     vp_batch **out, vp_error *err);

// Runs to the end without giving the rows: ends the inputs, pulls and drops the rest, and
// returns once the first epoch and every other that was fed are committed. It waits and fails as a
// pull does. [any-thread]
VP_EXPORT vp_status vp_pipeline_finish(vp_pipeline *pipeline, int64_t timeout_ms, vp_stream stream,
                                       vp_error *err);

// The oldest report of a dropped row or skipped file not yet fetched, or NULL: an empty item, for
// the caller to release, with its properties and the strings `operator` and `error`. [any-thread]
VP_EXPORT vp_item *vp_pipeline_next_failure(vp_pipeline *pipeline);

typedef struct vp_pipeline_stats {
    uint32_t size;
    int32_t device;         // the one chosen
    const char *reason;     // why "auto" chose the CPU, or ""; lives as long as the pipeline
    int64_t rows;           // pulled so far
    int64_t failures;       // reported so far
    double progress;        // from 0 to 1, as the sources say; negative if they do not
    int32_t is_uncommitted; // whether a writer has work that only the end of an epoch will keep
    int32_t reserved;
} vp_pipeline_stats;

// [any-thread]
VP_EXPORT vp_status vp_pipeline_get_stats(vp_pipeline *pipeline, vp_pipeline_stats *stats,
                                          vp_error *err);

// The name of an output, or NULL past the last. [any-thread]
VP_EXPORT const char *vp_pipeline_output_name(const vp_pipeline *pipeline, int32_t output);

// At least 1. [any-thread]
VP_EXPORT int32_t vp_batch_rows(const vp_batch *batch);

// One output's items, a row each, which the batch holds; NULL past the last output. [any-thread]
VP_EXPORT vp_item *const *vp_batch_items(const vp_batch *batch, int32_t output);

// [one-at-a-time]
VP_EXPORT void vp_batch_release(vp_batch *batch);

#endif
