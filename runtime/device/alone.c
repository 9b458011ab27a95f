// For VP_DEBUG: one operator's kernels run at a time, so that a fault is known to be that
// operator's, whichever thread sees the error first.
#include "device.h"

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static vp_status end_turn(device *dev, vp_error *err) {
    if (dev->alone)
        VP_TRY(stream_sync(dev, dev->alone_on, err));
    dev->alone = NULL;
    return VP_OK;
}

vp_status device_launch_alone(device *dev, vp_stream stream, const vp_launch *launch, suspect *who,
                              vp_error *err) {
    pthread_mutex_lock(&turn);
    vp_status status = device_check(dev, dev->broken, "run", err);
    // Waiting between one call's own launches would hide its work on a wrong stream.
    if (status == VP_OK && (dev->alone != who || dev->alone_on != stream))
        status = end_turn(dev, err);
    if (status == VP_OK) {
        dev->alone = who;
        dev->alone_on = stream;
        status = device_launch(dev, stream, launch, err);
    }
    pthread_mutex_unlock(&turn);
    return status;
}

void device_leave_alone(device *dev, vp_stream stream) {
    pthread_mutex_lock(&turn);
    if (dev->alone_on == stream && !dev->broken)
        end_turn(dev, NULL);
    pthread_mutex_unlock(&turn);
}
