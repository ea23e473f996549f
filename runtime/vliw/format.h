/* Formatted output. Floats are printed from their exact decimal expansion, so that every digit is right. */

#include <stdarg.h>

/* Where characters go: the program's output, or a buffer. */
struct sink {
    bool is_buffer;
    char *buffer;
    size_t room, count;
};

struct specification {
    bool is_left, pads_with_zeros, is_alternative;
    /* What a number that is not negative starts with, or 0. */
    char positive_sign;
    /* The precision is negative if none is given. */
    int width, precision;
    char conversion;
};

static void emit(struct sink *sink, char byte) {
    if (!sink->is_buffer)
        __vliw_putc(byte);
    else if (sink->count < sink->room)
        sink->buffer[sink->count] = byte;
    sink->count++;
}

static OUT_OF_LINE void emit_text(struct sink *sink, const char *text, int length) {
    while (length-- > 0)
        emit(sink, *text++);
}

static OUT_OF_LINE void emit_run(struct sink *sink, char byte, int count) {
    while (count-- > 0)
        emit(sink, byte);
}

/* Writes what comes before a body of this length. Returns the spaces that are to follow it. */
static OUT_OF_LINE int open_field(struct sink *sink, const struct specification *how, const char *prefix, int length) {
    int prefix_length = strlen(prefix), spare = how->width - prefix_length - length;
    if (!how->is_left && !how->pads_with_zeros)
        emit_run(sink, ' ', spare);
    emit_text(sink, prefix, prefix_length);
    if (!how->is_left && how->pads_with_zeros)
        emit_run(sink, '0', spare);
    return how->is_left ? spare : 0;
}

static OUT_OF_LINE void format_text(struct sink *sink, struct specification *how, const char *prefix, const char *text,
                                    int length) {
    how->pads_with_zeros = false;
    int spare = open_field(sink, how, prefix, length);
    emit_text(sink, text, length);
    emit_run(sink, ' ', spare);
}

static OUT_OF_LINE void format_integer(struct sink *sink, struct specification *how, uint64_t magnitude, char sign) {
    unsigned base = how->conversion == 'o' ? 8 : how->conversion == 'b' ? 2 : tolower(how->conversion) == 'x' ? 16 : 10;
    char prefix[3] = {sign}, digits[64], *end = digits + sizeof digits, *first = end;
    if (how->is_alternative && magnitude != 0 && (base == 2 || base == 16))
        prefix[0] = '0', prefix[1] = how->conversion;
    for (uint64_t rest; magnitude != 0; magnitude = rest) {
        rest = magnitude >> 32 ? magnitude / base : (uint32_t)magnitude / base;
        unsigned digit = magnitude - rest * base;
        *--first = digit + (digit < 10 ? '0' : how->conversion - 'x' + 'a' - 10);
    }
    int length = end - first, zeros = (how->precision < 0 ? 1 : how->precision) - length;
    if (zeros <= 0)
        zeros = how->is_alternative && base == 8;
    how->pads_with_zeros &= how->precision < 0;
    int spare = open_field(sink, how, prefix, zeros + length);
    emit_run(sink, '0', zeros);
    emit_text(sink, first, length);
    emit_run(sink, ' ', spare);
}

/* A double has at most 767 significant digits. */
struct decimal {
    /* From the least. The last is not zero. */
    unsigned char digits[770];
    /* `scale` is the power of ten of the first. */
    int count, scale;
};

static OUT_OF_LINE void expand(struct decimal *number, uint64_t bits) {
    int exponent = bits >> 52 & 0x7ff;
    uint64_t significand = (bits & ((1ull << 52) - 1)) | (uint64_t)(exponent != 0) << 52;
    number->count = number->scale = 0;
    if (significand == 0)
        return;
    int twos = (exponent ? exponent : 1) - 1075 + __builtin_ctzll(significand);
    for (significand >>= __builtin_ctzll(significand); significand != 0; significand /= 10)
        number->digits[number->count++] = significand % 10;
    /* To halve is to multiply by five and move the point. */
    number->scale = twos < 0 ? twos : 0;
    for (int left = abs(twos); left > 0;) {
        uint32_t factor = 1, carry = 0;
        for (; left > 0 && factor < UINT32_MAX / 50; left--)
            factor *= twos < 0 ? 5 : 2;
        for (int index = 0; index < number->count; index++, carry /= 10) {
            carry += number->digits[index] * factor;
            number->digits[index] = carry % 10;
        }
        for (; carry != 0; carry /= 10)
            number->digits[number->count++] = carry % 10;
    }
}

