/* See coroutine.h. */
    .text
    .globl coroutine_switch
    .type coroutine_switch, @function
coroutine_switch:
    push %rbp
    push %rbx
    push %r12
    push %r13
    push %r14
    push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15
    pop %r14
    pop %r13
    pop %r12
    pop %rbx
    pop %rbp
    ret
    .size coroutine_switch, . - coroutine_switch

    .section .note.GNU-stack, "", @progbits
