/* What score.c and turns.c need of each other. */
#ifndef SCORE_TURNS_H
#define SCORE_TURNS_H

/* Returns a seeded number below `count`, from a sequence that the program's own numbers do not share. */
int chance_below(int count);

/* Keeps the turn with the calling worker from now on, so that no other runs while the process exits. */
void stop_taking_turns(void);

#endif
