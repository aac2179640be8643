/* global drawVerdict, drawFindings, drawTimeline, drawFlame, drawPools, drawThreads */
"use strict";

drawVerdict();
drawFindings();
drawTimeline();
drawFlame();
drawPools();
drawThreads();
