#include "options.h"

#include "plan/planner.h"
#include "resume.h"

#include <unistd.h>

#define MAX_SECONDS 1e9

#define SOURCE_ATTRS                                                                               \
    VP_ATTR(.name = "path", .type = VP_STRING | VP_LIST,                                           \
            .help = "Files, folders to search, or - for standard input"),                          \
        VP_ATTR(.name = "list", .type = VP_STRING, .help = "A text file with a path on each line")

#define SAMPLING_ATTRS                                                                             \
    VP_ATTR(.name = "fps", .type = VP_FLOAT, .min = 1e-6, .max = 1e5,                              \
            .help = "Take the frame on display at 0, 1/fps, 2/fps... seconds, repeats included"),  \
        VP_ATTR(.name = "keyframes", .type = VP_BOOL, .default_value = "false",                    \
                .help = "Take only keyframes"),                                                    \
        VP_ATTR(.name = "indices", .type = VP_INT | VP_LIST,                                       \
                .help = "Take these frames, in display order; -1 is the last"),                    \
        VP_ATTR(.name = "times", .type = VP_FLOAT | VP_LIST, .max = MAX_SECONDS,                   \
                .help = "Take the frames on display at these seconds, in display order"),          \
        VP_ATTR(.name = "count", .type = VP_INT, .min = 1, .max = MAX_PICKS,                       \
                .help = "Take this many frames, or clips, spread evenly from first to last"),      \
        VP_ATTR(.name = "clip", .type = VP_INT, .min = 1, .max = 65536,                            \
                .help = "Take clips of this many frames: `count` of them, or back to back"),       \
        VP_ATTR(.name = "stride", .type = VP_INT, .min = 1, .max = INT32_MAX,                      \
                .default_value = "1",                                                              \
                .help = "Take every stride-th frame, of the video or of each clip"),               \
        VP_ATTR(.name = "start", .type = VP_FLOAT, .max = MAX_SECONDS, .default_value = "0",       \
                .help = "Begin at this many seconds"),                                             \
        VP_ATTR(.name = "end", .type = VP_FLOAT, .max = MAX_SECONDS,                               \
                .help = "Stop before this many seconds"),                                          \
        VP_ATTR(.name = "limit", .type = VP_INT, .min = 1, .max = 1e15,                            \
                .help = "Take at most this many frames from each file")

#define FILE_ATTRS                                                                                 \
    VP_ATTR(.name = "stream", .type = VP_INT, .max = 999,                                          \
            .help = "The stream's index in the container; by default, as ffmpeg chooses"),         \
        VP_ATTR(.name = "on_error", .type = VP_STRING, .choices = "fail,skip",                     \
                .default_value = "fail",                                                           \
                .help = "With skip, report a bad file, keep its frames so far and go on"),         \
        VP_ATTR(.name = "shard", .type = VP_INT, .max = INT32_MAX, .default_value = "0",           \
                .help = "Read only the files shard, shard + shards, shard + 2 shards..."),         \
        VP_ATTR(.name = "shards", .type = VP_INT, .min = 1, .max = INT32_MAX,                      \
                .default_value = "1", .help = "Into how many shards the files are split")

const vp_attr *const READ_ATTRS[] = {SOURCE_ATTRS, SAMPLING_ATTRS, FILE_ATTRS, NULL};
const vp_attr *const DECODE_ATTRS[] = {SAMPLING_ATTRS, FILE_ATTRS, NULL};
const vp_attr *const PROBE_ATTRS[] = {SOURCE_ATTRS, FILE_ATTRS, NULL};

// NULL if the operator has no such attribute, or it is not set.
static const vp_value *find(const vp_args *args, const char *name) {
    for (int i = 0; i < args->attr_count; i++)
        if (args->attrs[i]->type != VP_UNSET && strcmp(args->attrs[i]->name, name) == 0)
            return args->attrs[i];
    return NULL;
}

static int64_t whole(const vp_args *args, const char *name, int64_t if_unset) {
    const vp_value *value = find(args, name);
    return value ? value->i : if_unset;
}

static double real(const vp_args *args, const char *name, double if_unset) {
    return vp_number_or(find(args, name), if_unset);
}

static int compare_double(const void *a, const void *b) {
    return FFDIFFSIGN(*(const double *)a, *(const double *)b);
}

static vp_status choose_mode(const vp_args *args, sampling *rule, vp_error *err) {
    const struct {
        const char *name;
        bool used;
        enum sampling_mode mode;
    } ways[] = {
        {"fps", rule->fps > 0, FPS},
        {"keyframes", whole(args, "keyframes", 0), KEYFRAMES},
        {"indices", find(args, "indices"), INDICES},
        {"times", find(args, "times"), TIMES},
        {rule->count ? "count" : "clip", rule->count || rule->clip, SPREAD},
        {"stride", rule->stride > 1 && !rule->clip, EVERY},
    };
    const char *chosen = NULL;
    for (size_t i = 0; i < FF_ARRAY_ELEMS(ways); i++) {
        if (!ways[i].used)
            continue;
        if (chosen)
            return set_error(err, VP_ERR_USAGE, "%s and %s both choose frames; give one of them",
                             chosen, ways[i].name);
        chosen = ways[i].name;
        rule->mode = ways[i].mode;
    }
    if ((rule->mode == INDICES || rule->mode == TIMES) && (rule->start > 0 || isfinite(rule->end)))
        return set_error(err, VP_ERR_USAGE, "start and end do not go with %s", chosen);
    return VP_OK;
}

