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

vp_status set_error(vp_error *err, vp_status code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return err->code = code;
}

vp_status out_of_memory(vp_error *err) { return set_error(err, VP_ERR_MEMORY, "out of memory"); }

vp_status no_longer_wanted(vp_error *err) { return set_error(err, VP_ERR_CANCELLED, "cancelled"); }

vp_status damaged_at(vp_error *err, double time) {
    return set_error(err, VP_ERR_INPUT, "is damaged or truncated at %.3f s", time);
}

vp_status too_large(vp_error *err, int width, int height) {
    return set_error(err, VP_ERR_INPUT,
                     "has pictures of %dx%d, past the limit of %d pixels, or %d a side", width,
                     height, MAX_PIXELS, VP_MAX_PICTURE_SIDE);
}
