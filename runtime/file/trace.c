#include "trace.h"

#include "fail.h"
#include "process.h"
#include "vec.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <string.h>
#include <unistd.h>
#include <vp_abi/file.h>

atomic_bool trace_is_on;

// Under the process lock.
static vp_file *output;
static FILE *file; // on its descriptor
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

static vp_status start(vp_file *created, vp_error *err) {
    if (file)
        return fail(err, VP_ERR_USAGE, "a trace is being written already; stop it first");
    int descriptor = fcntl(vp_file_descriptor(created), F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        return fail(err, VP_ERR_IO, "cannot write the trace: %s", strerror(errno));
    if (!(file = fdopen(descriptor, "w"))) {
        close(descriptor);
        return no_memory(err);
    }
    fputs("[{\"ph\":\"M\",\"pid\":0,\"name\":\"process_name\",\"args\":{\"name\":\"host\"}}", file);
    output = created;
    origin = now_ns();
    named_count = 0;
    trace_is_on = true;
    return VP_OK;
}

vp_status trace_open(const char *path, vp_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    vp_file *created;
    VP_TRY(vp_file_create(path, &(vp_file_config){sizeof(vp_file_config), VP_FILE_SEEKS}, &created,
                          err));
    process_lock();
    vp_status status = start(created, err);
    process_unlock();
    if (status != VP_OK)
        vp_file_close(created);
    return status;
}

vp_status trace_close(vp_error *err) {
    process_lock();
    FILE *closing = file;
    vp_file *finished = output;
    file = NULL;
    trace_is_on = false;
    process_unlock();
    if (!closing)
        return fail(err, VP_ERR_USAGE, "no trace is being written");
    bool has_failed = fputs("]\n", closing) < 0 || ferror(closing);
    vp_status status =
        fclose(closing) != 0 || has_failed
            ? fail(err, VP_ERR_IO, "could not write all of the trace: %s", strerror(errno))
            : vp_file_commit(finished, err);
    vp_file_close(finished);
    return status;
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
