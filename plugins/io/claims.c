#include "claims.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static claim *claims;

static void lock(void) { pthread_mutex_lock(&mutex); }

static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void survive_fork(void) {
    pthread_atfork(lock, unlock, unlock);
}

int claim_take(claim *held, const char *path) {
    pid_t process = getpid();
    int error = 0;
    lock();
    for (const claim *other = claims; other; other = other->next)
        if (other->process == process && !strcmp(other->path, path))
            error = EALREADY;
    if (!error) {
        *held = (claim){.path = strdup(path), .process = process, .next = claims};
        if (held->path)
            claims = held;
        else
            error = ENOMEM;
    }
    unlock();
    return error;
}

void claim_drop(claim *held) {
    if (!held->path)
        return;
    lock();
    claim **link = &claims;
    while (*link != held)
        link = &(*link)->next;
    *link = held->next;
    unlock();
    free(held->path);
    *held = (claim){0};
}
