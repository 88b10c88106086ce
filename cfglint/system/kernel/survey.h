#include "kernel.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* glibc makes fstat a lookup of the empty name, and guards each open and read for thread cancellation. */
#if defined(__linux__) && defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
#define fstat(file, status) syscall(SYS_fstat, file, status)
#define openat(folder, name, flags) syscall(SYS_openat, folder, name, flags)
#define pread(file, bytes, count, offset) syscall(SYS_pread64, file, bytes, count, offset)
#endif

/* `size` is minus the error number if the file can't be reached. `channels` and `fingerprint` are 0 if no header was read. */
typedef struct {
    int64_t size, modified, changed, inode, width, height, channels, fingerprint;
} Row;

void read_header(int file, Row *row);
