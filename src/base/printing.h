// Formatting that ignores the host program's locale, so that a decimal point is always a point.
#ifndef TYCHO_BASE_PRINTING_H
#define TYCHO_BASE_PRINTING_H

#include <locale.h>
#include <stdarg.h>
#include <stddef.h>

// snprintf and vsnprintf in the C locale. Every format that can hold a float goes through these.
int format_text(char *text, size_t size, const char *format, ...) __attribute__((format(printf, 3, 4)));
int vformat_text(char *text, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

// Puts this thread in the C locale, for a library call that prints or parses numbers. `leave` takes what
// `enter` returned.
locale_t c_locale_enter(void);
void c_locale_leave(locale_t previous);

#endif
