/* The protocol of shim/record/ring.h and ring.c, for Spin, under sequential consistency. Writers may stand still
 * anywhere for any time, which includes for ever; the packer may give up on the tail slot at any moment.
 * The check must fail with -DPLAIN_COMMIT, where the commit is a plain store, and with -DANY_HOLE, where the packer
 * takes every unfinished slot for a hole. */
#define SLOTS 2
#define WRITERS 2
#define EACH 2
#define POSITIONS 8

#define REFUSED 32
#define RETURNED 64
#define ABANDONED 128
#define SLOT(position) ((position) % SLOTS)
#ifdef ANY_HOLE
#define IS_HOLE(position) (sequence[SLOT(position)] != (position) + 1)
#else
#define IS_HOLE(position) (sequence[SLOT(position)] & ABANDONED)
#endif

byte head, tail;
byte sequence[SLOTS];
/* An event is two words, so that a torn one shows. 0 is OPERATION_NOTHING. */
byte first[SLOTS], second[SLOTS];
byte packed[WRITERS * EACH + 1];   /* how often each event is in the trace */
byte returned_at[WRITERS * EACH + 1]; /* its position + 1, once its call has returned */
byte packed_until; /* the end of a chunk that is in the trace, until the tail has moved there */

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
#ifdef PLAIN_COMMIT
                :: true ->
#else
                :: sequence[SLOT(position)] != seen -> seen = REFUSED
                :: else ->
#endif
                    sequence[SLOT(position)] = position + 1; returned_at[event] = position + 1; done++; seen = 0
                fi
            }
        :: else
        fi;
        /* The writer has no other copy of a refused event, and reads it back from the slot. */
        assert(seen != REFUSED || (first[SLOT(position)] == event && second[SLOT(position)] == event));
        if
        :: sequence[SLOT(position)] == (ABANDONED | position) -> sequence[SLOT(position)] = RETURNED
        :: else
        fi;
        d_step { seen = 0; position = 0 }
    :: else -> break
    od
}

/* Packs from the tail, which is finished, and on past holes. The chunk may end anywhere, which covers the head that
 * the packer saw, the size of a chunk, and a hole that must not follow the event before it. */
inline pack_chunk()
{
    position = tail;
    do
    :: d_step {
        position < tail + SLOTS && sequence[SLOT(position)] == position + 1 ->
        assert(first[SLOT(position)] && first[SLOT(position)] == second[SLOT(position)]);
        chunk[SLOT(position)] = first[SLOT(position)];
        position++
    }
    :: d_step { position < head && position < tail + SLOTS && IS_HOLE(position) -> position++ }
    :: atomic {
        position > tail ->
        for (seen : 0 .. SLOTS - 1) {
            packed[chunk[seen]] = packed[chunk[seen]] + (chunk[seen] != 0);
            chunk[seen] = 0
        }
        packed_until = position; seen = 0; position = 0;
        break
    }
    od;
    atomic { tail = packed_until; packed_until = 0 }
}

active proctype packer()
{
    byte seen, position;
    byte chunk[SLOTS]; /* the events that are encoded, and not yet in the trace */
end:
    do
    :: tail < head ->
        seen = sequence[SLOT(tail)];
        if
        :: seen == RETURNED -> first[SLOT(tail)] = 0; sequence[SLOT(tail)] = tail + 1; tail++
        :: seen & ABANDONED -> tail++
        :: atomic { seen == tail + 1 -> seen = 0 } pack_chunk()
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
end:
    do
    :: d_step {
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
    od
}
