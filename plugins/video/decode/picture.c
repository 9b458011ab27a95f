#include "decode/picture.h"

#include "decode/cpu.h"
#include "decode/format.h"
#include "decode/turn.h"

#include <libavutil/pixdesc.h>

// H.273 has 2 for "unspecified", and vp 0.
static uint8_t tag(int code_point) { return code_point == 2 ? 0 : (uint8_t)code_point; }

static uint32_t turn_of(const AVFrame *decoded, const track *t) {
    // A photo's orientation is in its EXIF data; a video's is the track's, for all its frames.
    const AVFrameSideData *exif = av_frame_get_side_data(decoded, AV_FRAME_DATA_DISPLAYMATRIX);
    enum AVCodecID codec = t->codec->codec_id;
    if (exif && exif->size >= DISPLAY_MATRIX_BYTES && codec != AV_CODEC_ID_H264 &&
        codec != AV_CODEC_ID_HEVC)
        return turn_from_matrix((const int32_t *)exif->data);
    return t->turn;
}

static vp_status describe(const AVFrame *decoded, const track *t, vp_view *stored, uint32_t *turn,
                          vp_error *err) {
    const char *name = av_get_pix_fmt_name(decoded->format);
    uint32_t format = format_as_is(format_nearest(decoded->format));
    if (!format)
        return set_error(err, VP_ERR_INPUT, "has the pixel format %s, which vp does not read",
                         name ? name : "none");
    int64_t width = (int64_t)decoded->width - t->crop[2] - t->crop[3];
    int64_t height = (int64_t)decoded->height - t->crop[0] - t->crop[1];
    if (width <= 0 || height <= 0)
        return DAMAGED;
    if (width > VP_MAX_PICTURE_SIDE || height > VP_MAX_PICTURE_SIDE)
        return too_large(err, decoded->width, decoded->height);

    *stored = vp_picture_view(format, (int32_t)width, (int32_t)height);
    stored->matrix = tag(decoded->colorspace);
    stored->transfer = tag(decoded->color_trc);
    stored->primaries = tag(decoded->color_primaries);
    stored->range = strncmp(name, "yuvj", 4) == 0 ? VP_RANGE_FULL : decoded->color_range;
    stored->siting =
        t->codec->codec_id == AV_CODEC_ID_WEBP ? VP_SITING_CENTER : decoded->chroma_location;
    AVRational aspect = t->aspect.num > 0 ? t->aspect : decoded->sample_aspect_ratio;
    if (aspect.num > 0 && aspect.den > 0 && aspect.num != aspect.den) {
        stored->aspect_num = aspect.num;
        stored->aspect_den = aspect.den;
    }
    *turn = turn_of(decoded, t);
    return VP_OK;
}

vp_status picture_of_keyframe(const track *t, const AVPacket *packet, vp_view *stored,
                              uint32_t *turn, vp_error *err) {
    AVFrame *about = av_frame_alloc();
    if (!about)
        return out_of_memory(err);
    vp_status status = cpu_describe(t, packet, about, err);
    if (status == VP_OK)
        status = describe(about, t, stored, turn, err);
    av_frame_free(&about);
    return status;
}

enum { FIRST, MIDDLE, LAST }; // of the luma samples that a chroma sample covers, along one axis

// With an odd length, mirroring also moves chroma back by one luma sample.
static int mirrored(int position, int32_t length) { return length % 2 ? FIRST : LAST - position; }

static uint32_t turned_siting(const vp_view *stored, uint32_t turn) {
    static const uint32_t sitings[3][3] = {
        {VP_SITING_TOP_LEFT, VP_SITING_TOP, VP_SITING_TOP_RIGHT},
        {VP_SITING_LEFT, VP_SITING_CENTER, VP_SITING_RIGHT},
        {VP_SITING_BOTTOM_LEFT, VP_SITING_BOTTOM, VP_SITING_BOTTOM_RIGHT},
    };
    int x = FIRST; // as in an untagged picture
    int y = MIDDLE;
    for (int i = 0; i < 9; i++) {
        if (sitings[i / 3][i % 3] == stored->siting) {
            x = i % 3;
            y = i / 3;
        }
    }
    if (turn & TURN_FLIP_X)
        x = mirrored(x, stored->width);
    if (turn & TURN_FLIP_Y)
        y = mirrored(y, stored->height);
    return turn & TURN_TRANSPOSE ? sitings[x][y] : sitings[y][x];
}

