#include "guard.h"

#include <string.h>

bool guard_is_on;

static void read_environment(void) {
    const char *setting = getenv("VP_DEBUG");
    guard_is_on = setting && *setting && strcmp(setting, "0") != 0;
}

const vp_api *guard_table(const vp_api *real) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return real;
}

vp_status guard_op_created(vp_op *op, vp_error *err) {
    (void)op;
    (void)err;
    return VP_OK;
}

void guard_op_destroyed(vp_op *op) { (void)op; }

vp_status guard_begin(vp_call *call) {
    (void)call;
    return VP_OK;
}

// A fault on the device surfaces late, unless each call waits for its own work.
vp_status guard_end(vp_call *call, vp_status status) {
    if (call->site.dev && status >= VP_OK)
        VP_TRY(stream_sync(call->site.dev, call->site.lane.stream, &call->error));
    return status;
}
