// libvp_score.so: what vp.score() calls. It ships with the package, and is no stable interface.
#include "score.h"

#include <locale.h>
#include <stdlib.h>

enum { TABLE, CSV, JSON, PLOT, TEXTS };

// Hands over one text, by its number above.
typedef void receiver(int32_t which, const char *text, size_t length);

// Scores, and gives `receive` each text whose bit is set in `wanted`. `plot` may be NULL.
VP_EXPORT vp_status vp_score(const score_request *request, const char *plot, uint32_t wanted,
                             receiver *receive, vp_error *err);

static bool hand_over(const scores *s, int32_t which, receiver *receive) {
    static score_writer *const writers[TEXTS] = {score_write_table, score_write_csv,
                                                 score_write_json, score_write_plot};
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return false;
    // The host's locale may write numbers with a comma.
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t before = uselocale(plain);
    writers[which](out, s);
    uselocale(before);
    if (plain)
        freelocale(plain);
    bool whole = !ferror(out);
    whole &= fclose(out) == 0;
    if (whole)
        receive(which, text, length);
    free(text);
    return whole;
}

vp_status vp_score(const score_request *request, const char *plot, uint32_t wanted,
                   receiver *receive, vp_error *err) {
    vp_runtime *runtime;
    scores *s;
    if (plot)
        VP_TRY(score_check_plot_name(plot, err));
    VP_TRY(vp_runtime_create(NULL, &runtime, err));
    vp_status status = score_run(runtime, request, &s, err);
    vp_runtime_destroy(runtime);
    for (int32_t which = 0; status == VP_OK && which < TEXTS; which++)
        if (wanted >> which & 1 && !hand_over(s, which, receive))
            status = score_fail(err, VP_ERR_MEMORY, "out of memory");
    score_free(s);
    return status;
}
