#include "heap.h"

vp_status site_open(site *at, heap *h, device *dev, const lane *given, vp_stream host_stream,
                    vp_error *err) {
    *at = (site){.heap = h, .lane = {NULL, VP_NO_STREAM}, .host_stream = host_stream};
    if (!dev)
        return VP_OK;
    if (dev->broken)
        return device_check(dev, dev->broken, "run", err);
    VP_TRY(device_bind(dev, &at->binding, err));
    vp_status status = VP_OK;
    if (host_stream != VP_NO_STREAM)
        status = lane_of_host(dev, host_stream, &at->lane, err);
    else if (given)
        at->lane = *given;
    else
        status = lane_lease(dev, &at->lane, err);
    if (status != VP_OK) {
        device_unbind(&at->binding);
        return status;
    }
    at->dev = dev;
    at->has_lease = host_stream != VP_NO_STREAM || !given;
    return VP_OK;
}

void site_close(site *at) {
    if (!at->dev)
        return;
    if (at->has_lease)
        lane_return(&at->lane);
    device_unbind(&at->binding);
    at->dev = NULL;
}
