/* Stamps many files, and reads their image headers or their contents, with one lookup of each name.
 *
 * A million files cost Python more than the system calls do. See stamps.py.
 */
#include "survey.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif
#ifndef O_NOATIME
#define O_NOATIME 0
#endif

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

/* Making the same system call for a group of files in a row is quicker than finishing each file in turn.
 * A call holds open only a share of its files, since many threads make short calls at once on a slow disk.
 */
enum { MOST_OPEN = 32, SHARE_OPEN = 8 };

/* `files` has minus the error number for a file that isn't open. Files of up to `most_bytes` are read whole. */
typedef struct {
    int folder, with_headers, no_access_time, count, files[MOST_OPEN];
    Py_ssize_t most_bytes;
    const char *names[MOST_OPEN];
} Group;

/* Only a file's owner may spare the file system the update of its access time. */
static int open_file(Group *group, const char *name)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int file = openat(group->folder, name, flags | group->no_access_time);
    if (file < 0 && errno == EPERM) {
        group->no_access_time = 0;
        file = openat(group->folder, name, flags);
    }
    return file < 0 ? -errno : file;
}

/* Takes as many of `count` names as fit in the group and in the limit on open files. Returns the next name. */
static const char *fill(Group *group, const char *names, Py_ssize_t count)
{
    for (group->count = 0; group->count < count && group->count < MOST_OPEN; names += strlen(names) + 1) {
        const char *name = *names ? names : ".";
        const int file = group->with_headers || group->most_bytes ? open_file(group, name) : -EBADF;
        if (file == -EMFILE && group->count)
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

/* Returns whether the file is open and ordinary. */
static int stamp(const Group *group, int i, Row *row)
{
    struct stat status;
    const int file = group->files[i];
    if (file == -ENOENT) {
        *row = (Row){-ENOENT};
        return 0;
    }
    if (file < 0 ? fstatat(group->folder, group->names[i], &status, 0) : fstat(file, &status)) {
        *row = (Row){-errno};
        return 0;
    }
    *row = (Row){status.st_size, nanoseconds(status.st_mtim), nanoseconds(status.st_ctim), status.st_ino & INT64_MAX};
    return file >= 0 && S_ISREG(status.st_mode);
}

/* The caller frees it. NULL unless the file holds exactly `size` bytes. */
static char *read_whole(int file, int64_t size)
{
    char *content = malloc(size + 1);
    if (content && pread(file, content, size + 1, (int64_t)0) == size)
        return content;
    free(content);
    return NULL;
}

static void survey_group(const Group *group, Row *rows, char **contents)
{
    int is_ordinary[MOST_OPEN];
    for (int i = 0; i < group->count; i++)
        is_ordinary[i] = stamp(group, i, &rows[i]);
    for (int i = 0; i < group->count; i++) {
        if (is_ordinary[i] && group->with_headers)
            read_header(group->files[i], &rows[i]);
        if (is_ordinary[i] && group->most_bytes && rows[i].size <= group->most_bytes)
            contents[i] = read_whole(group->files[i], rows[i].size);
    }
    close_files(group);
}

/* Frees `contents`, and returns a list of bytes, with None for each file that wasn't read. */
static PyObject *as_list(char **contents, const Row *rows, Py_ssize_t count)
{
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = list ? Py_BuildValue("y#", contents[i], (Py_ssize_t)rows[i].size) : NULL;
        if (item)
            PyList_SET_ITEM(list, i, item);
        else
            Py_CLEAR(list);
        free(contents[i]);
    }
    free(contents);
    return list;
}

/* Each of `names` ends with a zero byte. The list of contents is empty if `most_bytes` is 0. */
PyObject *survey(PyObject *module, PyObject *arguments)
{
    const char *names;
    Py_ssize_t length, count = 0;
    Group group = {.no_access_time = O_NOATIME};
    if (!PyArg_ParseTuple(arguments, "iy#pn", &group.folder, &names, &length, &group.with_headers, &group.most_bytes))
        return NULL;
    for (Py_ssize_t i = 0; i < length; i++)
        count += names[i] == 0;
    PyObject *table = PyByteArray_FromStringAndSize(NULL, count * sizeof(Row));
    if (!table)
        return NULL;
    char **contents = calloc(count + 1, sizeof *contents);
    if (!contents) {
        Py_DECREF(table);
        return PyErr_NoMemory();
    }
    Row *rows = (Row *)PyByteArray_AS_STRING(table);
    const Py_ssize_t share = (count + SHARE_OPEN - 1) / SHARE_OPEN;
    Py_BEGIN_ALLOW_THREADS
    for (Py_ssize_t done = 0; done < count; done += group.count) {
        names = fill(&group, names, Py_MIN(count - done, share));
        survey_group(&group, rows + done, contents + done);
    }
    Py_END_ALLOW_THREADS
    return Py_BuildValue("NN", table, as_list(contents, rows, group.most_bytes ? count : 0));
}
