// The files of a request. They are opened before the work, so that a wrong name costs none.
#include "score.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

static vp_status open_file(const score_request *request, score_files *files, const char *path,
                           score_file how, vp_error *err) {
    if (!path)
        return VP_OK;
    vp_file_config config = {.size = sizeof config, .interrupted = request->interrupted};
    VP_TRY(vp_file_create(path, &config, &how.file, err));
    files->at[files->count++] = how;
    return VP_OK;
}

static vp_status open_json(const score_request *request, score_files *files, vp_error *err) {
    const char *json = request->json;
    const char *mark = json ? strstr(json, NAME_MARK) : NULL;
    if (!mark)
        return open_file(request, files, json, (score_file){.write = score_write_json}, err);
    for (int32_t i = 0; i + 1 < request->path_count; i++) {
        const char *name = basename(request->paths[1 + i]);
        const char *dot = strrchr(name, '.');
        int length = (int)(dot ? (size_t)(dot - name) : strlen(name));
        char path[PATH_MAX + 1]; // one that is cut short is still too long to open
        snprintf(path, sizeof path, "%.*s%.*s%s", (int)(mark - json), json, length, name,
                 mark + strlen(NAME_MARK));
        VP_TRY(open_file(request, files, path, (score_file){.rendition = i}, err));
    }
    return VP_OK;
}

// Refuses a name that promises another format.
static vp_status check_plot_name(const char *path, vp_error *err) {
    const char *dot = path ? strrchr(path, '.') : NULL;
    if (!dot || strchr(dot, '/') || strcasecmp(dot, ".svg") == 0 || strcasecmp(dot, ".html") == 0)
        return VP_OK;
    return vp_error_set(err, VP_ERR_USAGE, "the chart is SVG, so '%s' should end in .svg", path);
}

// Refuses a mark that would not be filled in.
static vp_status check_marks(const char *path, bool takes_name, vp_error *err) {
    if (!path || !strchr(basename(path), '{') || (takes_name && strstr(path, NAME_MARK)))
        return VP_OK;
    return vp_error_set(err, VP_ERR_USAGE,
                        "'%s' has a {; only " NAME_MARK " is filled in, and only for JSON", path);
}

vp_status score_open_files(const score_request *request, score_files *files, vp_error *err) {
    VP_TRY(check_marks(request->csv, false, err));
    VP_TRY(check_marks(request->json, true, err));
    VP_TRY(check_marks(request->plot, false, err));
    VP_TRY(check_plot_name(request->plot, err));
    VP_TRY(open_file(request, files, request->csv, (score_file){.write = score_write_csv}, err));
    VP_TRY(open_json(request, files, err));
    return open_file(request, files, request->plot, (score_file){.write = score_write_plot}, err);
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
            score_write_json_of(out, s, &s->renditions[f->rendition]);
        fclose(out);
        VP_TRY(vp_file_commit(f->file, err));
    }
    return VP_OK;
}

void score_close_files(score_files *files) {
    while (files->count > 0)
        vp_file_close(files->at[--files->count].file);
}
