/* global drawVerdict, drawFindings, drawTimeline, drawFlame, drawRoles, drawPools, drawRangeTable,
   drawThreads */
"use strict";

drawVerdict();
drawFindings();
drawTimeline();
drawFlame();
drawRoles();
drawPools();
drawRangeTable();
drawThreads();
