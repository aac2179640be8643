#include "detect/detectors.h"

#include <glib.h>

#define DETECTOR_ADDRESS(name) &name##_detector,
const struct detector *const all_detectors[] = {DETECTORS(DETECTOR_ADDRESS) NULL};

const struct detector *detector_for_rule(const char *rule_name)
{
    for (const struct detector *const *detector = all_detectors; *detector; detector++)
        if (g_ascii_strcasecmp(rule_name, (*detector)->rule_name) == 0)
            return *detector;
    return NULL;
}
