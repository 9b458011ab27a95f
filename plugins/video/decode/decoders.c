#include "decode/decoders.h"

#include "decode/collector.h"
#include "decode/cpu.h"
#include "decode/nvdec.h"
#include "decode/picture.h"

#include <libavutil/dict.h>
#include <pthread.h>

// What one running job uses.
typedef struct station {
    struct station *next;
    cpu_decoder *cpu;
    bool cpu_saw_headers; // so its parameter sets may no longer be the container's
    nvdec *gpu;
} station;

struct decoders {
    vp_op *op;
    int32_t device;
    int engines;
    pthread_mutex_t lock;
    station *idle[2]; // for jobs on the CPU and on NVDEC; the last used comes first
    AVDictionary *noted;
    double work_so_far;
    double work_in_run; // the highest guess
};

decoders *decoders_new(vp_op *op, int32_t device) {
    decoders *all = malloc(sizeof *all);
    if (all)
        *all = (decoders){op, device, device == VP_CPU ? 0 : nvdec_engines(device),
                          PTHREAD_MUTEX_INITIALIZER};
    return all;
}

// The extra ones fill the gaps that an engine has between one job and the next.
int decoders_max_nvdec_jobs(const decoders *all) { return all->engines + (all->engines + 2) / 3; }

void decoders_note_cpu(decoders *all, const track *t, const char *why) {
    if (all->device == VP_CPU)
        return;
    char note[256];
    snprintf(note, sizeof note, "%s is decoded on the CPU and uploaded, since %s",
             avcodec_get_name(t->codec->codec_id), why);
    pthread_mutex_lock(&all->lock);
    bool news = !av_dict_get(all->noted, note, NULL, 0);
    if (news)
        av_dict_set(&all->noted, note, "", 0);
    pthread_mutex_unlock(&all->lock);
    if (news)
        vp->log(all->op, VP_LOG_NOTE, "%s", note);
}

int decoders_nvdec_jobs(decoders *all, const job *j) {
    const char *why = all->engines ? nvdec_objection(&j->track) : NVDEC_ABSENT;
    if (why) {
        decoders_note_cpu(all, &j->track, why);
        return 0;
    }
    // Decoders are made one at a time, so a run takes n times that, and its work over n: least when
    // n is the square root of the work. Both are counted in the pixels that an engine could decode.
    const double making = 32 * 1920 * 1080;
    const double any_picture = 100000;
    const AVCodecParameters *codec = j->track.codec;
    double work = j->count * ((double)codec->width * codec->height + any_picture) / making;
    all->work_so_far += work;
    all->work_in_run = fmax(all->work_in_run, fmax(all->work_so_far, work * j->jobs_in_run));
    // One more than there are engines gains only a few percent, which takes long to repay.
    const double repaid_after = 50.0 * all->engines;
    double most = all->engines + floor(all->work_in_run / repaid_after);
    return (int)fmin(ceil(sqrt(all->work_in_run)), fmin(most, decoders_max_nvdec_jobs(all)));
}

typedef struct cpu_run {
    const decoders *all;
    collector *collector;
} cpu_run;

static vp_status on_cpu_frame(void *user, AVFrame *decoded, bool clean, vp_error *err) {
    const cpu_run *run = user;
    collector *c = run->collector;
    int64_t place = decoded->pts;
    const vp_view *picture = NULL;
    if (clean && collector_wants(c, place)) {
        VP_TRY(queue_await_room(c->queue, c->job, err));
        VP_TRY(
            picture_make(run->all->op, run->all->device, decoded, &c->job->track, &picture, err));
    }
    return collector_add(c, place, clean, picture, err);
}

static vp_status run_on_cpu(const decoders *all, station *s, collector *c, vp_error *err) {
    const job *j = c->job;
    if (s->cpu_saw_headers && !j->starts_with_headers)
        cpu_free(&s->cpu);
    s->cpu_saw_headers = j->has_headers;
    VP_TRY(cpu_prepare(&s->cpu, &j->track, j->threads, err));
    cpu_run run = {all, c};
    for (int i = 0; i < j->count; i++) {
        if (file_unwanted(j->file))
            return no_longer_wanted(err);
        VP_TRY(cpu_decode(s->cpu, j->packets[i].packet, on_cpu_frame, &run, err));
    }
    return cpu_decode(s->cpu, NULL, on_cpu_frame, &run, err);
}

static vp_status run(decoders *all, station *s, collector *c, vp_error *err) {
    const char *why = NULL;
    if (c->job->nvdec_jobs) {
        vp_status status = collector_end(c, nvdec_run(&s->gpu, c, &why, err), err);
        // The CPU has the last word on whether a stream is damaged.
        if (status != VP_ERR_INPUT)
            return status;
        why = why ? why : "NVDEC could not decode some of it";
    }
    vp_status status = collector_end(c, run_on_cpu(all, s, c, err), err);
    if (status != VP_OK)
        cpu_free(&s->cpu);
    else if (why)
        decoders_note_cpu(all, &c->job->track, why);
    return status;
}

vp_status decoders_run(decoders *all, queue *q, job *j, vp_error *err) {
    if (file_unwanted(j->file))
        return no_longer_wanted(err);
    station **idle = &all->idle[j->nvdec_jobs > 0];
    pthread_mutex_lock(&all->lock);
    station *s = *idle;
    if (s)
        *idle = s->next;
    pthread_mutex_unlock(&all->lock);
    if (!s && !(s = calloc(1, sizeof *s)))
        return out_of_memory(err);

    vp_status status = run(all, s, &(collector){q, j}, err);

    pthread_mutex_lock(&all->lock);
    s->next = *idle;
    *idle = s;
    pthread_mutex_unlock(&all->lock);
    return status;
}

void decoders_free(decoders *all, vp_call *call) {
    if (!all)
        return;
    for (int i = 0; i < 2; i++) {
        for (station *s; (s = all->idle[i]); free(s)) {
            all->idle[i] = s->next;
            cpu_free(&s->cpu);
            nvdec_free(s->gpu, call);
        }
    }
    av_dict_free(&all->noted);
    free(all);
}
