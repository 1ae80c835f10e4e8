// A CUDA driver on host memory, to be built as libcuda.so. Its kernels do nothing, so a stage that works
// in place changes no pixel. While the file `full` exists, the cards have no memory. If the file
// `launches` exists, it gets the name of each kernel that is launched, and `pins` the size of each
// buffer that is pinned in place. These macros choose the rest:
//   CARDS     each card's name and multiprocessors
//   REFUSALS  how many allocations on a card fail before one passes
//   PINS      0 if no memory can be pinned
//   WAITS     how many waits for a stream pass before all fail
//   PANIC     leaves out the launches, so that the bindings panic in the middle of a frame
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef CARDS
#define CARDS {"mock", 40}
#endif
#ifndef REFUSALS
#define REFUSALS 0
#endif
#ifndef PINS
#define PINS 1
#endif
#ifndef WAITS
#define WAITS INT32_MAX
#endif

enum { OK = 0, INVALID = 1, NO_MEMORY = 2, LAUNCH_FAILED = 719 };
enum { MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76, MOST_SHARED = 97 };
enum { SHARED_BYTES = 65536, USUAL_SHARED_BYTES = 49152, STATIC_SHARED_BYTES = 400 };

typedef struct {
    char name[64];
    int most_shared;
} Kernel;

typedef struct {
    // What its first copy since the last wait reads.
    const void *_Atomic reading;
    atomic_int waits;
} Stream;

typedef struct {
    size_t x, y, kind;
    void *host;
    char *start;
    void *array;
    size_t pitch;
} Rows;

typedef struct {
    Rows from, to;
    size_t width, height;
} Copy;

static const struct {
    const char *name;
    int multiprocessors;
} cards[] = {CARDS};

static Stream streams[4096];
static atomic_int stream_count, allocations, waits;

static void misuse(const char *what) { fprintf(stderr, "misuse of the driver: %s\n", what); }

#define IGNORED(name) int name() { return OK; }
#define GIVES(name, type, value) int name(type *result) { return *result = value, OK; }

IGNORED(cuInit)
IGNORED(cuCtxSetCurrent)
IGNORED(cuCtxDestroy_v2)
IGNORED(cuDevicePrimaryCtxRelease_v2)
IGNORED(cuModuleUnload)
IGNORED(cuStreamDestroy_v2)
IGNORED(cuStreamWaitEvent)
IGNORED(cuEventRecord)
IGNORED(cuEventSynchronize)
IGNORED(cuEventDestroy_v2)
IGNORED(cuPointerGetAttributes)
IGNORED(cuCtxSynchronize)
IGNORED(cuMemHostUnregister)
GIVES(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int, 1)
IGNORED(cuPointerGetAttribute)
GIVES(cuDriverGetVersion, int, 12000)
GIVES(cuDeviceGetCount, int, sizeof cards / sizeof *cards)
GIVES(cuFuncGetAttribute, int, STATIC_SHARED_BYTES)
GIVES(cuDevicePrimaryCtxRetain, intptr_t, 1)
GIVES(cuCtxGetCurrent, intptr_t, 1)
GIVES(cuCtxCreate_v3, intptr_t, 1)
GIVES(cuModuleLoadData, intptr_t, 1)
GIVES(cuEventCreate, intptr_t, 1)
GIVES(cuStreamCreate, Stream *, &streams[stream_count++ % (sizeof streams / sizeof *streams)])

int cuGetErrorString(int error, const char **text) {
    *text = error == NO_MEMORY ? "out of memory" : "a mock failure";
    return OK;
}

int cuDeviceGet(int *card, int ordinal) { return *card = ordinal, OK; }

int cuDeviceGetName(char *name, int len, int card) { return snprintf(name, len, "%s", cards[card].name), OK; }

int cuDeviceGetAttribute(int *value, int attribute, int card) {
    switch (attribute) {
    case MULTIPROCESSORS: return *value = cards[card].multiprocessors, OK;
    case MAJOR: return *value = 7, OK;
    case MINOR: return *value = 5, OK;
    case MOST_SHARED: return *value = SHARED_BYTES, OK;
    default: return *value = 1, OK;
    }
}

static Stream *or_default(Stream *stream) {
    static Stream usual;
    return stream ? stream : &usual;
}

int cuStreamSynchronize(Stream *stream) {
    stream = or_default(stream);
    stream->reading = NULL;
    stream->waits++;
    return waits++ < WAITS ? OK : LAUNCH_FAILED;
}

int cuMemAllocAsync(void **memory, size_t len) {
    if (allocations++ < REFUSALS || access("full", F_OK) == 0) return NO_MEMORY;
    return *memory = calloc(1, len), OK;
}

int cuMemFreeAsync(void *memory) { return free(memory), OK; }

int cuMemHostAlloc(void **memory, size_t len) { return PINS ? (*memory = calloc(1, len), OK) : NO_MEMORY; }

int cuMemHostRegister_v2(void *memory, size_t len) {
    FILE *log = access("pins", F_OK) == 0 ? fopen("pins", "a") : NULL;
    if (log) fprintf(log, "%zu\n", len), fclose(log);
    return PINS ? OK : NO_MEMORY;
}

int cuMemFreeHost(void *memory) {
    for (size_t index = 0; index < sizeof streams / sizeof *streams; index++)
        if (streams[index].reading == memory) misuse("memory is freed during a copy");
    return free(memory), OK;
}

int cuMemsetD8Async(void *memory, unsigned char value, size_t len) { return memset(memory, value, len), OK; }

static int copy(void *to, const void *from, size_t len, Stream *stream) {
    stream = or_default(stream);
#ifdef PANIC
    if (stream->waits) misuse("a stream is used again after a panic");
#endif
    if (!stream->reading) stream->reading = from;
    return memcpy(to, from, len), OK;
}

#define COPIES(name) \
    int name(void *to, const void *from, size_t len, Stream *stream) { return copy(to, from, len, stream); }

COPIES(cuMemcpyAsync)
COPIES(cuMemcpyHtoDAsync_v2)
COPIES(cuMemcpyDtoHAsync_v2)

int cuMemcpy2DAsync_v2(const Copy *rows, Stream *stream) {
    for (size_t y = 0; y < rows->height; y++)
        copy(rows->to.start + y * rows->to.pitch, rows->from.start + y * rows->from.pitch, rows->width, stream);
    return OK;
}

int cuModuleGetFunction(Kernel **kernel, void *module, const char *name) {
    *kernel = malloc(sizeof(Kernel));
    snprintf((*kernel)->name, sizeof (*kernel)->name, "%s", name);
    return (*kernel)->most_shared = USUAL_SHARED_BYTES, OK;
}

int cuFuncSetAttribute(Kernel *kernel, int attribute, int bytes) {
    return bytes + STATIC_SHARED_BYTES > SHARED_BYTES ? INVALID : (kernel->most_shared = bytes, OK);
}

#ifndef PANIC
int cuLaunchKernel(Kernel *kernel, int x, int y, int z, int across, int down, int deep, int shared) {
    FILE *log = access("launches", F_OK) == 0 ? fopen("launches", "a") : NULL;
    if (log) fprintf(log, "%s\n", kernel->name), fclose(log);
    return shared > kernel->most_shared || across * down * deep > 1024 || y > 65535 || z > 65535 ? INVALID : OK;
}

int cuLaunchCooperativeKernel(Kernel *kernel, int x, int y, int z, int across, int down, int deep, int shared) {
    if (x * y * z > cards[0].multiprocessors) return INVALID;
    return cuLaunchKernel(kernel, x, y, z, across, down, deep, shared);
}
#endif
