// Keeps two writers in one process off one path, where the later would silently replace the other.
#ifndef VP_IO_CLAIMS_H
#define VP_IO_CLAIMS_H

#include <sys/types.h>

// All zeros when not held.
typedef struct claim {
    char *path;
    pid_t process; // a forked child inherits the list, but not the writers
    struct claim *next;
} claim;

// Returns 0, ENOMEM, or EALREADY if the path is held already.
int claim_take(claim *held, const char *path);

void claim_drop(claim *held);

#endif
