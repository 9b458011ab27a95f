// Operators, and the one path by which a plugin is called: eagerly or in a pipeline, on any
// thread, for every callback.
//
// A call runs in legs. Each leg binds the context, orders the items that the call holds, runs
// plugin code, and records what was accessed. VP_MORE and VP_PENDING lead to another leg.
#ifndef VP_OPERATOR_CALL_H
#define VP_OPERATOR_CALL_H

#include "fail.h"
#include "journal.h"
#include "output.h"
#include "recording.h"
#include "registry.h"
#include "timing.h"

// How an operator is to be run.
typedef struct op_setting {
    device *dev;      // where, if it supports CUDA
    const lane *lane; // a lane to share; NULL: one of its own
    int32_t batch_size, threads;
    bool may_drop;        // rejected rows are dropped, and the run goes on
    const char *writer;   // or would be, had this earlier operator not written them already
    waiter *waiter;       // for its scopes
    bool is_measured;     // its figures are kept
    bool is_dry;          // it is only planned, and its plugin never called
    journal_page *page;   // NULL without a progress file
    const void *pipeline; // NULL for an eager operator
} op_setting;

struct vp_op {
    vp_runtime *runtime;
    op_type *type;
    props *attrs;
    op_setting setting; // its `dev` is NULL if the operator runs on the CPU
    vp_args args;       // what every call starts from
    lane lane;
    suspect *suspect;
    bool is_created; // so `destroy` is owed
    atomic_bool is_cancelled;
    _Atomic double progress;      // negative until it reports any
    void *guard;                  // guard.c's
    recording *_Atomic recording; // that of the chain that it is in, if any
    bool is_profiled;
    claimant files;
    struct {
        _Atomic int64_t calls, items, bytes, host_ns, device_ns;
    } figures;

    pthread_mutex_t turn; // eager calls that must not overlap
    pthread_mutex_t lock; // with `changed`, hands a pending call from thread to thread
    pthread_cond_t changed;
};

typedef enum call_kind {
    CALL_CREATE,
    CALL_RUN,
    CALL_FLUSH,
    CALL_FLUSH_EPOCH,
    CALL_COMMIT,
    CALL_DESTROY,
    CALL_SCOPE,
} call_kind;

typedef struct held {
    vp_item *item;
    uint32_t access;
    bool is_owned;
} held;

typedef enum emission_kind { EMIT_ITEM, EMIT_HOLE, EMIT_SEGMENT_END } emission_kind;

// A hole stands where a row was dropped. Holes and segment ends concern every port.
typedef struct emission {
    vp_item *item;
    int32_t port;
    emission_kind kind;
    int32_t row; // with VP_OP_EMITS_ANY, that of an item
} emission;

// What differs between an eager call and a pipeline's.
typedef struct call_owner {
    // May supply the item for an output, in place of one from the pool.
    vp_status (*place)(vp_call *call, int32_t port, int32_t row, const vp_view *like, origin from,
                       vp_item **out);
    // Learns how each leg ended. Unless that is VP_PENDING, the call is the owner's again.
    void (*report)(vp_call *call, vp_status status);
    // Whether VP_READ_WRITE inputs are changed in place even though others hold them.
    bool writes_in_place;
} call_owner;

struct vp_call {
    vp_args args;
    vp_op *op;
    call_kind kind;
    const call_owner *owner; // NULL if the callback cannot return VP_PENDING
    vp_stream host_stream;
    waiter *waiter;

    // Row after row, from the first of the window. The owner keeps them alive.
    // The first leg replaces those that had to be moved or copied.
    VEC(vp_item *, 4) inputs;
    int32_t before, after;

    // For VP_OP_EMITS_ANY, in the order emitted; otherwise a slot for each row and output.
    // The owner takes these and the reports.
    VEC(emission, 4) emitted;
    VEC(vp_item *, 1) reports;
    // For VP_OP_EMITS_ANY, whose dropped rows become holes at the end of a leg.
    bool *is_dropped;    // by row; NULL until one is
    int32_t rows_sent;   // earlier legs have sent items or holes for rows before this one
    bool is_mid_segment; // the last thing that they sent was an item

    site site;
    VEC(held, 6) held;
    int32_t held_inputs; // how many of those last until the call is over
    bool has_begun;
    bool is_in_plugin, is_guarded; // during a leg
    bool is_parked;                // pending, with no leg running; under the operator's lock
    void *guard;                   // guard.c's

    // Where its launches go instead of to the stream, and whether they may stay there when it ends.
    recording *recording;
    bool is_mid_chain;

    int64_t began_at; // 0 unless the leg is observed
    timing *timing;

    // A failure that the plugin's own status cannot undo, and how many emissions came before it.
    bool is_doomed;
    int32_t sound_emissions;
    vp_error doom;

