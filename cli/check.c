// vp check: its options, and the order in which the plugin and its operators are examined.
#include "check.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define DESCRIPTION_FILE "description.json"

// In a child: loads the plugin, and leaves its description in the scratch folder.
static void describe_plugin(const child_job *job) {
    vp_runtime *runtime;
    const vp_plugin *plugin;
    vp_error err;
    announce((position){ON_CPU, CHECK_DESCRIPTION}, "while it was being loaded");
    if (open_plugin(job->options->file, &runtime, &plugin, &err) != VP_OK) {
        judge(ON_CPU, CHECK_DESCRIPTION, FAILED, "%s", err.message);
        return;
    }
    enter_scratch(job);
    json_t *description = plugin_json(plugin, NULL);
    if (!description)
        judge(ON_CPU, CHECK_DESCRIPTION, FAILED, "a text in it is not UTF-8");
    else if (json_dump_file(description, DESCRIPTION_FILE, 0))
        judge(ON_CPU, CHECK_DESCRIPTION, FAILED, "cannot write in %s", job->scratch);
    else
        judge(ON_CPU, CHECK_DESCRIPTION, PASSED, "%s", "");

    char strays[TEXT_BYTES];
    announce((position){ON_CPU, CHECK_EXPORTS}, "while its symbols were being read");
    if (job->options->wanted[CHECK_EXPORTS]) {
        int count = stray_exports(job->options->file, strays);
        judge(ON_CPU, CHECK_EXPORTS, count < 0 ? SKIPPED : count ? WARNED : PASSED, "%s", strays);
    }
}

static bool runs_on(json_t *op, int device) {
    size_t i;
    json_t *name;
    json_array_foreach(json_object_get(op, "devices"), i, name) {
        if (!strcmp(json_string_value(name), device_names[device]))
            return true;
    }
    return false;
}

static void settle_skips(const check_options *options, subject *op) {
    for (int device = 0; device < DEVICE_COUNT; device++) {
        for (check_id check = 0; check < CHECK_COUNT; check++) {
            const outcome skipped = op->outcomes[device][check];
            if (skipped.verdict == NOT_REACHED)
                record(op, device, check, SKIPPED, "another check failed first");
            else if (options->required[device] && skipped.verdict == SKIPPED)
                record(op, device, check, FAILED, "%s is required, but this was skipped: %s",
                       device_names[device], skipped.text);
        }
    }
}

// After a crash or a hang, a fresh child goes on from the next step.
static void examine_in_children(child_job job, subject *op) {
    position last;
    job.work = examine_operator;
    job.op = op->name;
    job.from = (position){ON_CPU, CHECK_RUNS};
    while (job.from.device < DEVICE_COUNT && !run_child(&job, op, &last) && !cli_interrupted()) {
        job.cpu_broken |= last.device == ON_CPU && last.step == CHECK_RUNS;
        if (last.step == CHECK_RUNS || last.step + 1 == CHECK_COUNT)
            job.from = (position){last.device + 1, CHECK_RUNS};
        else
            job.from = (position){last.device, last.step + 1};
    }
    settle_skips(job.options, op);
}

static void judge_description(const check_options *options, json_t *description, json_t *old,
                              subject *plugin) {
    char text[TEXT_BYTES];
    if (old && options->wanted[CHECK_COMPATIBLE])
        record(plugin, ON_CPU, CHECK_COMPATIBLE,
               breaking_changes(old, description, text) ? FAILED : PASSED, "%s", text);

    json_t *operators = json_object_get(description, "operators");
    for (int device = 0; device < DEVICE_COUNT; device++) {
        bool any = false;
        for (size_t i = 0; i < json_array_size(operators); i++)
            any |= runs_on(json_array_get(operators, i), device);
        if (options->required[device] && !any)
            record(plugin, ON_CPU, CHECK_DESCRIPTION, FAILED,
                   "%s is required, but no operator runs there%s", device_names[device],
                   device == ON_CUDA ? "; was the plugin built without nvcc?" : "");
    }
}

typedef struct request {
    check_options options;
    const char *file; // as it was typed
    const char *only_op;
    json_t *old;
    cli_file junit;
} request;

