/* A stack for people: the user's own lines first, and libraries' frames folded. */
#include "known/tensors.h"
#include "render/prose.h"
#include "text/units.h"

enum {
    FEWEST_FOLDED_FRAMES = 3,
    WIDEST_FUNCTION = 44,
    LONGEST_WAY_IN = 60,
    LONGEST_FUNCTION = 120,
    LONGEST_SOURCE_LINE = 120,
};

/* Start-up code and a runtime's main loop, outside the user's outermost frame, tell nothing. */
static guint end_of_interest(const GArray *frames, guint first)
{
    guint end = frames->len;

    if (!frame_at(frames, first)->is_user)
        return end;
    while (!frame_at(frames, end - 1)->is_user)
        end--;
    return end;
}

/* Returns the frames from `first` outwards that are worth a reader's time. */
static GArray *frames_of_interest(const GArray *frames, guint first)
{
    GArray *kept = g_array_new(false, false, sizeof(struct symbol));

    for (guint i = first, end = end_of_interest(frames, first); i < end; i++)
        if (i == first || !is_torch_plumbing(frame_at(frames, i)))
            g_array_append_vals(kept, frame_at(frames, i), 1);
    return kept;
}

/* Says what the frame at `first` called. PyTorch's operation says more than its native functions do. */
static void say_way_in(GString *text, const GArray *frames, guint first)
{
    g_autofree char *operation = tensor_operation(frames);

    while (first > 1 && is_torch_plumbing(frame_at(frames, first - 1)))
        first--;
    const struct symbol *callee = frame_at(frames, first - 1);
    const char *origin = callee->file ?: "?";
    if (callee->language == LANGUAGE_NATIVE)
        origin = callee->module ?: "generated code";
    g_autofree char *library = g_path_get_basename(origin);

    say(text, "    (");
    if (operation)
        say(text, "in %s", operation);
    if (!operation || callee->language != LANGUAGE_NATIVE) {
        say(text, operation ? ", through " : "through ");
        /* Cython's names for its functions are made up, and long. */
        bool has_name = callee->function && !g_str_has_prefix(callee->function, "__pyx_");
        if (has_name)
            say_shortened(text, callee->function, LONGEST_WAY_IN);
        if (!has_name || callee->file || callee->language == LANGUAGE_NATIVE)
            say(text, "%s%s", has_name ? " in " : "", library);
    }
    say(text, ")");
    end_line(text);
}

/* Returns how many frames from frames[at] on are folded into one row, or 0. Libraries' frames between two of
 * the user's would crowd out the caller, if they are many or have names as long as a template's. */
static guint count_folded(const GArray *frames, guint at)
{
    guint next = at;
    bool is_wide = false;

    for (; next < frames->len && !frame_at(frames, next)->is_user; next++)
        is_wide |= g_utf8_strlen(frame_at(frames, next)->function ?: "", -1) > WIDEST_FUNCTION;
    return next < frames->len && (is_wide || next - at >= FEWEST_FOLDED_FRAMES) ? next - at : 0;
}

void say_source(GString *text, struct analysis *analysis, const struct symbol *symbol, const char *indent)
{
    const char *source =
        analysis->options.hides_source ? NULL : symbols_python_line(analysis->symbols, symbol);

    if (!source)
        return;
    g_autofree char *line = g_strstrip(g_strdup(source));
    say(text, "%s| ", indent);
    say_shortened(text, g_strdelimit(line, "\t", ' '), LONGEST_SOURCE_LINE);
    end_line(text);
}

static void say_frame(GString *text, struct analysis *analysis, const struct symbol *symbol, glong width)
{
    g_autofree char *location = symbol_location(symbol);
    const char *function = symbol->function ?: "??";

    say(text, "    ");
    say_shortened(text, function, LONGEST_FUNCTION);
    if (*location)
        say(text, "%*s   %s", (int)MAX(0, width - g_utf8_strlen(function, -1)), "", location);
    end_line(text);
    say_source(text, analysis, symbol, "      ");
}

void say_stack(GString *text, struct analysis *analysis, uint32_t stack, unsigned most_frames)
{
    const GArray *all = symbols_of(analysis->symbols, stack);
    glong width = 0;
    guint shown = 0;

    if (!all->len)
        return;
    guint first = first_user_frame(all);
    g_autoptr(GArray) frames = frames_of_interest(all, first);
    for (guint row = 0; row < most_frames && shown < frames->len; row++) {
        guint folded = count_folded(frames, shown);
        if (!folded)
            width = MAX(width,
                        MIN(g_utf8_strlen(frame_at(frames, shown)->function ?: "??", -1), WIDEST_FUNCTION));
        shown += folded ?: 1;
    }
    for (guint at = 0, folded; at < shown; at += folded ?: 1) {
        folded = count_folded(frames, at);
        if (!folded) {
            say_frame(text, analysis, frame_at(frames, at), width);
        } else {
            say(text, "    ... %s in libraries", COUNT_TEXT(folded, "frame"));
            end_line(text);
        }
    }
    if (shown < frames->len || job_stack(analysis->job, stack)->cut) {
        say(text, shown < frames->len ? "    ... %s" : "    ... cut at GPUTRACE_DEPTH",
            COUNT_TEXT(frames->len - shown, "more frame"));
        end_line(text);
    }
    if (first)
        say_way_in(text, all, first);
}
