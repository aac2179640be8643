#include "known/python_code.h"

/* What shells, debuggers and notebooks call the text that they are given. */
static const char typed_by_a_person[] =
    "^<stdin|^<python-input-|^<console>|^<input>|^<pyshell#|^<ipython-input-|^<cell|^<command-|^<timed |"
    "^<magic-timeit>|^<doctest ";

static const char usual_library_folders[] = "/lib/python3|/lib64/python3|/lib/pypy3";

bool is_generated_python(const char *path)
{
    return path && path[0] == '<' && strchr(path, '>') && !mentions(path, typed_by_a_person);
}

static bool has_file(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);

    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

/* The interpreter itself knows its library by os.py. The second file rules out a user's module of that name.
 */
static bool is_below_landmark(const char *path)
{
    g_autofree char *folder = g_strdup(path);

    for (char *slash; (slash = strrchr(folder, '/')) && slash > folder;) {
        *slash = '\0';
        if (has_file(folder, "os.py") && has_file(folder, "encodings/__init__.py"))
            return true;
    }
    return false;
}

bool is_in_python_library(const char *path)
{
    if (!path)
        return false;
    return mentions(path, usual_library_folders) ||
           g_regex_match_simple("/python3\\d+t?\\.zip/", path, 0, 0) ||
           (g_path_is_absolute(path) && is_below_landmark(path));
}

static bool is_from_string(const struct symbol *symbol)
{
    return symbol->language == LANGUAGE_PYTHON && g_strcmp0(symbol->path, "<string>") == 0 &&
           symbol->function;
}

/* Whether some process has the function's source on its command line. */
static bool is_on_a_command_line(const struct job *job, const char *function)
{
    g_autofree char *definition = g_strconcat("def ", function, "(", NULL);
    const char *source = definition;

    if (strcmp(function, "<lambda>") == 0)
        source = "lambda";
    else if (mentions(function, "^<listcomp>|^<setcomp>|^<dictcomp>|^<genexpr>"))
        source = "for ";
    FOR_EACH (const struct process, process, job->processes)
        FOR_EACH (const char, argument, process->argv)
            if (strstr(argument, source))
                return true;
    return false;
}

/* Returns the frame of the script's top level, which no other Python code has called, or NULL. */
static struct symbol *top_level_of_script(GArray *frames)
{
    struct symbol *outermost = NULL, *callee = NULL;

    FOR_EACH_VALUE (struct symbol, symbol, frames) {
        if (symbol->language == LANGUAGE_PYTHON) {
            callee = outermost;
            outermost = symbol;
        }
    }
    if (!outermost || !is_from_string(outermost) || strcmp(outermost->function, "<module>") != 0)
        return NULL;
    /* multiprocessing starts its workers with a script of its own. */
    if (callee && mentions(callee->path, "/multiprocessing/spawn.py|/multiprocessing/forkserver.py"))
        return NULL;
    return outermost;
}

void claim_script_frames(GArray *frames, const struct job *job)
{
    struct symbol *top_level = top_level_of_script(frames);

    FOR_EACH_VALUE (struct symbol, symbol, frames)
        if (symbol == top_level || (is_from_string(symbol) && is_on_a_command_line(job, symbol->function)))
            symbol->is_user = true;
}

bool python_statement_collects(const char *line)
{
    return g_regex_match_simple("^[^#]*(\\bgc\\.|(?<![\\w.]))collect\\(", line, G_REGEX_RAW, 0);
}

bool python_statement_drops(const char *line)
{
    return !python_statement_collects(line) &&
           g_regex_match_simple("^\\s*del\\s|\\.clear\\(\\)|[^=!<>]=\\s*(\\[\\]|\\{\\}|None)\\s*(#|$|,\\s*("
                                "\\[\\]|\\{\\}|None))",
                                line, G_REGEX_RAW, 0);
}

bool python_statement_detaches(const char *line)
{
    /* The value is one chain of names and brackets. An operator between two would join their graphs. */
    static const char pattern[] = "^[^=]*[\\w\\]]\\s*=\\s*(?:[\\w.]|([(\\[](?:[^()\\[\\]]++|(?1))*+[)\\]]))+"
                                  "\\.detach\\(\\)(?:\\.clone\\(\\)|\\.requires_grad_\\(\\w*\\))*\\s*(?:#|$)";

    return g_regex_match_simple(pattern, line, G_REGEX_RAW, 0);
}

bool python_line_makes_parameter(const char *line)
{
    return mentions(line, "Parameter|requires_grad");
}

bool python_line_may_make_weight(const char *line)
{
    return python_line_makes_parameter(line) || mentions(line, "register_|weight|bias");
}

bool is_run_by_python_pool(const GArray *frames)
{
    bool has_worker = false, has_own_process = false;

    /* A ThreadPool runs the same worker, on a thread. */
    FOR_EACH_VALUE (const struct symbol, symbol, frames) {
        has_worker |=
            mentions(symbol->path, "/multiprocessing/pool.py") && mentions(symbol->function, "^worker");
        has_own_process |= mentions(symbol->path, "/multiprocessing/process.py");
    }
    return has_worker && has_own_process;
}
