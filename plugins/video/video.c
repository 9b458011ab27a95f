#include "video.h"

bool file_unwanted(const video_file *file) { return file->abandoned || vp->cancelled(file->op); }

void file_free(video_file *file) {
    if (!file)
        return;
    if (file->holder)
        vp->release(file->holder);
    free(file->path);
    free(file->order);
    free(file->end);
    free(file);
}

void picture_release(const vp_view *picture) {
    if (picture)
        vp->release(picture->item);
}

int compare_int64(const void *a, const void *b) {
    return FFDIFFSIGN(*(const int64_t *)a, *(const int64_t *)b);
}