static int digit_at(const struct decimal *number, int power) {
    unsigned index = power - number->scale;
    return index < (unsigned)number->count ? number->digits[index] : 0;
}

static int leading_power(const struct decimal *number) {
    return number->count ? number->scale + number->count - 1 : 0;
}

/* To the nearest multiple of this power of ten, and to the even one of two. */
static OUT_OF_LINE void round_at(struct decimal *number, int power) {
    int cut = power - number->scale;
    if (cut <= 0 || cut > number->count)
        return;
    bool breaks_tie = digit_at(number, power) & 1;
    for (int index = 0; index < cut - 1; index++)
        breaks_tie |= number->digits[index] != 0;
    if (number->digits[cut - 1] + breaks_tie <= 5)
        return;
    for (; cut < number->count && number->digits[cut] == 9; cut++)
        number->digits[cut] = 0;
    if (cut == number->count)
        number->digits[number->count++] = 0;
    number->digits[cut]++;
}

static OUT_OF_LINE void format_float(struct sink *sink, struct specification *how, double value) {
    char sign[2] = {__builtin_signbit(value) ? '-' : how->positive_sign}, style = tolower(how->conversion);
    bool is_upper = style != how->conversion;
    if (!__builtin_isfinite(value))
        return format_text(sink, how, sign, &"infINFnanNAN"[6 * (value != value) + 3 * is_upper], 3);

    struct decimal number;
    expand(&number, bits_of(value));
    int decimals = how->precision < 0 ? 6 : how->precision;
    decimals -= style == 'g' && decimals > 0;
    round_at(&number, (style == 'f' ? 0 : leading_power(&number)) - decimals);
    int leading = leading_power(&number);
    bool has_exponent = style == 'e' || (style == 'g' && (leading < -4 || leading > decimals));
    int units = has_exponent ? leading : 0, first = leading > units ? leading : units;
    if (style == 'g') {
        decimals -= leading - units;
        while (!how->is_alternative && decimals > 0 && digit_at(&number, units - decimals) == 0)
            decimals--;
    }

    bool has_point = decimals > 0 || how->is_alternative;
    int exponent_digits = abs(leading) < 100 ? 2 : 3;
    int length = first - units + 1 + has_point + decimals + (has_exponent ? 2 + exponent_digits : 0);
    int spare = open_field(sink, how, sign, length);
    for (int power = first; power >= units - decimals; power--) {
        emit(sink, '0' + digit_at(&number, power));
        if (power == units && has_point)
            emit(sink, '.');
    }
    if (has_exponent) {
        emit(sink, is_upper ? 'E' : 'e');
        format_integer(sink, &(struct specification){.precision = 2, .conversion = 'd'}, abs(leading),
                       leading < 0 ? '-' : '+');
    }
    emit_run(sink, ' ', spare);
}

HELPER int read_number(const char **text, va_list *arguments) {
    if (**text == '*')
        return ++*text, va_arg(*arguments, int);
    int number = 0;
    while (isdigit(**text))
        number = 10 * number + *(*text)++ - '0';
    return number;
}

/* Returns how many bits an integer argument has. */
HELPER int read_specification(const char **text, va_list *arguments, struct specification *how) {
    for (*how = (struct specification){};; ++*text) {
        if (**text == '-')
            how->is_left = true;
        else if (**text == '0')
            how->pads_with_zeros = true;
        else if (**text == '#')
            how->is_alternative = true;
        else if (**text == '+' || **text == ' ')
            how->positive_sign = how->positive_sign == '+' ? '+' : **text;
        else
            break;
    }
    how->width = read_number(text, arguments);
    how->is_left |= how->width < 0;
    how->width = abs(how->width);
    how->precision = **text == '.' ? ++*text, read_number(text, arguments) : -1;
    int bits = 32;
    for (char last = 0; **text && strchr("hljzt", **text); last = *(*text)++)
        bits = **text == 'h' ? bits / 2 : **text == 'j' || last == 'l' ? 64 : 32;
    how->conversion = *(*text)++;
    return bits;
}

