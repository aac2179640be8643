/* The compiled probes, so that gputrace-attach is one file. */
    .section .rodata
    .globl probes_object, probes_object_end
    .balign 8
probes_object:
    .incbin PROBES_OBJECT
probes_object_end:

    .section .note.GNU-stack, "", @progbits
