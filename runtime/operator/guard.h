// The checks that VP_DEBUG=1 puts around every call into a plugin.
#ifndef VP_OPERATOR_GUARD_H
#define VP_OPERATOR_GUARD_H

#include "call.h"

// Read from the environment when the first plugin is loaded.
extern bool guard_is_on;

// The table to give plugins: `real`, or one that checks its arguments.
const vp_api *guard_table(const vp_api *real);

// Before `create`; and after `destroy`, or after any failure to create.
vp_status guard_op_created(vp_op *op, vp_error *err);
void guard_op_destroyed(vp_op *op);

// Around each leg whose site opened, scopes included, if guard_is_on. The inputs are in place and
// the real table works. Errors go in call->error. The result of guard_end replaces the plugin's;
// after VP_PENDING an error is kept until the call ends.
vp_status guard_begin(vp_call *call);
vp_status guard_end(vp_call *call, vp_status status);

#endif
