// What the guards' files share. guard.c has the hooks, guard_table.c the table that plugins get,
// guard_handles.c who holds which handle, and guard_memory.c the watch on inputs and outputs.
#ifndef VP_OPERATOR_GUARD_PRIVATE_H
#define VP_OPERATOR_GUARD_PRIVATE_H

#include "guard.h"

// Unless noted, fields that change do so under process_lock.
typedef struct op_guard {
    struct op_guard *next;
    vp_op *op;     // NULL once it is destroyed
    int32_t users; // the operator, its open scopes, and its release callbacks that are yet to run
    void *handles; // a search tree of every handle that it has been given
    int64_t retained;
    bool is_in_host;          // it came by vp_plugin_add
    struct call_guard *calls; // those that have not ended

    // From the environment.
    bool other_fill;
    int64_t fail_alloc;
    int64_t stall_ms;
    _Atomic int64_t allocations;
    _Atomic int64_t stalls;
} op_guard;

// Memory that a call was given, inside `whole`, between two zones that it must not touch.
typedef struct watch {
    vp_item *whole;
    vp_item *early; // a copy from before the lent stream reached the plugin's work, or NULL
    int32_t port;   // -1 if it is no output
    uint32_t dtype; // 0 for a picture
} watch;

// It lasts through all of a call's legs. The call, not this, keeps the items alive.
typedef struct call_guard {
    struct call_guard *next;  // of the same operator
    struct call_guard *outer; // the call that this thread was in already
    op_guard *owner;
    vp_call *call;
    bool is_scope;
    bool has_stalled;
    VEC(const void *, 8) lent; // the call itself and its inputs, and then what a leg adds
    int32_t lent_at_start;
    VEC(uint64_t, 4) input_sums;
    VEC(watch, 4) watches;
    vp_error finding; // the first
} call_guard;

// ---- guard.c

// The innermost call that this thread is in, or NULL.
call_guard *guard_current(void);

// Reports that an operator broke a rule, and makes `during`, if not NULL, fail. The message ends
// with "[check]", which vp check reads. Returns VP_ERR_PLUGIN.
vp_status guard_report(op_guard *who, call_guard *during, const char *check, const char *format,
                       ...) VP_PRINTF(4);

// ---- guard_handles.c

void handles_add_op(op_guard *who);

// Reports what the operator has leaked, and lets go of it.
void handles_remove_op(op_guard *who);

// A call lends itself and its items until handles_recall cuts its list back to `keep`.
bool handles_lend(call_guard *g, const void *handle);
void handles_recall(call_guard *g, int32_t keep);
void handles_add_call(call_guard *g);
void handles_remove_call(call_guard *g);

// Each of these says whether the plugin may go ahead, and reports it if not. `function` is the
// table's. None reads through the handle before it is known to be good.
bool handles_check_item(const vp_item *item, const char *function);
bool handles_check_call(const vp_call *call, const char *function);
bool handles_check_in_call(const vp_call *call, const char *function);
bool handles_retain(const vp_item *item);
bool handles_release(const vp_item *item);

// Swaps a plugin's release callback for one that runs it on the operator's behalf.
bool handles_adopt_release(op_guard *who, vp_release_fn *release, void **user);

// ---- guard_memory.c

// As item_alloc, for the call to hold and write: filled with a pattern, and between two zones.
vp_status memory_alloc(vp_call *call, const vp_view *like, origin from, int32_t port,
                       vp_item **out);

vp_status memory_note_inputs(vp_call *call);

// These two report what they find, and fail only if they could not look.
vp_status memory_check_inputs(vp_call *call);
vp_status memory_check_watches(vp_call *call, bool outputs_are_due);

// ---- guard_table.c

const vp_api *checked_table(const vp_api *table);

#endif
