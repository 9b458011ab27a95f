// Which operator holds which handle. A handle that is let go stays in the tree with no holds, so
// that a later use of it, on any thread, can be laid at the right door.
#include "guard_private.h"

#include <inttypes.h>
#include <search.h>

typedef struct handle {
    const void *address;
    int32_t lent; // by calls
    int32_t retained;
} handle;

static op_guard *operators;

// The operator whose release callback this thread is running.
static _Thread_local op_guard *releasing;

static int compare(const void *a, const void *b) {
    const uintptr_t x = (uintptr_t)((const handle *)a)->address;
    const uintptr_t y = (uintptr_t)((const handle *)b)->address;
    return (x > y) - (x < y);
}

static handle *find(const op_guard *who, const void *address) {
    handle **node = tfind(&(handle){.address = address}, &who->handles, compare);
    return node ? *node : NULL;
}

static handle *find_or_add(op_guard *who, const void *address) {
    handle *known = find(who, address);
    if (known || !(known = calloc(1, sizeof *known)))
        return known;
    known->address = address;
    if (tsearch(known, &who->handles, compare))
        return known;
    free(known);
    return NULL;
}

// ---- Lifetimes. The static functions need the lock.

static void drop_user(op_guard *who) {
    if (--who->users > 0)
        return;
    op_guard **link = &operators;
    while (*link != who)
        link = &(*link)->next;
    *link = who->next;
    tdestroy(who->handles, free);
    free(who);
}

static void recall(call_guard *g, int32_t keep) {
    while (g->lent.count > keep)
        find(g->owner, g->lent.at[--g->lent.count])->lent--;
}

static void free_call(call_guard **link) {
    call_guard *g = *link;
    *link = g->next;
    recall(g, 0);
    vec_free(&g->lent);
    vec_free(&g->input_sums);
    vec_free(&g->watches);
    free(g);
}

void handles_add_op(op_guard *who) {
    process_lock();
    who->users = 1;
    who->next = operators;
    operators = who;
    process_unlock();
}

void handles_remove_op(op_guard *who) {
    int32_t scopes = 0;
    process_lock();
    // Calls that were left pending are the runtime's to reclaim. A scope is still some thread's.
    for (call_guard **link = &who->calls; *link;) {
        if ((*link)->is_scope) {
            scopes++;
            link = &(*link)->next;
        } else {
            free_call(link);
        }
    }
    // A release callback that is yet to run may still release items.
    const int64_t items = who->users == 1 + scopes ? who->retained : 0;
    process_unlock();

    if (scopes)
        guard_report(who, NULL, "handles", "ended with %d scope%s still open: call vp->finish",
                     scopes, scopes == 1 ? "" : "s");
    if (items)
        guard_report(who, NULL, "handles",
                     "ended with %" PRId64 " item%s still retained: call vp->release on every path",
                     items, items == 1 ? "" : "s");
    process_lock();
    who->op = NULL;
    drop_user(who);
    process_unlock();
}

void handles_add_call(call_guard *g) {
    process_lock();
    g->next = g->owner->calls;
    g->owner->calls = g;
    g->owner->users += g->is_scope;
    process_unlock();
}

void handles_remove_call(call_guard *g) {
    op_guard *who = g->owner;
    const bool is_scope = g->is_scope;
    process_lock();
    call_guard **link = &who->calls;
    while (*link != g)
        link = &(*link)->next;
    free_call(link);
    if (is_scope)
        drop_user(who);
    process_unlock();
}

bool handles_lend(call_guard *g, const void *address) {
    process_lock();
    handle *known = find_or_add(g->owner, address);
    const bool is_noted = known && vec_push(&g->lent, address);
    if (is_noted)
        known->lent++;
    process_unlock();
    return is_noted;
}

void handles_recall(call_guard *g, int32_t keep) {
    process_lock();
    recall(g, keep);
    process_unlock();
}

// ---- Checks

static op_guard *acting(void) {
    if (releasing)
        return releasing;
    return guard_current() ? guard_current()->owner : NULL;
}

// How strong a claim an operator has on a handle.
typedef enum claim { NEVER_SEEN, LET_GO, LENT, RETAINED } claim;

