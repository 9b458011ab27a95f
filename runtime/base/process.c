#include "process.h"

#include "fail.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define EXIT_PATIENCE (2000 * MILLISECOND)

int process_generation = 1;
atomic_bool process_exiting;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int threads_in_plugins;
static atomic_int exiting_thread;
static _Thread_local int plugin_depth;
static _Thread_local bool is_ours;

void process_lock(void) { pthread_mutex_lock(&lock); }
void process_unlock(void) { pthread_mutex_unlock(&lock); }

static void after_fork_in_child(void) {
    process_generation++;
    threads_in_plugins = plugin_depth > 0;
    process_unlock();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(process_lock, process_unlock, after_fork_in_child);
}

vp_status process_refuse(int generation, vp_error *err) {
    if (generation != process_generation)
        return fail(err, VP_ERR_USAGE,
                    "this object was made before fork() and cannot be used in the child; "
                    "make a new one there");
    // An error would send this thread down its failure path while another is inside exit().
    if (thread_id() != exiting_thread)
        sleep_ns(2 * EXIT_PATIENCE);
    return fail(err, VP_ERR_CANCELLED, "the process is exiting");
}

// exit() goes on to destroy plugins' statics, so first let the threads that are in them leave.
static void park_at_exit(void) {
    if (process_exiting)
        return;
    exiting_thread = thread_id();
    process_exiting = true;
    int64_t deadline = now_ns() + EXIT_PATIENCE;
    while (threads_in_plugins > (plugin_depth > 0) && now_ns() < deadline)
        sleep_ns(MILLISECOND);
}

// glibc's, by which C++ registers the destructor of a thread_local.
extern void *__dso_handle; // NOLINT(*-reserved-identifier,cert-dcl*)
// NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*)
int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *library);

static void park_at_exit_of_main(void *unused) {
    (void)unused;
    park_at_exit();
}

void process_hook_exit(void) {
    (void)atexit(park_at_exit);
    // exit() starts with its thread's own destructors, which thus precede even the statics made
    // last. On the main thread nothing else runs them.
    static _Thread_local bool has_own_hook;
    if (!has_own_hook && gettid() == getpid())
        has_own_hook = __cxa_thread_atexit_impl(park_at_exit_of_main, NULL, &__dso_handle) == 0;
}

bool process_enter_plugin(void) {
    if (plugin_depth++ == 0)
        threads_in_plugins++;
    if (!process_exiting)
        return true;
    process_leave_plugin();
    return false;
}

void process_leave_plugin(void) {
    if (--plugin_depth == 0)
        threads_in_plugins--;
}

bool outside_plugins(void) { return plugin_depth == 0; }

bool on_host_thread(void) { return !is_ours && plugin_depth == 0; }

void thread_mark_as_ours(void) { is_ours = true; }
bool is_our_thread(void) { return is_ours; }

bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    // Faults must still reach the handlers of debuggers and sanitizers.
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGPROF};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int result = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result == 0;
}

int thread_id(void) {
    static _Thread_local int id;
    static _Thread_local int generation;
    if (generation != process_generation) {
        id = gettid();
        generation = process_generation;
    }
    return id;
}

bool thread_is_alive(int id) { return tgkill(getpid(), id, 0) == 0; }

int32_t usable_cores(void) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0)
        return CPU_SETSIZE; // the machine has more than the set can hold
    return CPU_COUNT(&cores);
}

int64_t physical_memory(void) { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

static struct timespec timespec_of(int64_t ns) {
    return (struct timespec){ns / (1000 * MILLISECOND), ns % (1000 * MILLISECOND)};
}

void sleep_ns(int64_t duration) {
    struct timespec span = timespec_of(duration);
    nanosleep(&span, NULL);
}

void cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline_ns) {
    struct timespec deadline = timespec_of(deadline_ns);
    pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &deadline);
}
