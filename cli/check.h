// vp check. The parent process never loads the plugin: children do, and send it their verdicts.
//
// A *case* is a JSON object, from the fixture file or drawn from the schema, that gives attributes
// and inputs. A *trial* runs one case in a pipeline, under the runtime's VP_DEBUG guards. A *step*
// makes the trials that one check needs.
#ifndef VP_CHECK_H
#define VP_CHECK_H

#include "kit.h"

typedef enum check_id {
    CHECK_DESCRIPTION,
    CHECK_EXPORTS,
    CHECK_COMPATIBLE,
    // Of each operator on each device. The guards report these five during any trial.
    CHECK_INPUTS,
    CHECK_BOUNDS,
    CHECK_WRITTEN,
    CHECK_HANDLES,
    CHECK_STREAM,
    // And these are the steps, in order.
    CHECK_RUNS,
    CHECK_EXPECTED,
    CHECK_REPEATS,
    CHECK_THREADS,
    CHECK_BATCH,
    CHECK_STRIDES,
    CHECK_TAGS,
    CHECK_EMPTY,
    CHECK_CANCEL,
    CHECK_ALLOCATION,
    CHECK_AGREES,
    CHECK_SYNC,
    CHECK_COUNT,
} check_id;

// When a check gets several, the later one here stands.
typedef enum verdict { UNREPORTED, NOT_REACHED, SKIPPED, PASSED, WARNED, FAILED } verdict;

enum { ON_CPU, ON_CUDA, DEVICE_COUNT };
enum { TEXT_BYTES = 1600, MAX_ROWS = 64 };

extern const char *const check_names[CHECK_COUNT];
extern const char *const device_names[DEVICE_COUNT];

typedef struct check_options {
    const char *file; // absolute
    json_t *fixtures; // by operator; NULL if there are none
    double tolerance; // negative: by element type
    int32_t timeout;  // seconds for one trial
    bool wanted[CHECK_COUNT];
    bool on[DEVICE_COUNT];
    bool required[DEVICE_COUNT];
} check_options;

// ---- Results (check_report.c)

typedef struct outcome {
    verdict verdict;
    char text[TEXT_BYTES];
} outcome;

// The plugin itself, or one of its operators.
typedef struct subject {
    char name[256];
    bool is_operator;
    outcome outcomes[DEVICE_COUNT][CHECK_COUNT];
} subject;

void record(subject *about, int device, check_id check, verdict judged, const char *format, ...)
    VP_PRINTF(5);
int count_verdicts(const subject *about, verdict judged);
void print_subject(const subject *about);
void print_totals(const subject *all, size_t count);
void write_junit(FILE *out, const subject *all, size_t count);

// Adds to a text, after `separator` unless it is empty. One that outgrows `size` ends in "...".
void append_text(char *text, size_t size, const char *separator, const char *format, ...)
    VP_PRINTF(4);

// ---- Children (check_child.c)

// Where a child is in its work.
typedef struct position {
    int device;
    check_id step;
} position;

typedef struct child_job {
    const check_options *options;
    const char *scratch; // the child's working directory
    void (*work)(const struct child_job *job);
    const char *op;
    position from;
    bool cpu_broken;
} child_job;

// Runs job->work in a child and records its verdicts. Returns false, with the place in `*last`, if
// it crashed, hung or gave up.
bool run_child(const child_job *job, subject *about, position *last);

// In the child: announces what comes next, which restarts the timeout.
void announce(position at, const char *doing);
// In the child, from any thread.
void judge(int device, check_id check, verdict judged, const char *format, ...) VP_PRINTF(4);
// In the child: keeps the plugin's files out of the user's folder. Load libraries first, as
// LD_LIBRARY_PATH may be relative.
void enter_scratch(const child_job *job);
// In the child: ends it, so that the later steps get a fresh process.
_Noreturn void give_up(void);
// Zeroed memory, or the end of the child.
void *must_allocate(size_t bytes);

// ---- The plugin as a whole

// Lists in `text` the symbols that the library should not export. (check_exports.c)
int stray_exports(const char *file, char text[TEXT_BYTES]);

// Both take what plugin_json gives. The second lists in `text` the changes that would break the
// plugin's users. (check_against.c)
bool is_a_description(json_t *description);
int breaking_changes(json_t *old, json_t *now, char text[TEXT_BYTES]);

