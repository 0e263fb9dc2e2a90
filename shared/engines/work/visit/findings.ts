import { MAYBE_WANTED } from "#contract/engine.ts";
import { TaskClient } from "#toolkit/client.ts";
import { compareText } from "#util/json.ts";
import { formatTime, tidyTime } from "#util/time.ts";
import { isValid, type Listed } from "../manifests/identify.ts";
import type { Outcome } from "../manifests/outcome.ts";
import type { Entry, Work, WorkStatus } from "../objects.ts";
import type { Finding, Report } from "../progress.ts";
import { isSettled, needsCause } from "../states.ts";
import { previousEntries, verdictOf } from "../status/entries.ts";
import type { Findings } from "../status/report.ts";
import { isRevised } from "./left-overs.ts";
import { waveOf } from "./waves.ts";

/** Saved progress must fit one journal entry, in which each followed object takes some room too. */
const MAX_CHARACTERS = 80_000;
const CHARACTERS_PER_OBJECT = 13;
const MAX_PATHS = 10;
const MAX_TEXT = 300;

interface Visit {
  work: Work;
  /** As the visit would have it. */
  status: WorkStatus;
  findings: Findings;
  last: Report | undefined;
  /** Whether the last report still holds for the manifests that had no turn. */
  goesOn: boolean;
}

export function reportOf(
  client: TaskClient,
  { work, status, findings: { manifests, outcomes }, last, goesOn }: Visit,
): Report {
  const earlier = new Map(last?.findings.map((finding) => [finding.ordinal, finding]));
  const shown = previousEntries(work);
  const all = manifests.map((manifest, ordinal): Finding => {
    const old = earlier.get(ordinal);
    const outcome = isValid(manifest) ? outcomes.get(manifest) : manifest.outcome;
    const named = nameOf(manifest);
    if (!outcome) return (goesOn && old) || { ...named, state: (goesOn && last?.states[ordinal]) || "Pending" };
    const found = outcome.wish
      ? heldBack(outcome, isRevised(work) ? undefined : shown(manifest), client.now())
      : reported(outcome, status.manifestConditions[ordinal]);
    const lasts = old?.state === found.state && old.name === named.name;
    return { ...named, ...found, since: lasts ? old.since : found.since, drift: pathsOf(outcome) };
  });
  const good = status.conditions.filter((condition) => condition.status === "True");
  return {
    states: all.map(({ state }) => state),
    findings: asManyAsFit(all),
    since: good
      .flatMap(({ lastTransitionTime }) => tidyTime(lastTransitionTime) ?? [])
      .sort(compareText)
      .at(-1),
    isApproximate: client.isApproximate || (goesOn && last?.isApproximate) || undefined,
  };
}

type Found = Pick<Finding, "state" | "cause" | "since" | "wish">;

function reported({ message, safeMessage = message }: Outcome, entry: Entry | undefined): Found {
  const { state, since } = verdictOf(entry);
  return { state, since: tidyTime(since), cause: needsCause(state) ? safeMessage.slice(0, MAX_TEXT) : undefined };
}

/** Where the incumbent's own write was refused, Tender's would most likely be, so the two do not surely disagree. */
function heldBack({ wish, live, message }: Outcome, shown: Entry | undefined, now: number): Found {
  const { state, since } = verdictOf(shown);
  const wasRefused = state === "ManifestApplyFailed";
  const reason = wasRefused || !wish ? MAYBE_WANTED : wish.reason;
  const held = { wish: { reason, message } };
  if (wasRefused) return { ...held, state, since: tidyTime(since) };
  return { ...held, state: live ? "OutOfDate" : "Missing", since: formatTime(now) };
}

function nameOf({ identifier }: Listed): Omit<Finding, "state"> {
  const [kind, namespace, name] = [identifier.kind, identifier.namespace, identifier.name].map((text) =>
    text?.slice(0, MAX_TEXT),
  );
  return { ordinal: identifier.ordinal, kind, namespace, name, wave: waveOf(identifier) };
}

function pathsOf({ drifts = [], diffs = [] }: Outcome): string[] | undefined {
  const paths = [...new Set([...drifts, ...diffs].map(({ path }) => path.slice(0, MAX_TEXT)))];
  const more = paths.length > MAX_PATHS ? [`and ${paths.length - MAX_PATHS} more`] : [];
  return paths.length > 0 ? [...paths.slice(0, MAX_PATHS), ...more] : undefined;
}

function asManyAsFit(all: readonly Finding[]): Finding[] {
  const calm = ({ state, drift }: Finding) => (isSettled(state) ? (drift ? 1 : 2) : 0);
  let room = MAX_CHARACTERS - CHARACTERS_PER_OBJECT * all.length;
  return all.toSorted((a, b) => calm(a) - calm(b)).filter((finding) => (room -= JSON.stringify(finding).length) >= 0);
}
