/* Preloaded, it holds any program before its main until a line comes in, so a test can attach in time to see
 * all of it. It is linked to the GPU library, which is thereby loaded. */
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void wait_at_gate(void)
{
    char character = 0;

    unsetenv("LD_PRELOAD");
    if (write(STDOUT_FILENO, "done\n", 5) != 5)
        abort();
    while (character != '\n' && read(STDIN_FILENO, &character, 1) == 1)
        continue;
}
