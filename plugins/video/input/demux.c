#include "input/demux.h"

#include "decode/turn.h"
#include "input/ending.h"
#include "input/stills.h"

#include <libavutil/avstring.h>
#include <libavutil/intreadwrite.h>

// Formats that hold their own data. Playlists and the like, which name other files, are not here.
static const char CONTAINERS[] =
    "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,mxf,nut,ivf,rm,dv,wtv,yuv4mpegpipe,gif,apng,"
    "h264,hevc,vvc,obu,av1,mpegvideo,m4v,h263,vc1,mjpeg,dirac,dnxhd,"
    "jpeg_pipe,png_pipe,bmp_pipe,tiff_pipe,webp_pipe,ppm_pipe,pgm_pipe";

// No codec shows a frame this many places from where it is stored.
enum { REORDER_MARGIN = 64 };

static bool is_video(const AVStream *stream) {
    return stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
           !(stream->disposition & AV_DISPOSITION_ATTACHED_PIC);
}

// As the ffmpeg program chooses: the largest, with a bonus for the one marked as the default.
static int64_t merit(const AVStream *stream) {
    int64_t bonus = stream->disposition & AV_DISPOSITION_DEFAULT ? 5000000 : 0;
    return (int64_t)stream->codecpar->width * stream->codecpar->height + bonus;
}

static vp_status choose_stream(demux *d, int wanted, vp_error *err) {
    char others[128] = "";
    for (unsigned i = 0; i < d->format->nb_streams; i++) {
        AVStream *stream = d->format->streams[i];
        // Only a short packet shows that a NUT file was cut, and it may be of any stream.
        stream->discard = d->container == NUT ? AVDISCARD_DEFAULT : AVDISCARD_ALL;
        if (!is_video(stream))
            continue;
        av_strlcatf(others, sizeof others, "%s%u", *others ? " or " : "", i);
        if (wanted < 0 ? !d->stream || merit(stream) > merit(d->stream) : (int)i == wanted)
            d->stream = stream;
    }
    if (!*others)
        return set_error(err, VP_ERR_INPUT, "has no video stream");
    if (!d->stream)
        return set_error(err, VP_ERR_INPUT, "has no video in stream %d; use stream=%s", wanted,
                         others);
    d->stream->discard = AVDISCARD_DEFAULT;
    return VP_OK;
}

static const uint8_t *side_data(const AVStream *stream, enum AVPacketSideDataType type,
                                size_t bytes) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
    const AVCodecParameters *codec = stream->codecpar;
    const AVPacketSideData *found =
        av_packet_side_data_get(codec->coded_side_data, codec->nb_coded_side_data, type);
    return found && found->size >= bytes ? found->data : NULL;
#else
    size_t size = 0;
    const uint8_t *data = av_stream_get_side_data(stream, type, &size);
    return size >= bytes ? data : NULL;
#endif
}

static vp_status describe_track(demux *d, vp_error *err) {
    const AVCodecParameters *codec = d->stream->codecpar;
    if ((int64_t)codec->width * codec->height > MAX_PIXELS)
        return too_large(err, codec->width, codec->height);
    track *t = &d->track;
    if (!(t->codec = avcodec_parameters_alloc()) || avcodec_parameters_copy(t->codec, codec) < 0)
        return out_of_memory(err);
    t->file_serial = d->source->file->serial;
    // FFmpeg makes an aspect of a picture's dots per inch, which viewers and other readers ignore.
    bool is_picture = d->container == PHOTO || d->container == PICTURES || d->container == APNG ||
                      d->container == GIF;
    t->aspect = is_picture ? (AVRational){1, 1} : d->stream->sample_aspect_ratio;
    const uint8_t *matrix = side_data(d->stream, AV_PKT_DATA_DISPLAYMATRIX, DISPLAY_MATRIX_BYTES);
    t->turn = matrix ? turn_from_matrix((const int32_t *)matrix) : 0;
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 19, 100)
    const uint8_t *crop = side_data(d->stream, AV_PKT_DATA_FRAME_CROPPING, sizeof t->crop);
    for (int i = 0; crop && i < 4; i++)
        t->crop[i] = AV_RL32(crop + 4 * i);
