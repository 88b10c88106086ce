/* Stamps many files, and reads the size and fingerprint of those that are whole JPEG or PNG images without EXIF.
 *
 * A million files cost Python more than the system calls do. See stamps.py, and headers.py for every other image.
 */
#include "kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif
/* glibc makes fstat a lookup of the empty name, and guards each open and read for thread cancellation. */
#if defined(__linux__) && defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
#define fstat(file, status) syscall(SYS_fstat, file, status)
#define openat(folder, name, flags) syscall(SYS_openat, folder, name, flags)
#define pread(file, bytes, count, offset) syscall(SYS_pread64, file, bytes, count, offset)
#endif
#ifndef O_NOATIME
#define O_NOATIME 0
#endif

/* `size` is minus the error number if the file can't be reached. `channels` and `fingerprint` are 0 if no header was read. */
typedef struct {
    int64_t size, modified, changed, inode, width, height, channels, fingerprint;
} Row;

enum { TAIL = 64 };

typedef struct {
    int file;
    int64_t start, length, tail;
    uint8_t bytes[4096];
} Window;

/* The file's bytes from `offset`, valid until the next call; NULL if it doesn't have `count` of them.
 * A read near the end starts at the tail, so that the fingerprint needs none of its own.
 */
static const uint8_t *peek(Window *window, int64_t offset, int64_t count)
{
    if (offset < window->start || offset + count > window->start + window->length) {
        window->start = offset < window->tail ? offset : window->tail;
        window->length = pread(window->file, window->bytes, sizeof window->bytes, window->start);
    }
    return offset + count <= window->start + window->length ? window->bytes + (offset - window->start) : NULL;
}

static int holds(Window *window, int64_t offset, const char *expected, int64_t count)
{
    const uint8_t *bytes = offset < 0 ? NULL : peek(window, offset, count);
    return bytes && memcmp(bytes, expected, count) == 0;
}

static int64_t number(const uint8_t *bytes, int count)
{
    int64_t value = 0;
    while (count--)
        value = value << 8 | *bytes++;
    return value;
}

static int read_jpeg(Window *window, Row *row)
{
    const uint8_t *segment;
    for (int64_t at = 2; (segment = peek(window, at, 10)) && segment[0] == 0xFF; at += 2 + number(segment + 2, 2)) {
        const int marker = segment[1];
        if (marker == 0xDA)
            return row->channels <= 4 && holds(window, row->size - 2, "\xFF\xD9", 2);
        if (marker >= 0xC0 && marker <= 0xC2) {
            row->height = number(segment + 5, 2);
            row->width = number(segment + 7, 2);
            row->channels = segment[9];
            continue;
        }
        const int is_table = marker == 0xC4 || marker == 0xDB || marker == 0xDD;
        const int is_note = (marker >= 0xE0 && marker <= 0xEF) || marker == 0xFE;
        if (!(is_table || is_note) || memcmp(segment + 4, "Exif", 4) == 0)
            break;
    }
    return 0;
}

/* Of the PNG chunk at `at`. Only the header and a palette are checked, and they are short. */
static int checksum_holds(Window *window, int64_t at, int64_t length)
{
    const uint8_t *bytes = peek(window, at + 4, length + 8);
    if (!bytes)
        return 0;
    uint32_t sum = UINT32_MAX;
    for (int64_t i = 0; i < length + 4; i++) {
        sum ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            sum = sum >> 1 ^ (sum & 1 ? 0xEDB88320 : 0);
    }
    return (uint32_t)~sum == number(bytes + length + 4, 4);
}

/* Writers cut the pixels into chunks of one length, so this tries where the last would start. */
static int64_t last_pixels(Window *window, int64_t first, int64_t length, int64_t size)
{
    const int64_t last = first + (size - 13 - first) / (length + 12) * (length + 12);
    return last > first && peek(window, last, 12) && holds(window, last + 4, "IDAT", 4) ? last : first;
}

static int read_png(Window *window, Row *row)
{
    static const int channels[] = {1, 0, 3, 1, 2, 0, 4};
    const uint8_t *chunk = peek(window, 16, 10);
    if (!chunk || chunk[9] > 6 || (chunk[0] | chunk[4]) & 0x80)
        return 0;
    row->width = number(chunk, 4);
    row->height = number(chunk + 4, 4);
    row->channels = channels[chunk[9]];
    int has_pixels = 0;
    for (int64_t at = 8; (chunk = peek(window, at, 12)) && chunk[4];) {
        const int64_t length = number(chunk, 4);
        if (length == 0 && memcmp(chunk + 4, "IEND", 4) == 0)
            return has_pixels;
        if (memcmp(chunk + 4, "eXIf", 4) == 0)
            break;
        if (!has_pixels && memcmp(chunk + 4, "IDAT", 4) == 0) {
            has_pixels = 1;
            at = last_pixels(window, at, length, row->size);
            continue;
        }
        if ((at == 8 || memcmp(chunk + 4, "PLTE", 4) == 0) && !checksum_holds(window, at, length))
            break;
        at += 12 + length;
    }
    return 0;
}

