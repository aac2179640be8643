#include "known/notebooks.h"

#include "known/python_statements.h"

static bool is_plumbing(const struct symbol *symbol)
{
    return symbol->language == LANGUAGE_PYTHON &&
           mentions(symbol->path, "/IPython/core/|/IPython/terminal/|/IPython/utils/|/ipykernel/");
}

void name_notebook_frame(struct symbol *symbol, struct job *job)
{
    if (symbol->language != LANGUAGE_PYTHON || !symbol->path)
        return;
    symbol->is_user &= !is_plumbing(symbol);
    symbol->cell = g_hash_table_lookup(job->cells, symbol->path);
    if (!symbol->cell)
        return;
    g_autofree char *name = g_strdup_printf("cell %u", symbol->cell->number);
    symbol->file = job_string(job, name, strlen(name));
    symbol->is_user = true;
    /* Some releases of IPython give each statement at the top level a name of its own. */
    if (mentions(symbol->function, "^<cell line: "))
        symbol->function = job_string(job, "<module>", strlen("<module>"));
}

/* Without the extension, only the name shows a cell. Jupyter's lie in a folder such as ipykernel_1234. */
static bool is_file_of_cell(const char *path)
{
    const char *folder = path ? strstr(path, "/ipykernel_") : NULL;

    return mentions(path, "^<ipython-input-") || (folder && g_ascii_isdigit(folder[strlen("/ipykernel_")]));
}

bool is_run_by_cell(const GArray *frames)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (symbol->cell || is_file_of_cell(symbol->path))
            return true;
    return false;
}

/* Returns the outermost frame that lies in a cell, or NULL. */
static const struct symbol *frame_of_cell(const GArray *frames)
{
    for (guint i = frames->len; i--;)
        if (frame_at(frames, i)->cell)
            return frame_at(frames, i);
    return NULL;
}

bool is_in_rerun_cell(const GArray *frames)
{
    const struct symbol *symbol = frame_of_cell(frames);

    return symbol && symbol->cell->last_run != symbol->cell->number;
}

unsigned count_runs_of_cell(const GArray *frames)
{
    const struct symbol *symbol = frame_of_cell(frames);

    return symbol ? symbol->cell->runs : 0;
}

bool is_shown_by_cell(const GArray *frames)
{
    const struct symbol *symbol = frame_of_cell(frames);
    guint first, last;

    if (!symbol || !symbol->cell->text)
        return false;
    g_auto(GStrv) lines = g_strsplit(symbol->cell->text->str, "\n", 0);
    g_autoptr(GArray) statements = python_statements(lines);
    if (!find_statements(statements, symbol->line, &first, &last) || first + 1 != statements->len)
        return false;
    const struct statement *statement = &g_array_index(statements, struct statement, last);
    return !statement->indentation && !find_assignment(statement->text) &&
           !mentions(statement->text, ".append(|.extend(|.backward(|^print(");
}

static bool runs_cell(const struct symbol *symbol)
{
    return g_strcmp0(symbol->function, "run_code") == 0 &&
           mentions(symbol->path, "/IPython/core/interactiveshell.py");
}

/* Every use of %time compiles under the same name. So a function that has it may be from any cell, and only
 * the top level is known to be from the cell that called it. */
static bool is_timed_top_level(const struct symbol *symbol)
{
    return symbol->language == LANGUAGE_PYTHON && mentions(symbol->path, "^<timed ") &&
           mentions(symbol->function, "^<module>|^<listcomp>|^<setcomp>|^<dictcomp>");
}

/* The body of %%time begins on the cell's second line, while the code of %time is on the magic's own. */
static void move_into_cell(struct symbol *timed, const struct symbol *magic)
{
    const char *text = magic->cell->text->str;
    bool is_whole_cell = g_str_has_prefix(text + strspn(text, " \t"), "%%");

    timed->line = is_whole_cell ? timed->line + 1 : magic->line;
    timed->cell = magic->cell;
    timed->file = magic->file;
    timed->path = magic->path;
}

static void place_timed_code(GArray *frames)
{
    struct symbol magic = {0};

    for (guint i = frames->len; i--;) {
        struct symbol *symbol = &g_array_index(frames, struct symbol, i);
        if (!magic.cell || !is_timed_top_level(symbol)) {
            magic = *symbol;
            continue;
        }
        move_into_cell(symbol, &magic);
        /* The magic's own frame then says nothing more. */
        if (strcmp(symbol->function, "<module>") == 0)
            g_array_remove_index(frames, i + 1);
    }
}

/* These lie between a magic and the code that it runs. */
static void drop_inner_plumbing(GArray *frames)
{
    for (guint i = frames->len; i--;)
        if (is_plumbing(frame_at(frames, i)))
            g_array_remove_index(frames, i);
}

void keep_to_cell(GArray *frames)
{
    for (guint i = frames->len; i-- > 1;) {
        if (runs_cell(frame_at(frames, i))) {
            g_array_set_size(frames, i);
            drop_inner_plumbing(frames);
            place_timed_code(frames);
            return;
        }
    }
}
