// The files of a request. They are opened before the work, so that a wrong name costs none.
#include "pattern.h"
#include "score.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#define ALL_RENDITIONS (-1)

typedef struct file_kind {
    const char *name;
    const char *ending;
    const char *starts[2]; // of what `write` writes
    score_writer *write;
} file_kind;

static const file_kind csv = {"CSV", ".csv", {"path,"}, score_write_csv};
static const file_kind json = {"JSON", ".json", {"{", "["}, score_write_json};
static const file_kind chart = {"SVG", ".svg", {"<svg"}, score_write_plot};

static bool has_ending(const char *path, const char *ending) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, ending) == 0;
}

// An option whose file name was forgotten takes the next word, which is a video that nothing reads.
static vp_status spare_other_data(const char *path, const file_kind *kind, vp_error *err) {
    bool is_stream = strcmp(path, "-") == 0 || score_starts_with(path, "/dev/std") ||
                     score_starts_with(path, "/dev/fd/");
    struct stat old;
    if (is_stream || has_ending(path, kind->ending) || stat(path, &old) != 0 ||
        !S_ISREG(old.st_mode) || old.st_size == 0)
        return VP_OK;
    char start[8] = "";
    FILE *file = fopen(path, "re");
    if (file) {
        start[fread(start, 1, sizeof start - 1, file)] = '\0';
        fclose(file);
    }
    for (int i = 0; i < 2 && kind->starts[i]; i++)
        if (score_starts_with(start, kind->starts[i]))
            return VP_OK;
    return vp_error_set(err, VP_ERR_USAGE,
                        "the %s would replace '%.800s', which holds something else; give it a name "
                        "of its own, such as scores%s",
                        kind->name, path, kind->ending);
}

// The file of one rendition, or of ALL_RENDITIONS.
static vp_status open_file(const score_request *request, score_files *files, const char *pattern,
                           const file_kind *kind, int32_t which, vp_error *err) {
    char *path = pattern_expand(pattern, request->paths[1 + which], 0);
    if (!path)
        return score_no_memory(err);
    score_file opened = {.rendition = which};
    if (which == ALL_RENDITIONS)
        opened.write = kind->write;
    else
        pattern_make_folders(path);
    vp_file_config config = {.size = sizeof config, .interrupted = request->interrupted};
    vp_status status = spare_other_data(path, kind, err);
    if (status == VP_OK)
        status = vp_file_create(path, &config, &opened.file, err);
    if (status == VP_OK)
        files->at[files->count++] = opened;
    free(path);
    return status;
}

// Refuses an earlier rendition's path for rendition `i`.
static vp_status check_unique(const score_request *request, const char *pattern, int32_t i,
                              vp_error *err) {
    const char *const *inputs = request->paths + 1;
    char *own = pattern_expand(pattern, inputs[i], 0);
    vp_status status = VP_OK;
    for (int32_t k = 0; k < i && status == VP_OK; k++) {
        char *other = pattern_expand(pattern, inputs[k], 0);
        if (!own || !other)
            status = score_no_memory(err);
        else if (strcmp(own, other) == 0)
            status = vp_error_set(err, VP_ERR_USAGE,
                                  "'%.300s' and '%.300s' would both be written to '%.300s'; %s",
                                  inputs[k], inputs[i], own,
                                  strstr(pattern, "{path}") ? "name each video once"
                                                            : "write {path} in place of {name}");
        free(other);
    }
    free(own);
    return status;
}

static vp_status open_kind(const score_request *request, score_files *files, const char *pattern,
                           const file_kind *kind, vp_error *err) {
    if (!pattern)
        return VP_OK;
    pattern_facts facts = pattern_examine(pattern);
    if (facts.stray || facts.numbers_parts || (facts.names_input && kind != &json))
        return vp_error_set(err, VP_ERR_USAGE,
                            "in '%.800s', only {name} and {path} are filled in, and only for JSON; "
                            "write {{ or }} for a brace that belongs to the name",
                            pattern);
    if (!facts.names_input)
        return open_file(request, files, pattern, kind, ALL_RENDITIONS, err);
    for (int32_t i = 0; i + 1 < request->path_count; i++) {
        VP_TRY(check_unique(request, pattern, i, err));
        VP_TRY(open_file(request, files, pattern, kind, i, err));
    }
    return VP_OK;
}

// Refuses a name that promises another format.
static vp_status check_plot_name(const char *path, vp_error *err) {
    if (!path || !strchr(basename(path), '.') || has_ending(path, chart.ending) ||
        has_ending(path, ".html"))
        return VP_OK;
    return vp_error_set(err, VP_ERR_USAGE, "the chart is SVG, so '%s' should end in .svg", path);
}

vp_status score_open_files(const score_request *request, score_files *files, vp_error *err) {
    VP_TRY(check_plot_name(request->plot, err));
    VP_TRY(open_kind(request, files, request->csv, &csv, err));
    VP_TRY(open_kind(request, files, request->json, &json, err));
    return open_kind(request, files, request->plot, &chart, err);
}

// A write that fails makes the commit fail, which says why.
static ssize_t write_through(void *file, const char *data, size_t bytes) {
    return vp_file_write(file, data, (int64_t)bytes, NULL) == VP_OK ? (ssize_t)bytes : 0;
}

vp_status score_write_files(const score_files *files, const scores *s, vp_error *err) {
    for (const score_file *f = files->at; f < files->at + files->count; f++) {
        FILE *out = fopencookie(f->file, "w", (cookie_io_functions_t){.write = write_through});
        if (!out)
            return score_no_memory(err);
        if (f->write)
            f->write(out, s);
        else
            score_write_json_of(out, &s->renditions[f->rendition]);
        fclose(out);
        VP_TRY(vp_file_commit(f->file, err));
    }
    return VP_OK;
}

void score_close_files(score_files *files) {
    while (files->count > 0)
        vp_file_close(files->at[--files->count].file);
}
