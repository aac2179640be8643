#include "stack/python_lines.h"

#include "stack/python_layout.h"

enum {
    NO_LINE_IN_3_10 = -128,
    /* From 3.11 an entry's first byte has its form, and how many instructions it covers less one. */
    FORM_SHIFT = 3,
    FORM_MASK = 15,
    LENGTH_MASK = 7,
    FORM_SAME_LINE = 10, /* the next two forms move on by one line and by two */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15,
    DIGIT_BITS = 6,
    MORE_DIGITS = 1 << DIGIT_BITS,
};

/* Each pair of bytes says how far it is to the next line's code, and how far to that line. */
static long line_until_3_9(struct line_table table, long instruction)
{
    long line = table.first_line, start = 0;

    for (size_t i = 0; i + 1 < table.size && (start += table.bytes[i]) <= instruction; i += 2)
        line += (int8_t)table.bytes[i + 1];
    return line;
}

/* Each pair of bytes gives the length of a stretch of code, and how far its line is from the last one. */
static long line_in_3_10(struct line_table table, long instruction)
{
    long line = table.first_line, end = 0;

    for (size_t i = 0; i + 1 < table.size; i += 2) {
        int8_t change = (int8_t)table.bytes[i + 1];
        line += change == NO_LINE_IN_3_10 ? 0 : change;
        end += table.bytes[i];
        if (end > instruction)
            return change == NO_LINE_IN_3_10 ? 0 : line;
    }
    return 0;
}

/* The lowest digit comes first, and the lowest bit is the sign. */
static long signed_number_at(struct line_table table, size_t at)
{
    uint64_t number = 0;

    for (unsigned shift = 0; at < table.size && shift < 32; at++, shift += DIGIT_BITS) {
        number |= (uint64_t)(table.bytes[at] & (MORE_DIGITS - 1)) << shift;
        if (!(table.bytes[at] & MORE_DIGITS))
            break;
    }
    return number & 1 ? -(long)(number >> 1) : (long)(number >> 1);
}

static long line_from_3_11(struct line_table table, long instruction)
{
    long line = table.first_line, end = 0;

    for (size_t i = 0; i < table.size; i++) {
        if (!(table.bytes[i] & ENTRY_BEGINS))
            continue;
        int form = table.bytes[i] >> FORM_SHIFT & FORM_MASK;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += signed_number_at(table, i + 1);
        else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_SAME_LINE;
        end += (long)((table.bytes[i] & LENGTH_MASK) + 1) * INSTRUCTION_BYTES;
        if (end > instruction)
            return form == FORM_NO_LINE ? 0 : line;
    }
    return 0;
}

unsigned python_line_of(struct line_table table, int instruction)
{
    long line = instruction < 0     ? table.first_line
                : table.minor <= 9  ? line_until_3_9(table, instruction)
                : table.minor == 10 ? line_in_3_10(table, instruction)
                                    : line_from_3_11(table, instruction);

    return line > 0 ? (unsigned)line : 0;
}
