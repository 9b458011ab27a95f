// Who in this process reads and writes which files, so that no input is replaced and no two
// writers share a path. Any thread may call these.
#ifndef VP_FILE_CLAIMS_H
#define VP_FILE_CLAIMS_H

#include "path.h"

#include <vp_abi/base.h>

// An operator, a file of the host's or a progress file. Set `team`, and leave the rest zero.
typedef struct claimant {
    // An input is safe from the writers of its own team, and from those whose team is NULL.
    const void *team;
    void *inputs;              // a tsearch tree of file_ids
    void *paths;               // and one of the paths that it has finished
    struct file_claim *claims; // its open files
    struct claimant *next;
    struct claimant **link; // what points to it, once it is listed
} claimant;

// An open file.
typedef struct file_claim {
    claimant *owner;
    char path[PATH_MAX]; // resolved
    const char *name;    // for messages
    bool is_shared;      // a device such as /dev/null, which serves any number of writers

    // Under the process lock.
    bool is_pending; // it has yet to replace what is at the path
    bool is_refused; // that has turned out to be an input
    file_id replaces;
    struct file_claim *next;
} file_claim;

// If that file is about to be replaced, this fails, and so will claim_confirm.
vp_status claimant_reads(claimant *who, const char *path, vp_error *err);

// Keeps all other writers off a path that `who` changes in place.
vp_status claimant_reserve(claimant *who, const char *path, vp_error *err);

// Lets others have the paths of the files that it has finished.
void claimant_release_paths(claimant *who);

// It must have no open file.
void claimant_leave(claimant *who);

// Drop the claim whatever the result.
vp_status claim_take(file_claim *c, vp_error *err);

// The last check before a file is replaced; claim_settle follows once it has been.
vp_status claim_confirm(file_claim *c, vp_error *err);
vp_status claim_settle(file_claim *c, vp_error *err);

void claim_drop(file_claim *c);

#endif