static bool is_selected(const request *asked, const subject *op) {
    return !asked->only_op || !strcmp(asked->only_op, op->name) ||
           !strcmp(asked->only_op, strchr(op->name, '.') + 1);
}

// Fills in `all`, after the plugin, with the operators to examine. Returns the length of the whole.
static size_t list_subjects(const request *asked, json_t *description, subject *all) {
    const char *plugin = json_string_value(json_object_get(description, "name"));
    size_t count = 1;
    size_t i;
    json_t *op;
    json_array_foreach(json_object_get(description, "operators"), i, op) {
        all[count].is_operator = true;
        snprintf(all[count].name, sizeof all[count].name, "%s.%s", plugin,
                 json_string_value(json_object_get(op, "name")));
        count += is_selected(asked, &all[count]);
    }
    return count;
}

static int examine_all(request *asked, const child_job *job, subject *all, size_t count) {
    const bool quiet = asked->junit.stream && !strcmp(asked->junit.name, "-");
    int failures = 0;
    for (size_t i = 0; i < count; i++) {
        if (all[i].is_operator)
            examine_in_children(*job, &all[i]);
        if (cli_interrupted())
            return CLI_FAILED;
        if (!quiet)
            print_subject(&all[i]);
        failures += count_verdicts(&all[i], FAILED);
    }
    if (!quiet)
        print_totals(all, count);
    if (asked->junit.stream) {
        write_junit(asked->junit.stream, all, count);
        failures += cli_file_commit(&asked->junit);
    }
    return failures ? CLI_FAILED : CLI_OK;
}

static int examine_plugin(request *asked, const char *scratch) {
    const child_job job = {.options = &asked->options,
                           .scratch = scratch,
                           .work = describe_plugin,
                           .from = {ON_CPU, CHECK_DESCRIPTION}};
    subject plugin = {0};
    position last;
    snprintf(plugin.name, sizeof plugin.name, "%s", asked->file);
    run_child(&job, &plugin, &last);

    char path[PATH_MAX + sizeof DESCRIPTION_FILE];
    snprintf(path, sizeof path, "%s/" DESCRIPTION_FILE, scratch);
    json_t *description = json_load_file(path, 0, NULL);
    if (!description)
        return examine_all(asked, &job, &plugin, 1);
    judge_description(&asked->options, description, asked->old, &plugin);

    int status = CLI_USAGE;
    size_t operators = json_array_size(json_object_get(description, "operators"));
    subject *all = must_allocate((1 + operators) * sizeof *all);
    all[0] = plugin;
    size_t count = list_subjects(asked, description, all);
    if (asked->only_op && count == 1)
        cli_say("the plugin has no operator '%s'; vp inspect lists them", asked->only_op);
    else if (fixtures_fit(asked->options.fixtures, description))
        status = examine_all(asked, &job, all, asked->options.wanted[CHECK_RUNS] ? count : 1);
    free(all);
    json_decref(description);
    return status;
}

static int examine_in_scratch(request *asked) {
    char pattern[PATH_MAX];
    char scratch[PATH_MAX];
    const char *parent = getenv("TMPDIR");
    snprintf(pattern, sizeof pattern, "%s/vp-check-XXXXXX", parent && *parent ? parent : "/tmp");
    cli_catch_signals();
    if (!mkdtemp(pattern) || !realpath(pattern, scratch))
        return cli_fail(CLI_FAILED, "cannot make %s: %s; set TMPDIR", pattern, strerror(errno));
    int status = examine_plugin(asked, scratch);
    remove_tree(scratch);
    return status;
}

// Sets in `chosen` each of `names` that was given to `option`. Prints any error.
static bool choose(const char *option, const cli_list *given, const char *const *names, int count,
                   bool *chosen) {
    for (int i = 0; i < given->count; i++) {
        char known[256] = "";
        int found = 0;
        for (; found < count && strcmp(names[found], given->at[i]); found++)
            append_text(known, sizeof known, ", ", "%s", names[found]);
        if (found == count) {
            cli_say("%s takes one of %s; not '%s'", option, known, given->at[i]);
            return false;
        }
        chosen[found] = true;
    }
    return true;
}

