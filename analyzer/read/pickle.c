#include "read/pickle.h"

#include "read/cursor.h"

enum {
    OLDEST_PROTOCOL = 2,
    NEWEST_PROTOCOL = 5,
    DEEPEST_NESTING = 32,
    MOST_VALUES = 64 << 20,
    /* Python puts values into their containers a thousand at a time, so few ever wait. */
    MOST_WAITING = 1 << 20,
    LONGEST_NAME_SHOWN = 60,
};

/* Python's unpickler is a stack machine, and so is this. */
struct machine {
    struct pickle *pickle;
    struct cursor input;
    GArray *stack, *memo;         /* indexes of values */
    guint marks[DEEPEST_NESTING]; /* heights of the stack */
    unsigned mark_count;
    char *error;
};

static bool refuse(struct machine *machine, const char *format, ...) G_GNUC_PRINTF(2, 3);

static bool refuse(struct machine *machine, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    machine->error = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return false;
}

static bool refuse_nesting(struct machine *machine)
{
    return refuse(machine, "its lists and dictionaries are nested more than %d deep", DEEPEST_NESTING);
}

static uint64_t take_unsigned(struct machine *machine, size_t width)
{
    struct cursor bytes = take_exactly(&machine->input, width);
    uint64_t number = 0;

    for (size_t i = 0; i < cursor_left(&bytes); i++)
        number |= (uint64_t)bytes.at[i] << 8 * i;
    return number;
}

/* Returns how many values lie above the newest mark, which are all that an opcode may take. */
static guint reachable(const struct machine *machine)
{
    return machine->stack->len - (machine->mark_count ? machine->marks[machine->mark_count - 1] : 0);
}

static uint32_t *stack_slot(const struct machine *machine, guint from_top)
{
    return &g_array_index(machine->stack, uint32_t, machine->stack->len - 1 - from_top);
}

static bool push(struct machine *machine, uint32_t index)
{
    if (machine->stack->len == MOST_WAITING)
        return refuse(machine, "more than %d of its values lie outside any list or dictionary", MOST_WAITING);
    g_array_append_val(machine->stack, index);
    return true;
}

static bool push_new(struct machine *machine, struct value value)
{
    struct pickle *pickle = machine->pickle;

    if (pickle->count == MOST_VALUES)
        return refuse(machine, "it holds more than %d values", MOST_VALUES);
    if (pickle->count == pickle->room) {
        pickle->room = pickle->room * 2 ?: 256;
        pickle->values = g_renew(struct value, pickle->values, pickle->room);
    }
    pickle->values[pickle->count] = value;
    return push(machine, pickle->count++);
}

static bool push_number(struct machine *machine, uint64_t number)
{
    return push_new(machine, (struct value){VALUE_NUMBER, .number = number});
}

/* The integer is in two's complement, with its lowest byte first. */
static bool push_signed(struct machine *machine, uint64_t width)
{
    struct cursor bytes = take_exactly(&machine->input, width);
    bool fits = !cursor_left(&bytes) || bytes.end[-1] < 0x80;
    uint64_t number = 0;

    for (size_t i = 0; fits && i < cursor_left(&bytes); i++) {
        if (i < sizeof number)
            number |= (uint64_t)bytes.at[i] << 8 * i;
        else
            fits = !bytes.at[i];
    }
    return fits ? push_number(machine, number) : push_new(machine, (struct value){.type = VALUE_OTHER});
}

static bool push_text(struct machine *machine, size_t width_of_length)
{
    struct cursor bytes = take_exactly(&machine->input, take_unsigned(machine, width_of_length));

    return push_new(machine,
                    (struct value){VALUE_TEXT, .count = (uint32_t)MIN(cursor_left(&bytes), UINT32_MAX),
                                   .text = (const char *)bytes.at});
}

/* Most containers are filled at one stroke, and get just the room that they need. */
static void make_room(struct value *container, guint more)
{
    size_t needed = (size_t)container->count + more;

    if (container->room_bits && needed <= (size_t)1 << container->room_bits)
        return;
    container->room_bits = container->count ? (uint8_t)g_bit_storage(needed) : 0;
    container->items =
        g_renew(uint32_t, container->items, container->count ? (size_t)1 << container->room_bits : needed);
}

