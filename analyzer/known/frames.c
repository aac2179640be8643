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
    size_t text_length = text ? strlen(text) : 0;

    for (const char *pattern = patterns; text && pattern && *pattern;) {
        bool anchored = *pattern == '^';
        size_t length = strcspn(pattern += anchored, "|");
        if (anchored ? strncmp(text, pattern, length) == 0
                     : memmem(text, text_length, pattern, length) != NULL)
            return true;
        pattern += length + (pattern[length] == '|');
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