#endif
    return VP_OK;
}

// Reads and decodes a little, for containers whose header does not describe their streams.
static vp_status find_streams(demux *d, vp_error *err) {
    unsigned count = d->format->nb_streams;
    AVDictionary **options = av_calloc(count + 1, sizeof *options);
    if (!options)
        return out_of_memory(err);
    for (unsigned i = 0; i < count; i++) {
        av_dict_set_int(&options[i], "log_level_offset", SILENT, 0);
        av_dict_set_int(&options[i], "max_pixels", MAX_PIXELS, 0);
    }
    avformat_find_stream_info(d->format, options); // what it fails to find is reported later
    for (unsigned i = 0; i < count; i++)
        av_dict_free(&options[i]);
    av_free(options);
    return source_failure(d->source, err);
}

static vp_status open_format(demux *d, vp_error *err) {
    AVFormatContext *format = avformat_alloc_context();
    if (!format)
        return out_of_memory(err);
    // A format context has no log offset of its own, so another large field stands in.
    d->silent_class = *format->av_class;
    d->silent_class.log_level_offset_offset = offsetof(AVFormatContext, max_streams);
    format->av_class = &d->silent_class;
    format->max_streams = SILENT;
    format->pb = d->source->io;
    format->flags |= AVFMT_FLAG_CUSTOM_IO;
    format->format_whitelist = av_strdup(CONTAINERS);
    format->protocol_whitelist = av_strdup("none");
    d->format = format;
    if (!format->format_whitelist || !format->protocol_whitelist)
        return out_of_memory(err);

    const AVInputFormat *kind = NULL;
    av_probe_input_buffer2(format->pb, &kind, "", format, 0, 0);
    // A binary trailer can put the probe off a JPEG file.
    if (!kind && memcmp(d->source->head, "\xff\xd8\xff", 3) == 0)
        kind = av_find_input_format("jpeg_pipe");
    bool known = kind && av_match_list(kind->name, CONTAINERS, ',') > 0;
    if (known && avformat_open_input(&d->format, "", kind, NULL) >= 0)
        return VP_OK;
    VP_TRY(source_failure(d->source, err));
    if (known)
        return set_error(err, VP_ERR_INPUT, "is damaged or truncated at 0 s, in its header");
    const char *path = d->source->file->path;
    bool list = path && av_match_ext(path, "txt,lst,list");
    return set_error(err, VP_ERR_INPUT, "is not a video or a picture%s",
                     list ? "; give a list of paths as list=FILE" : "");
}

// Whether the header says all that a decoder needs.
static bool describes_itself(const demux *d) {
    enum { LARGE_PICTURE_BYTES = 64 << 20 }; // left alone, a file of pictures is read in one piece
    const source *s = d->source;
    if (d->container == PHOTO || d->container == PICTURES)
        return !s->window && s->size < LARGE_PICTURE_BYTES;
    return d->container == MOV || d->container == MATROSKA || d->container == Y4M ||
           d->container == NUT;
}

static enum container container_of(const AVInputFormat *format, const source *s) {
    static const char *const names[] = {
        [MOV] = "mov",          [MATROSKA] = "matroska", [MPEGTS] = "mpegts", [AVI] = "avi",
        [Y4M] = "yuv4mpegpipe", [NUT] = "nut",           [FLV] = "flv",       [ASF] = "asf",
        [OGG] = "ogg",          [MXF] = "mxf",           [IVF] = "ivf",       [DV] = "dv",
        [GIF] = "gif",          [APNG] = "apng",
    };
    for (enum container c = MOV; c < FF_ARRAY_ELEMS(names); c++)
        if (av_match_name(names[c], format->name))
            return c;
    if (av_match_name(format->name, "jpeg_pipe,mjpeg"))
        return still_is_photo(s) ? PHOTO : PICTURES;
    return strstr(format->name, "_pipe") ? PICTURES : OTHER;
}

