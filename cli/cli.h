// What the commands of the vp program share.
#ifndef VP_CLI_H
#define VP_CLI_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <vp_abi/host.h>

// ---- Commands. argv[0] is the command's name, and the result is the exit status.

int run_main(int argc, char **argv);
int list_main(int argc, char **argv);
int inspect_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int score_main(int argc, char **argv);
int check_main(int argc, char **argv);
int new_main(int argc, char **argv);

// ---- Messages (messages.c). All go to standard error as one line, from any thread.

enum { CLI_OK = 0, CLI_FAILED = 1, CLI_USAGE = 2 };

// Prints "vp: " and the message, with control characters made visible.
void cli_say(const char *format, ...) VP_PRINTF(1);

// The same, and returns `status`.
int cli_fail(int status, const char *format, ...) VP_PRINTF(2);

static inline int cli_status_of(const vp_error *err) {
    return err->code == VP_ERR_USAGE ? CLI_USAGE : CLI_FAILED;
}

// Prints a library error, and returns the exit status that it calls for.
int cli_report(const vp_error *err);

// The runtime's log callback. Warnings are printed at once, and notes kept for cli_summary.
void cli_log(void *user, int32_t level, const char *message);

// Prints the notes, and then "DONE in 1.2 s on DEVICE", with the reason if "auto" chose the CPU.
void cli_summary(vp_pipeline *pipeline, const char *done);

// Shows `count` `units` ("frames") with their rate and the time left, if standard error is a
// terminal. Call it as often as you like; any message erases it, as does cli_progress_end.
void cli_progress(vp_pipeline *pipeline, int64_t count, const char *units);
void cli_progress_end(void);

// ---- Options (options.c)

#define CLI_MAX_REPEATS 64

typedef struct cli_list {
    int count;
    const char *at[CLI_MAX_REPEATS];
} cli_list;

// Set one of the five targets. A list of options ends with {0}.
typedef struct cli_option {
    const char *name;  // "--threads"
    const char *value; // "N" in the help; NULL for a flag
    const char *help;
    bool *flag;
    int32_t *integer;
    double *number;
    const char **text;
    cli_list *list;  // an option that may be repeated
    double min, max; // the range of an integer or a number
} cli_option;

typedef struct cli_syntax {
    const char *usage; // "vp score [OPTION]... REF DIST..."
    const char *about;
    const char *examples; // lines, each indented by two spaces and ended by \n
    const cli_option *options;
    bool chain; // the words are for vp_graph_parse: keep `--`, and unknown words with one dash
} cli_syntax;

// Takes the options from anywhere before a `--`, moves the other words to argv[0], argv[1]... and
// returns their number. Exits after --help, and after a wrong option.
int cli_parse(const cli_syntax *syntax, int argc, char **argv);

// ---- The runtime (session.c)

typedef struct cli_settings {
    const char *device;
    int32_t threads;
    int32_t batch_size;
    cli_list plugins;
} cli_settings;

// Entries for a list of options, given a cli_settings pointer.
// clang-format off
#define CLI_PLUGIN_OPTION(settings) \
    {"--plugin", "FILE", "load a plugin; may be repeated", .list = &(settings)->plugins}
#define CLI_TEXT_OF(number) #number
#define CLI_PIPELINE_OPTIONS(settings, default_batch) \
    {"--device", "DEVICE", "auto (the default), cpu, cuda or cuda:N", .text = &(settings)->device}, \
    {"--threads", "N", "worker threads (default: one for each core)", \
     .integer = &(settings)->threads, .min = 1, .max = VP_MAX_THREADS}, \
    {"--batch-size", "N", "items in a batch (default: " CLI_TEXT_OF(default_batch) ")", \
     .integer = &(settings)->batch_size, .min = 1, .max = VP_MAX_BATCH}
// clang-format on

// Creates a runtime that logs through cli_log, and loads the plugins. Destroy it even on failure.
vp_status cli_runtime(const cli_settings *settings, vp_runtime **out, vp_error *err);

// From this call on, Ctrl-C, SIGTERM and SIGHUP only set a flag, so that the command can clean up
// and return; main then says so and ends by that signal. Another one ends the program at once.
void cli_catch_signals(void);

// The signal that has been caught, or 0.
int cli_interrupted(void);

// The same, as the library's callback.
int32_t cli_was_interrupted(void *unused);

// Calls cli_catch_signals, and gives a configuration whose waits end on a signal.
vp_pipeline_config cli_pipeline_config(const cli_settings *settings);

// ---- Files that get their name only when complete (file.c)

typedef struct cli_file {
    FILE *stream; // write here; errors are reported by cli_file_commit
    const char *name;
    vp_file *out;
} cli_file;

// The runtime spares what operators read. This is for what the command reads itself, and for words
// that no operator has seen yet: it prints an error if one, or its part after =, names the file at
// `path`. Returns an exit status.
int cli_spare_inputs(const char *path, const char *const *words, int count);

// "-" is standard output. Refuses to replace any of `inputs`. `*file` must not move.
// Like cli_file_commit, it prints any error and returns an exit status.
int cli_file_open(cli_file *file, const char *path, const char *const *inputs, int input_count);

// Names and closes the file.
int cli_file_commit(cli_file *file);

// Discards the file if it is still open. Accepts one that is all zeros.
void cli_file_close(cli_file *file);

#endif