/* Python fills a container before it puts it into another, unless it lies inside itself. Refusing that keeps
 * each depth true, and leaves no loop for a reader to follow. */
static bool add_items(struct machine *machine, struct value *container, const uint32_t *items, guint count)
{
    if (container->type == VALUE_DICT && count % 2)
        return false;
    make_room(container, count);
    for (guint i = 0; i < count; i++) {
        struct value *item = &machine->pickle->values[items[i]];
        item->is_contained = true;
        container->depth = (uint8_t)MAX(container->depth, item->depth + 1);
        if (container->is_contained)
            return refuse(machine, "one of its lists or dictionaries contains itself");
        container->items[container->count++] = items[i];
    }
    return container->depth <= DEEPEST_NESTING || refuse_nesting(machine);
}

/* Moves the top `count` values into the container below them. */
static bool fill(struct machine *machine, enum value_type type, guint count)
{
    if (count >= reachable(machine))
        return false;
    const uint32_t *below = stack_slot(machine, count);
    struct value *container = &machine->pickle->values[*below];
    if (container->type != type || (count && !add_items(machine, container, below + 1, count)))
        return false;
    g_array_set_size(machine->stack, machine->stack->len - count);
    return true;
}

/* Replaces the top `count` values by a new container that holds them. */
static bool gather(struct machine *machine, enum value_type type, guint count)
{
    if (count > reachable(machine) || !push_new(machine, (struct value){(uint8_t)type, .depth = 1}))
        return false;
    uint32_t container = *stack_slot(machine, 0), *first = stack_slot(machine, count);
    memmove(first + 1, first, count * sizeof *first);
    *first = container;
    return fill(machine, type, count);
}

static bool set_mark(struct machine *machine)
{
    if (machine->mark_count == DEEPEST_NESTING)
        return refuse_nesting(machine);
    machine->marks[machine->mark_count++] = machine->stack->len;
    return true;
}

/* Takes the newest mark away, and returns how many values lay above it. Without one that is more than the
 * stack can hold. */
static guint take_mark(struct machine *machine)
{
    return machine->mark_count ? machine->stack->len - machine->marks[--machine->mark_count] : G_MAXUINT;
}

static bool drop(struct machine *machine, guint count)
{
    if (count > reachable(machine))
        return false;
    g_array_set_size(machine->stack, machine->stack->len - count);
    return true;
}

/* Python numbers what it remembers in order, so a slot far ahead could only waste memory. */
static bool remember(struct machine *machine, uint64_t slot)
{
    if (!reachable(machine) || slot > machine->memo->len + 1U || slot > machine->pickle->count)
        return false;
    g_array_set_size(machine->memo, MAX(machine->memo->len, (guint)slot + 1));
    g_array_index(machine->memo, uint32_t, slot) = *stack_slot(machine, 0) + 1;
    return true;
}

static bool recall(struct machine *machine, uint64_t slot)
{
    uint32_t known = slot < machine->memo->len ? g_array_index(machine->memo, uint32_t, slot) : 0;

    return known && push(machine, known - 1);
}

static void append_name(GString *name, const char *text, size_t size)
{
    g_string_append(name, name->len ? "." : "");
    for (size_t i = 0; i < MIN(size, LONGEST_NAME_SHOWN); i++)
        g_string_append_c(name, g_ascii_isgraph(text[i]) ? text[i] : '?');
}

/* The module and the name of what is to be imported are two lines of the input, or the top two values. */
static bool refuse_import(struct machine *machine, bool is_on_stack)
{
    g_autoptr(GString) name = g_string_new("");

    for (guint part = 0; part < 2; part++) {
        if (is_on_stack && reachable(machine) >= 2) {
            const struct value *value = &machine->pickle->values[*stack_slot(machine, 1 - part)];
            if (value->type == VALUE_TEXT)
                append_name(name, value->text, value->count);
        } else if (!is_on_stack) {
            const uint8_t *start = machine->input.at,
                          *end = memchr(start, '\n', cursor_left(&machine->input));
            append_name(name, (const char *)start, end ? (size_t)(end - start) : 0);
            machine->input.at = end ? end + 1 : start;
        }
    }
    return refuse(machine, "it would import %s, and only plain data is read",
                  name->len ? name->str : "something");
}