vp_status demux_open(demux *d, source *s, int stream, vp_error *err) {
    *d = (demux){.source = s, .first_dts = AV_NOPTS_VALUE};
    VP_TRY(source_rewind(s, err));
    VP_TRY(still_check_file(s, err));
    VP_TRY(open_format(d, err));
    d->container = container_of(d->format->iformat, s);
    if (d->container == MOV || d->container == MATROSKA || d->container == NUT)
        d->format->flags |= AVFMT_FLAG_NOPARSE;
    if (d->container == DV) // its first frame says all, and a trailer would change the rate
        d->format->probesize = HEAD_BYTES;
    if (!describes_itself(d))
        VP_TRY(find_streams(d, err));
    VP_TRY(choose_stream(d, stream, err));
    // Matroska's reader recovers from damage without a word, by going back to search for the next
    // cluster. Unbuffered seeks let the source see that.
    s->io->direct = d->container == MATROSKA;
    s->went_back = -1;
    return describe_track(d, err);
}

static bool lost_its_place(demux *d, const AVPacket *packet) {
    int64_t pos = packet->pos;
    if (d->container == OGG)
        return !ogg_is_sound(&d->pages, d->source, pos + packet->size);
    if (d->container == MATROSKA)
        return d->source->went_back >= 0 && pos > d->source->went_back;
    return d->gap && pos >= d->gap;
}

// A change of parameters is announced once, perhaps on a packet that a jump passes over. So the
// packet that a jump lands on announces the last one again.
static int carry_parameters(demux *d, AVPacket *packet) {
    if (av_packet_get_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, NULL)) {
        av_packet_free(&d->last_change);
        return (d->last_change = av_packet_clone(packet)) ? 0 : AVERROR(ENOMEM);
    }
    if (!d->last_change || packet->pos != d->landing)
        return 0;
    size_t size;
    const uint8_t *last = av_packet_get_side_data(d->last_change, AV_PKT_DATA_NEW_EXTRADATA, &size);
    uint8_t *again = av_packet_new_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, size);
    if (!again)
        return AVERROR(ENOMEM);
    memcpy(again, last, size);
    return 0;
}

// The reader of transport streams pauses in its search of a long gap, which may prove a trailer.
static int read_past_gaps(demux *d, AVPacket *packet) {
    for (;;) {
        int64_t before = avio_tell(d->source->io);
        int result = av_read_frame(d->format, packet);
        if (result != AVERROR(EAGAIN) || d->container != MPEGTS ||
            avio_tell(d->source->io) <= before)
            return result;
        d->gap = d->gap ? d->gap : before;
    }
}

static int next_packet(demux *d, AVPacket *packet) {
    int result;
    while ((result = read_past_gaps(d, packet)) >= 0) {
        bool ours = packet->stream_index == d->stream->index;
        if (ours && (result = carry_parameters(d, packet)) < 0)
            break;
        if (ours && packet->size && (!d->landing || packet->pos >= d->landing))
            break;
        if (d->container == NUT && packet_is_cut(d, packet))
            break;
        av_packet_unref(packet);
    }
    return result;
}

// Where two transport streams were joined, the last packets of the first are marked as corrupt.
// Unlike after a loss, a keyframe with an earlier timestamp follows.
static void forgive_seam(demux *d, AVPacket *marked) {
    for (int i = 0; i < SEAM_PACKETS; i++) {
        AVPacket *next = d->peeked[i] = av_packet_alloc();
        if (!next || next_packet(d, next) < 0)
            return;
        next->flags &= ~AV_PKT_FLAG_CORRUPT;
        if (next->flags & AV_PKT_FLAG_KEY && next->dts != AV_NOPTS_VALUE &&
            next->dts < marked->dts) {
            marked->flags &= ~AV_PKT_FLAG_CORRUPT;
            return;
        }
    }
}