/* As in fingerprints.py. */
static int read_fingerprint(Window *window, Row *row)
{
    const uint8_t *tail = peek(window, window->tail, TAIL);
    if (!tail)
        return 0;
    uint64_t mixed = row->size;
    for (int at = 0; at < TAIL; at += 8) {
        uint64_t word;
        memcpy(&word, tail + at, sizeof word);
        mixed = (mixed ^ word) * 0x9E3779B97F4A7C15;
        mixed ^= mixed >> 32;
    }
    row->fingerprint = mixed >> 1 | 1;
    return 1;
}

static void read_header(int file, Row *row)
{
    Window window;
    window.file = file;
    window.start = window.length = 0;
    window.tail = row->size > TAIL ? row->size - TAIL : 0;
    const int is_read = holds(&window, 0, "\xFF\xD8\xFF", 3)
                            ? read_jpeg(&window, row)
                            : holds(&window, 0, "\x89PNG\r\n\x1A\n\0\0\0\rIHDR", 16) && read_png(&window, row);
    if (!is_read || !row->width || !row->height || !read_fingerprint(&window, row))
        row->channels = 0;
}

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

/* Making the same system call for a group of files in a row is quicker than finishing each file in turn. */
enum { MOST_OPEN = 32 };

typedef struct {
    int folder, no_access_time, count, files[MOST_OPEN];
    const char *names[MOST_OPEN];
    Row rows[MOST_OPEN];
} Group;

/* Only a file's owner may spare the file system the update of its access time. */
static int open_file(Group *group, const char *name)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    const int file = openat(group->folder, name, flags | group->no_access_time);
    if (file >= 0 || errno != EPERM)
        return file;
    group->no_access_time = 0;
    return openat(group->folder, name, flags);
}

/* Takes as many of `count` names as fit in the group and in the limit on open files. Returns the next name. */
static const char *fill(Group *group, const char *names, Py_ssize_t count, int with_headers)
{
    for (group->count = 0; group->count < count && group->count < MOST_OPEN; names += strlen(names) + 1) {
        const char *name = *names ? names : ".";
        const int file = with_headers ? open_file(group, name) : -1;
        if (with_headers && file < 0 && errno == EMFILE && group->count)
            break;
        group->names[group->count] = name;
        group->files[group->count++] = file;
    }
    return names;
}

static void close_files(const Group *group)
{
    for (int first = 0, end; first < group->count; first = end) {
        end = first + 1;
        if (group->files[first] < 0)
            continue;
#ifdef SYS_close_range
        while (end < group->count && group->files[end] == group->files[end - 1] + 1)
            end++;
        if (syscall(SYS_close_range, group->files[first], group->files[end - 1], 0) == 0)
            continue;
#endif
        for (int i = first; i < end; i++)
            close(group->files[i]);
    }
}

static void survey_group(Group *group)
{
    int has_header[MOST_OPEN];
    for (int i = 0; i < group->count; i++) {
        struct stat status;
        const int file = group->files[i];
        const int failed = file < 0 ? fstatat(group->folder, group->names[i], &status, 0) : fstat(file, &status);
        group->rows[i] = failed ? (Row){-errno}
                                : (Row){status.st_size, nanoseconds(status.st_mtim), nanoseconds(status.st_ctim),
                                        status.st_ino & INT64_MAX};
        has_header[i] = !failed && file >= 0 && S_ISREG(status.st_mode);
    }
    for (int i = 0; i < group->count; i++)
        if (has_header[i])
            read_header(group->files[i], &group->rows[i]);
    close_files(group);
}

/* Each of `names` ends with a zero byte. */
PyObject *survey(PyObject *module, PyObject *arguments)
{
    const char *names;
    Py_ssize_t length, count = 0;
    Group group = {.no_access_time = O_NOATIME};
    int with_headers;
    if (!PyArg_ParseTuple(arguments, "iy#p", &group.folder, &names, &length, &with_headers))
        return NULL;
    for (Py_ssize_t i = 0; i < length; i++)
        count += names[i] == 0;
    PyObject *table = PyByteArray_FromStringAndSize(NULL, count * sizeof(Row));
    if (!table)
        return NULL;
    char *rows = PyByteArray_AS_STRING(table);
    Py_BEGIN_ALLOW_THREADS
    for (Py_ssize_t done = 0; done < count; done += group.count) {
        names = fill(&group, names, count - done, with_headers);
        survey_group(&group);
        memcpy(rows + done * sizeof(Row), group.rows, group.count * sizeof(Row));
    }
    Py_END_ALLOW_THREADS
    return table;
}
