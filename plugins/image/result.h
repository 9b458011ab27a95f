// What an operator takes an input for, and what it makes of it.
#ifndef IMAGE_RESULT_H
#define IMAGE_RESULT_H

#include "geometry.h"

// Describes an input, with the tags that the attributes give it.
bool read_image(const settings *s, const vp_view *view, image *out, problem *why);

// The result for `in`, without addresses or pitches.
image describe_result(const settings *s, const image *in, const placement *p);

// EFFECT_PQ or EFFECT_HLG if `in` is to be tone-mapped, or else EFFECT_NONE.
int32_t tone_effect(const settings *s, const form *in);

// Sets the properties that map the result's coordinates back, given each frame's placement.
vp_status record_placement(vp_call *call, const vp_view *in, const vp_view *out,
                           const placement *placements, int64_t count);

#endif
