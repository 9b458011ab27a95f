// The checks of one operator. These run in a child.
#include "check.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DRAWN = 64, HARDSHIP_CASES = 2, MAX_FAILED_ALLOCATIONS = 48, STOP_SECONDS = 2 };

// A case that the operator accepts, with its result at one thread and in one batch.
typedef struct accepted {
    json_t *given;
    result reference;
    bool from_fixtures;
} accepted;

typedef struct accepted_list {
    accepted *at;
    size_t count;
} accepted_list;

typedef struct exam {
    examinee op;
    json_t *fixtures;
    accepted_list cases[DEVICE_COUNT];
    bool broken;      // a case on this device went wrong, so the rest would say nothing new
    bool erratic;     // the results vary by themselves
    vp_error refusal; // the first drawn case's
    vp_error no_gpu;  // why there is none
} exam;

// Fails the current step. Returns false.
static bool fail_step(const exam *self, const char *what, const char *detail) {
    judge(self->op.at.device, self->op.at.step, FAILED, "%s: %s; %s", what, detail, trial_text());
    return false;
}

// After a sticky error nothing works in this process any more.
static result run(const exam *self, trial how) {
    result got = run_trial(&self->op, &how);
    if (got.status == VP_ERR_DEVICE && !how.watch_sync) {
        fail_step(self, "the device failed", got.err.message);
        give_up();
    }
    return got;
}

// An operator may refuse what it is given, so long as it says so.
static bool is_refusal(vp_status status) {
    return status == VP_ERR_USAGE || status == VP_ERR_INPUT || status == VP_ERR_IO;
}

static double tolerance_of(const exam *self, const accepted *each) {
    json_t *own = json_object_get(each->given, "tolerance");
    return own ? json_number_value(own) : self->op.options->tolerance;
}

// ---- Finding the cases that the operator accepts

static bool try_case(exam *self, json_t *given, bool from_fixtures) {
    accepted_list *list = &self->cases[self->op.at.device];
    result got = run(self, (trial){.given = given, .stall = true});
    if (got.status == VP_OK && !got.flagged) {
        list->at[list->count++] = (accepted){json_incref(given), got, from_fixtures};
        return true;
    }
    if (got.flagged || from_fixtures || !is_refusal(got.status))
        self->broken = true;
    else if (!self->refusal.code)
        self->refusal = got.err;
    if (self->broken && !got.flagged)
        fail_step(self, "failed", got.err.message);
    result_free(&got);
    return false;
}

// Returns the first set of inputs that was accepted, or NULL.
static json_t *try_inputs(exam *self, json_t *attrs, json_t *input_sets) {
    json_t *first = NULL;
    size_t i;
    json_t *inputs;
    json_array_foreach(input_sets, i, inputs) {
        if (self->broken || self->cases[self->op.at.device].count >= MAX_DRAWN)
            break;
        json_t *given = json_pack("{sO sO}", "attrs", attrs, "inputs", inputs);
        if (try_case(self, given, false) && !first)
            first = inputs;
        json_decref(given);
    }
    return first;
}

// The first attributes that work meet every input, and then each is varied on one input.
static void try_drawn_cases(exam *self) {
    json_t *fixture = json_array_get(self->fixtures, 0);
    json_t *attr_sets = draw_attrs(self->op.schema, json_object_get(fixture, "attrs"));
    json_t *input_sets = draw_inputs(self->op.schema);
    json_t *attrs = NULL;
    json_t *inputs = NULL;
    for (size_t i = 0; i < json_array_size(attr_sets) && !inputs; i++) {
        attrs = json_array_get(attr_sets, i);
        inputs = try_inputs(self, attrs, input_sets);
        inputs = inputs ? inputs : json_object_get(fixture, "inputs");
    }
    if (inputs) {
        json_t *varied = draw_attrs(self->op.schema, attrs);
        json_t *one_set = json_pack("[O]", inputs);
        for (size_t i = 1; i < json_array_size(varied); i++)
            try_inputs(self, json_array_get(varied, i), one_set);
        json_decref(one_set);
        json_decref(varied);
    }
    json_decref(input_sets);
    json_decref(attr_sets);
}

