// The notes, which are part of the progress file's format: first a hash of all the files' names,
// and then "SIZE" at a file's place, whenever a run finds that file with a new size, or "skipped".
#include "resume.h"

#include <libavutil/hash.h>
#include <sys/stat.h>

enum { NO_SIZE = -1, SKIPPED = -2 };

// A folder or a list may have changed, and then a count of finished files means nothing.
static vp_status check_same_files(vp_call *call, vp_op *op, const vp_ext_resume *resume,
                                  const paths *files) {
    struct AVHashContext *hash;
    if (av_hash_alloc(&hash, "murmur3") < 0)
        return vp_no_memory(call);
    av_hash_init(hash);
    for (int64_t i = 0; i < files->count; i++)
        av_hash_update(hash, (const uint8_t *)files->names[i], strlen(files->names[i]) + 1);
    char names[2 * AV_HASH_MAX_SIZE + 1];
    av_hash_final_hex(hash, (uint8_t *)names, sizeof names);
    av_hash_freep(&hash);

    int64_t segment;
    const char *saved = resume->saved(op, 0, &segment);
    if (!saved)
        return resume->save(call, 0, names);
    if (strcmp(saved, names) != 0)
        return vp->fail(call, VP_ERR_USAGE,
                        "the files are not those of the run that is resumed; name the same files, "
                        "or start afresh with a new progress file");
    return VP_OK;
}

// What was made of a finished file must still stand for it. Times would tell more, but they also
// change when a job moves to another machine.
static vp_status check_size(vp_call *call, vp_op *op, const vp_ext_resume *resume, const char *name,
                            int64_t place, int64_t recorded, bool is_finished) {
    if (is_finished && recorded == SKIPPED) {
        vp->log(op, VP_LOG_WARNING,
                "an earlier run skipped '%s', or its end; once it is repaired, read it in a job of "
                "its own",
                name);
        return VP_OK;
    }
    struct stat about;
    if (stat(name, &about) != 0 || !S_ISREG(about.st_mode) || about.st_size == recorded)
        return VP_OK;
    if (is_finished)
        return vp->fail(call, VP_ERR_USAGE,
                        "'%s' has changed since an earlier run finished it; put it back, or start "
                        "afresh with a new progress file",
                        name);
    char note[24];
    snprintf(note, sizeof note, "%" PRId64, (int64_t)about.st_size);
    return resume->save(call, place, note);
}

static vp_status check_sizes(vp_call *call, vp_op *op, const vp_ext_resume *resume,
                             const paths *files, int64_t finished) {
    int64_t *sizes = av_calloc(files->count + 1, sizeof *sizes);
    if (!sizes)
        return vp_no_memory(call);
    for (int64_t i = 0; i < files->count; i++)
        sizes[i] = NO_SIZE;
    const char *note;
    int64_t place;
    for (int64_t i = 1; (note = resume->saved(op, i, &place)); i++)
        if (place < files->count)
            sizes[place] = strcmp(note, "skipped") == 0 ? SKIPPED : strtoll(note, NULL, 10);
    vp_status status = VP_OK;
    for (int64_t i = 0; i < files->count && status == VP_OK; i++)
        status = check_size(call, op, resume, files->names[i], i, sizes[i], i < finished);
    av_free(sizes);
    return status;
}

vp_status resume_files(vp_call *call, vp_op *op, const paths *files, int64_t *finished) {
    const vp_ext_resume *resume = vp->extension(VP_EXT_RESUME);
    *finished = 0;
    if (!resume || !resume->active(op))
        return VP_OK;
    for (int64_t i = 0; i < files->count; i++)
        if (strcmp(files->names[i], "-") == 0)
            return vp->fail(call, VP_ERR_USAGE,
                            "standard input cannot be resumed; save it to a file first");
    VP_TRY(check_same_files(call, op, resume, files));
    int64_t first = resume->first_segment(op);
    *finished = FFMIN(first, files->count);
    return check_sizes(call, op, resume, files, *finished);
}

vp_status resume_note_skipped(vp_call *call, int64_t place) {
    const vp_ext_resume *resume = vp->extension(VP_EXT_RESUME);
    return resume ? resume->save(call, place, "skipped") : VP_OK;
}