static bool check_protocol(struct machine *machine)
{
    uint64_t protocol = take_unsigned(machine, 1);

    return (protocol >= OLDEST_PROTOCOL && protocol <= NEWEST_PROTOCOL) ||
           refuse(machine, "it uses pickle protocol %u, and only %d to %d are read", (unsigned)protocol,
                  OLDEST_PROTOCOL, NEWEST_PROTOCOL);
}

/* Returns false, with or without an error, if the opcode cannot be followed. */
static bool follow(struct machine *machine, enum pickle_opcode opcode)
{
    switch (opcode) {
    case PICKLE_PROTO:
        return check_protocol(machine);
    case PICKLE_FRAME:
        take_exactly(&machine->input, sizeof(uint64_t));
        return true;
    case PICKLE_NONE:
        return push_new(machine, (struct value){.type = VALUE_OTHER});
    case PICKLE_BINFLOAT:
        take_exactly(&machine->input, sizeof(double));
        return push_new(machine, (struct value){.type = VALUE_OTHER});
    case PICKLE_NEWFALSE:
    case PICKLE_NEWTRUE:
        return push_number(machine, opcode == PICKLE_NEWTRUE);
    case PICKLE_BININT1:
        return push_number(machine, take_unsigned(machine, 1));
    case PICKLE_BININT2:
        return push_number(machine, take_unsigned(machine, 2));
    case PICKLE_BININT:
        return push_signed(machine, 4);
    case PICKLE_LONG1:
        return push_signed(machine, take_unsigned(machine, 1));
    case PICKLE_LONG4:
        return push_signed(machine, take_unsigned(machine, 4));
    case PICKLE_SHORT_BINUNICODE:
    case PICKLE_SHORT_BINSTRING:
    case PICKLE_SHORT_BINBYTES:
        return push_text(machine, 1);
    case PICKLE_BINUNICODE:
    case PICKLE_BINSTRING:
    case PICKLE_BINBYTES:
        return push_text(machine, 4);
    case PICKLE_BINUNICODE8:
    case PICKLE_BINBYTES8:
    case PICKLE_BYTEARRAY8:
        return push_text(machine, 8);
    case PICKLE_EMPTY_LIST:
    case PICKLE_EMPTY_TUPLE:
    case PICKLE_EMPTY_SET:
        return gather(machine, VALUE_LIST, 0);
    case PICKLE_EMPTY_DICT:
        return gather(machine, VALUE_DICT, 0);
    case PICKLE_TUPLE1 ... PICKLE_TUPLE3:
        return gather(machine, VALUE_LIST, opcode - PICKLE_TUPLE1 + 1);
    case PICKLE_LIST:
    case PICKLE_TUPLE:
    case PICKLE_FROZENSET:
        return gather(machine, VALUE_LIST, take_mark(machine));
    case PICKLE_DICT:
        return gather(machine, VALUE_DICT, take_mark(machine));
    case PICKLE_APPEND:
        return fill(machine, VALUE_LIST, 1);
    case PICKLE_APPENDS:
    case PICKLE_ADDITEMS:
        return fill(machine, VALUE_LIST, take_mark(machine));
    case PICKLE_SETITEM:
        return fill(machine, VALUE_DICT, 2);
    case PICKLE_SETITEMS:
        return fill(machine, VALUE_DICT, take_mark(machine));
    case PICKLE_MARK:
        return set_mark(machine);
    case PICKLE_POP:
        return drop(machine, 1);
    case PICKLE_POP_MARK:
        return drop(machine, take_mark(machine));
    case PICKLE_MEMOIZE:
        return remember(machine, machine->memo->len);
    case PICKLE_BINPUT:
        return remember(machine, take_unsigned(machine, 1));
    case PICKLE_LONG_BINPUT:
        return remember(machine, take_unsigned(machine, 4));
    case PICKLE_BINGET:
        return recall(machine, take_unsigned(machine, 1));
    case PICKLE_LONG_BINGET:
        return recall(machine, take_unsigned(machine, 4));
    case PICKLE_GLOBAL:
    case PICKLE_INST:
    case PICKLE_STACK_GLOBAL:
        return refuse_import(machine, opcode == PICKLE_STACK_GLOBAL);
    case PICKLE_REDUCE:
    case PICKLE_BUILD:
    case PICKLE_OBJ:
    case PICKLE_NEWOBJ:
    case PICKLE_NEWOBJ_EX:
    case PICKLE_EXT1 ... PICKLE_EXT4:
    case PICKLE_PERSID:
    case PICKLE_BINPERSID:
        return refuse(machine, "it would call a function, and only plain data is read");
    default:
        return false;
    }
}