    vp_error error;
};

// ---- op.c

// Shares `attrs`, which attrs_resolve made.
vp_status op_create(vp_runtime *runtime, op_type *type, props *attrs, const op_setting *setting,
                    vp_op **out, vp_error *err);

// Calls the plugin's `destroy`, after which no thread of its own touches any call.
void op_stop(vp_op *op);
void op_free(vp_op *op);

// Runs `commit`, if there is one.
vp_status op_commit(vp_op *op, int64_t epoch, vp_stream host_stream, vp_error *err);

// Blanks out the values of secret attributes.
void op_scrub(const vp_op *op, char *message);

static inline bool op_has(const vp_op *op, uint32_t flag) { return op->type->schema.flags & flag; }

static inline bool op_flushes(const vp_op *op) {
    return op->type->schema.flush || op->type->schema.flush_epoch;
}

// An operator without outputs still has a slot for each row, to hold a hole.
static inline int32_t op_slots(const vp_op *op) { return MAX(op->type->outputs, 1); }

// ---- call.c

void call_init(vp_call *call, vp_op *op, call_kind kind, const call_owner *owner);

// Runs a leg of the callback, and reports it to the owner. After an error, `error` names the
// operator and the item, and `emitted` holds only what is sound.
vp_status call_invoke(vp_call *call);

vp_status call_set_inputs(vp_call *call, vp_item *const *inputs, int32_t count);

// Releases what a finished call held, but not what it emitted.
void call_release_held(vp_call *call);

// Releases all that the call has.
void call_dispose(vp_call *call);

// As vp->open_scope, vp->resume_call and vp->finish.
vp_status call_open(vp_op *op, vp_call **scope, vp_error *err);
vp_status call_resume(vp_call *call);
vp_status call_finish(vp_call *call, vp_status status, vp_error *err);

// Holds an item until the call ends, ordering `access`, which may be 0. With `is_owned` it takes
// over a reference, even if it fails.
vp_status call_hold(vp_call *call, vp_item *item, uint32_t access, bool is_owned);

static inline bool call_is_flush(const vp_call *call) {
    return call->kind == CALL_FLUSH || call->kind == CALL_FLUSH_EPOCH;
}

static inline vp_item *call_input(const vp_call *call, int32_t port, int32_t row) {
    int32_t ports = call->op->type->inputs;
    if (port < 0 || port >= ports || row < -call->before || row >= call->args.rows + call->after)
        return NULL;
    return call->inputs.at[(row + call->before) * ports + port];
}

// Issues the launches that are held back, before anything that could tell.
static inline vp_status call_catch_up(vp_call *call) {
    recording *r = call->recording;
    call->recording = NULL;
    return r ? recording_issue(r, &call->site.lane, &call->error) : VP_OK;
}

// Records that the plugin broke a rule, and gives the status.
#define misuse(call, ...) fail(&(call)->error, VP_ERR_PLUGIN, __VA_ARGS__)

// The properties that a row hands on: those of its first input.
props *call_row_props(const vp_call *call, int32_t row);

// Makes the call's error name the operator, and `count` rows from `row`.
void call_blame(vp_call *call, int32_t row, int32_t count);

// Makes the call end in its present error, blamed as above, unless it is doomed earlier already.
void call_doom(vp_call *call, int32_t sound_emissions, int32_t row, int32_t count);

// Fails with a message unless the view suits the port.
vp_status port_accepts(const vp_port *port, const char *noun, const vp_view *view, vp_error *err);

// "a picture or a float32 tensor"
text port_describe(const vp_port *port);

// ---- files.c

extern const vp_ext_files files_extension;

// ---- observe.c

static inline bool op_is_observed(const vp_op *op) {
    return op->setting.is_measured || op->is_profiled || trace_is_on;
}

void observe_begin(vp_call *call);
void observe_end(vp_call *call, vp_status status);

// ---- emit.c

// For VP_OP_EMITS_ANY at the end of a leg: replaces dropped rows' items with holes, in the rows'
// order. Unless `is_last`, the holes of rows that the operator has not reached are kept for later.
vp_status call_place_holes(vp_call *call, bool is_last);

// The table's functions of the same names.

vp_status call_output(vp_call *call, int32_t port, int32_t row, const vp_view *like,
                      const vp_view **out);
vp_status call_emit(vp_call *call, int32_t port, int32_t row, vp_item *item, const vp_view **out);
vp_status call_end_segment(vp_call *call);
void call_reject(vp_call *call, int32_t row, const char *format, ...) VP_PRINTF(3);
void call_skip(vp_call *call, int32_t row, const vp_value *about, const char *format, ...)
    VP_PRINTF(4);

#endif
