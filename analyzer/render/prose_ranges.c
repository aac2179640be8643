/* In which ranges a finding's blocks were made, or its calls failed. */
#include "render/prose.h"
#include "text/units.h"

enum {
    MOST_NAMED = 3,
};

static void say_part(GString *text, const struct range_part *part)
{
    g_autofree char *path = part->range ? range_path(part->range) : NULL;

    if (path)
        say(text, "in the range \"%s\"", path);
    else
        say(text, "outside any range");
}

static void say_amount(GString *text, const struct finding *finding, const struct range_part *part)
{
    if (finding_detector(finding) == &oom_detector)
        say(text, " (%s)", COUNT_TEXT(part->count, "time"));
    else
        say(text, " (%s)", part->bytes ? SIZE_TEXT(part->bytes) : COUNT_TEXT(part->count, "object"));
}

void say_ranges_of(GString *text, const struct finding *finding)
{
    const GArray *parts = finding->ranges;
    /* One more takes no more room than to say that there is one more. */
    guint named = parts->len <= MOST_NAMED + 1 ? parts->len : MOST_NAMED;
    struct range_part rest = {0};

    if (!parts->len)
        return;
    say(text, finding_detector(finding) == &oom_detector ? "It failed " : "Made ");
    for (guint i = 0; i < parts->len; i++) {
        const struct range_part *part = &g_array_index(parts, struct range_part, i);
        if (i >= named) {
            rest.bytes += part->bytes;
            rest.count += part->count;
            continue;
        }
        say(text, "%s", !i ? "" : i + 1 < parts->len ? ", " : " and ");
        say_part(text, part);
        if (parts->len > 1)
            say_amount(text, finding, part);
    }
    if (named < parts->len) {
        say(text, " and in %s", COUNT_TEXT(parts->len - named, "more range"));
        say_amount(text, finding, &rest);
    }
    say(text, ".");
}
