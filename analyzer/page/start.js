/* global drawVerdict, drawFindings, drawTimeline, drawFlame, drawRoles, drawPools, drawThreads */
"use strict";

drawVerdict();
drawFindings();
drawTimeline();
drawFlame();
drawRoles();
drawPools();
drawThreads();
