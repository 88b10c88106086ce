/* Imitates a network file system: each open or stat of an image or an XML file waits for one round trip of 1 ms.
 *
 * slow_disk.py compiles and preloads it. SLOW_DISK_COUNTS names a file of three int64, which all processes update.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct {
    atomic_long trips, in_flight, most_in_flight;
} uncounted, *counts = &uncounted;

static void round_trip(const char *path) {
    const char *dot = path ? strrchr(path, '.') : NULL;
    if (!dot || (strcmp(dot, ".jpg") && strcmp(dot, ".JPEG") && strcmp(dot, ".png") && strcmp(dot, ".xml"))) return;
    counts->trips++;
    long now = ++counts->in_flight, most = counts->most_in_flight;
    while (most < now && !atomic_compare_exchange_weak(&counts->most_in_flight, &most, now)) continue;
    usleep(1000);
    counts->in_flight--;
}

#define SLOWED(result, name, parameters, arguments)  \
    result name parameters {                         \
        static result (*real) parameters;            \
        if (!real) real = dlsym(RTLD_NEXT, #name);   \
        round_trip(path);                            \
        return real arguments;                       \
    }
#define BY_PATH(name) SLOWED(long, name, (const char *path, long a, long b), (path, a, b))
#define IN_FOLDER(name) SLOWED(long, name, (long folder, const char *path, long a, long b, long c), (folder, path, a, b, c))

BY_PATH(open) BY_PATH(open64) BY_PATH(fopen64) BY_PATH(stat) BY_PATH(stat64) BY_PATH(lstat) BY_PATH(lstat64)
IN_FOLDER(openat) IN_FOLDER(openat64) IN_FOLDER(fstatat) IN_FOLDER(fstatat64) IN_FOLDER(statx)
IN_FOLDER(__xstat) IN_FOLDER(__xstat64) IN_FOLDER(__lxstat) IN_FOLDER(__lxstat64)

long syscall(long number, ...) {
    static long (*real)(long, ...);
    long a[6];
    __builtin_va_list list;
    __builtin_va_start(list, number);
    for (int i = 0; i < 6; i++) a[i] = __builtin_va_arg(list, long);
    __builtin_va_end(list);
    if (!real) real = dlsym(RTLD_NEXT, "syscall");
    if (number == SYS_openat || number == SYS_newfstatat || number == SYS_statx) round_trip((const char *)a[1]);
    return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

__attribute__((constructor)) static void share_counts(void) {
    const char *name = getenv("SLOW_DISK_COUNTS");
    const long read_and_write = 2, file = name ? open(name, read_and_write, 0) : -1;
    void *shared = mmap(NULL, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared != MAP_FAILED) counts = shared;
    close(file);
}
