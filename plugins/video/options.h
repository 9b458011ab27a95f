// The operators' attributes, which they share.
#ifndef VIDEO_OPTIONS_H
#define VIDEO_OPTIONS_H

#include "input/paths.h"
#include "plan/sampler.h"

extern const vp_attr *const READ_ATTRS[];
extern const vp_attr *const DECODE_ATTRS[];
extern const vp_attr *const PROBE_ATTRS[];

typedef struct options {
    paths paths;      // this shard's, for a source
    int64_t finished; // how many of them an earlier run got through
    int stream;       // -1: the best
    bool skip;
    int64_t shard;
    int64_t shards;
    sampling rule;
    void *list; // the rule's indices or times
} options;

// The second also finds a source's files. Free the result whatever the status.
vp_status options_read(vp_call *call, const vp_args *args, options *out);
vp_status options_read_source(vp_call *call, const vp_args *args, options *out);

void options_free(options *o);

// Reports a file's error: returns VP_OK if the run goes on without the rest of that file.
vp_status options_blame(vp_call *call, const options *o, const video_file *file,
                        const vp_error *err);

#endif
