package main

// int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
// int cuMemAlloc_v2(unsigned long *, unsigned long);
// void exit(int);
// static void use_device(void) { void *c; cuInit(0); cuDevicePrimaryCtxRetain(&c, 0); cuCtxSetCurrent(c); }
import "C"
import "runtime"

type Cache struct{}

func (c *Cache) Grow() {
	var address C.ulong
	C.cuMemAlloc_v2(&address, 1000) // the leak
}

func main() {
	runtime.LockOSThread()
	C.use_device()
	new(Cache).Grow()
	C.exit(0)
}
