// The life of the process: fork, exit, threads and time.
#ifndef VP_BASE_PROCESS_H
#define VP_BASE_PROCESS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <vp_abi/base.h>

// Grows in the child of each fork. An object from another generation is never touched, since its
// locks may be held by threads that no longer exist.
extern int process_generation;

// Set once exit() has reached our hook. From then on no plugin is called and nothing is destroyed.
extern atomic_bool process_exiting;

// Guards the few process-wide lists. It is safe across fork.
void process_lock(void);
void process_unlock(void);

static inline bool process_owns(int generation) {
    return generation == process_generation && !process_exiting;
}

vp_status process_refuse(int generation, vp_error *err);

// The first step of a host's call on an object made in `generation`.
static inline vp_status process_check(int generation, vp_error *err) {
    return process_owns(generation) ? VP_OK : process_refuse(generation, err);
}

// The last step of a host's call that runs plugins, which fail once the process is exiting.
static inline vp_status process_conclude(vp_status status, vp_error *err) {
    return status < VP_OK && process_exiting ? process_refuse(process_generation, err) : status;
}

// Registers the exit hook again. Handlers run in reverse order, so it then comes before the
// destructors of whatever has been loaded or constructed until now.
void process_hook_exit(void);

// Brackets code that exit() should wait for: a plugin's, and the driver's on its behalf.
// Entering fails once the process is exiting.
bool process_enter_plugin(void);
void process_leave_plugin(void);

// Whether this thread is clear of plugins, and so holds none of their locks.
bool outside_plugins(void);

// Whether this is one of the host's threads, and not inside a plugin.
bool on_host_thread(void);

// Starts a thread that takes no signals and is not the host's.
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
void thread_mark_as_ours(void);
bool is_our_thread(void);

int thread_id(void);
bool thread_is_alive(int id);
int32_t usable_cores(void);
int64_t physical_memory(void);

#define MILLISECOND INT64_C(1000000)
int64_t now_ns(void);
void sleep_ns(int64_t duration);
void cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline_ns);

#endif