static int take_packet(demux *d, AVPacket *packet) {
    if (!d->peeked[0]) {
        int result = next_packet(d, packet);
        if (result >= 0 && d->container == MPEGTS && packet->flags & AV_PKT_FLAG_CORRUPT)
            forgive_seam(d, packet);
        return result;
    }
    av_packet_move_ref(packet, d->peeked[0]);
    av_packet_free(&d->peeked[0]);
    for (int i = 1; i < SEAM_PACKETS; i++)
        FFSWAP(AVPacket *, d->peeked[i - 1], d->peeked[i]);
    return 0;
}

vp_status demux_read(demux *d, AVPacket *packet, vp_error *err) {
    if (d->container == PHOTO && d->packets)
        return VP_END;
    int result = take_packet(d, packet);
    bool ended = result == AVERROR_EOF || is_trailer(d, result < 0 ? NULL : packet);
    VP_TRY(source_failure(d->source, err));
    if (ended)
        return file_is_cut(d) ? DAMAGED : VP_END;
    if (result < 0 || packet->flags & AV_PKT_FLAG_CORRUPT || lost_its_place(d, packet) ||
        (d->landing && packet->pos != d->landing) || packet_is_cut(d, packet))
        return DAMAGED;
    if (!d->packets++) {
        d->first_pos = packet->pos;
        d->first_pts = packet->pts;
    }
    d->last_pts = packet->pts;
    if (packet->pos >= 0) {
        d->last_pos = packet->pos;
        d->last_end = packet->pos + packet->size;
    }
    d->landing = 0;
    return still_prepare(packet, d->track.codec, err);
}

// Moves on by one sample. Fails at the end, and where an edit list goes back in the file.
static bool step(demux *d, landmark *at, AVIndexEntry *entry) {
    const AVIndexEntry *next = avformat_index_get_entry(d->stream, at->sample + 1);
    if (!next || next->pos <= entry->pos)
        return false;
    if (!(entry->flags & AVINDEX_DISCARD_FRAME) && entry->size) {
        at->frames_before++;
        if (d->first_dts == AV_NOPTS_VALUE)
            d->first_dts = entry->timestamp;
    }
    at->sample++;
    *entry = *next;
    return true;
}

bool demux_find_keyframe(demux *d, int64_t pos, int64_t index, double time, landmark *from,
                         landmark *to) {
    const AVIndexEntry *start = avformat_index_get_entry(d->stream, d->here.sample);
    if (d->container != MOV || !start)
        return false;
    AVIndexEntry entry = *start;
    while (entry.pos < pos && step(d, &d->here, &entry)) {
    }
    if (entry.pos != pos || d->first_dts == AV_NOPTS_VALUE)
        return false;

    // `scout` runs ahead to the wanted frame, and `at` follows it at a safe distance.
    landmark at = *from = *to = d->here;
    landmark scout = at;
    AVIndexEntry scouted = entry;
    double tick = av_q2d(d->stream->time_base);
    while (step(d, &scout, &scouted)) {
        double now = ((double)scouted.timestamp - (double)d->first_dts) * tick;
        if (scout.frames_before >= index && now >= time)
            break;
        if (scout.sample - at.sample > REORDER_MARGIN && step(d, &at, &entry) &&
            entry.flags & AVINDEX_KEYFRAME)
            *to = at;
    }
    return to->sample > from->sample;
}

void demux_jump(demux *d, landmark to) {
    // The seek may stop at an earlier keyframe; demux_read goes on from there to the right one.
    AVIndexEntry entry = *avformat_index_get_entry(d->stream, to.sample);
    d->landing = entry.pos;
    av_seek_frame(d->format, d->stream->index, entry.timestamp, AVSEEK_FLAG_BACKWARD);
}

void demux_close(demux *d) {
    for (int i = 0; i < SEAM_PACKETS; i++)
        av_packet_free(&d->peeked[i]);
    av_packet_free(&d->last_change);
    avformat_close_input(&d->format);
    avcodec_parameters_free(&d->track.codec);
}
