// SPDX-License-Identifier: GPL-2.0

// vsnprintf() for the libraries' messages. wasi-libc's has floating point, and imports WASI.
// Widths and precisions are ignored.

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct text {
    char* bytes;
    size_t room;
    size_t length;
};

static void put(struct text* text, char byte) {
    if (text->length + 1 < text->room) text->bytes[text->length] = byte;
    text->length++;
}

static void put_string(struct text* text, const char* string) {
    while (*string) put(text, *string++);
}

static void put_number(struct text* text, uint64_t number, unsigned base) {
    char digits[sizeof("1777777777777777777777")] = {};
    char* first = digits + sizeof(digits) - 1;
    do {
        *--first = "0123456789abcdef"[number % base];
    } while (number /= base);
    put_string(text, first);
}

// `format` is past the '%'. Returns where the conversion ends.
static const char* convert(struct text* text, const char* format, va_list* arguments) {
    const size_t skipped = strspn(format, "#+-. *0123456789hlzj");
    bool prefixed = false;
    int longs = 0;
    for (size_t i = 0; i < skipped; i++) {
        if (format[i] == '*') va_arg(*arguments, int);
        prefixed |= format[i] == '#';
        longs += (format[i] == 'l') + 2 * (format[i] == 'j');
    }
    format += skipped;

    if (*format == 's') {
        const char* string = va_arg(*arguments, const char*);
        put_string(text, string ? string : "(null)");
    } else if (*format == 'c') {
        put(text, (char)va_arg(*arguments, int));
    } else if (*format == 'd' || *format == 'i') {
        const int64_t number = longs > 1 ? va_arg(*arguments, int64_t) : va_arg(*arguments, int);
        if (number < 0) put(text, '-');
        put_number(text, number < 0 ? -(uint64_t)number : (uint64_t)number, 10);
    } else if (*format && strchr("uoxXp", *format)) {
        const uint64_t number =
                longs > 1 ? va_arg(*arguments, uint64_t) : va_arg(*arguments, unsigned);
        const unsigned base = *format == 'u' ? 10 : *format == 'o' ? 8 : 16;
        if (prefixed && base == 16) put_string(text, "0x");
        put_number(text, number, base);
    } else if (*format) {
        put(text, *format);
    }
    return *format ? format + 1 : format;
}

int vsnprintf(char* bytes, size_t room, const char* format, va_list arguments) {
    struct text text = {bytes, room, 0};
    while (*format) {
        if (*format == '%') {
            format = convert(&text, format + 1, &arguments);
        } else {
            put(&text, *format++);
        }
    }
    if (room) bytes[text.length < room ? text.length : room - 1] = '\0';
    return (int)text.length;
}
