// A pipeline at work.
//
// Entries flow along edges from node to node. A node pairs what its edges bring into rows, cuts
// tasks from them, and publishes the tasks' results in order. One lock guards all of this; it is
// not held while a plugin runs.
#ifndef VP_PIPELINE_RUNNING_H
#define VP_PIPELINE_RUNNING_H

#include "graph.h"
#include "ring.h"

typedef struct node node;

#define GATE (-1) // an edge that carries only whether each row survived

typedef struct edge {
    node *from, *to;
    int32_t port; // of `from`, or GATE
    ring waiting; // for the other edges into `to`
} edge;

typedef enum task_state { TASK_RUNNING, TASK_PENDING, TASK_AGAIN, TASK_DONE } task_state;

// Some rows, or a flush, on their way through a node's operators.
typedef struct task {
    vp_call call;
    node *node;
    struct task *next;
    task_state state;
    bool has_call;   // otherwise it only passes markers on
    bool is_resumed; // its leg ends on a plugin's thread
    int32_t step;    // which of the node's operators
    int32_t weight;  // how many rows it took
    int64_t place;   // of its first row in the node's slabs
    // What it publishes, with ROW for each row of the call. For VP_OP_EMITS_ANY these follow the
    // call's emissions.
    VEC(entry, 4) marks;
    VEC(vp_item *, 4) inputs; // the references that keep the call's inputs alive
    VEC(vp_item *, 1) reports;
    vp_error error;
} task;

// Memory for whole batches of an output, so that the host gets each as one tensor without a copy.
typedef struct slabs slabs;

typedef struct node_waiter {
    waiter base;
    node *node;
    int32_t count; // threads that are waiting for memory
} node_waiter;

struct node {
    vp_pipeline *pipeline;
    int32_t index;
    char *name; // an input's
    // One operator, or a chain that one task runs through; none for an input and for the sink.
    VEC(vp_op *, 1) ops;
    VEC(edge *, 2) ins; // those with items first
    VEC(edge *, 2) outs;
    slabs *slabs[VP_MAX_PORTS];
    bool is_segmented; // segment ends can come out of it
    bool is_transfer;
    const char *writer;   // the latest operator with a commit that its rows have been through
    device *pins_for;     // an input whose items are bound for that GPU
    recording *recording; // if its launches can be replayed; it then runs one task at a time
    int64_t awaited_ns, peak_backlog;
    _Atomic int64_t row_ns; // how long a row of its latest task took; 0 before the first

    int32_t width;  // entries to a row
    ring rows;      // a marker is a row too
    ring history;   // the window's earlier rows
    int64_t limit;  // of rows, at which its producers wait
    int64_t paired; // rows since the last boundary
    bool is_jammed; // its inputs do not pair up

    task *first_task, *last_task;
    int32_t tasks[TASK_DONE + 1]; // by state
    int64_t in_flight;            // the tasks' rows
    int64_t position, place;      // of the next row: in its epoch, and in the slabs
    int64_t epochs_begun, epochs_ended;
    bool is_flushing;
    bool is_mid_segment; // it has run since its last flush
    bool has_failed;
    bool is_forced; // may run once although its consumers are full
    int64_t visit;
    node_waiter in_worker, in_scope;
};

// So many segments end with the host's first `rows` rows.
typedef struct segment_end {
    int64_t rows, segments;
} segment_end;

struct vp_pipeline {
    vp_runtime *runtime;
    heap *heap;
    vp_pipeline_config config;
    device *dev;
    vp_error reason; // why not a GPU
    VEC(char *, 1) output_names;
    node *nodes; // producers before their consumers, gates aside; the sink is last
    int32_t node_count;
    node *sink;
    journal *journal;                 // NULL without a progress file
    bool counts_host;                 // its pulls go into that file
    VEC(segment_end, 1) segment_ends; // those that are not recorded there yet
    int64_t sink_segments;
    bool has_source, has_writer;
    bool is_dry;                    // only planned
    int64_t started_at, sampled_at; // the latter at the latest pull, with VP_PIPELINE_STATS
    int64_t backlog;                // the bytes at which an edge is full, however few its rows

    pthread_mutex_t lock;
    pthread_cond_t for_workers, for_hosts;
    uint64_t *ready; // a bit for each node that could start a task
    int32_t ready_count;
    task *spare_tasks;
    VEC(pthread_t, 16) workers;
    int32_t idle, signalled;  // workers
    int32_t running, pending; // tasks
    int32_t starved_workers, starved_scopes;
    int32_t waiting_pulls, waiting_feeds;
    int puller, feeder; // the latest thread to do each

    int64_t sink_epochs; // epoch ends among the sink's rows
    int64_t committed;
    int64_t fed_in_epoch; // the latest in which an input was fed or ended, from 1
    int64_t last_epoch;   // the latest in which items were fed, from 1; at least 1
    bool is_committing;
    bool is_drained; // an epoch has been reported over, and nothing fed since
    bool is_started, is_cancelled;
    bool is_out_of_memory, lacks_threads;
    int64_t stuck_since, stuck_at; // since when, and at what count of releases
    int64_t visits;
    vp_error error;
    int32_t error_node;
    ring failures;
    int64_t failure_count, rows_pulled;
};

static inline int64_t node_rows(const node *n) { return n->rows.count / n->width; }
static inline entry node_peek(const node *n, int64_t row) {
    return ring_at(&n->rows, row * n->width);
}
static inline bool node_is_source(const node *n) { return n->ops.count > 0 && n->ins.count == 0; }
static inline vp_op *node_last_op(const node *n) { return n->ops.at[n->ops.count - 1]; }

