/* Leaks from two functions that are named as C++ and Rust would name them. */
#include <stddef.h>

int cuMemAlloc_v2(unsigned long long *address, size_t size);

void load(void) __asm__("_ZN3app4loadEv");
void decode(void) __asm__("_RNvCs1234_3app6decode");

static unsigned long long address;

void load(void)
{
    cuMemAlloc_v2(&address, 1 << 20);
}

void decode(void)
{
    cuMemAlloc_v2(&address, 2 << 20);
}

int main(void)
{
    load();
    decode();
    return 0;
}
