/* The protocol of shim/record/ring.h and ring.c, for Spin, under sequential consistency. Writers may stand still
 * anywhere for any time, which includes for ever; the packer may give up on the tail slot at any moment.
 * With -DBROKEN the commit is a plain store, and the check must then fail. */
#define SLOTS 2
#define WRITERS 2
#define EACH 2
#define POSITIONS 8

#define RETURNED 64
#define ABANDONED 128
#define SLOT(position) ((position) % SLOTS)

byte head, tail;
byte sequence[SLOTS];
/* An event is two words, so that a torn one shows. 0 is OPERATION_NOTHING. */
byte first[SLOTS], second[SLOTS];
byte packed[WRITERS * EACH + 1];   /* how often each event is in the trace */
byte returned_at[WRITERS * EACH + 1]; /* its position + 1, once its call has returned */
byte packed_until;

active [WRITERS] proctype writer()
{
    byte done = 0, position, seen, event;
    do
    :: done < EACH ->
        event = _pid * EACH + done + 1;
end_bound:
        atomic { head < POSITIONS -> position = head; head++ }
        position < tail + SLOTS;
        seen = sequence[SLOT(position)];
        if
        :: seen <= position ->
            first[SLOT(position)] = event;
            second[SLOT(position)] = event;
            atomic {
                if
#ifdef BROKEN
                :: true ->
#else
                :: sequence[SLOT(position)] != seen -> seen = sequence[SLOT(position)]
                :: else ->
#endif
                    sequence[SLOT(position)] = position + 1; returned_at[event] = position + 1; done++; seen = 0
                fi
            }
        :: else
        fi;
        if
        :: seen == (ABANDONED | position) -> sequence[SLOT(position)] = RETURNED
        :: else
        fi;
        d_step { seen = 0; position = 0 }
    :: else -> break
    od
}

active proctype packer()
{
    byte seen, event;
end:
    do
    :: tail < head ->
        seen = sequence[SLOT(tail)];
        if
        :: seen == RETURNED -> first[SLOT(tail)] = 0; sequence[SLOT(tail)] = tail + 1; tail++
        :: seen & ABANDONED -> tail++
        :: seen == tail + 1 ->
            event = first[SLOT(tail)];
            assert(event && event == second[SLOT(tail)]);
            d_step { packed[event]++; packed_until = tail + 1; event = 0 }
            tail++
        :: seen <= tail ->
            atomic {
                if
                :: sequence[SLOT(tail)] == seen -> sequence[SLOT(tail)] = ABANDONED | tail
                :: else
                fi
            }
        fi;
        seen = 0
    od
}

/* SIGKILL at any moment: a reader finds each event whose call returned exactly once, and no other. */
active proctype reader_after_kill()
{
    byte event, position, found;
    d_step {
        for (event : 1 .. WRITERS * EACH) {
            found = packed[event];
            for (position : tail .. tail + SLOTS - 1) {
                if
                :: position >= packed_until && sequence[SLOT(position)] == position + 1 && first[SLOT(position)] == event ->
                    assert(second[SLOT(position)] == event && returned_at[event] == position + 1);
                    found++
                :: else
                fi
            }
            assert(found == (returned_at[event] != 0))
        }
        event = 0; position = 0; found = 0
    }
}
