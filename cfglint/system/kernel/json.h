/* Steps over strict JSON. Each function takes where a value starts, and returns where it ends, or NULL if it isn't
 * of that kind. The text must end with PADDING zero bytes, which stop every loop, so none needs its length. */
#include "kernel.h"

#include <stdint.h>
#include <string.h>

enum { PADDING = 8, EXACT_DIGITS = 15 };
#define EACH_BYTE(value) (0x0101010101010101u * (value))

static const double POWERS[EXACT_DIGITS + 1] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

/* A finite number, rounded as Python rounds it. */
const char *read_any_number(const char *at, double *value);
/* A number that is written in digits alone, and is below 2 ** 63. */
const char *read_natural(const char *at, int64_t *value);
/* A string with no lone surrogate, on which decoders differ. The caller has checked that the text is UTF-8. */
const char *skip_string(const char *at);
/* Any value, if its strings and numbers are of those kinds and it isn't deeply nested. */
const char *skip_value(const char *at, int depth);

static inline int is_digit(char letter)
{
    return (unsigned char)(letter - '0') < 10;
}

/* Eight letters, with the first in the lowest byte. */
static inline uint64_t word_at(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return PY_LITTLE_ENDIAN ? word : __builtin_bswap64(word);
}

static inline const char *after_space(const char *at)
{
    while (*at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r'))
        for (at++; word_at(at) == EACH_BYTE(' ');)
            at += 8;
    return at;
}

/* Where the next value starts, if `mark` comes first. `at` may be NULL. */
static inline const char *after_mark(const char *at, char mark)
{
    return at && *(at = after_space(at)) == mark ? after_space(at + 1) : NULL;
}

#define AFTER_WORD(at, word) (strncmp(at, word, sizeof word - 1) ? NULL : (at) + sizeof word - 1)

/* Of a word less "00000000": the top bit of each byte that is no digit. It holds up to the first that isn't ASCII. */
static inline uint64_t non_digits(uint64_t digits)
{
    return ((digits + EACH_BYTE(0x80 - 10)) | digits) & EACH_BYTE(0x80);
}

/* Which of a word's bytes is the first that isn't zero, or else the last. */
static inline unsigned first_byte(uint64_t word)
{
    return (unsigned)__builtin_ctzll(word | 1ull << 63) / 8;
}

/* The number that the first one to eight of these digits spell. They are joined in twos, fours and eights. */
static inline uint32_t joined(uint64_t digits, unsigned count)
{
    digits <<= 64 - 8 * count;
    digits = (digits * (10 << 8 | 1)) >> 8 & 0x00FF00FF00FF00FFu;
    digits = (digits * (100 << 16 | 1)) >> 16 & 0x0000FFFF0000FFFFu;
    return (digits * (10000ull << 32 | 1)) >> 32;
}

/* As `read_any_number`. Most of a COCO file is numbers such as 123.45, whose lengths no processor can predict, so
 * these are read from one word, with no loop. */
static inline const char *read_number(const char *at, double *value)
{
    const uint64_t digits = word_at(at) ^ EACH_BYTE('0'), stops = non_digits(digits), later = stops & (stops - 1);
    const unsigned point = first_byte(stops), end = first_byte(later), places = end - point - 1;
    if (!stops || !point || (*at == '0' && point > 1))
        return read_any_number(at, value);
    if (at[point] != '.' && (at[point] | 0x20) != 'e') {
        *value = joined(digits, point);
        return at + point;
    }
    if (at[point] != '.' || !later || !places || (at[end] | 0x20) == 'e')
        return read_any_number(at, value);
    const uint64_t whole_part = (stops ^ later) / 0x80 - 1;
    *value = joined((digits & whole_part) | (digits >> 8 & ~whole_part), end - 1) / POWERS[places];
    return at + end;
}
