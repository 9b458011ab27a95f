// Decides which file each item goes to and when a file is complete, and resumes an earlier run.
#include "writer.h"

#include "pattern.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_PART_ROWS = 1000 };

// A place in the stream of items.
typedef struct position {
    int64_t segment;
    int64_t row;
} position;

typedef struct writer {
    const format *format;
    const vp_ext_resume *resume;
    vp_op *op;
    const char *pattern;
    char *folder;      // the working directory at the start, which a host may leave later
    bool per_input;    // a file for each input
    int64_t part_rows; // a file for every so many items, or 0
    bool has_committed;

    position next;  // of the next item
    position saved; // an earlier run wrote every item before this one
    int64_t passed; // items of this input that were left out for that reason
    int64_t part;
    char *input;      // the last item's `path`
    void *used_names; // a tsearch tree of the pieces written so far
    char *name;       // of the open file
    document file;
    sink out;
} writer;

static bool is_split(const writer *w) { return w->per_input || w->part_rows; }

static vp_status locate(vp_call *call, const writer *w, const char *name,
                        char path[static PATH_MAX]) {
    bool relative = w->folder && name[0] != '/' && strcmp(name, "-") != 0;
    int length =
        snprintf(path, PATH_MAX, "%s%s%s", relative ? w->folder : "", relative ? "/" : "", name);
    return length < PATH_MAX
               ? VP_OK
               : vp->fail(call, VP_ERR_IO, "cannot write '%s': %s", name, strerror(ENAMETOOLONG));
}

// Returns 0, ENOMEM or EEXIST.
static int use_name(writer *w, const char *name) {
    char *copy = strdup(name);
    int (*compare)(const void *, const void *) = (int (*)(const void *, const void *))strcmp;
    char **node = copy ? tsearch(copy, &w->used_names, compare) : NULL;
    if (node && *node == copy)
        return 0;
    free(copy);
    return node ? EEXIST : ENOMEM;
}

static void forget_content(writer *w) {
    if (w->file.state)
        w->format->forget(w->file.state);
    w->file.state = NULL;
    w->file.rows = 0;
}

static void close_file(writer *w) {
    sink_close(&w->out);
    forget_content(w);
}

static vp_status open_file(vp_call *call, writer *w) {
    if (w->per_input && !w->input)
        return vp->fail(call, VP_ERR_USAGE, "'%s' needs items that have the property 'path'",
                        w->pattern);
    char *name = pattern_expand(w->pattern, w->input, w->part);
    if (!name)
        return vp_no_memory(call);
    free(w->name);
    w->out.name = w->name = name;

    char path[PATH_MAX];
    VP_TRY(locate(call, w, name, path));
    if (is_split(w)) {
        int error = use_name(w, name);
        if (error == EEXIST)
            return vp->fail(call, VP_ERR_USAGE,
                            "two inputs would be written to '%s'; list each file once, and use "
                            "{path} where files of one name lie in several folders",
                            name);
        if (error)
            return vp_no_memory(call);
        pattern_make_folders(path);
    }
    VP_TRY(sink_open(call, &w->out, path, w->format->revises));
    if (!sink_appends(&w->out))
        forget_content(w);
    return VP_OK;
}

static vp_status seal_file(vp_call *call, writer *w) {
    if (w->format->seal)
        VP_TRY(w->format->seal(call, &w->file));
    return sink_seal(call, &w->out);
}

// A note is "ROW PART NAME": where to go on, and the file that was finished, if one was.
static vp_status save_progress(vp_call *call, const writer *w, const char *finished) {
    char note[PATH_MAX + 48];
    snprintf(note, sizeof note, "%" PRId64 " %" PRId64 " %s", w->next.row, w->part, finished);
    return w->resume->save(call, w->next.segment, note);
}

static vp_status commit_file(vp_call *call, writer *w) {
    VP_TRY(sink_commit(call, &w->out));
    bool is_on_disk = sink_appends(&w->out);
    // An empty file has no header that later rows could follow.
    if (is_split(w) || !w->file.rows)
        close_file(w);
    w->part++;
    return is_on_disk ? save_progress(call, w, w->name) : VP_OK;
}

static vp_status finish_piece(vp_call *call, writer *w) {
    if (!sink_is_open(&w->out))
        return VP_OK;
    VP_TRY(seal_file(call, w));
    return commit_file(call, w);
}