static void find_cases(exam *self, int device) {
    self->op.at = (position){device, CHECK_RUNS};
    self->broken = self->erratic = false;
    self->cases[device].at =
        must_allocate((json_array_size(self->fixtures) + MAX_DRAWN) * sizeof(accepted));
    for (size_t i = 0; i < json_array_size(self->fixtures) && !self->broken; i++)
        try_case(self, json_array_get(self->fixtures, i), true);
    try_drawn_cases(self);
}

// ---- The steps. Each looks at one case, and returns false once it has reported a fault.

static bool step_expected(exam *self, const accepted *each) {
    char how[TEXT_BYTES];
    json_t *expect = json_object_get(each->given, "expect");
    if (!result_is_unexpected(self->op.runtime, &each->reference, expect, tolerance_of(self, each),
                              how))
        return true;
    judge(self->op.at.device, CHECK_EXPECTED, FAILED, "fixture %zu against the result: %s",
          (size_t)(each - self->cases[self->op.at.device].at) + 1, how);
    return false;
}

// Makes a trial that must give exactly `reference`.
static bool must_match(exam *self, const result *reference, trial how, const char *what) {
    char detail[TEXT_BYTES];
    result got = run(self, how);
    bool fine = !got.flagged;
    if (fine && results_differ(reference, &got, EXACTLY, detail))
        fine = fail_step(self, what, detail);
    result_free(&got);
    return fine;
}

// What varies with the contents of fresh memory was never written, even if the guards missed it.
static bool step_repeats(exam *self, const accepted *each) {
    trial again = {.given = each->given, .stall = true};
    self->erratic = !must_match(self, &each->reference, again, "two like runs differ");
    if (self->erratic)
        return false;

    char detail[TEXT_BYTES];
    result got = run(self, (trial){.given = each->given, .fill = 1});
    if (!got.flagged && results_differ(&each->reference, &got, EXACTLY, detail))
        judge(self->op.at.device, CHECK_WRITTEN, FAILED,
              "the result holds memory that was never written: %s; %s", detail, trial_text());
    result_free(&got);
    return true;
}

static bool step_threads(exam *self, const accepted *each) {
    // Threads share out a concurrent operator's batch, which is the next step's concern.
    trial how = {.given = each->given,
                 .batch_size = self->op.schema->flags & VP_OP_CONCURRENT ? 1 : 2};
    result alone = run(self, how);
    how.threads = 4;
    bool fine = !alone.flagged && must_match(self, &alone, how, "1 thread and 4 differ");
    result_free(&alone);
    return fine;
}

static bool step_batch(exam *self, const accepted *each) {
    return must_match(self, &each->reference, (trial){.given = each->given, .batch_size = 1},
                      "one whole batch and batches of 1 differ") &&
           must_match(self, &each->reference, (trial){.given = each->given, .batch_size = 3},
                      "one whole batch and batches of 3 differ");
}

static bool step_strides(exam *self, const accepted *each) {
    return must_match(self, &each->reference, (trial){.given = each->given, .scattered = true},
                      "dense and strided inputs differ");
}

// Untagged YUV is read as BT.601, so whatever follows would get the colours wrong.
static bool step_tags(exam *self, const accepted *each) {
    json_t *input = item_for_row(json_array_get(json_object_get(each->given, "inputs"), 0), 0);
    const result *got = &each->reference;
    for (int32_t i = 0; json_object_get(input, "matrix") && i < got->rows * got->outputs; i++) {
        const vp_view *out = vp_item_view(got->items[i]);
        const uint32_t layout = vp_format_layout(out->format);
        if ((layout == VP_LAYOUT_YUV || layout == VP_LAYOUT_NV) && !out->matrix) {
            judge(self->op.at.device, CHECK_TAGS, WARNED,
                  "makes an untagged picture of a tagged one, which changes its colours; start "
                  "the output's view as a copy of the input's");
            return false;
        }
    }
    return true;
}

static bool survives(exam *self, trial how) {
    result got = run(self, how);
    bool fine = !got.flagged;
    if (fine && got.status != VP_OK && !is_refusal(got.status))
        fine = fail_step(self, "failed", got.err.message);
    result_free(&got);
    return fine;
}

static bool step_empty(exam *self, const accepted *each) {
    bool fine = survives(self, (trial){.given = each->given, .no_rows = true});
    for (int last_axis = 0; last_axis <= 1 && fine; last_axis++) {
        json_t *given = draw_empty(each->given, last_axis);
        fine = !given || survives(self, (trial){.given = given});
        json_decref(given);
    }
    return fine;
}

