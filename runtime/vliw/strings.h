/* <string.h> and <ctype.h>. */

#include <ctype.h>
#include <string.h>

/* A register holds 8 bytes, and only a `double` fills it. */
typedef double __attribute__((may_alias, aligned(1))) chunk;
typedef uint32_t __attribute__((may_alias, aligned(1))) any_word;

HELPER void copy_up(unsigned char *to, const unsigned char *from, size_t length) {
    for (size_t chunks = length / sizeof(chunk); chunks > 0; chunks--, to += sizeof(chunk), from += sizeof(chunk))
        *(chunk *)to = *(const chunk *)from;
    for (length %= sizeof(chunk); length > 0; length--)
        *to++ = *from++;
}

void __vliw_memcpy(void *restrict to, const void *restrict from, size_t length) {
    copy_up(to, from, length);
}

void __vliw_memmove(void *to, const void *from, size_t length) {
    if ((uintptr_t)to - (uintptr_t)from >= length) {
        copy_up(to, from, length);
        return;
    }
    for (; length >= sizeof(chunk); length -= sizeof(chunk))
        ((chunk *)((char *)to + length))[-1] = ((const chunk *)((const char *)from + length))[-1];
    while (length-- > 0)
        ((char *)to)[length] = ((const char *)from)[length];
}

void __vliw_memset(void *start, int byte, size_t length) {
    unsigned char *to = start;
    if (length >= sizeof(chunk)) {
        double pattern = 0;
        if ((unsigned char)byte != 0)
            pattern = (union { uint64_t bits; double value; }){(unsigned char)byte * 0x0101010101010101u}.value;
        for (size_t chunks = length / sizeof(chunk); chunks > 0; chunks--, to += sizeof(chunk))
            *(chunk *)to = pattern;
    }
    for (length %= sizeof(chunk); length > 0; length--)
        *to++ = byte;
}

/* As builtins, short ones end up in line. */

INLINED void *memcpy(void *restrict to, const void *restrict from, size_t length) {
    return __builtin_memcpy(to, from, length);
}

INLINED void *memmove(void *to, const void *from, size_t length) {
    return __builtin_memmove(to, from, length);
}

INLINED void *memset(void *to, int byte, size_t length) {
    return __builtin_memset(to, byte, length);
}

int memcmp(const void *one, const void *other, size_t length) {
    const unsigned char *a = one, *b = other;
    for (; length >= sizeof(any_word) && *(const any_word *)a == *(const any_word *)b; length -= sizeof(any_word))
        a += sizeof(any_word), b += sizeof(any_word);
    for (; length > 0; length--, a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

/* LLVM calls it where only equality matters. */
int bcmp(const void *one, const void *other, size_t length) {
    return memcmp(one, other, length);
}

void *memchr(const void *start, int byte, size_t length) {
    for (const unsigned char *next = start; length > 0; length--, next++)
        if (*next == (unsigned char)byte)
            return (void *)next;
    return NULL;
}

size_t strnlen(const char *text, size_t most) {
    size_t length = 0;
    while (length < most && text[length])
        length++;
    return length;
}

size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

char *stpcpy(char *restrict to, const char *restrict from) {
    while ((*to = *from++))
        to++;
    return to;
}

char *strcpy(char *restrict to, const char *restrict from) {
    stpcpy(to, from);
    return to;
}

char *strncpy(char *restrict to, const char *restrict from, size_t room) {
    size_t length = strnlen(from, room);
    memcpy(to, from, length);
    memset(to + length, 0, room - length);
    return to;
}

char *strcat(char *restrict to, const char *restrict from) {
    stpcpy(to + strlen(to), from);
    return to;
}

char *strncat(char *restrict to, const char *restrict from, size_t most) {
    size_t length = strnlen(from, most);
    ((char *)memcpy(to + strlen(to), from, length))[length] = 0;
    return to;
}

int strncmp(const char *a, const char *b, size_t most) {
    for (; most > 0; most--, a++, b++)
        if (*a != *b || !*a)
            return (unsigned char)*a - (unsigned char)*b;
    return 0;
}

int strcmp(const char *a, const char *b) {
    while (*a && *a == *b)
        a++, b++;
    return (unsigned char)*a - (unsigned char)*b;
}

char *strchr(const char *text, int wanted) {
    for (; *text != (char)wanted; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

char *strrchr(const char *text, int wanted) {
    const char *last = NULL;
    do
        if (*text == (char)wanted)
            last = text;
    while (*text++);
    return (char *)last;
}

char *strstr(const char *text, const char *wanted) {
    size_t length = strlen(wanted);
    for (; strncmp(text, wanted, length) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

size_t strspn(const char *text, const char *set) {
    size_t length = 0;
    while (text[length] && strchr(set, text[length]))
        length++;
    return length;
}

size_t strcspn(const char *text, const char *set) {
    size_t length = 0;
    while (!strchr(set, text[length]))
        length++;
    return length;
}

char *strpbrk(const char *text, const char *set) {
    text += strcspn(text, set);
    return *text ? (char *)text : NULL;
}

char *strtok(char *restrict text, const char *restrict separators) {
    static char *rest;
    char *token = text ? text : rest;
    token += strspn(token, separators);
    rest = token + strcspn(token, separators);
    if (*rest)
        *rest++ = 0;
    return *token ? token : NULL;
}

HELPER bool is_between(int c, int first, int last) {
    return (unsigned)c - first <= (unsigned)(last - first);
}

int isdigit(int c) { return is_between(c, '0', '9'); }
int islower(int c) { return is_between(c, 'a', 'z'); }
int isupper(int c) { return is_between(c, 'A', 'Z'); }
int isalpha(int c) { return islower(c | ' '); }
int isalnum(int c) { return isalpha(c) | isdigit(c); }
int isxdigit(int c) { return isdigit(c) | is_between(c | ' ', 'a', 'f'); }
int isblank(int c) { return c == ' ' || c == '\t'; }
int isspace(int c) { return c == ' ' || is_between(c, '\t', '\r'); }
int isprint(int c) { return is_between(c, ' ', '~'); }
int isgraph(int c) { return is_between(c, '!', '~'); }
int ispunct(int c) { return isgraph(c) && !isalnum(c); }
int iscntrl(int c) { return is_between(c, 0, 31) || c == 127; }
int tolower(int c) { return isupper(c) ? c + ' ' : c; }
int toupper(int c) { return islower(c) ? c - ' ' : c; }
