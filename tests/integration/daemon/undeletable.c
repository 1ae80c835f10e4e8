// To be preloaded. It keeps even root from deleting a recording's first segment.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int unlink(const char *path) {
    return strstr(path, "/000.") ? (errno = EPERM, -1) : unlinkat(AT_FDCWD, path, 0);
}
