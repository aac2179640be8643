#include "known/python_flow.h"

#include <string.h>

#include "known/frames.h"
#include "known/python_records.h"
#include "known/python_statements.h"

struct python_flow {
    GArray *statements;
    GHashTable *answers; /* by line, 1 + its enum line_use */
};

/* A walk from one line to the end of its function. */
struct walk {
    GHashTable *carriers; /* the names that hold the line's result, or something computed from it */
    /* These are indentations. */
    guint floor;   /* the least so far, so a header below it belongs to a block around the line */
    guint skipped; /* of a header whose block does not run after the line, or NO_BLOCK */
    guint loop;    /* of the outermost loop that began after the line and has not ended, or NO_BLOCK */
    guint branch;  /* the same for an `if`, or a later part of one */
    guint guard;   /* the same for an `if` that tests a carrier, as for NaN, and so no phase of the job */

    bool is_in_else; /* of `branch` */
    bool has_conditional_backward;
};

struct python_flow *python_flow_new(char *const *lines)
{
    struct python_flow flow = {python_statements(lines), g_hash_table_new(NULL, NULL)};

    return g_memdup2(&flow, sizeof flow);
}

void python_flow_free(struct python_flow *flow)
{
    g_array_unref(flow->statements);
    g_hash_table_unref(flow->answers);
    g_free(flow);
}

/* Such gradients are part of the graph, and a later pass may differentiate them. */
static bool creates_graph(const struct statement *statement)
{
    return mentions(statement->text, "create_graph") &&
           g_regex_match_simple("create_graph\\s*=\\s*True", statement->text, G_REGEX_RAW, 0);
}

static bool takes_inner_gradient(const struct statement *statement)
{
    return mentions(statement->text, "grad(") && creates_graph(statement);
}

static bool differentiates(const struct statement *statement)
{
    if (takes_inner_gradient(statement) && !mentions(statement->text, "backward("))
        return false;
    /* A tape has any name, and the gradient() of PyTorch and NumPy takes differences. */
    return mentions(statement->text, ".backward(|autograd.grad(|manual_backward(") ||
           (mentions(statement->text, ".gradient(") &&
            !mentions(statement->text, "torch.gradient(|np.gradient(|numpy.gradient("));
}

static bool leaves_round(const struct statement *statement)
{
    return !differentiates(statement) &&
           (strcmp(statement->text, "continue") == 0 || strcmp(statement->text, "return") == 0 ||
            mentions(statement->text, "^return "));
}

static bool is_in_name(char character)
{
    return g_ascii_isalnum(character) || character == '_' || (guchar)character > 127;
}

/* Returns the length of the name at `text`, which is 0 if there is none. */
static size_t length_of_name(const char *text)
{
    size_t length = 0;

    while (is_in_name(text[length]))
        length++;
    return length;
}

static bool uses_carrier(const struct walk *walk, const char *text)
{
    for (const char *at = text; *at; at += MAX(length_of_name(at), 1)) {
        g_autofree char *name = g_strndup(at, length_of_name(at));
        /* These drop the graph, and the name of a keyword argument is no use of a variable. */
        if (g_hash_table_contains(walk->carriers, name) &&
            !mentions(at + strlen(name), "^.detach(|^.item(|^="))
            return true;
    }
    return false;
}

/* Returns where the names that the statement stores into end, or NULL if it stores nothing. */
static const char *end_of_targets(const char *text)
{
    if (g_str_has_prefix(text, "for "))
        return strstr(text, " in ");
    return find_assignment(text) ?: strstr(text, ".append(") ?: strstr(text, ".extend(");
}

/* Notes what the statement stores. `is_origin` says that it lies on the line itself. */
static void store(struct walk *walk, const char *text, bool is_origin)
{
    const char *end = end_of_targets(text);

    if (!end)
        return;
    bool carries = is_origin || uses_carrier(walk, end);
    /* An append, an assignment to an item, and one such as += all leave the old value in place. */
    bool replaces = *end != '.' && !strchr("+-*/@", end[-1]) && !memchr(text, '[', (size_t)(end - text));
    int brackets = 0;

    for (const char *at = text; at < end; at += MAX(length_of_name(at), 1)) {
        size_t length = length_of_name(at);
        brackets += (*at == '[') - (*at == ']');
        /* Of self.state, only the last name counts. */
        if (!length || brackets || (at[length] == '.' && at + length < end))
            continue;
        g_autofree char *name = g_strndup(at, length);
        if (carries)
            g_hash_table_add(walk->carriers, g_steal_pointer(&name));
        else if (replaces)
            g_hash_table_remove(walk->carriers, name);
    }
}

/* Moves the walk to the statement, and returns whether that runs after the line. */
static bool enter(struct walk *walk, const struct statement *statement)
{
    guint indentation = statement->indentation;

    if (walk->skipped != NO_BLOCK && indentation > walk->skipped)
        return false;
    bool is_other_branch = indentation < walk->floor && mentions(statement->text, "^elif |^else|^except");
    walk->skipped = opens_scope(statement) || is_other_branch ? indentation : NO_BLOCK;
    walk->floor = MIN(walk->floor, indentation);
    if (walk->loop != NO_BLOCK && indentation <= walk->loop)
        walk->loop = NO_BLOCK;
    if (opens_loop(statement))
        walk->loop = MIN(walk->loop, indentation);
    bool is_if = mentions(statement->text, "^if |^if(|^elif ");
    if (indentation <= walk->guard)
        walk->guard = is_if && uses_carrier(walk, statement->text) ? indentation : NO_BLOCK;
    if (indentation <= walk->branch) {
        walk->is_in_else = walk->branch == indentation && mentions(statement->text, "^else");
        walk->branch = walk->is_in_else || (is_if && walk->guard != indentation) ? indentation : NO_BLOCK;
    }
    return walk->skipped == NO_BLOCK;
}

