// node node_loop.js ADDON PAIRS prints the CPU nanoseconds that a call of the addon takes.
const pair = require(process.argv[2]);
const pairs = Number(process.argv[3]);
const began = process.cpuUsage();

for (let i = 0; i < pairs; i++) {
    pair();
}
const used = process.cpuUsage(began);
console.log(((used.user + used.system) * 1000) / pairs);
