import { type Command, InvalidArgumentError } from "commander";
import type { HistoryItem } from "#api/history.ts";
import type { InputOf } from "#api/route.ts";
import { history } from "#api/routes/history.ts";
import { call } from "./client.ts";
import { addPlaceFlags, outputOption, type PlaceFlags, parseMoment, targetOf } from "./flags.ts";
import { printAs, remark, remarkOnAge, remarkOnLeftOut } from "./output.ts";
import { type Cell, printTable, type Style } from "./terminal.ts";

const DEFAULT_LIMIT = 500;
const PAGE_LIMIT = 1000;

const OUTCOME_STYLES: Record<string, Style> = { done: "green", failed: "red", unknown: "yellow", wanted: "cyan" };

interface Flags extends PlaceFlags {
  since?: string;
  limit: number;
}

export function addHistory(program: Command): void {
  addPlaceFlags(program.command("history"))
    .description("Show decisions with their reasons and outcomes, waits, and changes of mode")
    .argument("[KIND[/NAME]]", "only this kind, or this object")
    .argument("[NAME]")
    .option("--since <time>", "a time, or how long ago", parseMoment)
    .option("--limit <n>", "the newest so many", parseLimit, DEFAULT_LIMIT)
    .addOption(outputOption())
    .addHelpText("after", "\nExamples:\n  tender history --since 2h\n  tender history job/train -n team-a")
    .action(async (kind: string | undefined, name: string | undefined, flags: Flags) => {
      const { engine, since, limit, output } = flags;
      const answer = await readNewest({ ...targetOf([kind, name], flags), engine, since }, limit);
      printAs(output, answer, () => {
        if (answer.items.length === 0) remark(`The journal holds nothing that matches. ${answer.hint ?? ""}`.trim());
        else printTable(["TIME", "SCOPE", "OBJECT", "WHAT", "WHY"], answer.items.map(cellsOf));
        if (answer.continue) remark(`These are the newest ${limit}. For more, raise --limit.`);
        if (answer.hidden > 0) remark(`${answer.hidden} more in other namespaces.`);
        remarkOnLeftOut(answer);
        remarkOnAge(answer);
      });
    });
}

/** Oldest first, as a log reads. */
async function readNewest(query: InputOf<typeof history>, limit: number) {
  const items: HistoryItem[] = [];
  let hidden = 0;
  let next: string | undefined;
  while (true) {
    const page = await call(history, { ...query, limit: Math.min(PAGE_LIMIT, limit - items.length), continue: next });
    items.push(...page.items);
    hidden += page.hidden;
    next = page.continue;
    if (!next || items.length >= limit) return { ...page, items: items.reverse(), hidden };
  }
}

function cellsOf({ at, scope, subject, type, reason, outcome, message, by }: HistoryItem): Cell[] {
  const what = outcome ?? { wait: "waits", "wait-ended": "goes on", mode: "mode", decision: "" }[type];
  const why = type === "wait-ended" ? `No longer ${reason}` : [reason, message].filter(Boolean).join(": ");
  return [at, scope, subject, { text: what, style: OUTCOME_STYLES[what] }, by ? `${why}, by ${by}` : why];
}

function parseLimit(text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a number from 1 to 999999.");
}
