// libvp_score.so: what vp.score() calls. It ships with the package, and is no stable interface.
#include "score.h"

#include <locale.h>
#include <stdlib.h>

#define BELOW_MINIMUM 1

typedef void receiver(const char *text, size_t length);

// Scores, and gives `receive` the table and then the JSON. It does so with BELOW_MINIMUM too.
VP_EXPORT vp_status vp_score(const score_request *request, receiver *receive, vp_error *err);

static vp_status hand_over(const scores *s, score_writer *write, receiver *receive, vp_error *err) {
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return score_no_memory(err);
    write(out, s);
    bool whole = !ferror(out);
    whole &= fclose(out) == 0;
    if (whole)
        receive(text, length);
    free(text);
    return whole ? VP_OK : score_no_memory(err);
}

static vp_status run(const score_request *request, receiver *receive, scores **s, vp_error *err) {
    vp_runtime *runtime;
    VP_TRY(vp_runtime_create(NULL, &runtime, err));
    vp_status status = score_run(runtime, request, s, err);
    vp_runtime_destroy(runtime);
    VP_TRY(status);
    VP_TRY(hand_over(*s, score_write_table, receive, err));
    VP_TRY(hand_over(*s, score_write_json, receive, err));
    return score_passes(*s, request->min_vmaf, err) ? VP_OK : BELOW_MINIMUM;
}

vp_status vp_score(const score_request *request, receiver *receive, vp_error *err) {
    // The host's locale may write numbers with a comma.
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t before = uselocale(plain);
    scores *s = NULL;
    vp_status status = run(request, receive, &s, err);
    score_free(s);
    uselocale(before);
    if (plain)
        freelocale(plain);
    return status;
}