static inline const char *node_name(const node *n) {
    if (n->ops.count > 0)
        return n->ops.at[0]->type->name;
    return n->name ? n->name : "the outputs";
}

static inline bool node_emits_any(const node *n) {
    return n->ops.count > 0 && op_has(n->ops.at[0], VP_OP_EMITS_ANY);
}

static inline bool node_is_concurrent(const node *n) {
    return op_has(n->ops.at[0], VP_OP_CONCURRENT) && !n->recording;
}

// Whether a batch may be cut into tasks for several threads.
static inline bool node_shares_rows(const node *n) {
    const vp_pipeline_config *config = &n->pipeline->config;
    return config->threads > 1 && config->batch_size > 1 && node_is_concurrent(n) &&
           (!n->ops.at[0]->setting.dev || n->is_transfer);
}

static inline bool node_commits(const node *n) {
    return n->ops.count > 0 && n->ops.at[0]->type->schema.commit;
}

// The producer that a node lacks an entry from, or NULL.
static inline node *node_awaited(const node *n) {
    for (int32_t i = 0; i < n->ins.count; i++)
        if (n->ins.at[i]->waiting.count == 0)
            return n->ins.at[i]->from;
    return NULL;
}

static inline bool pipeline_is_quiet(const vp_pipeline *p) {
    return p->running == 0 && p->pending == 0 && p->ready_count == 0;
}

// ---- pipeline.c

// Makes a pipeline that has not started.
vp_status pipeline_plan(const vp_graph *graph, const vp_pipeline_config *config, bool is_dry,
                        vp_pipeline **out, vp_error *err);

// ---- feed.c

// With the lock: ends every input's epochs up to `last_epoch`.
vp_status pipeline_end_inputs(vp_pipeline *p, vp_error *err);

// ---- plan.c

// Makes the nodes and their operators. After a failure, what exists can be destroyed as usual.
vp_status plan_nodes(vp_pipeline *p, const vp_graph *graph, vp_error *err);
vp_status node_connect(node *from, int32_t port, node *to, vp_error *err);

// ---- resume.c

// Opens the progress file, if the configuration names one.
vp_status resume_open(vp_pipeline *p, const vp_graph *graph, vp_error *err);

// These two need the lock. The first notes a segment's end after the sink's rows. The second
// records the segments whose rows earlier pulls have given.
void resume_note_segment(vp_pipeline *p);
void resume_record_pulls(vp_pipeline *p);

// ---- gates.c

// Makes writers and the sink wait to learn whether a row survives the other branches.
vp_status plan_gates(vp_pipeline *p, vp_error *err);

// ---- transfer.c

// The operator that brings items to a GPU, on a stream of its own.
op_type *transfer_type(void);

// ---- flow.c. From here on the lock is needed, unless noted.

// Appends a row that is only a marker.
bool node_push_marker(node *n, entry marker);

// Sends an item, whose reference it takes over, from a port; or a marker from all of them.
void node_send(node *n, int32_t port, entry e);

// Keeps the error that is earliest in the stream, and stops the sources.
void pipeline_fail(vp_pipeline *p, const node *where, const vp_error *why);

// ---- schedule.c

// Looks again at whether a node can start a task. An input passes its items on here.
void node_update(node *n);
void node_update_around(node *n);

// The next task to run, or NULL.
task *pipeline_next_task(vp_pipeline *p);

// In a quiet pipeline: lets the node that the sink is waiting for overrun a full edge, as it must
// when one branch holds items back. False if there is none.
bool pipeline_unblock(vp_pipeline *p);

// ---- task.c

// Cuts a task of up to `rows` rows from the front of the node's.
task *task_cut(node *n, int64_t rows);
void task_set_state(task *t, task_state state);

// Without the lock. Runs legs until the task is done, pending or must wait for room.
task_state task_run(task *t);

// Records where a task has got to, and publishes what is then in order.
void task_settle(task *t, task_state state);
void task_free(task *t);

// ---- workers.c

// Wakes or starts a worker if there is work, and wakes hosts whose wait may be over.
void pipeline_wake(vp_pipeline *p);
void pipeline_halt(vp_pipeline *p);
void node_init_waiters(node *n);

// Whether threads wait for memory that nothing in flight is going to free.
bool pipeline_is_stuck(vp_pipeline *p);

// ---- figures.c

// Charges the time that a pull has waited to the node that holds it up.
void pipeline_charge_wait(vp_pipeline *p, int64_t waited_ns);

// ---- slabs.c, without the lock

slabs *slabs_create(int32_t batch_size);
void slabs_destroy(slabs *s);

// An item in its place in a batch, or NULL. `place` is negative for the next one.
vp_status slabs_place(slabs *s, const site *at, int64_t place, const vp_view *like, origin from,
                      vp_item **out, vp_error *err);

// ---- wait.c

typedef struct host_wait {
    vp_pipeline *pipeline;
    int32_t *waiting; // the pipeline's count of such waits
    vp_stream stream;
    int64_t timeout_ms;
    bool is_starved;              // it is itself waiting for memory
    int64_t deadline, next_check; // 0 until the first wait
} host_wait;

// Starts the clock, which the first wait otherwise does.
void host_wait_start(host_wait *w);

// Waits until something changes, doing the chores of a host thread meanwhile.
vp_status host_wait_step(host_wait *w, vp_error *err);

vp_status pipeline_check_running(const vp_pipeline *p, vp_error *err);

// Whether a living thread other than this one has the given id.
bool is_another_thread(int id);

#endif
