// A V4L2 grabber under the real v4l2src, to be preloaded. /dev/zero stands for its device.
// The file `signal` holds the size of its input, and GRABBER says which kind it is:
//   scaler  any size, in colour or grey
//   fixed   only the size of the timings that it was last locked to
//   usb     a few sizes, the signal's first, and no timings
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef struct v4l2_frmsize_discrete Size;

static const unsigned FORMATS[] = {V4L2_PIX_FMT_YUYV, V4L2_PIX_FMT_NV12, V4L2_PIX_FMT_BGR24, V4L2_PIX_FMT_GREY};
static struct v4l2_pix_format current;
static struct v4l2_fract interval = {1, 60};
static Size locked = {640, 480};
static unsigned queue[64], sequence;
static atomic_uint head, tail;

static int is(const char *kind) { return !strcmp(getenv("GRABBER"), kind); }
static unsigned formats(void) { return is("scaler") ? 4 : 1; }
static int refuse(int error) { return errno = error, -1; }
static unsigned clamp(unsigned value, unsigned least, unsigned most) {
    return value < least ? least : value > most ? most : value;
}

static Size signal_size(void) {
    Size size = {0, 0};
    FILE *file = fopen("signal", "r");
    if (fscanf(file, "%ux%u", &size.width, &size.height) != 2) size = (Size){0, 0};
    fclose(file);
    return size;
}

static void settle(struct v4l2_pix_format *format) {
    unsigned index = formats() - 1;
    while (index && FORMATS[index] != format->pixelformat) index--;
    Size size = is("fixed") ? locked : (Size){clamp(format->width, 48, 2048), clamp(format->height, 32, 2160)};
    unsigned stride = size.width * (unsigned[]){2, 1, 3, 1}[index];
    *format = (struct v4l2_pix_format){
        .width = size.width,
        .height = size.height,
        .pixelformat = FORMATS[index],
        .field = V4L2_FIELD_NONE,
        .bytesperline = stride,
        .sizeimage = stride * size.height * (index == 1 ? 3 : 2) / 2,
        .colorspace = index == 2 ? V4L2_COLORSPACE_SRGB : V4L2_COLORSPACE_REC709,
    };
}

static int list_size(struct v4l2_frmsizeenum *entry) {
    if (is("fixed")) return refuse(ENOTTY);
    if (entry->index >= (is("usb") ? 3 : 1)) return refuse(EINVAL);
    if (is("usb")) {
        entry->type = V4L2_FRMSIZE_TYPE_DISCRETE;
        entry->discrete = (Size[]){signal_size(), {1920, 1080}, {640, 480}}[entry->index];
    } else {
        entry->type = V4L2_FRMSIZE_TYPE_STEPWISE;
        entry->stepwise = (struct v4l2_frmsize_stepwise){48, 2048, 4, 32, 2160, 2};
    }
    return 0;
}

static int capture(struct v4l2_buffer *buffer) {
    usleep(100000);
    if (head == tail) return refuse(EAGAIN);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    buffer->index = queue[head++ % 64];
    buffer->bytesused = buffer->length = current.sizeimage;
    buffer->flags = V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;
    buffer->field = V4L2_FIELD_NONE;
    buffer->sequence = sequence++;
    buffer->timestamp = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return 0;
}

int ioctl(int descriptor, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    union {
        void *any;
        int *number;
        struct v4l2_capability *capability;
        struct v4l2_input *input;
        struct v4l2_dv_timings *timings;
        struct v4l2_fmtdesc *description;
        struct v4l2_frmivalenum *interval;
        struct v4l2_format *format;
        struct v4l2_streamparm *parameters;
        struct v4l2_requestbuffers *buffers;
        struct v4l2_buffer *buffer;
    } arg = {va_arg(rest, void *)};
    va_end(rest);
    if (_IOC_TYPE(request) != 'V')
        return ((int (*)(int, unsigned long, void *))dlsym(RTLD_NEXT, "ioctl"))(descriptor, request, arg.any);

    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP: {
        unsigned own = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        *arg.capability = (struct v4l2_capability){
            .driver = "mock", .card = "mock", .device_caps = own, .capabilities = own | V4L2_CAP_DEVICE_CAPS};
        return 0;
    }
    case VIDIOC_ENUMINPUT:
        if (arg.input->index) return refuse(EINVAL);
        *arg.input = (struct v4l2_input){
            .name = "HDMI", .type = V4L2_INPUT_TYPE_CAMERA, .capabilities = is("usb") ? 0 : V4L2_IN_CAP_DV_TIMINGS};
        return 0;
    case VIDIOC_G_INPUT:
        return *arg.number = 0;
    case VIDIOC_QUERY_DV_TIMINGS: {
        if (is("usb")) return refuse(ENOTTY);
        Size size = signal_size();
        *arg.timings = (struct v4l2_dv_timings){
            .bt = {.width = size.width, .height = size.height, .pixelclock = 60ull * size.width * size.height}};
        return size.width ? 0 : refuse(ENOLINK);
    }
    case VIDIOC_S_DV_TIMINGS:
        locked = (Size){arg.timings->bt.width, arg.timings->bt.height};
        return 0;
    case VIDIOC_ENUM_FMT:
        if (arg.description->index >= formats()) return refuse(EINVAL);
        arg.description->pixelformat = FORMATS[arg.description->index];
        return 0;
    case VIDIOC_ENUM_FRAMESIZES:
        return list_size(arg.any);
    case VIDIOC_ENUM_FRAMEINTERVALS:
        if (is("fixed")) return refuse(ENOTTY);
        if (arg.interval->index > 1) return refuse(EINVAL);
        arg.interval->type = V4L2_FRMIVAL_TYPE_DISCRETE;
        arg.interval->discrete = (struct v4l2_fract){1, arg.interval->index ? 30 : 60};
        return 0;
    case VIDIOC_G_FMT:
        settle(&current);
        arg.format->fmt.pix = current;
        return 0;
    case VIDIOC_TRY_FMT:
        settle(&arg.format->fmt.pix);
        return 0;
    case VIDIOC_S_FMT:
        settle(&arg.format->fmt.pix);
        current = arg.format->fmt.pix;
        fprintf(stderr, "grabber: %.4s %ux%u\n", (char *)&current.pixelformat, current.width, current.height);
        return 0;
    case VIDIOC_S_PARM:
        interval = arg.parameters->parm.capture.timeperframe;
        // fall through
    case VIDIOC_G_PARM:
        if (is("fixed")) return refuse(ENOTTY);
        arg.parameters->parm.capture.capability = V4L2_CAP_TIMEPERFRAME;
        arg.parameters->parm.capture.timeperframe = interval;
        return 0;
    case VIDIOC_REQBUFS:
        return arg.buffers->memory == V4L2_MEMORY_MMAP ? head = tail = 0 : refuse(EINVAL);
    case VIDIOC_QUERYBUF:
        arg.buffer->length = current.sizeimage;
        return arg.buffer->m.offset = 0;
    case VIDIOC_QBUF:
        arg.buffer->flags |= V4L2_BUF_FLAG_QUEUED;
        queue[tail % 64] = arg.buffer->index;
        tail++;
        return 0;
    case VIDIOC_DQBUF:
        return capture(arg.buffer);
    case VIDIOC_STREAMON:
        return 0;
    case VIDIOC_STREAMOFF:
        return head = tail = 0;
    case VIDIOC_QUERYCTRL:
    case VIDIOC_ENUMSTD:
        return refuse(EINVAL);
    default:
        return refuse(ENOTTY);
    }
}