// ---- Cases

// Both print any error and return NULL. (check_fixtures.c)
json_t *load_json(const char *path);
json_t *load_fixtures(const char *path);
// Whether the fixtures suit this plugin; prints why not.
bool fixtures_fit(json_t *fixtures, json_t *description);

// Sets of attributes, and of inputs, that the schema permits. (check_draw.c)
json_t *draw_attrs(const vp_operator *op, json_t *base);
json_t *draw_inputs(const vp_operator *op);
// The case with one axis of each tensor, and all bytes, emptied; NULL if it has nothing to empty.
json_t *draw_empty(json_t *given, bool last_axis);

// ---- Items

// The data of a dense item on the host, as one flat array. (check_element.c)
typedef struct elements {
    uint32_t dtype;
    uint32_t format; // 0 unless they are a picture's samples
    int64_t each;    // bytes
    int64_t count;
    uint8_t *data;
} elements;

elements elements_of(const vp_view *dense);
bool is_float(uint32_t dtype);
double element_at(const elements *all, int64_t index);
// Stores `number` if the type is a float, and else `integer`.
void element_set(const elements *all, int64_t index, double number, int64_t integer);
void elements_draw(const elements *all, uint64_t seed);

// An entry of "inputs" or "expect" is one item's description, or a list of them that rows go round.
// (check_item.c)
json_t *item_for_row(json_t *entry, size_t row);
bool has_only_props(json_t *described);
// Whether an item's description is well formed; if not, `why` says so.
bool item_is_valid(json_t *described, char why[TEXT_BYTES]);
// A dense item on the host. Data that the description leaves open is drawn from `seed`.
vp_item *item_make(vp_runtime *runtime, json_t *described, uint64_t seed);
// Swaps it for a tensor with gaps and negative strides, or a picture with padded rows.
vp_item *item_scatter(vp_runtime *runtime, vp_item *dense);

// The named values of a JSON object, which they point into, ended by NULL. (check_values.c)
const vp_value **values_from_json(json_t *object);
void values_free(const vp_value **values);
// What "nan", "inf" and "-inf" stand for, which JSON has no numbers for; 0 for all else, or NULL.
double number_named(const char *text);

// ---- Trials (check_trial.c)

typedef struct examinee {
    const check_options *options;
    vp_runtime *runtime;
    const char *name;
    const vp_operator *schema;
    position at;
} examinee;

typedef struct trial {
    json_t *given;      // the case
    int32_t threads;    // 0: 1
    int32_t batch_size; // 0: all rows in one
    int32_t fill;       // what fresh memory holds
    int32_t fail_alloc; // which of the operator's allocations fails, from 1
    int32_t cancel_ms;  // cancel after this long, if not 0
    bool no_rows;
    bool scattered;
    bool stall;      // hold the lent stream back, to show work on another
    bool watch_sync; // look for a device-wide sync, and for nothing else
} trial;

typedef struct result {
    vp_status status;
    vp_error err;
    int32_t rows;
    int32_t outputs;
    vp_item **items; // row after row; dense, on the host
    bool flagged;    // a guard found something, and it has been reported
    bool injected;   // the allocation to be failed was reached
    bool watched;    // for a sync
    bool synced;
    double stop_seconds; // how long the pipeline took to be destroyed
} result;

// Creates a runtime with the guards on, and loads the plugin.
vp_status open_plugin(const char *file, vp_runtime **runtime, const vp_plugin **plugin,
                      vp_error *err);
result run_trial(const examinee *op, const trial *how);
void result_free(result *self);
// The last trial in words, less any secret.
const char *trial_text(void);

// Each says in `how` where the two first differ. (check_compare.c)
#define EXACTLY 0.0
bool results_differ(const result *a, const result *b, double tolerance, char how[TEXT_BYTES]);
bool result_is_unexpected(vp_runtime *runtime, const result *got, json_t *expect, double tolerance,
                          char how[TEXT_BYTES]);

// Tells whether any thread synchronises the whole device in between. (check_sync.c)
bool sync_watch_begin(void);
bool sync_watch_end(void);

// A child's work: every step for job->op, from job->from on. (check_steps.c)
void examine_operator(const child_job *job);

#endif
