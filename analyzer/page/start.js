/* global drawVerdict, drawFindings, drawTimeline, drawFlame, drawThreads */
"use strict";

drawVerdict();
drawFindings();
drawTimeline();
drawFlame();
drawThreads();