/* The innermost block that sets the mode counts. */
static bool has_autograd_off(const struct statement *statements, guint index)
{
    while ((index = header_of(statements, index)) != NO_BLOCK && !opens_scope(&statements[index])) {
        const char *text = statements[index].text;
        if (g_str_has_prefix(text, "with ") &&
            mentions(text, "no_grad(|inference_mode(|enable_grad(|set_grad_enabled("))
            return mentions(text, "no_grad()|inference_mode()|inference_mode(True)|set_grad_enabled(False)");
    }
    return false;
}

/* `first` is the index of the first statement on `line`. */
static bool reaches_backward(const GArray *all, guint first, guint line)
{
    const struct statement *statements = (const struct statement *)(void *)all->data;
    g_autoptr(GHashTable) carriers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct walk walk = {carriers, .skipped = NO_BLOCK, .loop = NO_BLOCK, .branch = NO_BLOCK,
                        .guard = NO_BLOCK};
    guint at = first;

    for (; at < all->len && statements[at].first_line <= line; at++) {
        if (differentiates(&statements[at]))
            return at == first || !mentions(statements[at - 1].text, "^if ");
        store(&walk, statements[at].text, true);
        walk.floor = statements[at].indentation;
    }
    /* What a loop's header computes is the data of all its rounds. */
    if (!g_hash_table_size(carriers) || g_str_has_prefix(statements[at - 1].text, "for "))
        return false;
    guint scope = indentation_of_scope(statements, at - 1), end = MIN(all->len, at + MOST_STATEMENTS_BETWEEN);
    for (; at < end && statements[at].indentation >= scope; at++) {
        if (!enter(&walk, &statements[at]))
            continue;
        if (leaves_round(&statements[at]) && walk.loop == NO_BLOCK && walk.guard == NO_BLOCK)
            return false;
        if (differentiates(&statements[at]) && uses_carrier(&walk, statements[at].text)) {
            /* A loop that serves both training and validation has its backward() under an `if`. */
            if (walk.branch == NO_BLOCK || (walk.is_in_else && walk.has_conditional_backward))
                return walk.loop >= statements[at].indentation;
            walk.has_conditional_backward = true;
        }
        store(&walk, statements[at].text, false);
    }
    return false;
}

static enum line_use find_use(const GArray *all, guint line)
{
    const struct statement *statements = (const struct statement *)(void *)all->data;
    guint first, last;

    if (!find_statements(all, line, &first, &last))
        return USE_UNKNOWN;
    if (has_autograd_off(statements, last))
        return USE_WITHOUT_GRAPH;
    return reaches_backward(all, first, line) ? USE_FOR_BACKWARD : USE_UNKNOWN;
}

enum line_use python_flow_use(struct python_flow *flow, guint line)
{
    guint answer = GPOINTER_TO_UINT(g_hash_table_lookup(flow->answers, GUINT_TO_POINTER(line)));

    if (!answer) {
        answer = 1 + find_use(flow->statements, line);
        g_hash_table_insert(flow->answers, GUINT_TO_POINTER(line), GUINT_TO_POINTER(answer));
    }
    return answer - 1;
}

enum gradient_graph python_flow_gradient_graph(const struct python_flow *flow, guint line)
{
    guint first, last;

    if (!find_statements(flow->statements, line, &first, &last))
        return NO_GRADIENT_GRAPH;
    for (guint at = first; at <= last; at++) {
        const struct statement *statement = &g_array_index(flow->statements, struct statement, at);
        if (mentions(statement->text, ".backward(") && creates_graph(statement))
            return GRAPH_IN_GRAD_FIELDS;
        if (takes_inner_gradient(statement))
            return GRAPH_IN_RESULT;
    }
    return NO_GRADIENT_GRAPH;
}

enum repetition python_flow_repetition(const struct python_flow *flow, guint line)
{
    const struct statement *statements = (const struct statement *)(void *)flow->statements->data;
    guint first, last;

    if (!find_statements(flow->statements, line, &first, &last) ||
        mentions(statements[last].text, "^while ") || loop_around(statements, last) != NO_BLOCK)
        return MAY_REPEAT;
    if (mentions(statements[last].text, " for "))
        return REPEATS_IN_COMPREHENSION;
    if (opens_loop(&statements[last]) ||
        mentions(statements[last].text, "map(|filter(|list(|tuple(|sum(|key="))
        return MAY_CALL_AGAIN;
    return RUNS_ONCE;
}

bool python_flow_calls_by_name(const struct python_flow *flow, guint line, const char *function)
{
    guint first, last;

    if (!function || !find_statements(flow->statements, line, &first, &last))
        return false;
    const char *text = g_array_index(flow->statements, struct statement, last).text;
    const char *dot = strrchr(function, '.'), *name = dot ? dot + 1 : function;

    for (const char *at = text; *at; at += MAX(length_of_name(at), 1))
        if (length_of_name(at) == strlen(name) && g_str_has_prefix(at, name) && at[strlen(name)] == '(')
            return true;
    return false;
}

enum destination python_flow_destination(const struct python_flow *flow, guint line)
{
    return python_destination(flow->statements, line);
}

bool python_flow_stores_together(const struct python_flow *flow, guint line, guint other_line)
{
    return python_are_stored_together(flow->statements, line, other_line);
}
