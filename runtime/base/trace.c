#include "trace.h"

#include "fail.h"
#include "process.h"
#include "vec.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <string.h>

atomic_bool trace_is_on;

// Under the process lock.
static FILE *file;
static int64_t origin;
static track named[1024];
static int32_t named_count;

track this_thread_track(void) { return (track){VP_CPU, (uint64_t)thread_id()}; }

// A child must not write its copy of the buffer into the parent's trace.
static void forget_in_child(void) {
    if (file) {
        __fpurge(file);
        fclose(file);
    }
    file = NULL;
    trace_is_on = false;
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_in_child); }

vp_status trace_open(const char *path, vp_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    vp_status status = VP_OK;
    process_lock();
    if (file) {
        status = fail(err, VP_ERR_USAGE, "a trace is being written already; stop it first");
    } else if (!(file = fopen(path, "we"))) {
        status = fail(err, VP_ERR_IO, "cannot write the trace '%s': %s", path, strerror(errno));
    } else {
        // Perfetto accepts a list that is never closed, so a crash leaves a usable trace.
        fputs("[{\"ph\":\"M\",\"pid\":0,\"name\":\"process_name\",\"args\":{\"name\":\"host\"}}",
              file);
        origin = now_ns();
        named_count = 0;
        trace_is_on = true;
    }
    process_unlock();
    return status;
}

vp_status trace_close(vp_error *err) {
    process_lock();
    FILE *closing = file;
    file = NULL;
    trace_is_on = false;
    process_unlock();
    if (!closing)
        return fail(err, VP_ERR_USAGE, "no trace is being written");
    bool has_failed = fputs("]\n", closing) < 0 || ferror(closing);
    if (fclose(closing) != 0 || has_failed)
        return fail(err, VP_ERR_IO, "could not write all of the trace: %s", strerror(errno));
    return VP_OK;
}

static void name_once(track on) {
    for (int32_t i = 0; i < named_count; i++)
        if (named[i].device == on.device && named[i].id == on.id)
            return;
    if (named_count == LENGTH(named))
        return;
    named[named_count++] = on;
    if (on.device != VP_CPU)
        fprintf(file,
                ",\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"cuda:%"
                "d\"}}",
                on.device, on.device - 1);
    fprintf(file,
            ",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%" PRIu64
            ",\"name\":\"thread_name\",\"args\":{\"name\":\"%s\"}}",
            on.device, on.id,
            on.device != VP_CPU ? "stream"
            : is_our_thread()   ? "vp worker"
                                : "thread");
}

void trace_span(track on, const char *category, const char *name, int64_t start, int64_t end,
                const char *details) {
    process_lock();
    if (file && end >= origin) {
        name_once(on);
        // In microseconds, written without %f, which would follow the host's locale.
        int64_t at = MAX(start - origin, 0);
        int64_t length = MAX(end - origin - at, 0);
        fprintf(file,
                ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%" PRIu64 ",\"cat\":\"%s\",\"name\":\"%s\","
                "\"ts\":%" PRId64 ".%03d,\"dur\":%" PRId64 ".%03d,\"args\":{%s}}",
                on.device, on.id, category, name, at / 1000, (int)(at % 1000), length / 1000,
                (int)(length % 1000), details);
    }
    process_unlock();
}
