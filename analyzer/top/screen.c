/* The live view on a terminal. */
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>
#include <wchar.h>

#include "read/follow.h"
#include "top/top.h"

enum {
    TICK_MILLISECONDS = 250,
};

static volatile sig_atomic_t is_told_to_stop;

static void stop(int number)
{
    (void)number;
    is_told_to_stop = true;
}

static void choose_colours(void)
{
    if (!wants_colour(stdout) || !has_colors() || start_color() == ERR || use_default_colors() == ERR)
        return;
    init_pair(STYLE_BAD, COLOR_RED, -1);
    init_pair(STYLE_UNSURE, COLOR_YELLOW, -1);
}

static void draw_line(int row, const struct line *line)
{
    int column = 0;

    if (line->style == STYLE_HEADING)
        attrset(A_BOLD);
    else
        attrset(COLOR_PAIRS > 0 ? COLOR_PAIR(line->style) : A_NORMAL);
    move(row, 0);
    for (const char *at = line->text; *at; at = g_utf8_next_char(at)) {
        wchar_t character = (wchar_t)g_utf8_get_char(at);
        character = wcwidth(character) < 0 ? L'?' : character;
        column += wcwidth(character);
        if (column > COLS)
            break;
        addnwstr(&character, 1);
    }
}

static void draw(struct watch *watch)
{
    g_autoptr(GArray) lines = top_lines(watch, (unsigned)MAX(LINES - 1, 1), (unsigned)COLS);
    bool has_ended = watch_has_ended(watch);

    erase();
    for (guint row = 0; row < lines->len; row++)
        draw_line((int)row, &g_array_index(lines, struct line, row));
    if (LINES > 1)
        draw_line(LINES - 1,
                  &(struct line){has_ended ? "The program has ended. q quits." : "q quits.", STYLE_PLAIN});
    refresh();
}

/* Keys are optional: standard input may be a log, or closed. */
static void wait_for_keys(int milliseconds)
{
    struct pollfd keys = {isatty(STDIN_FILENO) ? STDIN_FILENO : -1, POLLIN, 0};

    poll(&keys, 1, milliseconds);
    if (keys.revents & (POLLHUP | POLLERR))
        is_told_to_stop = true;
    /* This is also where ncurses learns of a new size. */
    for (int key; (key = getch()) != ERR;)
        is_told_to_stop |= key == 'q' || key == 'Q';
}

enum showing top_show(struct watch *watch)
{
    setlocale(LC_CTYPE, "");
    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    FILE *keys = isatty(STDIN_FILENO) ? stdin : fopen("/dev/null", "re");
    SCREEN *screen = keys ? newterm(NULL, stdout, keys) : NULL;
    if (screen) {
        cbreak();
        noecho();
        nodelay(stdscr, true);
        curs_set(0);
        choose_colours();
    }
    while (screen && !is_told_to_stop && !follow_is_replaced(watch->analysis->job)) {
        bool is_up_to_date =
            watch_read(watch, g_get_monotonic_time() + TICK_MILLISECONDS * G_TIME_SPAN_MILLISECOND);
        verdicts_update(watch, false);
        draw(watch);
        wait_for_keys(is_up_to_date ? TICK_MILLISECONDS : 0);
    }
    if (screen) {
        endwin();
        delscreen(screen);
    }
    if (keys && keys != stdin)
        fclose(keys);
    if (!screen)
        return NOT_SHOWN;
    return is_told_to_stop ? SHOWN_UNTIL_QUIT : SHOWN_UNTIL_NEXT_RUN;
}