static claim claim_of(const op_guard *who, const void *address) {
    const handle *known = find(who, address);
    if (!known)
        return NEVER_SEEN;
    return known->retained ? RETAINED : known->lent ? LENT : LET_GO;
}

// The acting operator if its claim is `enough`, and else the one with the strongest, or NULL.
// Operators of one plugin may share items, and a plugin's thread outside a scope acts for nobody.
static op_guard *holder_of(const void *address, claim enough, claim *found) {
    op_guard *best = acting();
    *found = best ? claim_of(best, address) : NEVER_SEEN;
    for (op_guard *who = operators; who && *found < enough; who = who->next) {
        if (claim_of(who, address) > *found) {
            *found = claim_of(who, address);
            best = who;
        }
    }
    return best;
}

// Called with the lock, which it gives up. Returns whether to go ahead all the same: a plugin that
// is part of the host may have items from the host's functions, which are not followed.
static bool blame(op_guard *holder, bool is_item, const char *function, const char *what) {
    op_guard *who = acting() ? acting() : holder;
    const bool is_excused = !who || !who->op || (is_item && who->is_in_host);
    if (!is_excused)
        who->users++;
    process_unlock();
    if (is_excused)
        return true;
    guard_report(who, releasing ? NULL : guard_current(), "handles", "gave vp->%s %s", function,
                 what);
    process_lock();
    drop_user(who);
    process_unlock();
    return false;
}

static bool check_held(const void *address, bool is_item, const char *function, const char *what) {
    claim found;
    process_lock();
    op_guard *holder = holder_of(address, LENT, &found);
    if (found < LENT)
        return blame(holder, is_item, function, what);
    process_unlock();
    return true;
}

bool handles_check_item(const vp_item *item, const char *function) {
    return check_held(item, true, function,
                      "an item that it does not hold; retain one to keep it past its call");
}

bool handles_check_call(const vp_call *call, const char *function) {
    return check_held(call, false, function, "a call that has ended");
}

bool handles_check_in_call(const vp_call *call, const char *function) {
    for (const call_guard *g = guard_current(); g; g = g->outer)
        if (g->call == call)
            return true;
    if (!handles_check_call(call, function))
        return false;
    // A leg that failed to begin is not guarded, and must still be finished.
    pthread_mutex_lock(&call->op->lock);
    const bool has_failed = !call->is_guarded && !call->is_parked;
    pthread_mutex_unlock(&call->op->lock);
    if (!has_failed)
        guard_report(call->op->guard, call->guard, "handles",
                     "called vp->%s on a thread that is not in the call; return VP_PENDING and use "
                     "vp->resume_call, or open a scope",
                     function);
    return has_failed;
}

bool handles_retain(const vp_item *item) {
    if (!handles_check_item(item, "retain"))
        return false;
    claim found;
    process_lock();
    op_guard *who = acting() ? acting() : holder_of(item, LENT, &found);
    handle *known = who ? find_or_add(who, item) : NULL;
    if (known) {
        known->retained++;
        who->retained++;
    }
    process_unlock();
    return true;
}

bool handles_release(const vp_item *item) {
    claim found;
    process_lock();
    op_guard *holder = holder_of(item, RETAINED, &found);
    if (found < RETAINED)
        return blame(holder, true, "release",
                     "an item that it had not retained, or released twice");
    find(holder, item)->retained--;
    holder->retained--;
    process_unlock();
    return true;
}

// ---- Release callbacks

typedef struct adopted {
    op_guard *who;
    vp_release_fn release;
    void *user;
} adopted;

static void run_release(void *argument) {
    adopted *callback = argument;
    op_guard *outer = releasing;
    releasing = callback->who;
    callback->release(callback->user);
    releasing = outer;
    process_lock();
    drop_user(callback->who);
    process_unlock();
    free(callback);
}

bool handles_adopt_release(op_guard *who, vp_release_fn *release, void **user) {
    adopted *callback = malloc(sizeof *callback);
    if (!callback)
        return false;
    *callback = (adopted){who, *release, *user};
    process_lock();
    who->users++;
    process_unlock();
    *release = run_release;
    *user = callback;
    return true;
}
