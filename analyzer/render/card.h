/* How a whole device's use is shown. */
#ifndef ANALYZER_RENDER_CARD_H
#define ANALYZER_RENDER_CARD_H

#include "model/card.h"
#include "render/json_parts.h"

/* Adds a few lines on what filled the job's device `id` when it was fullest, unless that was all blocks. */
void say_card(GString *text, struct analysis *analysis, uint32_t id);

/* Adds the split to `card` under `key`, or null if the driver had not been asked. */
void json_card_split(cJSON *card, const char *key, struct card_split split);

/* Adds the key "card" to a device's JSON object. It is null if the driver was never asked. */
void json_card(cJSON *device, struct analysis *analysis, uint32_t id);

#endif
