#include "claims.h"

#include "fail.h"
#include "process.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

// Only those that have read or written a file are listed.
static claimant *claimants;
static int generation;

static void lock(void) {
    process_lock();
    if (generation != process_generation)
        claimants = NULL; // a forked child inherits the list, but not the operators
    generation = process_generation;
}

static void enlist(claimant *who) {
    if (who->link)
        return;
    who->next = claimants;
    who->link = &claimants;
    if (claimants)
        claimants->link = &who->next;
    claimants = who;
}

static int by_id(const void *a, const void *b) { return memcmp(a, b, sizeof(file_id)); }

static int by_path(const void *a, const void *b) { return strcmp(a, b); }

// Adds a copy of `key` to a tree, unless it is there.
static vp_status remember(void **tree, const void *key, size_t bytes,
                          int (*compare)(const void *, const void *), vp_error *err) {
    void *copy = malloc(bytes);
    void **node = copy ? tsearch(memcpy(copy, key, bytes), tree, compare) : NULL;
    if (!node || *node != copy)
        free(copy);
    return node ? VP_OK : no_memory(err);
}

static bool must_spare(const claimant *writer, const claimant *reader) {
    return !writer->team || writer->team == reader->team;
}

static vp_status is_an_input(const file_claim *c, vp_error *err) {
    return fail(err, VP_ERR_USAGE, "'%s' is both an input and an output; choose another name",
                c->name);
}

static vp_status add_input(claimant *who, const file_id *id, vp_error *err) {
    vp_status status = remember(&who->inputs, id, sizeof *id, by_id, err);
    enlist(who);
    for (const claimant *writer = claimants; writer; writer = writer->next) {
        for (file_claim *c = writer->claims; c; c = c->next) {
            if (c->is_pending && must_spare(writer, who) && !by_id(&c->replaces, id)) {
                c->is_refused = true;
                status = is_an_input(c, err);
            }
        }
    }
    return status;
}

vp_status claimant_reads(claimant *who, const char *path, vp_error *err) {
    file_id id;
    if (!path_identify(strcmp(path, "-") ? path : "/dev/stdin", &id))
        return VP_OK;
    lock();
    vp_status status = add_input(who, &id, err);
    process_unlock();
    return status;
}

// A writer may start a file of its own again, once it has finished it.
static bool keeps_off(const claimant *other, const claimant *who, const char *path) {
    for (const file_claim *c = other->claims; c; c = c->next)
        if (c->is_pending && !strcmp(c->path, path))
            return true;
    return other != who && tfind(path, &other->paths, by_path);
}

static vp_status check_path(claimant *who, const char *path, const char *name, vp_error *err) {
    enlist(who);
    for (const claimant *other = claimants; other; other = other->next) {
        if (!keeps_off(other, who, path))
            continue;
        bool is_elsewhere = other->team && other->team != who->team;
        return fail(err, VP_ERR_USAGE, "two writers have the path '%s'; give each its own%s", name,
                    is_elsewhere ? ", or close the earlier pipeline" : "");
    }
    return VP_OK;
}

static vp_status keep_path(claimant *who, const char *path, vp_error *err) {
    return remember(&who->paths, path, strlen(path) + 1, by_path, err);
}

vp_status claimant_reserve(claimant *who, const char *path, vp_error *err) {
    char resolved[PATH_MAX];
    if (path_resolve(resolved, path))
        return VP_OK; // nobody can write there
    lock();
    vp_status status = check_path(who, resolved, path, err);
    if (status == VP_OK)
        status = keep_path(who, resolved, err);
    process_unlock();
    return status;
}

void claimant_release_paths(claimant *who) {
    lock();
    void *paths = who->paths;
    who->paths = NULL;
    process_unlock();
    tdestroy(paths, free);
}

void claimant_leave(claimant *who) {
    lock();
    if (who->link) {
        *who->link = who->next;
        if (who->next)
            who->next->link = who->link;
    }
    process_unlock();
    tdestroy(who->inputs, free);
    tdestroy(who->paths, free);
    *who = (claimant){.team = who->team};
}

vp_status claim_take(file_claim *c, vp_error *err) {
    lock();
    vp_status status = c->is_shared ? VP_OK : check_path(c->owner, c->path, c->name, err);
    c->is_pending = status == VP_OK && !c->is_shared;
    c->next = c->owner->claims;
    c->owner->claims = c;
    process_unlock();
    return status == VP_OK ? claim_confirm(c, err) : status;
}

vp_status claim_confirm(file_claim *c, vp_error *err) {
    file_id id = {0};
    bool exists = path_identify(c->path, &id);
    lock();
    c->replaces = id;
    for (const claimant *reader = claimants; reader && exists; reader = reader->next)
        c->is_refused |= must_spare(c->owner, reader) && tfind(&id, &reader->inputs, by_id);
    bool is_refused = c->is_refused;
    process_unlock();
    return is_refused ? is_an_input(c, err) : VP_OK;
}

vp_status claim_settle(file_claim *c, vp_error *err) {
    lock();
    vp_status status = c->is_pending ? keep_path(c->owner, c->path, err) : VP_OK;
    c->is_pending = false;
    process_unlock();
    return status;
}

void claim_drop(file_claim *c) {
    lock();
    file_claim **link = &c->owner->claims;
    while (*link && *link != c)
        link = &(*link)->next;
    if (*link)
        *link = c->next;
    process_unlock();
}
