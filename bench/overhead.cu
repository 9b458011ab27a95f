extern "C" __global__ void add_one(float *out, const float *in) { *out = *in + 1; }
