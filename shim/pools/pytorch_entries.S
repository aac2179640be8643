/* Each entry shows its arguments to pytorch_watch(), and then jumps to the function that this returns. No frame
 * of ours is on the stack while PyTorch runs, so results and exceptions pass by without us.
 *
 * The version hides the name from dlsym, as calls/entry_points.h explains. */
    .set row, 0

    .macro entry name, symbol
    .text
    .globl pytorch_\name\()_0
    .type pytorch_\name\()_0, %function
    .symver pytorch_\name\()_0, \symbol\()@GPUTRACE
pytorch_\name\()_0:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    push %r9
    push %r8
    push %rcx
    push %rdx
    push %rsi
    push %rdi
    mov $row, %edi
    mov %rsp, %rsi
    mov %rbp, %rdx
    call pytorch_watch
    pop %rdi
    pop %rsi
    pop %rdx
    pop %rcx
    pop %r8
    pop %r9
    pop %rbp
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    test %rax, %rax
    jz 1f
    jmp *%rax
1:  ret
#else
    stp x29, x30, [sp, -96]!
    .cfi_def_cfa_offset 96
    .cfi_offset x29, -96
    .cfi_offset x30, -88
    mov x29, sp
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    str x8, [sp, 80]
    mov x0, row
    add x1, sp, 16
    mov x2, x29
    bl pytorch_watch
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldp x2, x3, [sp, 32]
    ldp x4, x5, [sp, 48]
    ldp x6, x7, [sp, 64]
    ldr x8, [sp, 80]
    ldp x29, x30, [sp], 96
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    cbz x16, 1f
    br x16
1:  ret
#endif
    .cfi_endproc
    .size pytorch_\name\()_0, . - pytorch_\name\()_0
    .set row, row + 1
    .endm

#define SYMBOL(name, watcher, symbol) entry name, symbol
#include "pools/pytorch.def"

    .section .note.GNU-stack, "", %progbits