// The last parts of an earlier, longer output would pass for parts of this one.
static vp_status remove_old_parts(vp_call *call, const writer *w) {
    for (int64_t part = w->part; w->part_rows && (w->input || !w->per_input); part++) {
        char path[PATH_MAX];
        char *name = pattern_expand(w->pattern, w->input, part);
        vp_status status = name ? locate(call, w, name, path) : vp_no_memory(call);
        free(name);
        VP_TRY(status);
        struct stat info;
        if (stat(path, &info) || !S_ISREG(info.st_mode))
            break;
        // What this operator may not replace, such as an input, it may not remove either.
        vp_file *permit;
        VP_TRY(w->out.files->create(call, path, 0, &permit));
        unlink(path);
        w->out.files->close(permit);
        vp->log(w->op, VP_LOG_NOTE, "removed the surplus parts of an earlier '%s'", w->pattern);
    }
    return VP_OK;
}

static bool is_written_already(const writer *w) {
    return w->next.segment < w->saved.segment ||
           (w->next.segment == w->saved.segment && w->next.row < w->saved.row);
}

// With a file for each input, ends those of the last one.
static vp_status end_input(vp_call *call, writer *w) {
    if (w->per_input && w->input) {
        VP_TRY(finish_piece(call, w));
        VP_TRY(remove_old_parts(call, w));
        w->part = w->passed = 0;
    }
    free(w->input);
    w->input = NULL;
    return VP_OK;
}

static vp_status follow_input(vp_call *call, writer *w, const vp_item *item) {
    const char *input = vp_string_or(vp->prop(item, "path"), NULL);
    if (input && w->input && !strcmp(input, w->input))
        return VP_OK;
    VP_TRY(end_input(call, w));
    if (!input)
        return VP_OK;
    if (!(w->input = strdup(input)))
        return vp_no_memory(call);
    // A host may have read that file itself, and fed what it holds.
    return w->out.files->reads(call, input);
}

static vp_status write_item(vp_call *call, writer *w, const vp_view *item) {
    VP_TRY(follow_input(call, w, item->item));
    if (is_written_already(w)) {
        if (w->per_input && w->part_rows)
            w->part = w->passed++ / w->part_rows + 1;
        w->next.row++;
        return VP_OK;
    }
    if (!sink_is_open(&w->out))
        VP_TRY(open_file(call, w));
    VP_TRY(w->format->add(call, &w->file, item));
    w->file.rows++;
    w->next.row++;
    return w->file.rows == w->part_rows ? finish_piece(call, w) : VP_OK;
}

static vp_status load_progress(vp_call *call, writer *w) {
    const char *note;
    w->next.segment = w->resume->first_segment(w->op);
    int64_t count = 0;
    for (; (note = w->resume->saved(w->op, count, &w->saved.segment)); count++) {
        char *rest;
        w->saved.row = strtoll(note, &rest, 10);
        int64_t part = strtoll(rest, &rest, 10);
        w->part = w->per_input ? 0 : part;
        const char *name = *rest ? rest + 1 : rest;
        char path[PATH_MAX];
        VP_TRY(locate(call, w, name, path));
        if (access(path, F_OK))
            return vp->fail(call, VP_ERR_USAGE,
                            "cannot resume, as the finished file '%s' is gone; put it back, or "
                            "delete the progress file to start again",
                            name);
        if (use_name(w, name) == ENOMEM)
            return vp_no_memory(call);
    }
    if (count)
        vp->log(w->op, VP_LOG_NOTE, "an earlier run finished %" PRId64 " of the files '%s'", count,
                w->pattern);
    return VP_OK;
}