static bool step_cancel(exam *self, const accepted *each) {
    static const int32_t delays_ms[] = {1, 4, 25};
    bool fine = true;
    for (size_t i = 0; i < sizeof delays_ms / sizeof *delays_ms && fine; i++) {
        const trial how = {
            .given = each->given, .threads = 2, .batch_size = 2, .cancel_ms = delays_ms[i]};
        result got = run(self, how);
        fine = !got.flagged;
        if (fine && got.status != VP_OK && got.status != VP_ERR_CANCELLED)
            fine = fail_step(self, "failed", got.err.message);
        if (fine && got.stop_seconds > STOP_SECONDS)
            fine = fail_step(self, "took more than 2 s to stop",
                             "ask vp->cancelled ten times a second during long work");
        result_free(&got);
    }
    return fine;
}

// The operator must pass the error on, or else manage without the memory.
static bool step_allocation(exam *self, const accepted *each) {
    bool fine = true;
    bool reached = true;
    for (int32_t nth = 1; nth <= MAX_FAILED_ALLOCATIONS && fine && reached; nth++) {
        char detail[TEXT_BYTES];
        result got = run(self, (trial){.given = each->given, .fail_alloc = nth});
        reached = got.injected;
        fine = !got.flagged;
        if (fine && reached && got.status != VP_ERR_MEMORY &&
            !(self->erratic && got.status == VP_OK) &&
            results_differ(&each->reference, &got, EXACTLY, detail))
            fine = fail_step(self, "gave neither VP_ERR_MEMORY nor its usual result", detail);
        result_free(&got);
    }
    return fine;
}

// Looks at a case of the CPU's, on CUDA.
static bool step_agrees(exam *self, const accepted *each) {
    char detail[TEXT_BYTES];
    result got = run(self, (trial){.given = each->given});
    bool fine = !got.flagged;
    if (fine && results_differ(&each->reference, &got, tolerance_of(self, each), detail))
        fine = fail_step(self, "the CPU and CUDA differ (see --tolerance)", detail);
    result_free(&got);
    return fine;
}

static bool step_sync(exam *self, const accepted *each) {
    result got = run(self, (trial){.given = each->given, .watch_sync = true});
    if (got.synced)
        judge(ON_CUDA, CHECK_SYNC, WARNED,
              "waits for the whole device, which stalls every other stream and breaks a host's "
              "graph capture; the runtime does the ordering, and vp->sync waits for one stream");
    else if (!got.watched)
        judge(ON_CUDA, CHECK_SYNC, SKIPPED, "the driver would not start a stream capture");
    result_free(&got);
    return got.watched && !got.synced;
}

static const struct step {
    bool (*look)(exam *self, const accepted *each);
    bool slow;     // so it takes the fixtures and only the first few drawn cases
    bool compares; // so it means nothing for an erratic operator
} steps[CHECK_COUNT] = {
    [CHECK_EXPECTED] = {step_expected},
    [CHECK_REPEATS] = {step_repeats},
    [CHECK_THREADS] = {step_threads, .compares = true},
    [CHECK_BATCH] = {step_batch, .compares = true},
    [CHECK_STRIDES] = {step_strides, .compares = true},
    [CHECK_TAGS] = {step_tags},
    [CHECK_EMPTY] = {step_empty, .slow = true},
    [CHECK_CANCEL] = {step_cancel, .slow = true},
    [CHECK_ALLOCATION] = {step_allocation, .slow = true},
    [CHECK_AGREES] = {step_agrees, .compares = true},
    [CHECK_SYNC] = {step_sync, .slow = true},
};

// ---- Their order

static bool expects_anything(json_t *fixtures) {
    for (size_t i = 0; i < json_array_size(fixtures); i++)
        if (json_object_get(json_array_get(fixtures, i), "expect"))
            return true;
    return false;
}

static bool takes_pictures(const vp_port *const *ports) {
    for (; *ports; ports++)
        if ((*ports)->kinds & VP_PICTURE)
            return true;
    return false;
}