static OUT_OF_LINE int format(struct sink *sink, const char *text, va_list arguments) {
    while (*text) {
        if (*text++ != '%') {
            emit(sink, text[-1]);
            continue;
        }
        struct specification how;
        int bits = read_specification(&text, &arguments, &how);
        switch (how.conversion) {
        case 'd':
        case 'i': {
            int64_t value = bits == 64 ? va_arg(arguments, int64_t)
                                       : (int)(va_arg(arguments, unsigned) << (32 - bits)) >> (32 - bits);
            format_integer(sink, &how, value < 0 ? -(uint64_t)value : (uint64_t)value, value < 0 ? '-' : how.positive_sign);
            break;
        }
        case 'p':
            how.conversion = 'x';
            how.is_alternative = true;
            [[fallthrough]];
        case 'u':
        case 'o':
        case 'b':
        case 'x':
        case 'X':
            format_integer(sink, &how,
                           bits == 64 ? va_arg(arguments, uint64_t) : va_arg(arguments, unsigned) & UINT32_MAX >> (32 - bits),
                           0);
            break;
        case 'e':
        case 'E':
        case 'f':
        case 'F':
        case 'g':
        case 'G':
            format_float(sink, &how, va_arg(arguments, double));
            break;
        case 'c':
            format_text(sink, &how, "", &(char){va_arg(arguments, int)}, 1);
            break;
        case 's': {
            const char *string = va_arg(arguments, const char *) ?: "(null)";
            format_text(sink, &how, "", string, strnlen(string, how.precision));
            break;
        }
        case '%':
            emit(sink, '%');
            break;
        default:
            __vliw_fail("printf: the conversions on VLIW machines are those of %diuobxXeEfFgGcsp\n");
        }
    }
    return sink->count;
}

int vprintf(const char *restrict text, va_list arguments) {
    return format(&(struct sink){}, text, arguments);
}

int vfprintf(FILE *restrict, const char *restrict text, va_list arguments) {
    return vprintf(text, arguments);
}

int vsnprintf(char *restrict buffer, size_t room, const char *restrict text, va_list arguments) {
    size_t count = format(&(struct sink){.is_buffer = true, .buffer = buffer, .room = room}, text, arguments);
    if (room > 0)
        buffer[count < room ? count : room - 1] = 0;
    return count;
}

int vsprintf(char *restrict buffer, const char *restrict text, va_list arguments) {
    return vsnprintf(buffer, SIZE_MAX, text, arguments);
}

#define WITH_ARGUMENTS(call)   \
    va_list arguments;         \
    va_start(arguments, text); \
    int count = call;          \
    va_end(arguments);         \
    return count

int printf(const char *restrict text, ...) { WITH_ARGUMENTS(vprintf(text, arguments)); }
int fprintf(FILE *restrict, const char *restrict text, ...) { WITH_ARGUMENTS(vprintf(text, arguments)); }
int sprintf(char *restrict buffer, const char *restrict text, ...) { WITH_ARGUMENTS(vsprintf(buffer, text, arguments)); }
int snprintf(char *restrict buffer, size_t room, const char *restrict text, ...) {
    WITH_ARGUMENTS(vsnprintf(buffer, room, text, arguments));
}

int putc(int byte, FILE *) { return putchar(byte); }
int fputc(int byte, FILE *) { return putchar(byte); }
int fflush(FILE *) { return 0; }

OUT_OF_LINE int fputs(const char *restrict text, FILE *restrict) {
    put_text(text);
    return 1;
}

OUT_OF_LINE size_t fwrite(const void *restrict data, size_t size, size_t count, FILE *restrict) {
    for (size_t index = 0; index < size * count; index++)
        __vliw_putc(((const char *)data)[index]);
    return size ? count : 0;
}
