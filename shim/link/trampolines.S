/* dlsym and dlvsym resolve RTLD_NEXT and RTLD_DEFAULT relative to their return address, so the real function
 * must be jumped to, not called. `decide` returns a pair: an answer of ours, or else where to jump. */
    .macro lookup name, decide
    .text
    .globl \name
    .type \name, %function
\name:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
    mov (%rsp), %rcx
    push %rdi
    .cfi_adjust_cfa_offset 8
    push %rsi
    .cfi_adjust_cfa_offset 8
    push %rdx
    .cfi_adjust_cfa_offset 8
    call \decide
    mov %rdx, %r11
    pop %rdx
    .cfi_adjust_cfa_offset -8
    pop %rsi
    .cfi_adjust_cfa_offset -8
    pop %rdi
    .cfi_adjust_cfa_offset -8
    test %rax, %rax
    jz 1f
    ret
1:  jmp *%r11
#else
    stp x29, x30, [sp, -48]!
    .cfi_def_cfa_offset 48
    .cfi_offset x29, -48
    .cfi_offset x30, -40
    mov x29, sp
    stp x0, x1, [sp, 16]
    str x2, [sp, 32]
    mov x3, x30
    bl \decide
    mov x16, x1
    cbnz x0, 1f
    ldp x0, x1, [sp, 16]
    ldr x2, [sp, 32]
    b 2f
1:  mov x16, 0
2:  ldp x29, x30, [sp], 48
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    cbz x16, 3f
    br x16
3:  ret
#endif
    .cfi_endproc
    .size \name, . - \name
    .endm

    lookup dlsym, decide_dlsym
    lookup dlvsym, decide_dlvsym

    .section .note.GNU-stack, "", %progbits