// A check that does not apply is not reported at all.
static bool applies(const exam *self, int device, check_id check) {
    const vp_operator *schema = self->op.schema;
    if (!self->op.options->wanted[check])
        return false;
    switch (check) {
    case CHECK_INPUTS:
    case CHECK_STRIDES:
    case CHECK_EMPTY:
        return schema->inputs[0] != NULL;
    case CHECK_TAGS:
        return takes_pictures(schema->inputs) && takes_pictures(schema->outputs);
    case CHECK_EXPECTED:
        return expects_anything(self->fixtures);
    case CHECK_STREAM:
    case CHECK_SYNC:
        return device == ON_CUDA;
    case CHECK_AGREES:
        return device == ON_CUDA && schema->devices & VP_ON_CPU;
    default:
        return true;
    }
}

static void judge_range(const exam *self, int device, check_id first, check_id last, verdict judged,
                        const char *text) {
    for (check_id check = first; check <= last; check++)
        if (applies(self, device, check))
            judge(device, check, judged, "%s", text);
}

static void take_step(exam *self, int device, check_id check) {
    const accepted_list *list = &self->cases[check == CHECK_AGREES ? ON_CPU : device];
    if (list->count == 0 || (self->erratic && steps[check].compares)) {
        judge(device, check, SKIPPED, "%s",
              list->count ? "its results vary by themselves" : "no case ran on the CPU");
        return;
    }
    self->op.at = (position){device, check};
    size_t drawn = 0;
    for (const accepted *each = list->at; each < list->at + list->count; each++) {
        drawn += !each->from_fixtures;
        if (steps[check].slow && drawn > HARDSHIP_CASES)
            break;
        if (!steps[check].look(self, each))
            return;
    }
    judge(device, check, PASSED, "%s", "");
}

static void examine_on(exam *self, int device, check_id from) {
    char text[TEXT_BYTES];
    if (device == ON_CUDA && self->no_gpu.code != VP_OK) {
        judge_range(self, device, CHECK_INPUTS, CHECK_SYNC, SKIPPED, self->no_gpu.message);
        return;
    }
    find_cases(self, device);
    if (self->broken) {
        self->cases[device].count = 0;
        return;
    }
    if (self->cases[device].count == 0) {
        snprintf(text, sizeof text, "needs --fixtures, as it refuses each drawn case: %s",
                 self->refusal.message);
        judge_range(self, device, CHECK_INPUTS, CHECK_SYNC, SKIPPED, text);
        return;
    }
    snprintf(text, sizeof text, "runs %zu case%s without a crash, a hang or an error",
             self->cases[device].count, self->cases[device].count == 1 ? "" : "s");
    judge_range(self, device, CHECK_INPUTS, CHECK_STREAM, PASSED, "");
    judge_range(self, device, CHECK_RUNS, CHECK_RUNS, PASSED, text);
    for (check_id check = from; check < CHECK_COUNT; check++)
        if (steps[check].look && applies(self, device, check))
            take_step(self, device, check);
}

void examine_operator(const child_job *job) {
    static const uint32_t bits[DEVICE_COUNT] = {VP_ON_CPU, VP_ON_CUDA};
    exam self = {.op = {.options = job->options, .name = job->op},
                 .fixtures = json_object_get(job->options->fixtures, job->op)};
    vp_error err;
    if (open_plugin(job->options->file, &self.op.runtime, NULL, &err) != VP_OK ||
        vp_operator_find(self.op.runtime, job->op, &self.op.schema, &err) != VP_OK) {
        judge(ON_CPU, CHECK_RUNS, FAILED, "%s", err.message);
        return;
    }
    vp_device_info gpu = {.size = sizeof gpu};
    if (job->options->on[ON_CUDA] && self.op.schema->devices & VP_ON_CUDA &&
        vp_device_describe(VP_CUDA(0), &gpu, &err) != VP_OK)
        self.no_gpu = err;
    enter_scratch(job);

    for (int device = job->from.device; device < DEVICE_COUNT; device++) {
        if (!job->options->on[device] || !(self.op.schema->devices & bits[device]))
            continue;
        if (applies(&self, device, CHECK_AGREES) && !self.cases[ON_CPU].at && !job->cpu_broken)
            find_cases(&self, ON_CPU);
        // These stand for whichever checks a failure keeps from being made.
        judge_range(&self, device, CHECK_INPUTS, CHECK_SYNC, NOT_REACHED, "");
        examine_on(&self, device, device == job->from.device ? job->from.step : CHECK_RUNS);
    }
    vp_runtime_destroy(self.op.runtime);
}
