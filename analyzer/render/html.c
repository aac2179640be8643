/* Puts the page together from the files that were embedded at build time. */
#include "render/html.h"

#define FILE_BYTES(path) ".incbin \"" path "\"\n"
#define PAGE_FILE(name) FILE_BYTES("analyzer/page/" name)
#define EMBED(name, bytes)                                                                                   \
    __asm__(".pushsection .rodata\n" #name ":\n" bytes ".byte 0\n.popsection");                              \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(page_markup, PAGE_FILE("page.html"));
EMBED(page_style, PAGE_FILE("page.css"));
EMBED(page_script,
      PAGE_FILE("common.js") PAGE_FILE("findings.js") PAGE_FILE("table.js") PAGE_FILE("ranges.js")
          PAGE_FILE("chart.js") PAGE_FILE("timeline.js") PAGE_FILE("flame.js") PAGE_FILE("roles.js")
              PAGE_FILE("segments.js") PAGE_FILE("pools.js") PAGE_FILE("threads.js") PAGE_FILE("start.js"));
EMBED(page_library, FILE_BYTES(D3_SCRIPT));
EMBED(page_library_licence, FILE_BYTES(D3_LICENCE));

/* The page's policy lets only these scripts run, whatever else might find its way in. */
static char *script_hash(const char *script)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof digest;

    g_checksum_update(checksum, (const guchar *)script, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

/* Without a "<", nothing can end the script element or begin a comment in it. */
static void write_data(FILE *out, const char *json)
{
    g_auto(GStrv) pieces = g_strsplit(json, "<", -1);
    g_autofree char *escaped = g_strjoinv("\\u003c", pieces);

    json_put(out, escaped);
}

void render_html(FILE *out, const struct report *report, bool with_source)
{
    cJSON *document = page_data(report, with_source);

    json_text(document, "licence", page_library_licence);
    char *json = cJSON_PrintUnformatted(document);
    g_autofree char *library_hash = script_hash(page_library), *own_hash = script_hash(page_script);
    const char *const parts[][2] = {{"style", page_style},
                                    {"library", page_library},
                                    {"script", page_script},
                                    {"library-hash", library_hash},
                                    {"script-hash", own_hash}};
    /* Markup and the names of its gaps take turns. */
    g_auto(GStrv) pieces = g_strsplit(page_markup, "@@", -1);
    for (guint i = 0; pieces[i]; i++) {
        if (i % 2 == 0)
            fputs(pieces[i], out);
        else if (strcmp(pieces[i], "data") == 0)
            write_data(out, json);
        for (size_t part = 0; i % 2 && part < G_N_ELEMENTS(parts); part++)
            if (strcmp(pieces[i], parts[part][0]) == 0)
                fputs(parts[part][1], out);
    }
    cJSON_free(json);
    cJSON_Delete(document);
}
