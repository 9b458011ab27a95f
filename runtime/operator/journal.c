// Format 1, which every later release must read; abi-tests/stored has a sample.
// The file is text that only grows: "vp progress 1 FINGERPRINT", and then "OPERATOR SEGMENT NOTE"
// for each save, with % and control characters in a note as %XX. The host has the number after the
// last operator's. The file is never synced: a line is written only once its work is on the disk,
// so a lost or torn one just has that work done again.
#include "journal.h"

#include "call.h"
#include "fail.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "vp progress "
#define START_AGAIN "delete it to start again"

enum { MAX_NOTE = 8192, MAX_LINE = 3 * MAX_NOTE + 64 };

typedef struct note {
    int64_t segment;
    char *text;
} note;

struct journal_page {
    journal *journal;
    const vp_operator *schema;
    VEC(note, 1) notes;
};

struct journal {
    char *path;
    FILE *file;
    claimant claimant;    // keeps writers from replacing the file
    atomic_bool is_blank; // this run began the file, and nothing has been finished
    int64_t first_segment;
    int64_t host_segment; // the host's latest in earlier runs; -1 if none counted it
    int32_t count, handed_out;
    journal_page pages[];
};

static vp_status cannot_use(const journal *j, vp_error *err) {
    return fail(err, VP_ERR_IO, "cannot use the progress file '%s': %s", j->path, strerror(errno));
}

// After a short write the line is torn, and must stay the last; the error ends the run.
static vp_status append(const journal *j, const char *line, vp_error *err) {
    size_t length = strlen(line);
    errno = ENOSPC;
    return write(fileno(j->file), line, length) == (ssize_t)length ? VP_OK : cannot_use(j, err);
}

static void unescape(char *chars) {
    char *to = chars;
    for (const char *from = chars; *from && *from != '\r' && *from != '\n'; from++) {
        *to++ = *from;
        if (*from == '%' && strspn(from + 1, "0123456789ABCDEF") >= 2) {
            to[-1] = (char)strtol((char[]){from[1], from[2], 0}, NULL, 16);
            from += 2;
        }
    }
    *to = '\0';
}

static vp_status read_note(journal *j, char *line, int64_t number, vp_error *err) {
    if (!line[strspn(line, " \r\n")])
        return VP_OK;
    char *middle;
    char *end;
    long page = strtol(line, &middle, 10);
    int64_t segment = strtoll(middle, &end, 10);
    if (end == middle || *end != ' ' || page < 0 || page > j->count || segment < 0)
        return fail(err, VP_ERR_INPUT, "line %" PRId64 " of '%s' is damaged; " START_AGAIN, number,
                    j->path);
    if (page == j->count) {
        j->host_segment = segment;
        return VP_OK;
    }
    unescape(end + 1);
    note entry = {segment, strdup(end + 1)};
    if (entry.text && vec_push(&j->pages[page].notes, entry))
        return VP_OK;
    free(entry.text);
    return no_memory(err);
}

static vp_status read_notes(journal *j, vp_error *err) {
    char line[MAX_LINE];
    off_t sound = ftello(j->file);
    for (int64_t number = 2; fgets(line, sizeof line, j->file) && !feof(j->file); number++) {
        VP_TRY(read_note(j, line, number, err));
        sound = ftello(j->file);
    }
    return ferror(j->file) || ftruncate(fileno(j->file), sound) ? cannot_use(j, err) : VP_OK;
}

static vp_status read_file(journal *j, uint64_t fingerprint, vp_error *err) {
    char ours[64];
    char theirs[64];
    int length = snprintf(ours, sizeof ours, MAGIC "1 %016" PRIx64 "\n", fingerprint) - 1;
    if (!fgets(theirs, sizeof theirs, j->file)) {
        j->is_blank = !ferror(j->file);
        return j->is_blank ? append(j, ours, err) : cannot_use(j, err);
    }
    const char *header = strstr(theirs, MAGIC); // perhaps behind an editor's byte order mark
    if (!header)
        return fail(err, VP_ERR_USAGE, "'%s' is no progress file; name a new file for the progress",
                    j->path);
    if (strncmp(header, MAGIC "1 ", strlen(MAGIC "1 ")) != 0)
        return fail(err, VP_ERR_INPUT,
                    "'%s' is from a later version of vp; use that, or " START_AGAIN, j->path);
    if (strncmp(header, ours, length) != 0)
        return fail(err, VP_ERR_USAGE,
                    "the pipeline has changed since the progress file '%s' was written; run the "
                    "same one, or " START_AGAIN,
                    j->path);
    // An editor may have dropped the end of the only line.
    return feof(j->file) ? append(j, "\n", err) : read_notes(j, err);
}

