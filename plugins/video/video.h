// What every part of the video plugin shares. The folders are tiers:
//   input/   bytes in, packets out
//   plan/    which frames are wanted, and which packets they need
//   decode/  packets in, pictures out, on the CPU or on NVDEC
// and the files here are the operators, with the queue and threads that join the tiers.
#ifndef VIDEO_VIDEO_H
#define VIDEO_VIDEO_H

#include <libavcodec/avcodec.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <vp_abi/plugin.h>

#define MAX_PIXELS (16384 * 8192)

// Added to the level of FFmpeg's messages about our contexts, which silences them. Its log level
// and callback belong to the whole process, and so to the host. The sum must stay below 256.
#define SILENT 192

// A status for those who meet damage but cannot tell its time. It has no message, and stays inside
// the plugin: see damaged_at.
#define DAMAGED (-100)

// One video, from when it is queued until its last frame has been emitted.
typedef struct video_file {
    struct video_file *next;
    vp_op *op;
    int64_t serial;
    int32_t row;
    char *path;      // NULL if the video is in memory
    vp_item *holder; // keeps `bytes` alive
    const uint8_t *bytes;
    int64_t size;
    int64_t files_in_run;
    atomic_bool abandoned; // no more of its frames are wanted
    struct job *end;       // its last job, made first so that it can end when memory has run out

    // For clips: the index of each frame to emit, in order. Set before the first frame is queued.
    int64_t *order;
} video_file;

// What a decoder needs to know about a stream.
typedef struct track {
    AVCodecParameters *codec;
    int64_t file_serial;
    uint32_t turn;     // TURN_*: what makes its pictures upright
    AVRational aspect; // the container's, which overrides the bitstream's
    uint32_t crop[4];  // the container's: top, bottom, left, right
    int x264_build;    // only the first packet says, but every decoder has to know; 0: not x264
    bool sliced;       // its pictures have several slices
    bool planned;      // every packet that is sent has to give its picture
    int reorder;       // by how many frames decoding runs ahead of display
} track;

// A picture on its way out.
typedef struct frame {
    const vp_view *picture; // holds a reference to its item
    int64_t index;
    double time;
    int64_t repeats;
} frame;

bool file_unwanted(const video_file *file);
void file_free(video_file *file);

// Accepts NULL.
void picture_release(const vp_view *picture);

// For qsort.
int compare_int64(const void *a, const void *b);

// These fill in `err` and give its code, in plain sight of static analysers.
#define set_error(err, code, ...) (vp_error_set(err, code, __VA_ARGS__), (code))

static inline vp_status out_of_memory(vp_error *err) {
    return set_error(err, VP_ERR_MEMORY, "out of memory");
}

static inline vp_status no_longer_wanted(vp_error *err) {
    return set_error(err, VP_ERR_CANCELLED, "cancelled");
}

static inline vp_status damaged_at(vp_error *err, double time) {
    return set_error(err, VP_ERR_INPUT, "is damaged or truncated at %.3f s", time);
}

static inline vp_status too_large(vp_error *err, int width, int height) {
    return set_error(err, VP_ERR_INPUT,
                     "has pictures of %dx%d, past the limit of %d pixels, or %d a side", width,
                     height, MAX_PIXELS, VP_MAX_PICTURE_SIDE);
}

// Whether an error is one file's own, so that a run could go on without that file.
static inline bool blames_file(vp_status code) { return code == VP_ERR_INPUT || code == VP_ERR_IO; }

#endif
