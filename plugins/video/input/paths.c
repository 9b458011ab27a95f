#include "input/paths.h"

#include <fts.h>
#include <libavformat/avformat.h>
#include <sys/stat.h>

static const char EXTENSIONS[] =
    "mp4,m4v,mov,qt,f4v,3gp,3g2,mkv,webm,avi,divx,ts,mts,m2t,m2ts,mpg,mpeg,m1v,m2v,vob,flv,ogv,ogm,"
    "wmv,asf,wtv,mxf,nut,ivf,rm,rmvb,dv,y4m,264,h264,265,h265,hevc,obu,mjpeg,mjpg,"
    "gif,apng,jpg,jpeg,jfif,mpo,png,bmp,tif,tiff,webp,avif,heic,heif,ppm,pgm";

static vp_status add_file(paths *p, const char *name, vp_error *err) {
    if (p->count == p->room) {
        int64_t room = 2 * p->room + 16;
        char **names = reallocarray(p->names, room, sizeof *names);
        if (!names)
            return out_of_memory(err);
        p->names = names;
        p->room = room;
    }
    if (!(p->names[p->count] = strdup(name)))
        return out_of_memory(err);
    p->count++;
    return VP_OK;
}

// By bytes, so that every machine and locale shards a folder in the same way.
static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static vp_status add_folder(paths *p, const char *folder, vp_error *err) {
    char *roots[] = {(char *)folder, NULL};
    FTS *tree = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!tree)
        return out_of_memory(err);
    int64_t before = p->count;
    vp_status status = VP_OK;
    for (FTSENT *entry; status == VP_OK && (entry = fts_read(tree));) {
        int kind = entry->fts_info;
        bool file = kind == FTS_F || kind == FTS_SLNONE || kind == FTS_NS;
        if (entry->fts_level > 0 && entry->fts_name[0] == '.')
            fts_set(tree, entry, FTS_SKIP);
        else if (kind == FTS_DNR || kind == FTS_ERR)
            status = set_error(err, VP_ERR_IO, "the folder '%s' cannot be read: %s",
                               entry->fts_path, strerror(entry->fts_errno));
        else if (file && av_match_ext(entry->fts_name, EXTENSIONS))
            status = add_file(p, entry->fts_path, err);
    }
    fts_close(tree);
    if (status == VP_OK && p->count == before)
        return set_error(err, VP_ERR_INPUT, "the folder '%s' holds no videos or pictures", folder);
    return status;
}

static vp_status add(paths *p, const char *name, vp_error *err) {
    struct stat about;
    bool folder = strcmp(name, "-") != 0 && stat(name, &about) == 0 && S_ISDIR(about.st_mode);
    return folder ? add_folder(p, name, err) : add_file(p, name, err);
}

// A line is a path as it stands, if there is such a file. Otherwise spaces and quotes around it go.
static vp_status add_line(paths *p, char *line, vp_error *err) {
    struct stat about;
    if (stat(line, &about) == 0)
        return add(p, line, err);
    line += strspn(line, " \t");
    char *end = line + strlen(line);
    while (end > line && (end[-1] == ' ' || end[-1] == '\t'))
        *--end = '\0';
    if (end - line >= 2 && line[0] == '"' && end[-1] == '"') {
        end[-1] = '\0';
        line++;
    }
    return *line ? add(p, line, err) : VP_OK;
}

static vp_status add_list(paths *p, const char *name, vp_error *err) {
    FILE *list = fopen(name, "re");
    char *text = NULL;
    size_t room = 0;
    ssize_t length = list ? getdelim(&text, &room, '\0', list) : -1;
    vp_status status = VP_OK;
    if (!list || ferror(list))
        status =
            set_error(err, VP_ERR_IO, "the list '%s' cannot be read: %s", name, strerror(errno));
    else if (length > 0 && text[length - 1] == '\0')
        status =
            set_error(err, VP_ERR_INPUT,
                      "the list '%s' is not plain text; save it as UTF-8, a path to a line", name);

    int64_t before = p->count;
    char *rest = length > 0 ? text : NULL;
    if (rest && strncmp(rest, "\xef\xbb\xbf", 3) == 0)
        rest += 3;
    while (status == VP_OK && rest)
        status = add_line(p, strsep(&rest, "\r\n"), err);
    if (status == VP_OK && p->count == before)
        status = set_error(err, VP_ERR_INPUT, "the list '%s' names no files", name);
    free(text);
    if (list)
        fclose(list);
    return status;
}

vp_status paths_gather(paths *out, const vp_value *path, const vp_value *list, vp_error *err) {
    *out = (paths){0};
    const char *const *names = path ? path->list : NULL;
    for (int64_t i = 0; path && i < path->count; i++)
        VP_TRY(add(out, names[i], err));
    if (list)
        return add_list(out, list->s, err);
    if (out->count == 0)
        return set_error(err, VP_ERR_USAGE, "no video given; name files or folders, or list=FILE");
    return VP_OK;
}

void paths_keep_shard(paths *p, int64_t shard, int64_t shards) {
    int64_t kept = 0;
    for (int64_t i = 0; i < p->count; i++) {
        if (i % shards == shard)
            p->names[kept++] = p->names[i];
        else
            free(p->names[i]);
    }
    p->count = kept;
}

void paths_free(paths *p) {
    for (int64_t i = 0; i < p->count; i++)
        free(p->names[i]);
    free(p->names);
}
