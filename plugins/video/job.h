// The unit of work: the packets from one keyframe on that some wanted frames need.
#ifndef VIDEO_JOB_H
#define VIDEO_JOB_H

#include "video.h"

typedef struct job_packet {
    AVPacket *packet; // its pts is its place among the job's packets in display order
    frame frame;      // what it becomes; no repeats if only other frames need it
    bool optional;    // it may give no picture, or a bad one, which nothing uses
    bool decoded;
} job_packet;

typedef struct queued_frame queued_frame;

typedef struct job {
    video_file *file;
    track track;
    job_packet *packets; // in decoding order; none if the planner itself queues the frames
    int *shown;          // their positions, in display order
    int count;
    int64_t bytes;
    bool starts_with_headers; // the first packet carries parameter sets of its own
    bool has_headers;         // any does
    double jobs_in_run;       // a rough guess
    int nvdec_jobs; // how many jobs NVDEC may have at once, with this one; 0: it is for the CPU
    int threads;    // for a decoder on the CPU
    bool ends_file;
    double progress; // through the file, from 0 to 1

    // The queue's.
    struct job *next;
    enum { WAITING, RUNNING, FINISHED } state;
    queued_frame *first;
    queued_frame *last;
    int64_t queued;
    vp_error error;
} job;

// `t` is copied, and may be NULL if there are no packets. Returns NULL when out of memory.
job *job_new(video_file *file, const track *t, int packets);
void job_drop_packets(job *j);
void job_free(job *j);

#endif