static vp_status read_rule(const vp_args *args, options *o, vp_error *err) {
    sampling *rule = &o->rule;
    *rule = (sampling){
        .start = real(args, "start", 0),
        .end = real(args, "end", INFINITY),
        .fps = real(args, "fps", 0),
        .stride = whole(args, "stride", 1),
        .limit = whole(args, "limit", INT64_MAX),
        .count = whole(args, "count", 0),
        .clip = whole(args, "clip", 0),
    };
    if (rule->end <= rule->start)
        return set_error(err, VP_ERR_USAGE, "end=%g must be after start=%g", rule->end,
                         rule->start);
    if (rule->count * rule->clip > MAX_PICKS)
        return set_error(err, VP_ERR_USAGE, "count times clip must be at most %d", MAX_PICKS);
    VP_TRY(choose_mode(args, rule, err));
    if (rule->mode != INDICES && rule->mode != TIMES)
        return VP_OK;

    const vp_value *list = find(args, rule->mode == INDICES ? "indices" : "times");
    _Static_assert(sizeof(double) == sizeof(int64_t), "one size serves both lists");
    rule->length = list->count;
    if (list->count && !(o->list = av_memdup(list->list, list->count * sizeof(int64_t))))
        return out_of_memory(err);
    if (list->count)
        qsort(o->list, list->count, sizeof(int64_t),
              rule->mode == INDICES ? compare_int64 : compare_double);
    rule->indices = o->list;
    rule->times = o->list;
    return VP_OK;
}

// Those of other shards too, since no writer may replace them either.
static vp_status declare_inputs(vp_call *call, const vp_value *list, const paths *all) {
    const vp_ext_files *files = vp->extension(VP_EXT_FILES);
    for (int64_t i = 0; i < all->count; i++)
        VP_TRY(files->reads(call, all->names[i]));
    return list ? files->reads(call, list->s) : VP_OK;
}

// A mistyped name should not wait for hours of decoding to be noticed.
static vp_status check_all_exist(vp_call *call, const paths *all) {
    for (int64_t i = 0; i < all->count; i++) {
        const char *name = all->names[i];
        if (strcmp(name, "-") != 0 && access(name, F_OK) != 0)
            return vp->fail(call, VP_ERR_IO, "'%s' cannot be opened: %s", name, strerror(errno));
    }
    return VP_OK;
}

static vp_status read_shared(const vp_args *args, options *o, vp_error *err) {
    *o = (options){
        .stream = (int)whole(args, "stream", -1),
        .skip = whole(args, "on_error", 0),
        .shard = whole(args, "shard", 0),
        .shards = whole(args, "shards", 1),
    };
    if (o->shard >= o->shards)
        return set_error(err, VP_ERR_USAGE, "shard=%" PRId64 " must be less than shards=%" PRId64,
                         o->shard, o->shards);
    return read_rule(args, o, err);
}

vp_status options_read(vp_call *call, const vp_args *args, options *out) {
    vp_error err;
    if (read_shared(args, out, &err) != VP_OK)
        return vp->fail(call, err.code, "%s", err.message);
    return VP_OK;
}

vp_status options_read_source(vp_call *call, const vp_args *args, options *out) {
    vp_error err;
    const vp_value *list = find(args, "list");
    VP_TRY(options_read(call, args, out));
    if (paths_gather(&out->paths, find(args, "path"), list, &err) != VP_OK)
        return vp->fail(call, err.code, "%s", err.message);
    VP_TRY(declare_inputs(call, list, &out->paths));
    paths_keep_shard(&out->paths, out->shard, out->shards);
    if (!out->skip)
        VP_TRY(check_all_exist(call, &out->paths));
    return resume_files(call, args->op, &out->paths, &out->finished);
}

void options_free(options *o) {
    paths_free(&o->paths);
    av_free(o->list);
}

vp_status options_blame(vp_call *call, const options *o, const video_file *file,
                        const vp_error *err) {
    if (!blames_file(err->code))
        return vp->fail(call, err->code, "%s", err->message);
    const char *quote = file->path ? "'" : "";
    const char *name = file->path ? file->path : "the item";
    if (!o->skip && file->row == VP_NO_ROW)
        return vp->fail(call, err->code, "'%s' %s%s", name, err->message,
                        o->paths.count > 1 ? "; on_error=skip goes on to the next file" : "");
    if (!o->skip) {
        vp->reject(call, file->row, "%s%s%s %s", quote, name, quote, err->message);
        return VP_OK;
    }
    vp_value path = vp_string("path", file->path);
    vp->skip(call, file->row, file->path ? &path : NULL, "%s%s%s %s", quote, name, quote,
             err->message);
    return VP_OK;
}
