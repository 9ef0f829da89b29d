// Times the emulator itself on small kernels of many kinds:
//     speed BITS LAUNCHES [KIND...]
// For each kind it prints the least CPU time of that many launches over 2^BITS words, and a
// checksum of the result. compare.py runs it on two emulators.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <limits>
#include <numeric>
#include <string_view>
#include <vector>

namespace {

/// `in` holds a random permutation, and `out` starts as zeros. Both have `mask + 1` words.
struct Arrays {
    const unsigned* in;
    unsigned* out;
    unsigned mask;
};

constexpr unsigned trips = 16;

__device__ unsigned thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

/// Permutes the numbers up to `mask`.
__host__ __device__ unsigned shuffled(unsigned i, unsigned mask) {
    i = i * 0x9e3779b1 & mask;
    return (i ^ i >> 7) * 0x85ebca6b & mask;
}

/// Calls `visit` with the thread's `trips` numbers, as a loop with the grid's stride does.
template <class F>
__device__ void for_each_trip(F visit) {
    for (unsigned i = 0; i < trips; ++i) visit(thread() + i * gridDim.x * blockDim.x);
}

__global__ void copy(Arrays a) { a.out[thread()] = a.in[thread()]; }
__global__ void copy_loop(Arrays a) {
    for_each_trip([&](unsigned i) { a.out[i] = a.in[i]; });
}
__global__ void copy_bytes(Arrays a) {
    reinterpret_cast<char*>(a.out)[thread()] = reinterpret_cast<const char*>(a.in)[thread()];
}
__global__ void update(Arrays a) { a.out[thread()] += 1; }
__global__ void transpose(Arrays a) {
    a.out[thread() % 256 * (a.mask / 256 + 1) + thread() / 256] = a.in[thread()];
}
__global__ void gather(Arrays a) { a.out[thread()] = a.in[a.in[thread()]]; }
__global__ void gather_loop(Arrays a) {
    unsigned sum = 0;
    for_each_trip([&](unsigned i) { sum += a.in[shuffled(i, a.mask)]; });
    a.out[thread()] = sum;
}
__global__ void chase(Arrays a) {
    unsigned at = thread();
    for (unsigned i = 0; i < trips; ++i) at = a.in[at];
    a.out[thread()] = at;
}
__global__ void scalar_chase(Arrays a) {
    unsigned at = blockIdx.x;
    for (unsigned i = 0; i < 4 * trips; ++i) at = a.in[at];
    a.out[thread()] = at;
}
__global__ void scatter(Arrays a) { a.out[a.in[thread()]] = thread(); }
__global__ void scatter_loop(Arrays a) {
    for_each_trip([&](unsigned i) { a.out[shuffled(i, a.mask)] = i; });
}
__global__ void scatter_bytes(Arrays a) { reinterpret_cast<char*>(a.out)[a.in[thread()]] = 1; }
__global__ void scatter_update(Arrays a) { a.out[a.in[thread()]] += 1; }
/// Reads one half of an array at random, and writes the other.
__global__ void gather_in_place(Arrays a) {
    a.out[thread() + a.mask / 2 + 1] = a.out[a.in[thread()] / 2] + 1;
}
__global__ void histogram(Arrays a) { atomicAdd(a.out + a.in[thread()] / 16, 1); }
__global__ void float_sums(Arrays a) {
    unsafeAtomicAdd(reinterpret_cast<float*>(a.out) + a.in[thread()] / 16, 1.0F);
}
__global__ void swap_loop(Arrays a) {
    unsigned* const place = a.out + a.in[thread()] / 16;
    for (unsigned old = *place, seen; (seen = atomicCAS(place, old, old + 1)) != old;) old = seen;
}
/// Each thread draws a place in a random bucket, as a counting sort does.
__global__ void buckets(Arrays a) {
    const unsigned bucket = a.in[thread()] / 16, half = a.mask / 2 + 1;
    const unsigned place = atomicAdd(a.out + bucket, 1);
    if (place < 8) a.out[half + 8 * bucket + place] = 1;
}
__global__ void tickets(Arrays a) {
    __shared__ unsigned ticket;
    if (threadIdx.x == 0) ticket = atomicAdd(a.out, 1);
    __syncthreads();
    a.out[(ticket + 1) * blockDim.x + threadIdx.x] = 1;
}
/// Each workgroup adds to what the one before it wrote, as stream-K does.
__global__ void handover(Arrays a) {
    unsigned* const turn = a.out + a.mask;
    if (threadIdx.x == 0)
        while (__hip_atomic_load(turn, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) != blockIdx.x)
            __builtin_amdgcn_s_sleep(1);
    __syncthreads();
    a.out[thread() + blockDim.x] = a.out[thread()] + a.in[thread()];
    __syncthreads();
    if (threadIdx.x == 0)
        __hip_atomic_store(turn, blockIdx.x + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}
/// The last workgroup to end sums the results of all.
__global__ void last_sums(Arrays a) {
    __shared__ unsigned ticket;
    unsigned sum = 0;
    for_each_trip([&](unsigned i) { sum += a.in[i]; });
    if (threadIdx.x == 0) {
        a.out[2 + blockIdx.x] = sum;
        __threadfence();
        ticket = atomicAdd(a.out, 1);
        __threadfence();
    }
    __syncthreads();
    if (ticket != gridDim.x - 1) return;
    for (unsigned i = threadIdx.x; i < gridDim.x; i += blockDim.x)
        atomicAdd(a.out + 1, a.out[2 + i]);
}
__global__ void lds_sum(Arrays a) {
    __shared__ unsigned sums[256];
    sums[threadIdx.x] = a.in[thread()];
    for (unsigned half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) a.out[blockIdx.x] = sums[0];
}
__global__ void arithmetic(Arrays a) {
    auto x = static_cast<float>(thread());
    for (unsigned i = 0; i < 4 * trips; ++i) x = fmaxf(x * 0.75F + 3, x - static_cast<float>(i));
    a.out[thread()] = static_cast<unsigned>(x);
}

struct Kind {
    const char* name;
    void (*kernel)(Arrays);
    unsigned words_a_thread = 1, block = 256;
};
const Kind kinds[] = {{"copy", copy},
                      {"copy_loop", copy_loop, trips},
                      {"copy_bytes", copy_bytes},
                      {"update", update},
                      {"transpose", transpose},
                      {"gather", gather},
                      {"gather_loop", gather_loop, trips},
                      {"chase", chase, trips},
                      {"scalar_chase", scalar_chase, trips},
                      {"scatter", scatter},
                      {"scatter_loop", scatter_loop, trips},
                      {"scatter_bytes", scatter_bytes},
                      {"scatter_update", scatter_update},
                      {"gather_in_place", gather_in_place, 2},
                      {"histogram", histogram},
                      {"float_sums", float_sums},
                      {"swap_loop", swap_loop},
                      {"buckets", buckets, 2},
                      {"tickets", tickets, 2},
                      {"handover", handover, 2},
                      {"last_sums", last_sums, trips},
                      {"lds_sum", lds_sum, 4},
                      {"arithmetic", arithmetic, trips},
                      {"one_thread", copy, 64, 1}};

void check(hipError_t error) {
    if (error == hipSuccess) return;
    std::fprintf(stderr, "%s\n", hipGetErrorString(error));
    std::exit(1);
}

void measure(const Kind& kind, const std::vector<unsigned>& permutation, long launches) {
    const unsigned words = permutation.size();
    const std::size_t bytes = words * sizeof(unsigned);
    unsigned *in = nullptr, *out = nullptr;
    check(hipMalloc(&in, bytes));
    check(hipMalloc(&out, bytes));
    check(hipMemcpy(in, permutation.data(), bytes, hipMemcpyHostToDevice));
    std::vector<unsigned> result(words);

    std::clock_t least = std::numeric_limits<std::clock_t>::max();
    for (long i = 0; i < launches; ++i) {
        check(hipMemcpy(out, result.data(), bytes, hipMemcpyHostToDevice));
        const std::clock_t start = std::clock();
        kind.kernel<<<words / kind.words_a_thread / kind.block, kind.block>>>({in, out, words - 1});
        check(hipDeviceSynchronize());
        least = std::min(least, std::clock() - start);
    }

    check(hipMemcpy(result.data(), out, bytes, hipMemcpyDeviceToHost));
    const unsigned checksum = std::accumulate(
        result.begin(), result.end(), 0U, [](unsigned sum, unsigned x) { return 31 * sum + x; });
    std::printf("%-16s %8.0f us  %08x\n", kind.name, 1e6 * least / CLOCKS_PER_SEC, checksum);
    check(hipFree(in));
    check(hipFree(out));
}

} // namespace

int main(int argc, char** argv) {
    const long bits = argc > 2 ? std::strtol(argv[1], nullptr, 10) : 0,
               launches = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 0;
    if (bits < 12 || bits > 28 || launches < 1) {
        std::fputs("usage: speed BITS LAUNCHES [KIND...], with BITS from 12 to 28\n", stderr);
        return 2;
    }
    std::vector<const Kind*> chosen;
    for (const Kind& kind : kinds)
        if (argc == 3 || std::count(argv + 3, argv + argc, std::string_view(kind.name)) != 0)
            chosen.push_back(&kind);
    if (std::ssize(chosen) < argc - 3) {
        std::fputs("speed: a kind is unknown, or named twice\n", stderr);
        return 2;
    }
    std::vector<unsigned> permutation(1U << bits);
    for (unsigned i = 0, mask = permutation.size() - 1; i <= mask; ++i)
        permutation[i] = shuffled(shuffled(shuffled(i, mask), mask), mask);
    for (const Kind* kind : chosen) measure(*kind, permutation, launches);
}
