// CUDA C to compare instruction counts with. All arrays are row-major float32, and C = A B, where A
// is rows x depth and B is depth x columns.

// One thread for each element of C, straight from global memory.
extern "C" __global__ void naive(const float* A, const float* B, float* C,
                                 int rows, int columns, int depth) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x;
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= rows || column >= columns) return;
    float total = 0;
    for (int k = 0; k < depth; ++k) total += A[row * depth + k] * B[k * columns + column];
    C[row * columns + column] = total;
}

// The same, through square tiles in shared memory.
extern "C" __global__ void tiled(const float* A, const float* B, float* C,
                                 int rows, int columns, int depth) {
    constexpr int EDGE = 16;
    __shared__ float left[EDGE][EDGE], right[EDGE][EDGE];
    const int x = threadIdx.x, y = threadIdx.y;
    const int column = blockIdx.x * EDGE + x, row = blockIdx.y * EDGE + y;
    float total = 0;
    for (int start = 0; start < depth; start += EDGE) {
        left[y][x] = row < rows && start + x < depth ? A[row * depth + start + x] : 0;
        right[y][x] = start + y < depth && column < columns ? B[(start + y) * columns + column] : 0;
        __syncthreads();
        for (int k = 0; k < EDGE; ++k) total += left[y][k] * right[k][x];
        __syncthreads();
    }
    if (row < rows && column < columns) C[row * columns + column] = total;
}

// A block of 256 threads owns 128 x 128 of C, and each thread keeps 8 x 8 of that in registers.
extern "C" __global__ void register_tiled(const float* A, const float* B, float* C,
                                          int rows, int columns, int depth) {
    constexpr int EDGE = 128, DEEP = 8, PATCH = 8, THREADS = 256, ACROSS = EDGE / PATCH;
    __shared__ float left[DEEP][EDGE], right[DEEP][EDGE];
    const int thread = threadIdx.x, x = thread % ACROSS, y = thread / ACROSS;
    const int top = blockIdx.y * EDGE, side = blockIdx.x * EDGE;
    float totals[PATCH][PATCH] = {}, down[PATCH], along[PATCH];
    for (int start = 0; start < depth; start += DEEP) {
        for (int turn = 0; turn < EDGE * DEEP / THREADS; ++turn) {
            const int at = thread + THREADS * turn;
            int i = at / DEEP, k = at % DEEP;
            left[k][i] = top + i < rows && start + k < depth ? A[(top + i) * depth + start + k] : 0;
            k = at / EDGE;
            const int j = at % EDGE;
            right[k][j] =
                start + k < depth && side + j < columns ? B[(start + k) * columns + side + j] : 0;
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEEP; ++k) {
            for (int i = 0; i < PATCH; ++i) down[i] = left[k][y * PATCH + i];
            for (int j = 0; j < PATCH; ++j) along[j] = right[k][x * PATCH + j];
            for (int i = 0; i < PATCH; ++i)
                for (int j = 0; j < PATCH; ++j) totals[i][j] += down[i] * along[j];
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < PATCH; ++i)
        for (int j = 0; j < PATCH; ++j) {
            const int row = top + y * PATCH + i, column = side + x * PATCH + j;
            if (row < rows && column < columns) C[row * columns + column] = totals[i][j];
        }
}

// Each thread strides over the array. Warps then fold by shuffles, and blocks by one atomic each.
extern "C" __global__ void sum(const float* values, float* result, int count) {
    constexpr int WARPS = 8;
    __shared__ float of_warp[WARPS];
    const int thread = threadIdx.x;
    const unsigned stride = gridDim.x * blockDim.x;
    float total = 0;
    for (int i = blockIdx.x * blockDim.x + thread; i < count; i += stride) total += values[i];
    for (int gap = 16; gap > 0; gap /= 2) total += __shfl_down_sync(0xffffffff, total, gap);
    if (thread % 32 == 0) of_warp[thread / 32] = total;
    __syncthreads();
    if (thread >= 32) return;
    total = thread < WARPS ? of_warp[thread] : 0;
    for (int gap = WARPS / 2; gap > 0; gap /= 2) total += __shfl_down_sync(0xffffffff, total, gap);
    if (thread == 0) atomicAdd(result, total);
}
