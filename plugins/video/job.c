#include "job.h"

job *job_new(video_file *file, const track *t, int packets) {
    job *j = calloc(1, sizeof *j);
    if (!j)
        return NULL;
    j->file = file;
    if (packets == 0)
        return j;
    j->track = *t;
    j->track.codec = avcodec_parameters_alloc();
    j->packets = av_calloc(packets, sizeof *j->packets);
    j->shown = av_calloc(packets, sizeof *j->shown);
    if (j->track.codec && j->packets && j->shown &&
        avcodec_parameters_copy(j->track.codec, t->codec) >= 0)
        return j;
    job_free(j);
    return NULL;
}

void job_drop_packets(job *j) {
    for (int i = 0; j->packets && i < j->count; i++)
        av_packet_free(&j->packets[i].packet);
    av_freep(&j->packets);
    av_freep(&j->shown);
    avcodec_parameters_free(&j->track.codec);
}

void job_free(job *j) {
    job_drop_packets(j);
    free(j);
}