static char *run(struct machine *machine)
{
    const uint8_t *start = machine->input.at;

    for (;;) {
        size_t offset = (size_t)(machine->input.at - start);
        enum pickle_opcode opcode = (enum pickle_opcode)take_unsigned(machine, 1);
        if (opcode == PICKLE_STOP && machine->stack->len == 1 && !machine->mark_count)
            break;
        bool followed = follow(machine, opcode);
        if (machine->input.failed) {
            g_free(machine->error);
            return g_strdup("it is cut short, as when a program dies while it saves one");
        }
        if (!followed)
            return machine->error ?: g_strdup_printf("it is damaged at byte %zu", offset);
    }
    /* _memory_viz.py pads a pickle with zeros. Anything else may be a second one, which would go unjudged. */
    for (const uint8_t *after = machine->input.at; after < machine->input.end; after++)
        if (*after)
            return g_strdup_printf("%zu bytes follow its end", cursor_left(&machine->input));
    machine->pickle->root = &machine->pickle->values[*stack_slot(machine, 0)];
    return NULL;
}

/* Protocols 0 and 1 have no signature, so this is how a dictionary and a list begin in them. */
static bool has_old_protocol(const uint8_t *bytes, size_t size)
{
    static const char beginnings[][3] = {{'(', 'd', 'p'}, {'(', 'l', 'p'}, {'}', 'q', 0}, {']', 'q', 0}};

    for (size_t i = 0; size >= sizeof *beginnings && i < G_N_ELEMENTS(beginnings); i++)
        if (memcmp(bytes, beginnings[i], sizeof *beginnings) == 0)
            return true;
    return false;
}

/* No text in UTF-8 begins with the opcode that names the protocol. */
bool begins_like_pickle(const uint8_t *bytes, size_t size)
{
    return (size >= 2 && bytes[0] == PICKLE_PROTO && bytes[1] && bytes[1] < ' ') ||
           has_old_protocol(bytes, size);
}

char *pickle_read(struct pickle *pickle, const uint8_t *bytes, size_t size)
{
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(uint32_t)),
                      memo = g_array_new(false, true, sizeof(uint32_t));
    struct machine machine = {pickle, {bytes, bytes + size, false}, .stack = stack, .memo = memo};

    *pickle = (struct pickle){0};
    if (has_old_protocol(bytes, size))
        return g_strdup_printf("it uses pickle protocol 0 or 1, and only %d to %d are read", OLDEST_PROTOCOL,
                               NEWEST_PROTOCOL);
    return run(&machine);
}

void pickle_clear(struct pickle *pickle)
{
    for (uint32_t i = 0; i < pickle->count; i++)
        if (pickle->values[i].type >= VALUE_LIST)
            g_free(pickle->values[i].items);
    g_free(pickle->values);
    *pickle = (struct pickle){0};
}

/* As in Python, the last of two equal keys counts. */
const struct value *pickle_find(const struct pickle *pickle, const struct value *dictionary, const char *key,
                                enum value_type type)
{
    size_t length = strlen(key);

    for (uint32_t at = dictionary && dictionary->type == VALUE_DICT ? dictionary->count : 0; at; at -= 2) {
        const struct value *name = pickle_item(pickle, dictionary, at - 2);
        if (name->type != VALUE_TEXT || name->count != length || memcmp(name->text, key, length) != 0)
            continue;
        const struct value *found = pickle_item(pickle, dictionary, at - 1);
        return found->type == type ? found : NULL;
    }
    return NULL;
}
