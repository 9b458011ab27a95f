// A plugin that uses the CUDA runtime API and a CUDA library, written with the C++ layer.
// The one rule: all work goes on the stream that the call lends.
#include <vp_abi/plugin.hpp>

#include <cublas_v2.h>

#include <climits>
#include <cmath>

namespace {

constexpr float kTinyLength = 1e-12F; // keeps a row of zeros from dividing by zero

__host__ __device__ void normalise(const float *from, float *to, int length) {
    float squares = 0;
    for (int i = 0; i < length; i++)
        squares += from[i] * from[i];
    for (int i = 0; i < length; i++)
        to[i] = from[i] / fmaxf(sqrtf(squares), kTinyLength);
}

__global__ void normalise_rows(const float *from, float *to, int count, int length) {
    const int64_t row = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (row < count)
        normalise(from + row * length, to + row * length, length);
}

void check(cudaError_t error) {
    if (error != cudaSuccess)
        throw vpp::Error(VP_ERR_DEVICE, cudaGetErrorString(error));
}

void check(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS)
        throw vpp::Error(VP_ERR_DEVICE, cublasGetStatusString(status));
}

// Not VP_OP_CONCURRENT, since its calls share one cuBLAS handle.
class Similarity {
public:
    // The context is current in every callback, so a library's handle may live until destroy.
    explicit Similarity(vpp::Call &call) {
        if (!call.on_cpu())
            check(cublasCreate(&blas_));
    }
    ~Similarity() {
        if (blas_)
            cublasDestroy(blas_);
    }

    void run(vpp::Call &call) const {
        for (int32_t row = 0; row < call.rows(); row++) {
            const auto x = call.input<float>(0, row);
            if (x.ndim() != 2 || x.shape(1) == 0 || x.size() > INT_MAX)
                throw vpp::Error(VP_ERR_INPUT, "expected an N x D matrix, with D at least 1 and "
                                               "fewer than 2^31 elements");
            const auto y = call.output<float>(0, row, {x.shape(0), x.shape(0)});
            if (y.size() == 0)
                continue;
            // Scratch memory from the pool is reused only once the queued work has finished.
            const vpp::Tensor<float> unit(call.alloc(x.view()));
            if (call.on_cpu())
                on_cpu(x, unit, y);
            else
                on_cuda(call.stream(), x, unit, y);
        }
    }

private:
    static void on_cpu(vpp::Tensor<const float> x, vpp::Tensor<float> unit, vpp::Tensor<float> y) {
        const int count = (int)x.shape(0);
        const int length = (int)x.shape(1);
        for (int i = 0; i < count; i++)
            normalise(&x(i, 0), &unit(i, 0), length);
        for (int i = 0; i < count; i++) {
            for (int j = 0; j < count; j++) {
                y(i, j) = 0;
                for (int k = 0; k < length; k++)
                    y(i, j) += unit(i, k) * unit(j, k);
            }
        }
    }

    void on_cuda(cudaStream_t stream, vpp::Tensor<const float> x, vpp::Tensor<float> unit,
                 vpp::Tensor<float> y) const {
        const int count = (int)x.shape(0);
        const int length = (int)x.shape(1);
        normalise_rows<<<count / 128 + 1, 128, 0, stream>>>(x.data(), unit.data(), count, length);
        check(cudaGetLastError());

        const float one = 1;
        const float zero = 0;
        check(cublasSetStream(blas_, stream));
        check(cublasSgemm(blas_, CUBLAS_OP_T, CUBLAS_OP_N, count, count, length, &one, unit.data(),
                          length, unit.data(), length, &zero, y.data(), count));
    }

    cublasHandle_t blas_ = nullptr;
};

void describe(vpp::Plugin &plugin) {
    plugin.name = "blas";
    plugin.version = "1.0.0";
    plugin.help = "Linear algebra through cuBLAS.";

    vpp::Operator &op =
        plugin.add<Similarity>("similarity", "The cosine similarity of each pair of rows.");
    op.devices = VP_ON_CPU | VP_ON_CUDA;
    op.input("x", "N vectors, as an N x D matrix.", VP_F32);
    op.output("y", "An N x N matrix.", VP_F32);
}

} // namespace

VPP_PLUGIN(describe);
