/* The findings so far. A detector can finish only once, so a forked copy of this process lets them finish and
 * sends their words back, while this one goes on reading. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "render/prose.h"
#include "top/top.h"
#include "units.h"

enum {
    MOST_LINES = 50,
    /* Judging takes at most about one part in this many of the time. */
    REST_FACTOR = 4,
};

static void say_finding(GString *text, struct analysis *analysis, const struct finding *finding)
{
    g_autofree char *place = symbols_describe(analysis->symbols, finding->stack);

    say(text, "%d", finding->fails ? STYLE_BAD : STYLE_PLAIN);
    /* Its own message counts the threads of that moment, which only a second reading would find. */
    if (finding->kind == FINDING_OVER_CAPACITY && finding->devices->len)
        say(text, "over-capacity: %s asked of %s at once", SIZE_TEXT(finding->bytes),
            ((const struct device *)finding->devices->pdata[0])->label);
    else
        say_headline(text, finding);
    if (finding->stack)
        say(text, ", at %s", place);
    end_line(text);
}

static _Noreturn void judge_and_exit(struct watch *watch, int descriptor)
{
    struct report report = {.command = "top", .analysis = watch->analysis};
    GString *text = g_string_new("");
    FILE *out = fdopen(descriptor, "w");
    unsigned count = 0;

    analysis_finish(watch->analysis);
    gate_judge(&report, watch->gate);
    for (int failing = 1; failing >= 0; failing--)
        FOR_EACH (struct finding, finding, watch->analysis->findings)
            /* Of a running program, `held` is only the table of sites over again. */
            if (finding->fails == failing && !finding->suppressed && finding->kind != FINDING_HELD &&
                count++ < MOST_LINES)
                say_finding(text, watch->analysis, finding);
    _exit(!out || fputs(text->str, out) < 0 || fclose(out));
}

static void ask(struct watch *watch)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC))
        return;
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        /* ncurses's handler would redraw the screen from here too. */
        signal(SIGTSTP, SIG_DFL);
        judge_and_exit(watch, ends[1]);
    }
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    else
        watch->judge = (struct judge){pid, ends[0], g_string_new(""), watch->analysis->model->events,
                                      .asked = g_get_monotonic_time()};
}

/* Whether it answered in full. */
static bool dismiss(struct judge *judge)
{
    int status = 0;

    close(judge->descriptor);
    while (waitpid(judge->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    judge->pid = 0;
    judge->rests_until = judge->asked + (g_get_monotonic_time() - judge->asked) * REST_FACTOR;
    return status == 0;
}

static void listen_to_judge(struct watch *watch, bool wait)
{
    struct judge *judge = &watch->judge;
    char buffer[4096];

    while (judge->pid && poll(&(struct pollfd){judge->descriptor, POLLIN, 0}, 1, wait ? -1 : 0) > 0) {
        ssize_t size = read(judge->descriptor, buffer, sizeof buffer);
        if (size > 0) {
            g_string_append_len(judge->answer, buffer, size);
            continue;
        }
        g_autofree char *answer = g_string_free(judge->answer, false);
        g_strfreev(watch->findings);
        watch->findings = g_strsplit(
            dismiss(judge) ? g_strchomp(answer) : "0not known; try `gputrace-report check`", "\n", -1);
    }
}

void verdicts_update(struct watch *watch, bool wait)
{
    struct judge *judge = &watch->judge;

    if (!judge->pid && judge->events != watch->analysis->model->events &&
        (wait || g_get_monotonic_time() >= judge->rests_until))
        ask(watch);
    listen_to_judge(watch, wait);
}

void verdicts_stop(struct watch *watch)
{
    if (!watch->judge.pid)
        return;
    kill(watch->judge.pid, SIGKILL);
    dismiss(&watch->judge);
    g_string_free(watch->judge.answer, true);
}
