#include "resume.h"

#include <libavutil/hash.h>

// A folder or a list may have changed, and then a count of finished files means nothing.
static vp_status check_same_files(vp_call *call, vp_op *op, const vp_ext_resume *resume,
                                  const paths *files) {
    struct AVHashContext *hash;
    if (av_hash_alloc(&hash, "murmur3") < 0)
        return vp->fail(call, VP_ERR_MEMORY, "out of memory");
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
    return VP_OK;
}
