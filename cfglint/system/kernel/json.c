/* The parts of json.h that aren't worth inlining. */
#include "json.h"

#include <math.h>

enum { WORD_DIGITS = 19, LONGEST_NUMBER = 80, DEEPEST = 32 };
enum { CODE_LENGTH = 6, SURROGATE_BITS = 0xFC00, FIRST_SURROGATE = 0xD800, SECOND_SURROGATE = 0xDC00 };

static const uint64_t TENS[WORD_DIGITS] = {1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                           1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};

/* Appends any digits to `*number`, which wraps around after WORD_DIGITS. */
static inline const char *read_digits(const char *at, uint64_t *number)
{
    uint64_t digits, stops;
    for (; !(stops = non_digits(digits = word_at(at) ^ EACH_BYTE('0'))); at += 8)
        *number = *number * TENS[8] + joined(digits, 8);
    const unsigned count = first_byte(stops);
    if (count)
        *number = *number * TENS[count] + joined(digits, count);
    return at + count;
}

static inline const char *read_whole_part(const char *start, uint64_t *number)
{
    const char *const end = read_digits(start, number);
    return end == start || (*start == '0' && end > start + 1) ? NULL : end;
}

static int goes_on(const char *end)
{
    return *end == '.' || (*end | 0x20) == 'e';
}

const char *read_natural(const char *start, int64_t *value)
{
    uint64_t number = 0;
    const char *const end = read_whole_part(start, &number);
    if (!end || goes_on(end) || end - start > WORD_DIGITS || number > INT64_MAX)
        return NULL;
    *value = number;
    return end;
}

static const char *read_by_python(const char *start, const char *end, double *value)
{
    char text[LONGEST_NUMBER + 1] = {0};
    if (end - start > LONGEST_NUMBER)
        return NULL;
    memcpy(text, start, end - start);
    *value = PyOS_string_to_double(text, NULL, NULL);
    if (!PyErr_Occurred())
        return isfinite(*value) ? end : NULL;
    PyErr_Clear();
    return NULL;
}

#ifdef __SIZEOF_INT128__
enum { MOST_DIGITS = WORD_DIGITS };

/* digits / 10 ** places, for more digits than a double holds. The quotient is worked out to 62 bits or more, the last
 * of which tells of any remainder, so that it is rounded only once. */
static double long_quotient(uint64_t digits, int places)
{
    const int up = __builtin_clzll(digits | 1), further = 62 - __builtin_clzll(TENS[places] | 2);
    const unsigned __int128 dividend = (unsigned __int128)(digits << up) << further;
    const uint64_t quotient = dividend / TENS[places], is_inexact = quotient * TENS[places] != (uint64_t)dividend;
    const uint64_t scale_bits = (uint64_t)(1023 - up - further) << 52;
    double scale;
    memcpy(&scale, &scale_bits, sizeof scale);
    return (quotient | is_inexact) * scale;
}
#else
enum { MOST_DIGITS = EXACT_DIGITS };
#define long_quotient(digits, places) NAN
#endif

const char *read_any_number(const char *start, double *value)
{
    const char *const first = start + (*start == '-');
    uint64_t digits = 0;
    const char *const point = read_whole_part(first, &digits), *end = point;
    if (!point || (*point == '.' && (end = read_digits(point + 1, &digits)) == point + 1))
        return NULL;
    if ((*end | 0x20) == 'e') {
        const char *const exponent = end + 1 + (end[1] == '+' || end[1] == '-');
        end = read_digits(exponent, &digits);
        return end == exponent ? NULL : read_by_python(start, end, value);
    }
    const Py_ssize_t places = end - point - (end > point), count = point - first + places;
    if (count > MOST_DIGITS)
        return read_by_python(start, end, value);
    *value = count > EXACT_DIGITS ? long_quotient(digits, places) : (int64_t)digits / POWERS[places];
    if (first > start && (digits || places)) /* "-0" is an integer, which has no negative zero. */
        *value = -*value;
    return end;
}

/* The code of an escape such as \u00e9, or -1. */
static long code_at(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    long code = 0;
    for (int place = 2; place < CODE_LENGTH; place++) {
        if (!Py_ISXDIGIT(at[place]))
            return -1;
        code = code * 16 + (is_digit(at[place]) ? at[place] - '0' : (at[place] | 0x20) - 'a' + 10);
    }
    return code;
}

static const char *skip_escape(const char *at)
{
    const long code = code_at(at);
    if (code < 0)
        return at[1] && strchr("\"\\/bfnrt", at[1]) ? at + 2 : NULL;
    at += CODE_LENGTH;
    if ((code & SURROGATE_BITS) == FIRST_SURROGATE)
        return (code_at(at) & SURROGATE_BITS) == SECOND_SURROGATE ? at + CODE_LENGTH : NULL;
    return (code & SURROGATE_BITS) == SECOND_SURROGATE ? NULL : at;
}

const char *skip_string(const char *at)
{
    if (*at++ != '"')
        return NULL;
    while (*at != '"') {
        if ((unsigned char)*at < ' ')
            return NULL;
        if (*at != '\\')
            at++;
        else if (!(at = skip_escape(at)))
            return NULL;
    }
    return at + 1;
}

static const char *skip_entries(const char *at, char closer, int depth)
{
    if (*(at = after_space(at + 1)) == closer)
        return at + 1;
    while (at && depth < DEEPEST) {
        if (closer == '}' && !(at = after_mark(skip_string(at), ':')))
            return NULL;
        if (!(at = skip_value(at, depth + 1)))
            return NULL;
        if (*(at = after_space(at)) == closer)
            return at + 1;
        at = after_mark(at, ',');
    }
    return NULL;
}

const char *skip_value(const char *at, int depth)
{
    double ignored;
    switch (*at) {
    case '"':
        return skip_string(at);
    case '[':
        return skip_entries(at, ']', depth);
    case '{':
        return skip_entries(at, '}', depth);
    case 't':
        return AFTER_WORD(at, "true");
    case 'f':
        return AFTER_WORD(at, "false");
    case 'n':
        return AFTER_WORD(at, "null");
    default:
        return read_number(at, &ignored);
    }
}
