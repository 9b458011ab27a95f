// video.probe: an item for each file, which holds its path and describes it in properties.
#include "decode/turn.h"
#include "operators.h"
#include "options.h"
#include "plan/planner.h"

typedef struct prober {
    options options;
    int64_t next;
} prober;

void probe_destroy(vp_call *call, const vp_args *args) {
    (void)call;
    prober *p = args->state;
    options_free(&p->options);
    free(p);
}

vp_status probe_create(vp_call *call, const vp_args *args, void **state) {
    prober *p = calloc(1, sizeof *p);
    if (!p)
        return vp_no_memory(call);
    vp_status status = options_read_source(call, args, &p->options);
    p->next = p->options.finished;
    if (status == VP_OK)
        *state = p;
    else
        probe_destroy(call, &(vp_args){.state = p});
    return status;
}

static vp_status emit(vp_call *call, const char *path, const survey *found) {
    vp_view like = vp_bytes_view((int64_t)strlen(path));
    like.flags = VP_VIEW_TEXT;
    const vp_view *out;
    VP_TRY(vp->output(call, 0, VP_NO_ROW, &like, &out));
    memcpy(out->data, path, like.shape[0]);

    char container[32]; // FFmpeg lists a format's names; the first will do
    snprintf(container, sizeof container, "%.*s", (int)strcspn(found->container, ",_"),
             found->container);
    const vp_value properties[] = {
        vp_string("path", path),
        vp_int("frames", found->frames),
        vp_float("duration", found->duration),
        vp_float("rate", (double)found->frames / found->duration),
        vp_int("width", found->picture.width),
        vp_int("height", found->picture.height),
        vp_string("format", vp->format_name(found->picture.format)),
        vp_string("codec", found->codec),
        vp_string("container", container),
        vp_int("stream", found->stream),
        vp_int("rotation", turn_degrees(found->turn)),
    };
    for (size_t i = 0; i < FF_ARRAY_ELEMS(properties); i++)
        VP_TRY(vp_set_prop(call, out, properties[i]));
    return VP_OK;
}

vp_status probe_run(vp_call *call, const vp_args *args) {
    prober *p = args->state;
    const paths *all = &p->options.paths;
    if (p->next == all->count)
        return VP_OK;
    video_file file = {.op = args->op, .row = VP_NO_ROW, .path = all->names[p->next++]};
    survey found;
    vp_error err;
    if (survey_file(&file, p->options.stream, &found, &err) == VP_OK)
        VP_TRY(emit(call, file.path, &found));
    else
        VP_TRY(options_blame(call, &p->options, &file, &err));
    VP_TRY(vp->end_segment(call));

    vp->progress(args->op, (double)p->next / (double)all->count);
    return VP_MORE;
}
