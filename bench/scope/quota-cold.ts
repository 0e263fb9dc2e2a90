// A new process, as a cold function is. It takes a table's items, and wakes the scope once.
import { MemoryTable } from "#test/simulation/stand-ins/table.ts";
import { memory, readInput } from "./measure.ts";
import { rig } from "./rig.ts";

const table = new MemoryTable();
for (const { pk, sk, ...attributes } of await readInput()) table.put({ pk, sk }, attributes);
// Exported so that the function is still warm when its memory is read.
export const { wake } = rig(table);
const [{ ms: coldMs, cpuMs: coldCpuMs }] = await wake();
console.log(JSON.stringify({ coldMs, coldCpuMs, ...memory() }));