static vp_status set_up(vp_call *call, const vp_args *args, writer *w) {
    const vp_value *rows = args->attrs[ATTR_ROWS];
    if (!*w->pattern)
        return vp->fail(call, VP_ERR_USAGE, "the path is empty; name a file to write");
    pattern_facts facts = pattern_examine(w->pattern);
    if (facts.stray) {
        size_t length = strcspn(facts.stray, "}/");
        return vp->fail(call, VP_ERR_USAGE,
                        "'%.*s' in the path is no placeholder; use {name}, {path} or {part}, or "
                        "double a brace that belongs to the name",
                        (int)length + (facts.stray[length] == '}'), facts.stray);
    }
    if (facts.numbers_parts)
        w->part_rows = rows->type == VP_UNSET ? DEFAULT_PART_ROWS : rows->i;
    else if (rows->type != VP_UNSET)
        return vp->fail(call, VP_ERR_USAGE, "rows needs {part} in the path, as in out/{part}.npy");
    w->per_input = facts.names_input;
    if (w->pattern[0] != '/' && !(w->folder = getcwd(NULL, 0)))
        return vp->fail(call, VP_ERR_IO, "cannot find the working directory: %s", strerror(errno));
    VP_TRY(load_progress(call, w));
    if (is_split(w))
        return VP_OK;
    if (w->part)
        return VP_OK; // an earlier run finished the one file
    if (w->resume->active(w->op))
        vp->log(w->op, VP_LOG_WARNING,
                "'%s' is one file, so a resumed run must read every input again; put {name} or "
                "{part} in its path",
                w->pattern);
    // Opened now, so that a wrong path fails before the work rather than after it. Not so a named
    // pipe: it waits for its reader, and nothing could cancel that here.
    char *name = pattern_expand(w->pattern, NULL, 0);
    struct stat info;
    bool is_pipe = name && !stat(name, &info) && S_ISFIFO(info.st_mode);
    free(name);
    return is_pipe ? VP_OK : open_file(call, w);
}

static void free_writer(writer *w) {
    close_file(w);
    tdestroy(w->used_names, free);
    free(w->folder);
    free(w->input);
    free(w->name);
    free(w);
}

vp_status writer_create(vp_call *call, const vp_args *args, void **state) {
    writer *w = calloc(1, sizeof *w);
    if (!w)
        return vp_no_memory(call);
    w->format = args->state;
    w->resume = vp->extension(VP_EXT_RESUME);
    w->op = args->op;
    w->pattern = args->attrs[ATTR_PATH]->s;
    w->file.out = &w->out;
    w->out.files = vp->extension(VP_EXT_FILES);
    vp_status status = set_up(call, args, w);
    if (status == VP_OK)
        *state = w;
    else
        free_writer(w);
    return status;
}

// After an error the file may end in half an item, so it must never be committed.
static vp_status discard_on_error(writer *w, vp_status status) {
    if (status != VP_OK)
        close_file(w);
    return status;
}

// Eager calls are all epoch 0, and each replaces what the one before it wrote.
static void start_over_if_eager(writer *w, const vp_args *args) {
    if (!w->has_committed || args->epoch > 0)
        return;
    close_file(w);
    tdestroy(w->used_names, free);
    w->used_names = NULL;
    w->part = 0;
    w->has_committed = false;
}

vp_status writer_run(vp_call *call, const vp_args *args) {
    start_over_if_eager(args->state, args);
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *item = vp->input(call, 0, row);
        VP_TRY(discard_on_error(args->state, write_item(call, args->state, item)));
        VP_TRY(vp->emit(call, 0, row, item->item, NULL));
    }
    return VP_OK;
}

vp_status writer_flush(vp_call *call, const vp_args *args) {
    writer *w = args->state;
    w->next = (position){.segment = w->next.segment + 1};
    return discard_on_error(w, end_input(call, w));
}

static vp_status end_epoch(vp_call *call, writer *w) {
    if (!sink_is_open(&w->out) && !is_split(w) && !w->part)
        VP_TRY(open_file(call, w));
    if (!sink_is_open(&w->out))
        return VP_OK;
    VP_TRY(seal_file(call, w));
    return sink_sync(call, &w->out);
}

vp_status writer_flush_epoch(vp_call *call, const vp_args *args) {
    writer *w = args->state;
    start_over_if_eager(w, args);
    w->next = (position){.segment = w->next.segment + 1};
    return discard_on_error(w, end_epoch(call, w));
}

vp_status writer_commit(vp_call *call, const vp_args *args) {
    writer *w = args->state;
    w->has_committed = true;
    if (sink_is_open(&w->out)) {
        if (!w->file.rows)
            vp->log(w->op, VP_LOG_WARNING, "there were no items, so '%s' is empty", w->name);
        VP_TRY(discard_on_error(w, commit_file(call, w)));
    }
    return w->per_input ? end_input(call, w) : remove_old_parts(call, w);
}

void writer_destroy(vp_call *call, const vp_args *args) {
    (void)call;
    free_writer(args->state);
}
