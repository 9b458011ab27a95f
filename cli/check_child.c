// Running a plugin in a child process, which may crash or hang without harm to the report.
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct message {
    enum { ANNOUNCEMENT, JUDGEMENT, GAVE_UP, FINISHED } kind;
    position at;
    verdict judged;
    char text[TEXT_BYTES];
} message;

_Static_assert(sizeof(message) <= PIPE_BUF, "the messages of several threads must not mix");

static int to_parent = -1;

static void send_message(const message *said) {
    if (write(to_parent, said, sizeof *said) != sizeof *said)
        _exit(CLI_FAILED);
}

void announce(position at, const char *doing) {
    message said = {.kind = ANNOUNCEMENT, .at = at};
    snprintf(said.text, sizeof said.text, "%s", doing);
    send_message(&said);
}

void judge(int device, check_id check, verdict judged, const char *format, ...) {
    message said = {.kind = JUDGEMENT, .at = {device, check}, .judged = judged};
    va_list args;
    va_start(args, format);
    vsnprintf(said.text, sizeof said.text, format, args);
    va_end(args);
    send_message(&said);
}

void give_up(void) {
    send_message(&(message){.kind = GAVE_UP});
    _exit(CLI_OK);
}

void *must_allocate(size_t bytes) {
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory)
        _exit(cli_fail(CLI_FAILED, "out of memory"));
    return memory;
}

void enter_scratch(const child_job *job) {
    if (chdir(job->scratch))
        _exit(cli_fail(CLI_FAILED, "cannot enter %s: %s", job->scratch, strerror(errno)));
}

static _Noreturn void be_the_child(const child_job *job, int pipe_end) {
    to_parent = pipe_end;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    // What the plugin prints stays out of the report.
    if (dup2(STDERR_FILENO, STDOUT_FILENO) < 0 || !freopen("/dev/null", "r", stdin))
        _exit(cli_fail(CLI_FAILED, "cannot set up a child process: %s", strerror(errno)));
    job->work(job);
    fflush(stdout);
    send_message(&(message){.kind = FINISHED});
    _exit(CLI_OK);
}

typedef enum ending { ENDED_WELL, ENDED_EARLY, DIED, HUNG } ending;

// Records verdicts until the child ends, and keeps its last announcement.
static ending listen_to_child(int from_child, int32_t timeout, subject *about, message *last) {
    for (;;) {
        message said;
        struct pollfd waiting = {.fd = from_child, .events = POLLIN};
        if (cli_interrupted() || poll(&waiting, 1, timeout * 1000) <= 0)
            return HUNG;
        if (read(from_child, &said, sizeof said) != sizeof said ||
            (unsigned)said.at.device >= DEVICE_COUNT || (unsigned)said.at.step >= CHECK_COUNT)
            return DIED;
        if (said.kind == ANNOUNCEMENT)
            *last = said;
        else if (said.kind == JUDGEMENT)
            record(about, said.at.device, said.at.step, said.judged, "%s", said.text);
        else
            return said.kind == FINISHED ? ENDED_WELL : ENDED_EARLY;
    }
}

bool run_child(const child_job *job, subject *about, position *last) {
    message doing = {.at = job->from, .text = "before its first run"};
    int ends[2];
    fflush(NULL);
    pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
    if (child < 0) {
        record(about, job->from.device, job->from.step, FAILED, "cannot start a process: %s",
               strerror(errno));
        return true;
    }
    if (child == 0) {
        close(ends[0]);
        be_the_child(job, ends[1]);
    }
    close(ends[1]);
    ending end = listen_to_child(ends[0], job->options->timeout, about, &doing);
    close(ends[0]);

    int status = 0;
    kill(child, SIGKILL); // one that has died keeps its own status
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    *last = doing.at;
    if (end == HUNG)
        record(about, last->device, last->step, FAILED, "hung for %d s (see --timeout) %s",
               job->options->timeout, doing.text);
    else if (end == DIED && WIFSIGNALED(status))
        record(about, last->device, last->step, FAILED, "crashed (%s) %s",
               strsignal(WTERMSIG(status)), doing.text);
    else if (end == DIED)
        record(about, last->device, last->step, FAILED, "ended the process with status %d %s",
               WEXITSTATUS(status), doing.text);
    return end == ENDED_WELL;
}