static vp_status lock_file(journal *j, vp_error *err) {
    struct stat info;
    FILE *file = fopen(j->path, "a+e");
    if (!file)
        return cannot_use(j, err);
    vp_status status = VP_OK;
    if (fstat(fileno(file), &info) || !S_ISREG(info.st_mode))
        status = fail(err, VP_ERR_USAGE, "the progress file '%s' must be a regular file", j->path);
    else if (flock(fileno(file), LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        status = fail(err, VP_ERR_USAGE, "another run is using the progress file '%s'", j->path);
    if (status == VP_OK)
        j->file = file;
    else
        fclose(file);
    return status;
}

static int64_t least_saved(const journal *j, bool counts_host) {
    int64_t least = counts_host && j->host_segment >= 0 ? j->host_segment : INT64_MAX;
    for (const journal_page *page = j->pages; page < j->pages + j->count; page++) {
        int32_t notes = page->notes.count;
        if (page->schema->commit)
            least = MIN(least, notes > 0 ? page->notes.at[notes - 1].segment : 0);
    }
    return least == INT64_MAX ? 0 : least;
}

vp_status journal_save_host(journal *j, int64_t segments, vp_error *err) {
    char line[48];
    snprintf(line, sizeof line, "%d %" PRId64 " host\n", j->count, j->first_segment + segments);
    if (segments > 0)
        j->is_blank = false;
    return append(j, line, err);
}

vp_status journal_open(const char *path, uint64_t fingerprint, const vp_operator *const *schemas,
                       int32_t count, bool counts_host, journal **out, vp_error *err) {
    journal *j = *out = calloc(1, sizeof *j + (size_t)count * sizeof *j->pages);
    if (!j || !(j->path = strdup(path)))
        return no_memory(err);
    for (; j->count < count; j->count++) {
        j->pages[j->count] = (journal_page){.journal = j, .schema = schemas[j->count]};
        vec_init(&j->pages[j->count].notes);
    }
    j->host_segment = -1;
    VP_TRY(lock_file(j, err));
    VP_TRY(claimant_reserve(&j->claimant, path, err));
    VP_TRY(read_file(j, fingerprint, err));
    j->first_segment = least_saved(j, counts_host);
    return counts_host && j->host_segment < 0 ? journal_save_host(j, 0, err) : VP_OK;
}

journal_page *journal_next_page(journal *j, const vp_operator *schema) {
    if (!j || j->handed_out == j->count || j->pages[j->handed_out].schema != schema)
        return NULL;
    return &j->pages[j->handed_out++];
}

void journal_close(journal *j) {
    if (!j)
        return;
    for (journal_page *page = j->pages; page < j->pages + j->count; page++) {
        for (int32_t i = 0; i < page->notes.count; i++)
            free(page->notes.at[i].text);
        vec_free(&page->notes);
    }
    if (j->file) {
        // A run that finished nothing must not stand in the way of a corrected command.
        if (j->is_blank)
            (void)!ftruncate(fileno(j->file), 0);
        flock(fileno(j->file), LOCK_UN); // a forked child may share the descriptor
        fclose(j->file);
    }
    claimant_leave(&j->claimant);
    free(j->path);
    free(j);
}

// ---- The extension

static int32_t is_active(const vp_op *op) { return op->setting.page != NULL; }

static int64_t first_segment(const vp_op *op) {
    return op->setting.page ? op->setting.page->journal->first_segment : 0;
}

static const char *saved(const vp_op *op, int64_t index, int64_t *segment) {
    const journal_page *page = op->setting.page;
    if (!page || index < 0 || index >= page->notes.count)
        return NULL;
    if (segment)
        *segment = page->notes.at[index].segment;
    return page->notes.at[index].text;
}

static vp_status save(vp_call *call, int64_t segment, const char *words) {
    const journal_page *page = call->op->setting.page;
    if (segment < 0 || !words || strlen(words) > MAX_NOTE)
        return fail(&call->error, VP_ERR_PLUGIN,
                    "save needs a segment from 0 up and a note of at most %d bytes", MAX_NOTE);
    if (!page)
        return VP_OK;
    char line[MAX_LINE];
    journal *j = page->journal;
    char *end = line + snprintf(line, sizeof line, "%td %" PRId64 " ", page - j->pages, segment);
    for (const unsigned char *c = (const unsigned char *)words; *c; c++)
        end += snprintf(end, 4, *c < ' ' || *c == '%' ? "%%%02X" : "%c", *c);
    memcpy(end, "\n", 2);
    if (page->schema->commit)
        j->is_blank = false;
    return append(j, line, &call->error);
}

const vp_ext_resume journal_extension = {.size = sizeof(vp_ext_resume),
                                         .active = is_active,
                                         .first_segment = first_segment,
                                         .saved = saved,
                                         .save = save};
