// One pass through a file: the packets that have been read but not yet dealt with, and the state
// of the clock and the sampling at that point.
#ifndef VIDEO_WALK_H
#define VIDEO_WALK_H

#include "input/bitstream.h"
#include "input/demux.h"
#include "plan/planner.h"
#include "plan/timeline.h"

typedef struct coded {
    AVPacket *packet;
    traits traits;
    int64_t stamp;
    int64_t restarts; // before and at this packet
    bool trimmed;     // the container says to decode it but not to show it
    bool left_out;    // it is shown before the keyframe that starts the window
    frame frame;      // once placed; no picture
} coded;

typedef struct walk {
    const planner *planner; // NULL when only measuring
    video_file *file;
    demux demux;
    inspector inspector;
    timeline timeline;
    sampler sampler;
    bool stamps_are_dts;  // the container has no presentation times
    bool container_turns; // which overrides an orientation inside the stream
    bool begun;           // the first packet that can be decoded has been read

    coded *window; // in decoding order, from a keyframe on
    int count;
    int room;
    int64_t bytes;
    int64_t restarts;
    coded ahead;      // the packet after the window; none once reading has stopped
    vp_status reason; // why it has: VP_END, DAMAGED or an error
    vp_error error;
} walk;

// Opens the stream, and reads up to where decoding can begin. Close it whatever the result.
vp_status walk_open(walk *w, source *s, int stream, vp_error *err);

// Replaces `ahead` with the next packet.
void walk_read(walk *w);

// Moves `ahead` into the window, and reads on.
vp_status walk_extend(walk *w, vp_error *err);

// Removes the first packets of the window.
vp_status walk_drop(walk *w, int count, vp_error *err);

// Gives the next frame in display order its index and time. Its `until` is by its own duration.
place walk_place(walk *w, int64_t stamp, int64_t duration, bool key);

// A new job for this file, or NULL.
job *walk_job(walk *w, int packets);

void walk_close(walk *w);

// The two ways through the rest of the file. Both return VP_OK once the sampler is done, and
// otherwise as `reason`. Planning also returns VP_MORE, if only decoding can tell what comes next.
vp_status walk_planning(walk *w, vp_error *err);
vp_status walk_decoding(walk *w, vp_error *err);

#endif
