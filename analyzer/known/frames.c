#include "known/frames.h"

guint first_user_frame(const GArray *frames)
{
    guint managed = 0;

    for (guint i = frames->len; i--;)
        managed = g_array_index(frames, struct symbol, i).language != LANGUAGE_NATIVE ? i : managed;
    for (guint i = 0; i < frames->len; i++)
        if (g_array_index(frames, struct symbol, i).is_user)
            return i;
    return managed;
}

bool same_call_site(const struct symbol *left, const struct symbol *right)
{
    return left->function == right->function && left->module == right->module &&
           (left->line ? left->line == right->line && left->file == right->file
                       : left->offset == right->offset);
}

bool has_managed_frames(const GArray *frames)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (symbol->language != LANGUAGE_NATIVE)
            return true;
    return false;
}

bool mentions(const char *text, const char *patterns)
{
    if (!text || !patterns)
        return false;
    for (const char *pattern = patterns, *end; *pattern; pattern = end + (*end == '|')) {
        bool is_anchored = *pattern == '^';
        pattern += is_anchored;
        end = strchrnul(pattern, '|');
        /* The first letter rules out nearly every pattern. */
        const char *start = is_anchored ? text : strchr(text, *pattern);
        if (!start || *start != *pattern)
            continue;
        size_t length = (size_t)(end - pattern);
        if (is_anchored ? strncmp(text, pattern, length) == 0
                        : memmem(start, strlen(start), pattern, length) != NULL)
            return true;
    }
    return false;
}

bool frames_mention(const GArray *frames, const char *patterns)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (mentions(symbol->function, patterns))
            return true;
    return false;
}