vp_view picture_upright(vp_view stored, uint32_t turn) {
    uint32_t shift_x = vp_format_shift_x(stored.format);
    uint32_t shift_y = vp_format_shift_y(stored.format);
    if (turn && (shift_x || shift_y))
        stored.siting = turned_siting(&stored, turn);
    if (!(turn & TURN_TRANSPOSE))
        return stored;
    stored.format ^= VP_FORMAT(0, 0, shift_x ^ shift_y, shift_x ^ shift_y); // swaps the two
    FFSWAP(int32_t, stored.width, stored.height);
    FFSWAP(int32_t, stored.aspect_num, stored.aspect_den);
    return stored;
}

static int position_bytes(uint32_t format, int plane) {
    return vp_plane_channels(format, plane) * vp_sample_bytes(format);
}

// Returns whether every plane runs from top to bottom.
static bool point_at_planes(vp_view *stored, const AVFrame *decoded, const track *t) {
    bool downwards = true;
    for (int plane = 0; plane < vp_plane_count(stored->format); plane++) {
        int64_t top = t->crop[0] >> (plane ? vp_format_shift_y(stored->format) : 0);
        int64_t left = t->crop[2] >> (plane ? vp_format_shift_x(stored->format) : 0);
        stored->pitches[plane] = decoded->linesize[plane];
        stored->planes[plane] = decoded->data[plane] + top * decoded->linesize[plane] +
                                left * position_bytes(stored->format, plane);
        downwards &= decoded->linesize[plane] > 0;
    }
    return downwards;
}

static void release_frame(void *user) {
    AVFrame *kept = user;
    av_frame_free(&kept);
}

static vp_status wrap(vp_call *scope, vp_view stored, AVFrame *decoded, const vp_view **out) {
    AVFrame *kept = av_frame_alloc();
    if (!kept)
        return vp_no_memory(scope);
    av_frame_move_ref(kept, decoded);
    stored.flags = VP_VIEW_READ_ONLY; // the decoder may still predict from it
    return vp->wrap(scope, &stored, release_frame, kept, out);
}

static vp_status copy(vp_call *scope, int32_t device, const vp_view *stored, uint32_t turn,
                      const vp_view **out) {
    vp_view like = picture_upright(*stored, turn);
    const vp_view *host;
    VP_TRY(vp->alloc(scope, &like, VP_ALLOC_HOST, &host));
    for (int plane = 0; plane < vp_plane_count(like.format); plane++) {
        int bytes = position_bytes(like.format, plane);
        turned_plane from = {stored->planes[plane], bytes, stored->pitches[plane],
                             vp_plane_width(stored, plane), vp_plane_height(stored, plane)};
        turn_copy(turn_plane(from, turn), bytes, host->planes[plane], host->pitches[plane]);
    }
    *out = host;
    if (device == VP_CPU)
        return VP_OK;
    VP_TRY(vp->alloc(scope, &like, 0, out));
    return vp->copy(scope, (*out)->item, host->item);
}

vp_status picture_make(vp_op *op, int32_t device, AVFrame *decoded, const track *t,
                       const vp_view **out, vp_error *err) {
    vp_view stored;
    uint32_t turn;
    VP_TRY(describe(decoded, t, &stored, &turn, err));
    if (!format_as_is(decoded->format) && !format_repack(decoded))
        return out_of_memory(err);
    bool as_it_is = point_at_planes(&stored, decoded, t) && !turn && device == VP_CPU;

    vp_call *scope;
    const vp_view *made = NULL;
    VP_TRY(vp->open_scope(op, &scope, err));
    vp_status status =
        as_it_is ? wrap(scope, stored, decoded, &made) : copy(scope, device, &stored, turn, &made);
    if (status != VP_OK || !made)
        return vp->finish(scope, status, err);
    vp->retain(made->item);
    status = vp->finish(scope, VP_OK, err);
    if (status == VP_OK)
        *out = made;
    else
        picture_release(made);
    return status;
}
