// The files that `path` and `list` name, with folders expanded.
#ifndef VIDEO_PATHS_H
#define VIDEO_PATHS_H

#include "video.h"

typedef struct paths {
    char **names;
    int64_t count;
    int64_t room;
} paths;

// Either may be NULL. Free the result whatever the status.
vp_status paths_gather(paths *out, const vp_value *path, const vp_value *list, vp_error *err);

// Keeps every `shards`th file, from the file `shard` on.
void paths_keep_shard(paths *p, int64_t shard, int64_t shards);

void paths_free(paths *p);

#endif
