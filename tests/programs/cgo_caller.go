// Allocates through cgo on many goroutines. For each block it prints the size, and the lines of this file that
// Go's own runtime finds on the stack.
package main

/*
#include <stdint.h>
#include <stdlib.h>
int cuMemAlloc_v2(uint64_t *pointer, size_t size);
void grow(void);

// The call back into Go moves the goroutine's stack while this frame waits.
static inline int allocate_after_growing(uint64_t *pointer, size_t size) {
	grow();
	return cuMemAlloc_v2(pointer, size);
}
*/
import "C"

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
)

var lastSize uint64

func callers() (lines string) {
	for skip := 1; ; skip++ {
		_, file, line, found := runtime.Caller(skip)
		if !found {
			return lines
		}
		if strings.HasSuffix(file, "cgo_caller.go") {
			lines += fmt.Sprint(" ", line)
		}
	}
}

func allocate() {
	var block C.uint64_t
	size := atomic.AddUint64(&lastSize, 1)
	lines, _ := callers(), C.cuMemAlloc_v2(&block, C.size_t(size))
	fmt.Println(size, lines)
	size = atomic.AddUint64(&lastSize, 1)
	lines, _ = callers(), C.allocate_after_growing(&block, C.size_t(size))
	fmt.Println(size, lines)
}

var sink byte

//export grow
func grow() {
	var space [40000]byte
	space[sink] = 1
	sink &= space[int(sink)+1]
}

// Its large frame makes the goroutine's stack grow, and so move.
func descend(depth int, path int) byte {
	var space [3000]byte
	if depth == 0 {
		allocate()
	} else if path&1 == 0 {
		space[path] = descend(depth-1, path>>1)
	} else {
		space[depth] = descend(depth-1, path>>1)
	}
	return space[depth+path]
}

func work(path int, group *sync.WaitGroup) {
	for depth := 0; depth < 4; depth++ {
		descend(depth, path)
	}
	group.Done()
}

func main() {
	var group sync.WaitGroup
	allocate()
	for i := 0; i < 500; i++ {
		group.Add(1)
		go func(path int) {
			work(path, &group)
		}(i % 8)
		if i%100 == 0 {
			runtime.GC()
		}
	}
	group.Wait()
	C.exit(0)
}
