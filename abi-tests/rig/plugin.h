// The plugin `rig`: one operator of each kind that the runtime schedules. Items are dense tensors
// of uint32, and mix(a, b) is the kernel of kernel.h with the operator's salt.
//
//   rig.source  `count` items of `length` numbers, mix(-, -) with the salt raised by the property
//               `index`; a segment ends after every `segment` items
//   rig.decode  as rig.source ! rig.mix, the way a decoder works: each segment's frames are made on
//               another stream, and released as soon as the last has been queued for reading
//   rig.view    `length` numbers of its input, at `first`, `first + step`..., without a copy
//   rig.mix     mix(in, -); any number of calls at once
//   rig.host    the same, on the CPU only
//   rig.async   the same as rig.mix, finished by a thread of its own
//   rig.later   the same as rig.async, one call at a time
//   rig.update  the same as rig.mix, in place
//   rig.join    mix(a, b)
//   rig.window  mix(previous, next), with the item itself for a neighbour that is missing
//   rig.sum     keeps total = mix(in, total), from mix(in, -). Emits mix(total, -) for each row,
//               and the total itself at the end of each segment, where it starts again.
//
// rig.source and rig.sum have a commit. Every operator takes `salt`, `delay`
// (microseconds), `mark` and `hook`.
#ifndef VP_RIG_PLUGIN_H
#define VP_RIG_PLUGIN_H

#include <vp_abi/api.h>

typedef enum rig_stage { RIG_CREATE, RIG_RUN, RIG_FLUSH, RIG_COMMIT, RIG_DESTROY } rig_stage;

typedef struct rig_event {
    const vp_api *api;
    vp_call *call;
    const vp_args *args;
    int32_t stage; // a rig_stage
    int32_t row;   // in RIG_RUN, which comes once for each row; VP_NO_ROW in a source
    int64_t index; // that row's property `index`, or -1
} rig_event;

// The attribute `hook` is the address of one of these, which lets a test watch, hold up or fail a
// callback. With VP_MORE the row is passed over; any other status but VP_OK ends the callback.
typedef struct rig_hook {
    vp_status (*notify)(void *user, const rig_event *event);
    void *user;
} rig_hook;

#endif
