#include "guard_private.h"

#include "fail.h"

#include <string.h>

enum { USUAL_STALL_MS = 10 };

bool guard_is_on;

static _Thread_local call_guard *current;

call_guard *guard_current(void) { return current; }

static void read_environment(void) {
    const char *setting = secure_getenv("VP_DEBUG");
    guard_is_on = setting && *setting && strcmp(setting, "0") != 0;
}

const vp_api *guard_table(const vp_api *real) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return guard_is_on ? checked_table(real) : real;
}

vp_status guard_report(op_guard *who, call_guard *during, const char *check, const char *format,
                       ...) {
    vp_error line;
    va_list args;
    va_start(args, format);
    fail_set_v(&line, VP_ERR_PLUGIN, format, args);
    va_end(args);
    fail_set(&line, VP_ERR_PLUGIN, "%s [%s]", line.message, check);

    process_lock();
    const vp_op *op = who->op;
    // The host learns of a call's error anyway, unless that is a scope's or comes from `destroy`.
    const bool is_heard = during && !during->is_scope && during->call->kind != CALL_DESTROY;
    if (during && during->finding.code == VP_OK)
        during->finding = line;
    vp_runtime *runtime = op ? op->runtime : NULL;
    if (op)
        fail_prefix(&line, "%s", op->type->name);
    process_unlock();
    if (runtime)
        runtime_log(runtime, is_heard ? VP_LOG_DEBUG : VP_LOG_WARNING, line.message);
    return VP_ERR_PLUGIN;
}

static int64_t setting(const char *name, int64_t usual) {
    const char *value = secure_getenv(name);
    return value && *value ? strtoll(value, NULL, 10) : usual;
}

static bool is_in_host(const vp_op *op) {
    const vp_plugin *each;
    const char *file;
    for (int32_t i = 0; (each = vp_plugin_at(op->runtime, i, &file)); i++)
        for (const vp_operator *const *schema = each->operators; *schema; schema++)
            if (*schema == &op->type->schema)
                return !*file;
    return false;
}

vp_status guard_op_created(vp_op *op, vp_error *err) {
    if (!guard_is_on)
        return VP_OK;
    op_guard *who = calloc(1, sizeof *who);
    if (!who)
        return no_memory(err);
    who->op = op;
    who->is_in_host = is_in_host(op);
    who->other_fill = setting("VP_DEBUG_FILL", 0) != 0;
    who->fail_alloc = setting("VP_DEBUG_FAIL_ALLOC", 0);
    who->stall_ms = setting("VP_DEBUG_STALL_MS", USUAL_STALL_MS);
    op->guard = who;
    handles_add_op(who);
    return VP_OK;
}

void guard_op_destroyed(vp_op *op) {
    if (op->guard)
        handles_remove_op(op->guard);
}

static vp_status start_guarding(vp_call *call) {
    call_guard *g = calloc(1, sizeof *g);
    if (!g)
        return no_memory(&call->error);
    g->owner = call->op->guard;
    g->call = call;
    g->is_scope = call->kind == CALL_SCOPE;
    vec_init(&g->lent);
    vec_init(&g->input_sums);
    vec_init(&g->watches);
    call->guard = g;
    handles_add_call(g);

    bool is_lent = handles_lend(g, call);
    for (int32_t i = 0; i < call->inputs.count && is_lent; i++)
        is_lent = handles_lend(g, call->inputs.at[i]);
    g->lent_at_start = g->lent.count;
    vp_status status = is_lent ? memory_note_inputs(call) : no_memory(&call->error);
    if (status != VP_OK) {
        handles_remove_call(g);
        call->guard = NULL;
    }
    return status;
}

vp_status guard_begin(vp_call *call) {
    if (!call->guard)
        VP_TRY(start_guarding(call));
    call_guard *g = call->guard;
    g->outer = current;
    current = g;
    return VP_OK;
}

// A thread need not finish its calls in the reverse order of opening them.
static void leave(const call_guard *g) {
    call_guard **link = &current;
    while (*link && *link != g)
        link = &(*link)->outer;
    if (*link)
        *link = g->outer;
}

static vp_status inspect(vp_call *call, vp_status status) {
    // A fault on the device surfaces late, unless each call waits for its own work.
    if (call->site.dev)
        VP_TRY(stream_sync(call->site.dev, call->site.lane.stream, &call->error));
    if (status == VP_PENDING)
        return VP_OK;
    VP_TRY(memory_check_watches(call, !call->is_doomed && call->reports.count == 0));
    return status == VP_MORE ? VP_OK : memory_check_inputs(call);
}

vp_status guard_end(vp_call *call, vp_status status) {
    call_guard *g = call->guard;
    leave(g);
    vp_status checked = status >= VP_OK ? inspect(call, status) : status;

    process_lock();
    if (g->finding.code != VP_OK)
        checked = fail_copy(&call->error, &g->finding);
    process_unlock();

    if (status == VP_MORE && checked == VP_OK) {
        g->watches.count = 0;
        handles_recall(g, g->lent_at_start);
    } else if (status != VP_PENDING) {
        handles_remove_call(g);
        call->guard = NULL;
    }
    return checked == VP_OK ? status : checked;
}