static bool choose_checks(check_options *options, const cli_list *only, const cli_list *devices,
                          const cli_list *required) {
    if (!choose("--only", only, check_names, CHECK_COUNT, options->wanted) ||
        !choose("--device", devices, device_names, DEVICE_COUNT, options->on) ||
        !choose("--require", required, device_names, DEVICE_COUNT, options->required))
        return false;
    for (check_id check = 0; check < CHECK_COUNT; check++) {
        options->wanted[check] |= only->count == 0;
        options->wanted[CHECK_RUNS] |= options->wanted[check] && check > CHECK_COMPATIBLE;
    }
    for (int device = 0; device < DEVICE_COUNT; device++)
        options->on[device] |= devices->count == 0 || options->required[device];
    return true;
}

static int read_files_and_examine(request *asked, const char *fixtures, const char *against,
                                  const char *junit) {
    char file[PATH_MAX];
    if (!realpath(asked->file, file))
        return cli_fail(CLI_FAILED, "cannot open '%s': %s", asked->file, strerror(errno));
    if (fixtures && !(asked->options.fixtures = load_fixtures(fixtures)))
        return CLI_USAGE;
    if (against && !(asked->old = load_json(against)))
        return CLI_USAGE;
    if (against && !is_a_description(asked->old))
        return cli_fail(CLI_USAGE, "'%s' is not what vp inspect --json prints", against);

    const char *inputs[] = {file, fixtures ? fixtures : file, against ? against : file};
    int status = junit ? cli_file_open(&asked->junit, junit, inputs, 3) : CLI_OK;
    asked->options.file = file;
    if (status == CLI_OK)
        status = examine_in_scratch(asked);
    asked->options.file = NULL;
    return status;
}

int check_main(int argc, char **argv) {
    request asked = {.options = {.tolerance = -1, .timeout = 30}};
    const char *fixtures = NULL;
    const char *against = NULL;
    const char *junit = NULL;
    cli_list only = {0};
    cli_list devices = {0};
    cli_list required = {0};
    const cli_option options[] = {
        {"--fixtures", "FILE", "cases to run besides those drawn, as JSON", .text = &fixtures},
        {"--against", "OLD.json", "reject what would break users of that release",
         .text = &against},
        {"--junit", "FILE", "also write JUnit XML; - is standard output", .text = &junit},
        {"--require", "DEVICE", "cpu or cuda: a check skipped there fails", .list = &required},
        {"--device", "DEVICE", "check only on cpu, or only on cuda", .list = &devices},
        {"--op", "NAME", "check only this operator", .text = &asked.only_op},
        {"--only", "CHECK", "make only this check; may be repeated", .list = &only},
        {"--tolerance", "X", "how far CUDA may be from the CPU (default: by type)",
         .number = &asked.options.tolerance, .min = 0, .max = 1e9},
        {"--timeout", "SECONDS", "when one run counts as hung (default: 30)",
         .integer = &asked.options.timeout, .min = 1, .max = 86400},
        {0},
    };
    const cli_syntax syntax = {
        .usage = "vp check [OPTION]... FILE",
        .about = "Runs the conformance suite on a plugin, in child processes with your rights.\n"
                 "The exit status is 1 if a check fails; warnings and skips do not count.",
        .examples =
            "  vp check mine/build/libmine.so\n"
            "  vp check libmine.so --fixtures fixtures.json --require cuda --junit out.xml\n"
            "  vp check libmine.so --against released.json\n",
        .options = options,
    };
    if (cli_parse(&syntax, argc, argv) != 1)
        return cli_fail(CLI_USAGE, "name one plugin file: vp check build/libmine.so");
    if (!choose_checks(&asked.options, &only, &devices, &required))
        return CLI_USAGE;

    asked.file = argv[0];
    int status = read_files_and_examine(&asked, fixtures, against, junit);
    cli_file_close(&asked.junit);
    json_decref(asked.options.fixtures);
    json_decref(asked.old);
    return status;
}
